//! The life of a baseline: recording, updating, choosing and reviewing.

use std::process::Stdio;

use crate::support::{Project, Ran, steady_suite};

const FILE: &str = "baselines/s/sim/0.1.0.toml";

fn with_run(sim_flags: &str) -> Project {
    let project = Project::new(&steady_suite(sim_flags));
    project.run("--out out").exits(3);
    project
}

fn runs_in(project: &Project, file: &str) -> usize {
    project.read(file).matches("[[run]]").count()
}

/// A copy of the run in `out`, with its manifest changed.
fn variant(project: &Project, name: &str, change: impl Fn(&mut serde_json::Value)) {
    let mut manifest = project.json("out/manifest.json");
    manifest["job"] = name.into();
    change(&mut manifest);
    project.write(&format!("{name}/manifest.json"), manifest.to_string());
    project.write(&format!("{name}/criteria.json"), project.read("out/criteria.json"));
}

fn set_first_audio(manifest: &mut serde_json::Value, ms: f64) {
    manifest["measurements"][0]["values"]["median_audio_ttfp_ms"] = ms.into();
}

fn as_real_on(hardware: &str) -> impl Fn(&mut serde_json::Value) {
    move |manifest| (manifest["simulated"], manifest["hardware"]) = (false.into(), hardware.into())
}

#[test]
fn record_keeps_each_run_and_where_it_came_from() {
    let project = Project::new(&steady_suite(""));
    let commit = project.commit("start");
    project
        .run("baseline record --runs 2 --version 0.30.0rc1 --reason 'First light' --out out")
        .exits(0);
    let file = "baselines/s/sim/0.30.0-rc.1.toml";
    let baseline: toml::Table = project.read(file).parse().unwrap();
    assert_eq!(baseline["run"][1]["commit"].as_str(), Some(commit.as_str()));
    assert_eq!(
        baseline["cell"]["c/c1"]["values"]["median_audio_ttfp_ms"].as_array().unwrap().len(),
        2
    );
    assert!(project.path("out/logs/server-02.log").exists());
    project.run("baseline list").exits(0).says("0.30.0-rc.1").says("(simulated) First light");
    project.run("baseline show").exits(0).says("median_audio_ttfp_ms");

    project.run("baseline record --runs 1 --extend").exits(0);
    assert_eq!(runs_in(&project, file), 3);
    project.run("baseline record --runs 1").exits(0);
    assert_eq!(runs_in(&project, file), 1);
}

#[test]
fn the_version_comes_from_the_suites_command() {
    let with_release = |release: &str| {
        steady_suite("").replace(
            "simulated = true",
            &format!("simulated = true\nversion_command = ['echo', '{release}']"),
        )
    };
    let project = Project::new(&with_release("0.1.dev2203+g1a4a042a8"));
    project.run("baseline record --out out").exits(2).says("--version").never_says("Server 1");
    project.write("perf-gate.toml", with_release("0.32.0rc2+cu129"));
    project.run("baseline record --runs 1").exits(0).says("0.32.0-rc.2.toml");
}

#[test]
fn failed_runs_never_enter() {
    let project = Project::new(&steady_suite("--fault no-audio=3"));
    project
        .run("baseline record --runs 3 --out out")
        .exits(1)
        .says("no baseline was written")
        .never_says("Server 2");
    project.run("baseline update out").exits(2).says("out is left out");
    project.write("perf-gate.toml", steady_suite("--fault die-after=2"));
    project.run("baseline record --out out").exits(4);
    project.run("baseline update out").exits(2).says("did not finish");
    assert!(!project.path(FILE).exists());
}

#[test]
fn simulated_and_foreign_runs_never_enter() {
    let project = with_run("");
    variant(&project, "disguised", |manifest| manifest["hardware"] = "h100".into());
    variant(&project, "h100", as_real_on("h100"));
    variant(&project, "l40s", as_real_on("l40s"));
    project.run("baseline update disguised").exits(2).says("simulated");
    project.run("baseline update out --hardware h100").exits(2).says("not `h100`");
    project.run("baseline update h100 l40s").exits(2).says("separate updates");
    assert!(!project.path("baselines").exists());
}

