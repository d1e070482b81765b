//! Stand-ins for `amd-smi`, `npu-smi` and `xpu-smi`, written from their published output. None has
//! been compared with the tool on real hardware.
//!
//! Each has two devices. The file `used-N` holds the memory in use on the one that a server calls N.

pub struct Make {
    pub tool: &'static str,
    /// Sets the variables that choose among the script's forms.
    pub version: &'static str,
    pub script: &'static str,
    pub variable: &'static str,
    pub model: &'static str,
    pub driver: &'static str,
}

pub const ROCM_6: Make = Make {
    tool: "amd-smi",
    version: "open=[ close=] reasons=--throttle name='Aqua Vanjaram [Instinct MI300X]'",
    script: AMD_SMI,
    variable: "HIP_VISIBLE_DEVICES",
    model: "mi300x",
    driver: "6.12.12",
};
pub const ROCM_7: Make = Make {
    version: r#"open='{"gpu_data": [' close=']}' reasons=--violation name='AMD Instinct MI300X'"#,
    ..ROCM_6
};
/// Two cards in a container, which keep the host's numbers.
pub const ASCEND_910B: Make = Make {
    tool: "npu-smi",
    version: "name=910B3 first=4 second=6 chip=0 power=93.5",
    script: NPU_SMI,
    variable: "ASCEND_RT_VISIBLE_DEVICES",
    model: "ascend-910b3",
    driver: "25.2.1",
};
/// One card with two chips.
pub const ASCEND_A3: Make = Make {
    version: "name=Ascend910 first=0 second=0 chip=1 power=-",
    model: "ascend-910",
    ..ASCEND_910B
};
pub const XPU_1: Make = Make {
    tool: "xpu-smi",
    version: "metrics=-m tiles=1",
    script: XPU_SMI,
    variable: "ZE_AFFINITY_MASK",
    model: "intel-arc-pro-b60-graphics",
    driver: "1.6.33578",
};
pub const XPU_2: Make = Make { version: "metrics=--metrics tiles=1", ..XPU_1 };

/// The kernel's nodes, by which HIP counts, are in the other order than the tool's numbers.
const AMD_SMI: &str = r#"
figure() { case $1 in N/A) echo '"N/A"';; *) echo "{\"value\": $1, \"unit\": \"$2\"}";; esac; }
both() { echo "$open{\"gpu\": 0, $($1 1)},"; echo " {\"gpu\": 1, $($1 0)}$close"; }
facts() { echo "\"asic\": {\"market_name\": \"$name\", \"device_id\": \"0x74a1\", \"num_compute_units\": 38,
    \"asic_serial\": \"0xAB0$1\"}, \"driver\": {\"name\": \"amdgpu\", \"version\": \"6.12.12\"}"; }
memory() { echo "\"mem_usage\": {\"total_vram\": $(figure 196592 MB), \"used_vram\": $(figure $(used $1 283) MB)}"; }
vitals() { echo "\"power\": {\"socket_power\": $(figure 61$1 W), \"throttle_status\": \"N/A\"},
    \"clock\": {\"gfx_0\": {\"clk\": $(figure 150$1 MHz), \"min_clk\": \"N/A\"}},
    \"throttle\": {\"ppt_violation_status\": \"NOT ACTIVE\", \"socket_thermal_violation_status\": \"ACTIVE\"}"; }
echo 'WARNING: User is missing the following required groups: render' >&2
case "$*" in
    "static --asic --driver --json") both facts;;
    "list --json") echo '[{"gpu": 0, "bdf": "0000:05:00.0", "node_id": 3, "partition_id": 0},
        {"gpu": 1, "bdf": "0000:26:00.0", "node_id": 2, "partition_id": 0}]';;
    "metric --mem-usage --json") both memory;;
    "metric --clock --power $reasons --json") both vitals;;
    *) echo '{"error": "Parameter is invalid", "code": -2}'; exit 2;;
esac
"#;

const NPU_SMI: &str = r#"
common() {
    printf '\tChip ID                        : %s\n' $1
    printf '\tAicore Freq(MHZ)               : 1800\n\tAicore curFreq(MHZ)            : 150%s\n' $2
    printf '\tNPU Real-time Power(W)         : 61%s.0\n\n' $2
}
case "$*" in
    info) cat <<TABLE
+-------------------------------------------------------------------------------------------+
| npu-smi 25.2.1                   Version: 25.2.1                                          |
+----------------------+---------------+----------------------------------------------------+
| NPU   Name           | Health        | Power(W)    Temp(C)           Hugepages-Usage(page)|
| Chip                 | Bus-Id        | AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)        |
+======================+===============+====================================================+
| $first     $name     | OK            | 171.2       39                0    / 0             |
| 0                    | 0000:C1:00.0  | 0           0    / 0          $(used 0 3420)/ 65536|
+----------------------+---------------+----------------------------------------------------+
| $second     $name    | OK            | $power      38                0    / 0             |
| $chip                | 0000:C2:00.0  | 0           0    / 0          $(used 1 3379)/ 65536|
+======================+===============+====================================================+
+----------------------+---------------+----------------------------------------------------+
| NPU     Chip         | Process id    | Process name             | Process memory(MB)      |
+======================+===============+====================================================+
| No running processes found in NPU $first                                                  |
+======================+===============+====================================================+
TABLE
    ;;
    "info -t common -i "*)
        [ $5 = $first ] && common 0 0
        [ $5 = $second ] && common $chip 1
        printf '\tChip Name                      : mcu\n\tNPU Real-time Power(W)         : 9.0\n';;
    *) exit 215;;
esac
"#;

const XPU_SMI: &str = r#"
card() { echo "{\"device_id\": $1, \"device_name\": \"Intel(R) Arc(TM) Pro B60 Graphics\",
    \"device_type\": \"GPU\", \"pci_bdf_address\": \"0000:4$1:00.0\"}"; }
case "$*" in
    "discovery -j") echo "{\"device_list\": [$(card 0), $(card 1)]}";;
    "discovery -d "?" -j") echo "{\"driver_version\": \"1.6.33578\", \"number_of_tiles\": $tiles}";;
    "dump -d 0 -t 1 $metrics 18 "*)
        echo "Timestamp, DeviceId, TileId, GPU Memory Used (MiB)"
        echo "06:14:46.000,    0,    1, $(used 1 39.05)";;
    "dump -d $3 $metrics 18 "*)
        echo "Timestamp, DeviceId, GPU Memory Used (MiB)"
        for id in $(echo $3 | tr , ' '); do echo "06:14:46.000,    $id, $(used $id 26.50)"; done;;
    "dump -d $3 $metrics 1,2,35 "*)
        echo "Timestamp, DeviceId, GPU Power (W), GPU Frequency (MHz), Throttle reason"
        echo "06:14:46.000,    $3, 61$3.00, 150$3, Thermal Excursion";;
    *) echo "The following arguments were not expected"; exit 2;;
esac
"#;

impl Make {
    pub fn program(&self) -> String {
        let used = r#"used() { cat "$HOME/used-$1" 2>/dev/null || echo $2; }"#;
        format!("{used}\n{}{}", self.version, self.script)
    }
}
