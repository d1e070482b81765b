//! The whole gate against a baseline: each verdict, and what the report says about it.

use crate::support::{Project, STEADY_CASE, repository, sim_suite, steady_suite};

fn with_baseline() -> Project {
    let project = Project::new(&steady_suite(""));
    project.run("baseline record --runs 3").exits(0);
    project
}

fn purposes(project: &Project) -> Vec<String> {
    project
        .measurements("out")
        .iter()
        .map(|m| format!("{} {}", m["start"], m["purpose"].as_str().unwrap()))
        .collect()
}

fn demo(flags: &str) -> String {
    format!("--config {} --out out {flags}", repository().join("perf-gate.toml").display())
}

#[test]
fn the_slow_demo_names_the_cell_the_metric_and_the_change() {
    let project = Project::empty();
    let slow = repository().join("stage-configs/demo-slow.yaml");
    let ran =
        project.run(&demo(&format!("--case speech/c1 --stage-config {}", slow.display()))).exits(1);
    for report in [ran.stdout, project.read("out/report.md")] {
        for text in [
            "regressed",
            "`speech/c1`",
            "`median_audio_ttfp_ms`",
            "initial_codec_chunk_frames: 25",
            "simulat",
        ] {
            assert!(report.contains(text), "`{text}` is not in:\n{report}");
        }
    }
}

#[test]
fn the_committed_demo_baseline_fits_every_demo_cell() {
    let project = Project::empty();
    project.run(&demo("")).says("(simulated)").never_says("no baseline").never_says("Changed:");
    assert_eq!(project.json("out/verdict.json")["baseline"]["hardware"], "sim");
}

#[test]
fn a_first_run_is_saved_and_prints_the_command_that_settles_it() {
    let project = Project::new(&steady_suite(""));
    project
        .run("perf-gate --out out")
        .exits(3)
        .says("cargo xtask perf-gate baseline record --suite s");
    let verdict = project.json("out/verdict.json");
    assert_eq!(verdict["verdict"], "no-baseline");
    let command = verdict["next_step"]["command"].as_str().unwrap();
    project.run(command.trim_start_matches("cargo xtask ")).exits(0);
    project.run("").exits(0).says("Verdict: pass");
}

#[test]
fn a_slowdown_is_confirmed_on_fresh_servers_and_replays_anywhere() {
    let project = with_baseline();
    project.write("perf-gate.toml", steady_suite("--slowdown 4"));
    project
        .run("--out out")
        .exits(1)
        .says("Verdict: regressed")
        .says("accept it in this change with `perf-gate baseline record --suite s")
        .says("perf-gate --suite s --case c/c1");
    assert_eq!(purposes(&project)[..2], ["1 screen", "2 repeat"]);

    let elsewhere = Project::empty();
    elsewhere.run(&format!("check {} --out again", project.path("out").display())).exits(1);
    assert_eq!(elsewhere.json("again/verdict.json"), project.json("out/verdict.json"));
    project.run("check out --out out").exits(1);
    assert!(!project.requests("out").is_empty());
    project.run("report out").exits(0).says("Verdict: regressed");
}

#[test]
fn one_bad_start_does_not_block() {
    let project = with_baseline();
    let script = "if mkdir started; then x=4; else x=1; fi; exec {perf_gate} sim --port {port} --slowdown $x --output-scale 0.1";
    project.write("perf-gate.toml", sim_suite("", STEADY_CASE));
    project.edit(
        "perf-gate.toml",
        "extra_args = []",
        &format!("command = ['sh', '-c', '{script}']"),
    );
    project.run("--out out").exits(0).says("ok when repeated");
    assert_eq!(purposes(&project)[..2], ["1 screen", "2 repeat"]);
}

#[test]
fn an_advisory_metric_is_called_out_without_blocking() {
    let project = with_baseline();
    project.write("perf-gate.toml", steady_suite("--slowdown 4").replace("60%", "60% advisory"));
    project.run("--out out").exits(0).says("advisory metrics got worse");
    assert_eq!(purposes(&project), ["1 screen"]);
}

#[test]
fn an_improvement_suggests_a_new_baseline() {
    let project = Project::new(&steady_suite("--slowdown 8"));
    project.run("baseline record --runs 2").exits(0);
    project.write("perf-gate.toml", steady_suite(""));
    project.run("").exits(0).says("improved").says("Update the baseline");
}

#[test]
fn more_audio_is_no_pass() {
    let project = with_baseline();
    project.write("perf-gate.toml", sim_suite("--output-scale 0.3", STEADY_CASE));
    project
        .run("")
        .exits(3)
        .says("Verdict: inconclusive")
        .says("mean_audio_duration_s")
        .says("output changed");
}

#[test]
fn an_objective_needs_no_baseline() {
    let project =
        Project::new(&(steady_suite("") + "objective = { 'p99.5_audio_ttfp_ms' = '< 10' }"));
    project
        .run("--out out")
        .exits(1)
        .says("Verdict: failed")
        .says("`p99.5_audio_ttfp_ms < 10` broken");
}

#[test]
fn a_gated_metric_that_is_not_measured_fails() {
    let project =
        Project::new(&steady_suite("").replace("median_audio_ttfp_ms", "peak_gpu_memory_mb"));
    project.run("").exits(1).says("MISSING");
}

