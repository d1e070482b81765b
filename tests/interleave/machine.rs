//! Two servers on one machine: its GPUs, their clocks, and a build that takes its cores.

use super::*;
use crate::server::fixture::write_program;

/// Two H100s. The second runs at a lower clock, since it is too hot.
const NVIDIA_SMI: &str = r#"
case "$1" in
    --query-gpu=index,uuid,name,driver_version,memory.used)
        echo "0, GPU-aaaa, NVIDIA H100 80GB HBM3, 590.48.01, 3"
        echo "1, GPU-bbbb, NVIDIA H100 80GB HBM3, 590.48.01, 3";;
    --query-gpu=uuid,clocks.sm,*)
        echo "GPU-aaaa, 1980, 300.5, 0x0000000000000000"
        echo "GPU-bbbb, 1410, 612.5, 0x0000000000000020";;
esac
"#;

#[test]
fn the_builds_swap_their_devices_between_pairs_and_each_has_its_clocks() {
    // A block must outlast the gap between two readings of the clocks.
    let project = builds(STEADY_CASE, "--slowdown 6", "--slowdown 6");
    project.edit("perf-gate.toml", "simulated = true", "devices = [0]\nsecond_devices = [1]");
    write_program(&project, "bin/nvidia-smi", NVIDIA_SMI);
    Ran::of(project.command(GATE).env("CUDA_VISIBLE_DEVICES", "0,1")).exits(0);

    let [base, candidate] = ["out-base", "out-candidate"].map(|name| {
        let visible = |line: &str| line.rsplit(' ').next().unwrap().to_owned();
        Vec::from_iter(project.read(name).lines().map(visible))
    });
    assert!(base[0] != candidate[0] && base[0] == candidate[1] && base[1] == candidate[0]);
    let taken = project.measurements("out");
    let values = &taken[usize::from(base[0] == "0,1")]["values"];
    assert_eq!(values["machine_gpu_clock_mhz"], 1410.0);
    assert_eq!(values["machine_gpu_power_w"], 612.5);
    assert_eq!(values["machine_gpu_too_hot_share"], 1.0);
    assert!(values["machine_other_cores"].is_f64(), "{values}");
}

#[test]
fn a_slower_build_that_lowers_the_clock_is_caught_and_the_clocks_are_named() {
    // On a busy machine the clocks are read seldom, but the first time is soon after the start.
    let case = STEADY_CASE.replace("warmup = 1", "warmup = 0");
    let project = builds(&case, "--slowdown 8", "--slowdown 20");
    project.edit("perf-gate.toml", "simulated = true", "devices = [0]");
    project.edit("perf-gate.toml", "'interleave'", "'restart'");
    let by_latest_server =
        "GPU-aaaa, $([ ~/out-candidate -nt ~/out-base ] && echo 1500 || echo 1980)";
    write_program(
        &project,
        "bin/nvidia-smi",
        &NVIDIA_SMI.replace("GPU-aaaa, 1980", by_latest_server),
    );
    project.write("out-base", "");
    let ran = Ran::of(project.command(GATE).env("CUDA_VISIBLE_DEVICES", "0"));
    ran.exits(1).says("the candidate at 1500 MHz, the base at 1980 MHz");
}

#[test]
fn a_slower_build_that_spins_while_idle_is_caught() {
    let project = builds(STEADY_CASE, "", "--slowdown 6");
    project.edit("serve.sh", "exec ", "while :; do :; done & echo $! >> $HOME/pids; exec ");
    project.run(GATE).exits(1);
    assert_no_server_is_left(&project);
}

#[test]
fn a_probe_has_the_machine_to_itself() {
    let probe = "[[suite.s.case]]\nname = 'p'\nkind = 'cancel'\nbackend = 'openai-audio-speech'\n\
                 requests = 1\nwarmup = 0\ndefault_tolerance = 'off'";
    let project = builds(&format!("{STEADY_CASE}\n{probe}"), "", "");
    project.run(GATE);
    let starts = |case: &str| {
        let taken = project.measurements("out");
        let of_case = taken.iter().filter(|it| it["cell"] == format!("{case}/c1"));
        Vec::from_iter(of_case.map(|it| it["start"].clone()))
    };
    let (plain, probed) = (starts("c"), starts("p"));
    assert!(probed.len() >= 2 && probed.iter().all(|start| !plain.contains(start)), "{probed:?}");
}
