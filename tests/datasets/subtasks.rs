//! Statistics for each subtask.

use super::{CHAT, suite};
use crate::support::Project;

/// Three short answers and two long ones are measured.
fn project(keys: &str) -> Project {
    let case = format!(
        "{CHAT}\ndataset_path = 'rows.jsonl'\nshuffle = false\nrequests = 5\nwarmup = 1\n\
         extra_body = {{ ignore_eos = true }}\n{keys}"
    );
    let project = Project::new(&suite(&case));
    let rows =
        [("short", 2), ("long one", 30), ("short", 4), ("long one", 50), ("short", 9), ("late", 2)];
    let row = |(subtask, tokens)| {
        format!(r#"{{"prompt": "Go", "subtask": "{subtask}", "output_tokens": {tokens}}}"#)
    };
    project.write("rows.jsonl", rows.map(row).join("\n"));
    project
}

#[test]
fn each_subtask_has_its_statistics_beside_the_overall_ones() {
    let project = project("objective = { 'p75_output_tokens[long one]' = '>= 45' }");
    project.run("--out out").exits(3);
    let expected = [
        ("mean_output_tokens", 19.0),
        ("mean_output_tokens[short]", 5.0),
        ("median_output_tokens[short]", 4.0),
        ("mean_output_tokens[long one]", 40.0),
        ("p75_output_tokens[long one]", 45.0),
    ];
    for (metric, value) in expected {
        assert_eq!(project.value("out", metric), value, "{metric}");
    }
    let requests = project.requests("out");
    let long = requests.iter().filter(|request| request["subtask"] == "long one");
    let total: f64 = long.map(|request| request["end_ms"].as_f64().unwrap()).sum();
    assert!((project.value("out", "mean_e2el_ms[long one]") - total / 2.0).abs() < 1e-6);
    let values = project.measurements("out")[0]["values"].to_string();
    assert!(!values.contains("[late]") && !values.contains("throughput["), "{values}");

    std::fs::remove_file(project.path("rows.jsonl")).unwrap();
    project.run("check out --out again").exits(3);
    assert!(project.read("again/report.md").contains("median_ttft_ms[long one]"));
}

#[test]
fn a_subtask_can_break_an_objective_or_regress() {
    let broken = project("objective = { 'mean_output_tokens[long one]' = '< 30' }");
    broken.run("--out out").exits(1).says("mean_output_tokens[long one]");

    let gated =
        project("default_tolerance = 'off'\ntolerance = { 'median_e2el_ms[short]' = '60%' }");
    gated.edit("perf-gate.toml", "\"20\"", "\"2\"");
    gated.run("baseline record --runs 3 --version 1.0.0").exits(0);
    gated.edit("perf-gate.toml", "\"2\"", "\"0.4\"");
    gated.edit("perf-gate.toml", "\"--request-log\", \"sent.jsonl\"", "");
    gated.run("--out out").exits(1).says("median_e2el_ms[short]").says("regressed");
}

#[test]
fn a_subtask_that_cannot_be_measured_is_refused_by_the_plan() {
    let mistakes = [
        ("median_ttft_ms[shrot]", "did you mean `short`?"),
        ("median_ttft_ms[late]", "none is among the 5"),
        ("output_throughput[short]", "unknown metric"),
        ("median_audio_rtf[short]", "cannot produce"),
    ];
    for (metric, fix) in mistakes {
        project(&format!("tolerance = {{ '{metric}' = '5%' }}")).run("plan").exits(2).says(fix);
    }
    let keys = format!("{CHAT}\nrequests = 1\nobjective = {{ 'mean_ttft_ms[a]' = '< 1' }}");
    Project::new(&suite(&keys)).run("plan").exits(2).says("unknown subtask `a`");
}
