//! Goodput, and metrics that scale another.

use crate::support::{Project, Sim, sim_suite};

const CHAT: &str = "backend = 'openai-chat'\nconcurrency = 1\nrequests = 4\nwarmup = 0\n\
                    output_tokens = 8\ndefault_tolerance = 'off'";
const FPS: &str = "derived.motion_fps = { from = 'tokens_per_s', scale = 4, unit = 'fps' }";

fn project(sim_flags: &str, keys: &str) -> Project {
    Project::new(&sim_suite(sim_flags, &format!("{CHAT}\n{keys}")))
}

#[test]
fn goodput_counts_the_requests_inside_every_limit() {
    // The fourth request stalls after its first token.
    let project = project("--fault stall=3s/4", "goodput = { ttft_ms = 60000, e2el_ms = 3000 }");
    project.run("--out out").exits(3).says("request_goodput");
    assert_eq!(project.value("out", "goodput_rate"), 0.75);
    let last = &project.requests("out")[3];
    let seconds = (last["sent_ms"].as_f64().unwrap() + last["end_ms"].as_f64().unwrap()) / 1000.0;
    assert!((project.value("out", "request_goodput") - 3.0 / seconds).abs() < 1e-9);
}

#[test]
fn no_goodput_is_a_regression_and_other_limits_are_another_workload() {
    let keys = "goodput = { ttft_ms = 900 }\ntolerance = { request_goodput = '60%' }";
    let project = project("--slowdown 1", keys);
    project.edit("perf-gate.toml", "requests = 4", "requests = 1");
    project.edit("perf-gate.toml", "output_tokens = 8", "output_tokens = 2");
    project.run("baseline record --runs 3 --version 1.0.0").exits(0);
    // The first token takes 30 ms times this.
    project.edit("perf-gate.toml", "\"1\"", "\"32\"");
    project.run("--out out").exits(1);
    assert_eq!(project.value("out", "request_goodput"), 0.0);
    assert_eq!(project.json("out/verdict.json")["verdict"], "regressed");
    project.edit("perf-gate.toml", "900", "5000");
    project.run("--out wider").exits(3).says("`goodput.ttft_ms` went from `900` to `5000`");
}

#[test]
fn a_derived_metric_is_shown_and_takes_any_statistic() {
    let project = project("", &format!("{FPS}\nobjective = {{ p75_motion_fps = '> 1' }}"));
    project.run("--out out").exits(3);
    project.run("report out --format markdown").says("median_motion_fps").says(" fps");
    let speed = |request: &serde_json::Value| {
        let chunks = request["text_chunks"].as_array().unwrap();
        8000.0 / chunks.last().unwrap()["at_ms"].as_f64().unwrap()
    };
    let mut speeds: Vec<f64> = project.requests("out").iter().map(speed).collect();
    speeds.sort_by(f64::total_cmp);
    let p75 = 0.75 * speeds[2] + 0.25 * speeds[3];
    assert!((project.value("out", "p75_motion_fps") - 4.0 * p75).abs() < 1e-6);
    assert!(
        (project.value("out", "median_motion_fps") - 2.0 * (speeds[1] + speeds[2])).abs() < 1e-6
    );
}

#[test]
fn a_derived_metric_is_gated_in_its_source_direction_whatever_its_scale() {
    let keys = format!("{FPS}\ntolerance = {{ median_motion_fps = '60%' }}");
    let project = project("--slowdown 1", &keys);
    project.run("baseline record --runs 3 --version 1.0.0").exits(0);
    project.edit("perf-gate.toml", "scale = 4", "scale = 0.04");
    project.run("--out same").exits(0);
    project.edit("perf-gate.toml", "\"1\"", "\"6\"");
    project.run("--out slow").exits(1).says("median_motion_fps");
    assert_eq!(project.json("slow/verdict.json")["verdict"], "regressed");
}

#[test]
fn check_works_out_a_metric_defined_after_the_run() {
    let project = project("", "");
    project.run("--out out").exits(3);
    let keys =
        "derived.halves = { from = 'mean_output_tokens', scale = 0.5 }\nobjective.halves = '> 5'";
    project.write("perf-gate.toml", sim_suite("", &format!("{CHAT}\n{keys}")));
    project.run("check out --out again").exits(1).says("`halves > 5` broken: 4.00");
}

#[test]
fn bench_counts_goodput_and_its_result_takes_a_suites_derived_metrics() {
    let (sim, project) = (Sim::start("--model m"), project("", ""));
    let bench = |limits: &str| {
        let flags = "--num-prompts 2 --output-len 8 --save-result --result-filename r.json";
        project.run(&format!("bench --url {} {flags} --goodput {limits}", sim.url()))
    };
    bench("ttft:60000 e2el:60000").exits(0);
    let result = project.json("r.json");
    assert_eq!(result["request_goodput"], result["request_throughput"]);
    bench("ttft:60000 e2el:1").exits(0);
    assert_eq!(project.json("r.json")["request_goodput"], 0.0);
    bench("speed:1").exits(2).says("unknown limit");
    let keys =
        "derived.halves = { from = 'mean_output_tokens', scale = 0.5 }\nobjective.halves = '> 5'";
    project.edit("perf-gate.toml", "model = 'm'", &format!("model = 'm'\n{keys}"));
    project.run("check r.json --suite s --out out").exits(1).says("`halves > 5` broken: 4.00");
}

#[test]
fn mistakes_name_their_fix() {
    for (keys, fix) in [
        ("goodput = { ttft = 200 }", "did you mean `ttft_ms`?"),
        ("goodput = { audio_ttfp_ms = 200 }", "unknown limit for this case"),
        ("goodput = { ttft_ms = '200ms' }", "a limit is a number"),
        ("objective = { goodput_rate = '> 0.9' }", "give the case limits"),
        ("derived.x = { from = 'output_throughpt', scale = 4 }", "`output_throughput`"),
        ("derived.x = { from = 'audio_rtf', scale = 4 }", "can produce `audio_rtf`"),
        ("derived.x = { from = 'ttft_ms', scale = -1 }", "above zero"),
        ("derived.ttft_ms = { from = 'e2el_ms', scale = 1 }", "built-in metric"),
        (&format!("{FPS}\nobjective.motion_fps = '> 1'"), "did you mean `median_motion_fps`?"),
    ] {
        project("", keys).run("plan").exits(2).says("perf-gate.toml:").says(fix);
    }
}
