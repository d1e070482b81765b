//! AMD's, Ascend's and Intel's accelerators get what NVIDIA's have.

use std::process::Command;

use super::manifest;
use super::stand_ins::{ASCEND_910B, ASCEND_A3, Make, ROCM_6, ROCM_7, XPU_1, XPU_2};
use crate::interleave::{GATE, builds};
use crate::server::fixture::{Running, SIM, suite, write_program};
use crate::support::{Project, Ran, STEADY_CASE, wait_until};

const MAKES: [Make; 3] = [ROCM_7, ASCEND_A3, XPU_1];
/// A server that does not start, for what is settled before one does.
const NO_SERVER: &str = "exit 1";

fn machine(make: &Make, script: &str, keys: &str) -> Project {
    let project = suite(script, keys);
    install(&project, make.tool, &make.program());
    project
}

/// Whatever the machine itself has stays out of sight.
fn install(project: &Project, tool: &str, script: &str) {
    for other in ["nvidia-smi", "amd-smi", "npu-smi", "xpu-smi"] {
        write_program(
            project,
            &format!("bin/{other}"),
            if other == tool { script } else { "exit 127" },
        );
    }
}

/// Every device is visible, but for what `settings` say.
fn command(project: &Project, arguments: &str, settings: &[(&str, &str)]) -> Command {
    let mut command = project.command(arguments);
    for name in ["CUDA_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"] {
        command.env_remove(name);
    }
    command.envs(settings.iter().copied());
    command
}

fn gate(project: &Project, arguments: &str) -> Ran {
    Ran::of(&mut command(project, arguments, &[]))
}

fn run(project: &Project, settings: &[(&str, &str)]) -> Ran {
    Ran::of(&mut command(project, "run --out out", settings))
}

fn key(project: &Project, settings: &[(&str, &str)]) -> String {
    run(project, settings).exits(4);
    manifest(project)["hardware"].as_str().unwrap().to_owned()
}

/// For what takes seconds of waiting and little work.
fn at_once(makes: &[Make], test: impl Fn(&Make) + Sync) {
    std::thread::scope(|scope| {
        for make in makes {
            scope.spawn(|| test(make));
        }
    });
}

#[test]
fn each_has_its_key_driver_memory_and_clocks() {
    at_once(&[ROCM_6, ROCM_7, ASCEND_910B, ASCEND_A3, XPU_1, XPU_2], |make| {
        // The cell must outlast the longest gap between two readings of the clocks, which is 5 s.
        let script = format!(
            "echo 30000 > next; mv next used-1; trap 'rm used-1; exit' TERM
            ({} --slowdown 20) & sleep 300 & wait $!",
            SIM.replace(" --speed 20", "")
        );
        let project = machine(make, &script, "");
        project.edit("perf-gate.toml", "requests = 4", "requests = 2\nwarmup = 0");
        // Someone else's job, on the device that is not visible.
        project.write("used-0", "44000\n");
        run(&project, &[(make.variable, "1")]).exits(3).never_says("did not come back");
        let manifest = manifest(&project);
        assert_eq!(manifest["hardware"], format!("{}-x1", make.model));
        assert_eq!(manifest["setup"]["driver"], make.driver);
        let values = &manifest["measurements"][0]["values"];
        assert!(values["median_e2el_ms"].as_f64().unwrap() > 7000.0, "{values}");
        assert_eq!(values["peak_gpu_memory_mb"], 30_000.0, "{}", make.version);
        assert_eq!(values["machine_gpu_clock_mhz"], 1501.0, "{}", make.version);
        assert_eq!(values["machine_gpu_power_w"], 611.0);
        let too_hot = values["machine_gpu_too_hot_share"].as_f64();
        assert_eq!(too_hot, (make.tool != "npu-smi").then_some(1.0));
    });
}

#[test]
fn a_busy_one_is_refused_even_under_a_name() {
    at_once(&MAKES, |make| {
        let project = machine(make, "touch started", "");
        project.write("used-1", "19818\n");
        let ran = gate(&project, "run --hardware mine").exits(4).never_says("GPU 0");
        ran.says("busy: GPU 1").says("19818 MiB").says(make.variable);
        assert!(!project.path("started").exists());
    });
}

#[test]
fn each_is_locked_alone() {
    for make in MAKES {
        let project = machine(&make, "mkdir first && exec sleep 300; touch second", "");
        let _first = Running::spawn(&mut command(&project, "run", &[(make.variable, "0")]));
        wait_until("the first is loading", || project.path("first").exists());
        run(&project, &[]).exits(4).says("another perf-gate is measuring on GPU 0");
        run(&project, &[(make.variable, "1")]).never_says("another perf-gate");
        assert!(project.path("second").exists());
    }
}

