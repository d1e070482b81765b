//! The hardware key, the checks on GPUs and their memory, with a stand-in for `nvidia-smi`.

mod makes;
mod stand_ins;

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use crate::server::fixture::{Running, SIM, suite, wait_for_line, write_program};
use crate::support::{Project, Ran};

/// Two H100s and an L40S. The file `used-N` holds a card's memory in use, one reading a line;
/// the last one stays.
const NVIDIA_SMI: &str = r#"
cd "$HOME"
used() {
    readings=$(cat used-$1 2>/dev/null || echo 3)
    echo "$readings" | head -n 1
    rest=$(echo "$readings" | tail -n +2)
    if [ -n "$rest" ]; then echo "$rest" > rest.$$ && mv rest.$$ used-$1; fi
}
case "$1" in
    --query-gpu=index,uuid,name,driver_version,memory.used)
        echo "0, GPU-aaaa, NVIDIA H100 80GB HBM3, 590.48.01, $(used 0)"
        echo "1, GPU-bbbb, NVIDIA H100 80GB HBM3, 590.48.01, $(used 1)"
        echo "2, GPU-cccc, NVIDIA L40S, 590.48.01, $(used 2)";;
    -L) echo "GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-aaaa)"; cat slices 2>/dev/null; true;;
    "") echo "| NVIDIA-SMI 590.48.01    Driver Version: 590.48.01    CUDA Version: 13.1 |";;
    *) exit 2;;
esac
"#;

fn machine(script: &str, keys: &str) -> Project {
    let project = suite(&format!("echo $CUDA_DEVICE_ORDER > started\n{script}"), keys);
    write_program(&project, "bin/nvidia-smi", NVIDIA_SMI);
    project
}

fn run(project: &Project, visible: &str) -> Ran {
    Ran::of(project.command("run --out out").env("CUDA_VISIBLE_DEVICES", visible))
}

fn manifest(project: &Project) -> Value {
    project.json("out/manifest.json")
}