#[test]
fn another_workload_or_model_is_not_comparable() {
    let project = with_baseline();
    project.edit("perf-gate.toml", "requests = 3", "requests = 2");
    project.run("").exits(3).says("no-baseline").says("`requests` went from `3` to `2`");
    project.write("perf-gate.toml", steady_suite("").replace("model = 'm'", "model = 'n'"));
    project.run("").exits(3).says("`model` went from `m` to `n`");
}

#[test]
fn cells_that_are_left_out_do_not_go_unseen() {
    let project = with_baseline();
    project.run("--case c").exits(0).never_says("says nothing about the rest");
    project.edit("perf-gate.toml", "concurrency = 1", "concurrency = [1, 2]");
    project.run("--case c/c1").exits(0).says("says nothing about the rest");
    project.edit("perf-gate.toml", "name = 'c'", "name = 'd'");
    project.run("").exits(3).says("The baseline has `c/c1`, which the suite no longer measures");
}

#[test]
fn a_spent_budget_is_inconclusive() {
    let project = with_baseline();
    project.write("perf-gate.toml", steady_suite("--fault hang"));
    project
        .run("--budget 1s --out out")
        .exits(3)
        .says("Verdict: inconclusive")
        .says("larger `--budget`");
    project.run("check out").exits(3);
}

#[test]
fn a_run_folder_holds_only_its_own_run_and_spares_other_files() {
    let project = Project::new(&steady_suite(""));
    project.write("out/notes.txt", "mine");
    project.run("--out out").exits(3);
    project.edit("perf-gate.toml", "name = 'c'", "name = 'd'");
    project.run("--out out").exits(3);
    assert!(project.requests("out").iter().all(|request| request["cell"] == "d/c1"));
    assert_eq!(project.read("out/notes.txt"), "mine");
    project.write("mine/logs/today.txt", "mine");
    project.run("--out mine").exits(4).says("would be lost");
    project.run("--out out/notes.txt").exits(4).says("run folder");
}

#[test]
fn a_run_from_a_newer_format_is_refused() {
    let project = Project::new(&steady_suite(""));
    project.run("--out out").exits(3);
    for (file, command) in [("verdict.json", "report out"), ("manifest.json", "check out")] {
        project.write(&format!("out/{file}"), r#"{"format": 2}"#);
        project.run(command).exits(2).says(file).says("newer");
    }
}

#[test]
fn check_can_apply_a_metric_that_the_run_did_not_name() {
    let project = Project::new(&steady_suite(""));
    project.run("--out out").exits(3);
    project
        .write("perf-gate.toml", steady_suite("") + "objective = { p75_audio_ttfp_ms = '> 10' }");
    project.run("check out").exits(3).says("Objectives met: 1 of 1");
}

#[test]
fn a_suggested_command_runs_as_printed_whatever_the_case_is_called() {
    for name in ["--post", "len{1..3}", "a\u{202e}b $HOME"] {
        let suite =
            steady_suite("--fault http-500").replace("name = 'c'", &format!("name = '{name}'"));
        let project = Project::new(&suite);
        project.run("--out out").exits(1).never_says("\u{202e}");
        assert!(
            !["report.md", "report.html"]
                .iter()
                .any(|it| project.read(&format!("out/{it}")).contains('\u{202e}'))
        );
        let command = project.json("out/verdict.json")["cells"][0]["reproduce"].clone();
        let script = format!(
            "perf-gate() {{ '{}' \"$@\"; }}; {} --out again",
            crate::support::BINARY,
            command.as_str().unwrap()
        );
        let mut shell = std::process::Command::new("bash");
        shell
            .args(["-c", &script])
            .current_dir(project.path(""))
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap());
        crate::support::Ran::of(&mut shell).exits(1);
        assert_eq!(project.json("again/verdict.json")["cells"][0]["id"], format!("{name}/c1"));
    }
}

#[test]
fn slack_for_the_client_is_stored_and_said() {
    let project = Project::new(&steady_suite(""));
    project.run("--out out").exits(3);
    assert_eq!(project.json("out/manifest.json")["client_slack_ms"], 3_600_000.0);
    let mut elsewhere = project.command("check out");
    crate::support::Ran::of(elsewhere.env_remove("PERF_GATE_CLIENT_SLACK"))
        .says("`PERF_GATE_CLIENT_SLACK` let");
}

#[test]
fn one_failed_count_of_tokens_is_tried_again_and_a_broken_counter_is_said() {
    use crate::support::stub::{Stub, send};
    use std::sync::atomic::{AtomicU32, Ordering};
    for (failing, is_said) in [(2..3, false), (2..u32::MAX, true)] {
        let asked = AtomicU32::new(0);
        let stub = Stub::routed(move |line, _, stream| match line.contains("/tokenize") {
            true if failing.contains(&asked.fetch_add(1, Ordering::SeqCst)) => {
                send(stream, "HTTP/1.1 503 Busy\r\n\r\n")
            }
            _ => send(stream, "HTTP/1.1 200 OK\r\n\r\n{\"tokens\": [1, 2, 3, 4]}"),
        });
        let keys =
            "backend = 'openai'\nconcurrency = 1\nrequests = 6\nwarmup = 0\ninput_tokens = 4";
        let ran =
            Project::new(&crate::support::sim_suite("", keys)).run(&format!("--url {}", stub.url));
        assert_eq!(
            ran.output().contains("since `/tokenize` failed: it answered 503"),
            is_said,
            "{}",
            ran.output()
        );
    }
}
