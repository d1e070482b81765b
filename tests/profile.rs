//! `--profile`: a trace of the regressed cell, which never touches the verdict.

use crate::support::{Project, repository, steady_suite};

/// `keys` go in the suite. Returns it slowed down, with a baseline from before.
fn regressed(keys: &str) -> Project {
    let suite = |flags| steady_suite(flags).replace("extra_args", &format!("{keys}\nextra_args"));
    let project = Project::new(&suite(""));
    project
        .write("stages.yaml", std::fs::read(repository().join("stage-configs/demo.yaml")).unwrap());
    project.run("baseline record --runs 3").exits(0);
    project.write("perf-gate.toml", suite("--slowdown 4"));
    project
}

#[test]
fn the_measured_requests_are_traced_in_every_stage() {
    for keys in ["", "stage_config = 'stages.yaml'"] {
        let project = regressed(keys);
        let ran =
            project.run("--profile --out out").exits(1).never_says("Changed: the stage config");
        let profile = project.json("out/verdict.json")["profile"].clone();
        assert!(profile["problem"].is_null(), "{profile}");
        let traces = profile["traces"].as_array().unwrap();
        assert_eq!(traces.len(), 3);
        for trace in traces.iter().map(|trace| trace.as_str().unwrap()) {
            assert_eq!(project.json(&format!("out/{trace}"))["requests"], 3, "not the warm-up");
            assert!(ran.stdout.contains(trace) && project.read("out/report.md").contains(trace));
        }

        // One log more than there are measurements: the profiled start left none.
        let logs = std::fs::read_dir(project.path("out/logs")).unwrap().count();
        assert_eq!(project.measurements("out").len(), logs - 1);
        std::os::unix::fs::symlink(project.path("stages.yaml"), project.path("out/logs/link"))
            .unwrap();
        project.run("check out --out copy").exits(1).says("Profile of `c/c1`");
        assert!(traces.iter().all(|it| project.path("copy").join(it.as_str().unwrap()).exists()));
        assert!(!project.path("copy/logs/link").exists());

        project.write("perf-gate.toml", project.read("perf-gate.toml").replace("\"4\"", "\"1\""));
        project.run("--profile --out out").exits(0).never_says("Profil");
        assert!(!project.path("out/profile").exists());
    }
}

#[test]
fn a_profile_that_cannot_be_taken_leaves_the_verdict_alone() {
    // These are handed the overrides as `$0`: one ignores them, and one dies of them.
    let serve = r#"exec {perf_gate} sim --port {port} "$@""#;
    let dies = format!(r#"[ "$0" = {{}} ] && {serve}"#);
    for (script, argument, problem) in [
        (serve, "{stage_overrides}", "the server has no /start_profile"),
        (&dies, "{stage_overrides}", "see logs/server-profile.log"),
        (serve, "sh", "use {stage_overrides} in `command`"),
    ] {
        let project = regressed(&format!("command = ['sh', '-c', '{script}', '{argument}']"));
        project.run("--profile --out out").exits(1).says("Verdict: regressed").says(problem);
        assert_eq!(project.json("out/verdict.json")["verdict"], "regressed");
    }
}

#[test]
fn a_trace_that_is_being_compressed_is_waited_for() {
    // Begins as gzip does once a trace is there, and takes two seconds over it.
    let gzip = "t=out/profile/traces/stage-0/simulated-stage-0-1.pt.trace.json; \
                (until [ -e $t ]; do sleep 0.05; done; touch $t.gz; sleep 2; rm $t) &";
    let serve =
        format!(r#"{gzip} exec {{perf_gate}} sim --port {{port}} --stage-overrides "$0" "$@""#);
    let project = regressed(&format!("command = ['sh', '-c', '{serve}', '{{stage_overrides}}']"));
    project.run("--profile --out out").exits(1);
    let traces = project.json("out/verdict.json")["profile"]["traces"].clone();
    assert!(traces[0].as_str().unwrap().ends_with("stage-0-1.pt.trace.json.gz"), "{traces}");
}