#[test]
fn memory_that_is_not_given_is_absent_and_stops_nothing() {
    for make in MAKES {
        let project = machine(&make, SIM, "");
        project.write("used-1", "N/A\n");
        run(&project, &[]).exits(3);
        assert_eq!(manifest(&project)["hardware"], format!("{}-x2", make.model));
        assert!(manifest(&project)["starts"][0]["peak_gpu_memory_mb"].is_null());
    }
}

#[test]
fn amds_three_variables_choose_the_devices() {
    let project = machine(&ROCM_7, NO_SERVER, "");
    let unequal = ROCM_7.program().replace(r#"\"$name\""#, r#"\"MI30$1\""#);
    install(&project, "amd-smi", &unequal);
    for (settings, expected) in [
        (&[("CUDA_VISIBLE_DEVICES", "1")][..], "mi301-x1"),
        (&[("CUDA_VISIBLE_DEVICES", "1"), ("HIP_VISIBLE_DEVICES", "0")], "mi300-x1"),
        (&[("ROCR_VISIBLE_DEVICES", "1,0"), ("HIP_VISIBLE_DEVICES", "0")], "mi301-x1"),
        (&[("ROCR_VISIBLE_DEVICES", "GPU-ab01")], "mi301-x1"),
    ] {
        assert_eq!(key(&project, settings), expected, "{settings:?}");
    }
    assert!(key(&project, &[("HIP_VISIBLE_DEVICES", "-1")]).starts_with("cpu-"));
}

#[test]
fn a_part_of_a_card_or_an_unnamed_model_has_its_own_key() {
    let project = machine(&ROCM_7, NO_SERVER, "");
    let (whole, part) =
        (r#"26:00.0", "node_id": 2, "partition_id": 0"#, r#"05:00.1", "partition_id": 1"#);
    install(&project, "amd-smi", &ROCM_7.program().replace(whole, part));
    assert_eq!(key(&project, &[("HIP_VISIBLE_DEVICES", "0")]), "mi300x-38cu-x1");
    install(&project, "amd-smi", &ROCM_7.program().replace("Instinct MI300X", "Radeon Graphics"));
    assert_eq!(key(&project, &[]), "amd-0x74a1-x2");
}

#[test]
fn intels_tiles_are_devices_unless_the_hierarchy_is_composite() {
    let make = Make { version: "metrics=-m tiles=2", ..XPU_1 };
    let project = machine(&make, SIM, "");
    project.write("used-1", "700\n");
    run(&project, &[("ZE_AFFINITY_MASK", "1")]).exits(3);
    assert_eq!(manifest(&project)["hardware"], format!("{}-tile-x1", make.model));
    assert_eq!(manifest(&project)["starts"][0]["peak_gpu_memory_mb"], 700.0);
    project.write("server.sh", NO_SERVER);
    let composite = [("ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE"), ("ZE_AFFINITY_MASK", "")];
    assert_eq!(key(&project, &composite), format!("{}-x2", make.model));
}

#[test]
fn a_tool_without_a_device_leaves_the_cpus_key() {
    let project = suite(NO_SERVER, "");
    for (tool, script) in [
        ("amd-smi", "echo 'ERROR:root:Unable to detect any GPU devices' >&2; exit 255"),
        ("amd-smi", "echo '[]'"),
        ("npu-smi", "echo 'dcmi module initialize failed. ret is -8005'; exit 187"),
        ("xpu-smi", r#"echo '{"device_list": []}'"#),
    ] {
        install(&project, tool, script);
        assert!(key(&project, &[]).starts_with("cpu-"), "{script}");
    }
}

#[test]
fn nvidias_gpus_come_first_and_a_platform_rules_out_other_makes() {
    let project = machine(&XPU_1, NO_SERVER, "platform = 'xpu'");
    write_program(&project, "bin/amd-smi", &ROCM_7.program());
    assert_eq!(key(&project, &[]), format!("{}-x2", XPU_1.model));
    write_program(&project, "bin/nvidia-smi", super::NVIDIA_SMI);
    assert_eq!(key(&project, &[]), "h100-80gb-hbm3-x2-l40s-x1");
}

#[test]
fn output_that_cannot_be_read_asks_for_a_name_and_then_only_warns() {
    for (tool, script, problem) in [
        ("nvidia-smi", "echo 0, what", "cannot read nvidia-smi's `0, what`"),
        ("amd-smi", r#"echo '{"gpus": 2}'"#, "cannot read amd-smi's"),
        ("npu-smi", "echo '| 0 | 910C |'", "cannot read npu-smi's `| 0 | 910C |`"),
        ("xpu-smi", "echo Segmentation fault; exit 139", "xpu-smi failed"),
    ] {
        let project = suite(SIM, "");
        install(&project, tool, script);
        run(&project, &[]).exits(4).says("Name it with `--hardware`").says(problem);
        gate(&project, "run --hardware mine").exits(3).says(problem).says("no lock, busy check");
    }
}

#[test]
fn a_device_or_memory_that_the_tool_does_not_show_is_a_warning() {
    let project = machine(&ASCEND_A3, SIM, "devices = [2]");
    run(&project, &[]).exits(4).says("device 2 is out of range");
    gate(&project, "run --hardware mine").exits(3).says("device 2 is out of range");
    let project = machine(&Make { version: "metrics=--new tiles=1", ..XPU_1 }, SIM, "");
    run(&project, &[]).exits(3).says("cannot tell whether the GPU is busy");
}

#[test]
fn a_baseline_under_the_cpus_key_is_used_until_the_accelerator_has_one() {
    let project = suite(SIM, "");
    let record = |flags: &str| {
        gate(&project, &format!("run --out out {flags}"));
        project.edit("out/manifest.json", r#""simulated": true"#, r#""simulated": false"#);
        project.run("baseline update out").exits(0);
        manifest(&project)["hardware"].as_str().unwrap().to_owned()
    };
    install(&project, "amd-smi", "exit 127");
    let cpu = record("");
    install(&project, "amd-smi", &ROCM_7.program());
    run(&project, &[]).says("--hardware mi300x-x2");
    assert_eq!(manifest(&project)["hardware"], cpu);

    // The suite may be for the CPU, so the GPU's job is nothing to it.
    project.write("server.sh", NO_SERVER);
    project.write("used-0", "44000\n");
    run(&project, &[]).says("unequal accelerators share that key").never_says("is busy");
    project.write("used-0", "283\n");
    project.edit("perf-gate.toml", "model =", "devices = [0]\nmodel =");
    assert_eq!(key(&project, &[]), cpu);
    install(&project, "amd-smi", "echo what");
    assert_eq!(key(&project, &[]), cpu);

    install(&project, "amd-smi", &ROCM_7.program());
    project.write("server.sh", SIM);
    record("--hardware mi300x-x1");
    project.write("server.sh", NO_SERVER);
    assert_eq!(key(&project, &[]), "mi300x-x1");
}

#[test]
fn a_second_server_gets_its_devices_through_the_makes_variables() {
    for (make, expected) in [
        (ROCM_7, "HIP=1,0 CUDA=1,0 ASCEND= ZE="),
        (ASCEND_A3, "HIP= CUDA= ASCEND=1 ZE="),
        (XPU_1, "HIP= CUDA= ASCEND= ZE=1"),
    ] {
        let project = builds(STEADY_CASE, "", "");
        project.edit("perf-gate.toml", "simulated = true", "devices = [0]\nsecond_devices = [1]");
        // The second server to start ends the run.
        let note = format!("echo {VISIBLE} >> $HOME/seen; mkdir $HOME/first || exit 1\n");
        project.write("serve.sh", note + &project.read("serve.sh"));
        project.commit("note the devices");
        project.git("branch --force main");
        project.write("serve.sh", project.read("serve.sh") + "# changed\n");
        project.commit("change again");
        install(&project, make.tool, &make.program());
        gate(&project, GATE).exits(4);
        let seen = project.read("seen");
        assert_eq!(seen.lines().filter(|line| *line == expected).count(), 1, "{seen}");
    }
}

const VISIBLE: &str = "HIP=$HIP_VISIBLE_DEVICES CUDA=$CUDA_VISIBLE_DEVICES \
                       ASCEND=$ASCEND_RT_VISIBLE_DEVICES ZE=$ZE_AFFINITY_MASK";

#[test]
fn the_transcriber_sees_only_the_locked_devices() {
    let rocr = "env.ROCR_VISIBLE_DEVICES = '1'\ndevices = [0]";
    for (make, keys, own, expected) in [
        (ROCM_7, rocr, "", "HIP=0 CUDA=0 ASCEND= ZE= ROCR=1."),
        (ROCM_7, rocr, "env.CUDA_VISIBLE_DEVICES = '-1'", "HIP=-1 CUDA=-1 ASCEND= ZE= ROCR=1."),
        (ASCEND_910B, "devices = [1]", "", "HIP= CUDA= ASCEND=1 ZE= ROCR=."),
        (XPU_1, "devices = [1]", "", "HIP= CUDA= ASCEND= ZE=1 ROCR=."),
    ] {
        let project = machine(&make, SIM, keys);
        let transcriber = format!(
            "\nscore = 'wer'\n[suite.tts.transcriber]\nmodel = 'ear'\n{own}\n\
             command = ['sh', '-c', 'echo {VISIBLE} ROCR=$ROCR_VISIBLE_DEVICES.; exit 3', '{{port}}']"
        );
        project.write("perf-gate.toml", project.read("perf-gate.toml") + &transcriber);
        run(&project, &[]).exits(4).says(expected);
    }
}