#[test]
fn other_hardware_is_never_compared() {
    let project = with_run("");
    variant(&project, "h100", as_real_on("h100"));
    variant(&project, "l40s", as_real_on("l40s"));
    project.run("baseline update h100").exits(0);
    project.run("check h100").exits(0).says("0.1.0 on h100, commit unknown, 1 run, 0 days old");
    project.run("check l40s").exits(3).says("no comparable baseline for `l40s`, only for `h100`");
    project.write("baselines/s/l40s/0.1.0.toml", project.read("baselines/s/h100/0.1.0.toml"));
    project.run("check l40s").exits(2).says("was measured on `h100`");
}

#[test]
fn zero_negative_and_absent_values_are_never_an_improvement() {
    let project = with_run("");
    project.run("baseline update out").exits(0);
    variant(&project, "zero", |manifest| set_first_audio(manifest, 0.0));
    variant(&project, "negative", |manifest| set_first_audio(manifest, -3.0));
    variant(&project, "absent", |manifest| {
        manifest["measurements"][0]["values"] = serde_json::json!({})
    });
    for run in ["zero", "negative", "absent"] {
        project
            .run(&format!("check {run}"))
            .exits(1)
            .says("Verdict: failed")
            .never_says("improved");
        project.run(&format!("baseline update {run}")).exits(2);
    }
}

#[test]
fn an_old_baseline_is_warned_about() {
    let project = with_run("");
    variant(&project, "old", |manifest| {
        manifest["starts"][0]["started"] = "2020-01-01T00:00:00Z".into()
    });
    project.run("baseline update old").exits(0);
    project.run("check out").exits(0).says("past the limit of 60");
}