#[test]
fn the_key_names_only_the_gpus_in_use() {
    let cases = [
        ("0,1", "", "h100-80gb-hbm3-x2"),
        ("2,0", "devices = [0]", "l40s-x1"),
        ("GPU-cccc,GPU-bb", "devices = [1]", "h100-80gb-hbm3-x1"),
        ("0", r#"env.CUDA_VISIBLE_DEVICES = "2""#, "l40s-x1"),
    ];
    for (visible, keys, key) in cases {
        let project = machine(SIM, keys);
        run(&project, visible).exits(3);
        let manifest = manifest(&project);
        assert_eq!(manifest["hardware"], key, "{visible} {keys}");
        assert_eq!(manifest["setup"]["driver"], "590.48.01");
        assert_eq!(manifest["setup"]["cuda"], "13.1");
        assert_eq!(project.read("started"), "PCI_BUS_ID\n");
    }
}

#[test]
fn stage_devices_choose_the_gpus_whose_memory_counts() {
    let script = format!(
        "echo 30000 > used-1; echo 12000 > used-0
        trap 'echo 0 | tee used-0 > used-1; exit' TERM; ({SIM}) & sleep 300 & wait $!"
    );
    let project =
        machine(&script, "stage_config = \"stages.yaml\"\nextra_args = [\"{stage_config}\"]");
    let stages = "stages:\n- {stage_id: 0, devices: '1'}\n- {stage_id: 1, devices: '2'}\n";
    project.write("stages.yaml", stages);
    // Someone else's job, on a GPU that is visible but not used.
    project.write("used-2", "44000\n");
    run(&project, "2,1,0").exits(3).never_says("did not come back");
    let manifest = manifest(&project);
    assert_eq!(manifest["hardware"], "h100-80gb-hbm3-x2");
    assert_eq!(manifest["starts"][0]["peak_gpu_memory_mb"], 42_000.0);
    assert_eq!(manifest["measurements"][0]["values"]["peak_gpu_memory_mb"], 42_000.0);
}

#[test]
fn a_peak_while_loading_counts_for_the_start_and_not_for_a_cell() {
    let script = format!(
        "printf '70000\\n500\\n' > next; mv next used-0
        while grep -q 70000 used-0; do sleep 0.05; done; {SIM}"
    );
    let project = machine(&script, "");
    run(&project, "0").exits(3);
    let manifest = manifest(&project);
    assert_eq!(manifest["starts"][0]["peak_gpu_memory_mb"], 70_000.0);
    assert_eq!(manifest["measurements"][0]["values"]["peak_gpu_memory_mb"], 500.0);
}

#[test]
fn a_busy_gpu_is_refused_before_anything_starts() {
    let project = machine(SIM, "");
    project.write("used-1", "19818\n");
    run(&project, "1").exits(4).says("busy").says("GPU 1").says("19818 MiB");
    assert!(!project.path("started").exists());
}

#[test]
fn memory_is_waited_for_before_the_start_and_after_the_stop() {
    let keys =
        r#"stop_command = ["sh", "-c", "printf '9000\\n8000\\n7000\\n6000\\n0\\n' > used-0"]"#;
    let project = machine(&format!("cp used-0 at-start; {SIM}"), keys);
    project.write("used-0", "9000\n8000\n7000\n512\n");
    run(&project, "0").exits(3).never_says("did not come back");
    assert_eq!(project.read("at-start"), "512\n");
    assert_eq!(project.read("used-0"), "0\n");
}

#[test]
fn a_gpu_that_is_lost_during_the_run_is_a_warning_at_the_stop() {
    let keys = r#"stop_command = ["sh", "-c", "echo '[GPU is lost]' > used-0"]"#;
    run(&machine(SIM, keys), "0").exits(3).says("GPU memory could not be read");
}

#[test]
fn devices_out_of_range_are_refused() {
    for (visible, keys) in [("2", "devices = [0, 1]"), ("5", "")] {
        let project = machine(SIM, keys);
        run(&project, visible).exits(4).says("out of range").says("CUDA_VISIBLE_DEVICES");
        assert!(!project.path("started").exists());
    }
}

#[test]
fn memory_that_cannot_be_read_is_absent() {
    let project = machine(SIM, "");
    project.write("used-1", "[Insufficient Permissions]\n");
    run(&project, "0,1").exits(3);
    assert!(manifest(&project)["starts"][0]["peak_gpu_memory_mb"].is_null());
}

#[test]
fn a_mig_slice_has_its_own_key_and_ignores_its_neighbours() {
    let project = machine(SIM, "");
    let slices = "  MIG 3g.40gb     Device  0: (UUID: MIG-1111)\n\
                  \x20 MIG 1g.10gb     Device  1: (UUID: MIG-2222)\n";
    project.write("slices", slices);
    project.write("used-0", "11125\n");
    run(&project, "MIG-2222").exits(3);
    assert_eq!(manifest(&project)["hardware"], "h100-80gb-hbm3-mig-1g-10gb-x1");
    assert!(manifest(&project)["starts"][0]["peak_gpu_memory_mb"].is_null());
}

#[test]
fn a_suite_that_wants_no_gpu_has_the_cpus_key_and_skips_the_checks() {
    for (keys, visible) in [("", ""), ("devices = []\nplatform = 'rocm'", "0")] {
        let project = machine(SIM, keys);
        project.write("used-0", "19818\n");
        run(&project, visible).exits(3);
        let manifest = manifest(&project);
        assert!(manifest["hardware"].as_str().unwrap().starts_with("cpu-"), "{manifest}");
        assert!(manifest["starts"][0]["peak_gpu_memory_mb"].is_null());
    }
}

#[test]
fn an_accelerator_that_is_not_found_must_be_named() {
    let driverless = machine(SIM, "devices = [0]");
    write_program(&driverless, "bin/nvidia-smi", "echo NVIDIA-SMI has failed; exit 9");
    let (hidden, other_make) = (machine(SIM, "devices = [0]"), machine(SIM, "platform = 'npu'"));
    for (project, visible) in [(driverless, "0"), (hidden, ""), (other_make, "")] {
        run(&project, visible).exits(4).says("Name it with `--hardware`");
        project.run("baseline record").exits(2).says("Name it with `--hardware`");
        assert!(!project.path("started").exists() && !project.path("baselines").exists());
        project.run("--hardware mi300x-x1").exits(3);
    }
}

#[test]
fn a_baseline_that_is_under_the_cpus_key_is_still_used() {
    let project = machine(SIM, "devices = []");
    run(&project, "").exits(3);
    let key = manifest(&project)["hardware"].as_str().unwrap().to_owned();
    project.edit("out/manifest.json", r#""simulated": true"#, r#""simulated": false"#);
    project.run("baseline update out").exits(0);
    project.edit("perf-gate.toml", "devices = []", "devices = [0]");
    project.run("check out").exits(0);
    run(&project, "").says("unequal accelerators share that key");
    assert_eq!(manifest(&project)["hardware"], key);
}

#[test]
fn a_lost_gpu_is_an_error_and_never_a_cpu_run() {
    let project = machine(SIM, "");
    let script = "echo Unable to determine the device handle for GPU0: Unknown Error; exit 15";
    write_program(&project, "bin/nvidia-smi", script);
    run(&project, "0").exits(4).says("lost GPU").says("device handle");
}

#[test]
fn a_signal_ends_the_wait_for_a_hung_nvidia_smi() {
    let project = machine(SIM, "");
    write_program(&project, "bin/nvidia-smi", "echo > \"$HOME/asked\"; sleep 300");
    let gate = Running::spawn(project.command("run --out out").env("CUDA_VISIBLE_DEVICES", "0"));
    wait_for_line(&project, "asked");
    kill_process(gate.pid(), Signal::TERM).unwrap();
    gate.finish().exits(143).never_says("did not answer");
}

#[test]
fn a_gpu_that_still_looks_idle_is_not_shared_with_another_gate() {
    let project = machine(&format!("mkdir first && exec sleep 300\n{SIM}"), "");
    let mut command = project.command("run");
    let first = Running::spawn(command.env("CUDA_VISIBLE_DEVICES", "0"));
    crate::support::wait_until("the first is loading", || project.path("first").exists());
    run(&project, "1,0").exits(4).says("another perf-gate is measuring on GPU 0");
    run(&project, "1").exits(3);
    kill_process(first.pid(), Signal::KILL).unwrap();
    first.finish();
    run(&project, "0").exits(3);
}

#[test]
fn a_full_temporary_folder_hides_no_gpu() {
    let project = machine(SIM, "");
    write_program(&project, "bin/nvidia-smi", &format!("trap '' XFSZ; ulimit -f 0{NVIDIA_SMI}"));
    run(&project, "0").exits(3);
    assert_eq!(manifest(&project)["hardware"], "h100-80gb-hbm3-x1");
}
