//! `comparison = "interleave"`: both builds alive, and loaded in turns.

mod claims;
mod machine;

use std::fs;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{BINARY, Project, Ran, STEADY_CASE, sim_suite, wait_until};

/// Each commit's `serve.sh` is the code under test.
const SUITE: &str = "comparison = 'interleave'\nidentify_command = ['echo', '{checkout}']\n\
    command = ['sh', '{checkout}/serve.sh', '{port}']";
pub const GATE: &str = "--against main --out out";

/// A branch off `main`, with these flags for each one's simulator.
pub fn builds(case: &str, base: &str, candidate: &str) -> Project {
    let project = Project::new(&sim_suite("", case).replace("extra_args = []", SUITE));
    project.write("serve.sh", serve("base", base));
    project.commit("base");
    project.git("switch --create change");
    project.write("serve.sh", serve("candidate", candidate));
    project.commit("change");
    project
}

fn serve(side: &str, flags: &str) -> String {
    format!(
        "echo $$ >> $HOME/pids; echo \"$1 $VLLM_CACHE_ROOT $CUDA_VISIBLE_DEVICES\" >> $HOME/out-{side}\n\
         exec '{BINARY}' sim --port $1 --output-scale 0.1 --request-log $HOME/out-{side}.jsonl {flags}\n"
    )
}

fn pairs(project: &Project) -> Vec<Value> {
    project.json("out/manifest.json")["pairs"].as_array().cloned().unwrap_or_default()
}

#[track_caller]
fn assert_no_server_is_left(project: &Project) {
    for pid in project.read("pids").lines() {
        assert!(!fs::exists(format!("/proc/{pid}")).unwrap(), "{pid} is alive");
    }
    assert_eq!(project.git("worktree list").lines().count(), 1);
}

#[test]
fn an_obvious_slowdown_takes_two_pairs_with_the_same_prompts_and_is_replayed() {
    let project = builds(STEADY_CASE, "", "--slowdown 6");
    let ran = Ran::of(project.command(GATE).env("VLLM_CACHE_ROOT", "/cache"));
    ran.exits(1).says("interleaved on the same machine, in 1 of 1 cell").says("4 starts");
    assert_no_server_is_left(&project);

    let [base, candidate] = ["base", "candidate"].map(|side| {
        let sent = project.json_lines(&format!("out-{side}.jsonl"));
        Vec::from_iter(sent.iter().map(|sent| sent["body"].clone()))
    });
    assert!(base.len() >= 8 && base == candidate);
    let [base, candidate] = ["out-base", "out-candidate"].map(|name| project.read(name));
    let port_and_cache = base.split_whitespace().zip(candidate.split_whitespace());
    assert!(port_and_cache.into_iter().all(|(one, other)| one != other), "{base}{candidate}");

    assert_eq!(pairs(&project).len(), 2);
    assert!(project.read("out/report.html").contains("median_audio_ttfp_ms by pair"));
    project.run("check out --out out-again").exits(1);
    assert_eq!(project.json("out-again/verdict.json"), project.json("out/verdict.json"));
}

#[test]
fn blocks_keep_the_queue_that_an_unbroken_pass_has() {
    // One request is served at a time, so a request's time is mostly the queue before it.
    let one_slot =
        r#"--speed 3 --stage-overrides '{"0":{"max_num_seqs":1},"1":{"max_num_seqs":1}}'"#;
    for load in ["concurrency = 4", "rate = 8"] {
        let case = format!(
            "backend = 'openai-audio-speech'\n{load}\nrequests = 24\nwarmup = 4\n\
             default_tolerance = 'off'\ntolerance = {{ median_e2el_ms = '200%' }}"
        );
        let project = builds(&case, one_slot, one_slot);
        project.run(GATE).exits(0);
        project.run("--out out-plain").exits(3);
        assert!(pairs(&project)[0]["blocks"].as_u64() > Some(1));
        for metric in ["median_e2el_ms", "request_throughput"] {
            let ratio = project.value("out", metric) / project.value("out-plain", metric);
            assert!((0.6..1.6).contains(&ratio), "{load}: {metric} is {ratio} times the plain one");
        }
    }
}

#[test]
fn a_failing_side_is_never_a_pass_and_leaves_no_server() {
    let sides = [
        ("", "--fault http-500", 1),
        ("--fault http-500", "", 3),
        ("", "--fault die-after=2", 4),
        ("--no-such-flag", "", 4),
    ];
    for (base, candidate, status) in sides {
        let project = builds(STEADY_CASE, base, candidate);
        project.run(GATE).exits(status);
        assert_no_server_is_left(&project);
    }
}

#[test]
fn a_cancel_stops_both_servers() {
    let project = builds(&STEADY_CASE.replace("requests = 3", "requests = 2000"), "", "");
    let mut gate =
        project.command(GATE).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let has_served = |log| fs::metadata(project.path(log)).is_ok_and(|file| file.len() > 0);
    wait_until("both serve", || has_served("out-base.jsonl") && has_served("out-candidate.jsonl"));
    kill_process(Pid::from_child(&gate), Signal::TERM).unwrap();
    assert!(!gate.wait().unwrap().success());
    assert_no_server_is_left(&project);
}

#[test]
fn plan_refuses_memory_that_does_not_fit_twice_and_what_it_suggests_fits() {
    let project = Project::new(&format!(
        "format = 1\n[suite.s]\nmodel = 'm'\ncomparison = 'interleave'\nstage_config = 'a.yaml'\n\
         # More\n[[suite.s.case]]\nname = 'c'\n{STEADY_CASE}"
    ));
    let stage = |id| format!("{{stage_id: {id}, devices: '0', gpu_memory_utilization: 0.3}}");
    project.write("a.yaml", format!("stages: [{}, {}]", stage(0), stage(1)));
    let refusal = project.run("plan").exits(2).says("would claim 1.20 of device 0").output();
    let suggested = refusal.split('`').find(|it| it.starts_with("stage_overrides")).unwrap();
    project.edit("perf-gate.toml", "# More", suggested);
    project.run("plan").exits(0).says("both builds are alive");
    project.edit("perf-gate.toml", suggested, "second_devices = [1]");
    project.run("plan").exits(0);
    project.edit("perf-gate.toml", "[1]", "[0]");
    project.run("plan").exits(2).says("none of the same");
}