#[test]
fn updates_at_once_lose_nothing_and_add_a_run_once() {
    let project = with_run("");
    let update = |name: String| {
        variant(&project, &name, |_| {});
        let mut command = project.command(&format!("baseline update {name} out"));
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let updates: Vec<_> = (0..8).map(|n| update(format!("night-{n}"))).collect();
    for update in updates {
        Ran::from(update.wait_with_output().unwrap()).exits(0);
    }
    assert_eq!(runs_in(&project, FILE), 9);
}

#[test]
fn the_newest_twenty_runs_stay_and_outliers_are_flagged() {
    let project = with_run("");
    let nights = (1..=22).map(|day| {
        let name = format!("night-{day}");
        variant(&project, &name, |manifest| {
            manifest["starts"][0]["started"] = format!("2026-01-{day:02}T00:00:00Z").into();
            set_first_audio(manifest, if day == 9 { 900.0 } else { 100.0 + f64::from(day % 3) });
        });
        name
    });
    let ran =
        project.run(&format!("baseline update {}", nights.collect::<Vec<_>>().join(" "))).exits(0);
    ran.says("is 900.0 ms in the run of 2026-01-09");
    assert_eq!(runs_in(&project, FILE), 20);
    assert!(
        !project.read(FILE).contains("2026-01-02") && project.read(FILE).contains("2026-01-03")
    );
}

#[test]
fn runs_under_two_stage_configs_are_not_mixed() {
    let project = with_run("");
    project.run("baseline update out").exits(0).never_says("--stage-config");
    variant(&project, "tuned", |manifest| {
        manifest["departures"] = serde_json::json!(["other-stage-config"]);
        manifest["setup"]["stage_config"] = "async_chunk: false\n".into()
    });
    project.run("baseline update tuned").exits(2).says("another stage config");
    project.run("baseline update tuned --replace").exits(0).says("will judge runs on the suite's");
    assert!(project.read(FILE).contains("async_chunk: false"));
}

#[test]
fn versions_are_chosen_by_semver_and_their_diff_shows_what_was_accepted() {
    let project = with_run("");
    for (name, ms) in [("a", 100.0), ("b", 150.0), ("c", 300.0)] {
        variant(&project, name, |manifest| set_first_audio(manifest, ms));
    }
    project.run("baseline update a --version 0.9.0").exits(0);
    project.run("baseline update b --version 0.10.0").exits(0).says("+50.0%");
    project.run("check b").says("Baseline    0.10.0");
    project.run("check b --baseline '<0.10'").says("Baseline    0.9.0");
    project.run("check b --baseline 2").exits(3).says("No baseline matches `2`");
    project
        .run("baseline diff")
        .exits(0)
        .says("+50.0%  worse")
        .says("-median_audio_ttfp_ms = [100.0]");
    project.run("baseline diff 0.10.0 0.9.0").exits(0).says("-33.3%  better");
    project.run("baseline diff c --replace").exits(0).says("+100%  worse");
    assert!(project.read("baselines/s/sim/0.10.0.toml").contains("median_audio_ttfp_ms = [150.0]"));
}

#[test]
fn a_damaged_baseline_is_named_before_a_server_starts() {
    let project = with_run("");
    variant(&project, "a", |manifest| set_first_audio(manifest, 100.0));
    project.run("baseline update a").exits(0);
    let good = project.read(FILE);
    let damages = [
        ("[100.0]", "[nan]", "finite"),
        ("[100.0]", "[1.0, 2.0]", "2 values"),
        ("format = 1", "format = 7", "newer"),
    ];
    for (from, to, complaint) in damages {
        let damaged = good.replace(from, to);
        project.write(FILE, &damaged);
        project.run("").exits(2).says(FILE).says(complaint).never_says("Server 1");
        project.run("baseline update out").exits(2);
        assert_eq!(project.read(FILE), damaged);
    }
}

#[test]
fn a_change_cannot_loosen_the_gate_that_judges_it() {
    let project = Project::new(&(steady_suite("") + "objective = { p75_audio_ttfp_ms = '> 1' }"));
    project.run("baseline record --runs 3").exits(0);
    project.commit("base");
    project.write("perf-gate.toml", steady_suite("--slowdown 4").replace("60%", "900%"));
    project.run("baseline record --runs 1").exits(0);
    project.run("baseline diff").exits(0).says("worse");
    project.run("").exits(0);
    project.run("--baseline-ref main --out out").exits(1).says("Verdict: regressed");
    let note = "This change itself changes the baselines; the tolerances or objectives of `c`";
    assert!(project.read("out/report.md").contains(note));
    project.run("check out").exits(1).says("only once it is on the base branch");
    project.edit("perf-gate.toml", "simulated = true", "simulated = true\ndefault_tier = 'pr'");
    project.run("check out --baseline-ref main").exits(1).says("the default tier");
    project.run("--baseline-ref nowhere").exits(2).says("`nowhere` is not a commit");
}

#[test]
fn only_a_later_run_changes_a_cells_workload() {
    let project = with_run("");
    for (name, year) in [("earlier", 2020), ("later", 2120)] {
        variant(&project, name, |manifest| {
            manifest["starts"][0]["started"] = format!("{year}-01-01T00:00:00Z").into();
            manifest["cells"][0]["workload"]["requests"] = "9".into();
        });
    }
    project.run("baseline update out").exits(0);
    let before = project.read(FILE);
    project.run("baseline update earlier").exits(0).says("later runs have another workload");
    assert_eq!(project.read(FILE), before);
    project.run("baseline update later").exits(0).says("its earlier runs were dropped");
}

#[test]
fn a_folder_of_run_folders_gives_each_run() {
    let project = with_run("");
    variant(&project, "nights/1/artifact", |_| {});
    variant(&project, "nights/2/artifact", |_| {});
    variant(&project, "nights/idle", |manifest| manifest["measurements"] = serde_json::json!([]));
    project.run("baseline update nights").exits(0).says("with 2 runs").says("measured nothing");
}

#[test]
fn a_cell_is_not_held_to_the_metrics_of_its_former_backend() {
    let project = with_run("");
    project.commit("speech");
    let text = "backend = 'openai-chat'\nconcurrency = 1\nrequests = 2\noutput_tokens = 8";
    project.write("perf-gate.toml", crate::support::sim_suite("", text));
    project.run("--baseline-ref main").exits(3).says("Verdict: no-baseline");
    project.run("check out").exits(3).says("Verdict: no-baseline");
}
