//! A command that stops before it begins must not leave an earlier result to pass for its own.

use super::*;

#[test]
fn a_usage_error_withdraws_the_earlier_run() {
    let project = with_baseline();
    project.run("--out whole").exits(0);
    let mistakes = [
        "--budget soon --out out",
        "run --no-such-flag --out=out",
        "--config absent.toml --out out",
        "baseline record --suite absent --out out",
        "check absent --out out",
    ];
    for arguments in mistakes {
        project.run("check whole --out out").exits(0);
        project.run(arguments).exits(2);
        assert!(!project.path("out/report.md").exists(), "{arguments}");
        project.run("check out").exits(4).says("an earlier run's");
    }
    assert_never_passes(&project);
}

#[test]
fn a_run_that_is_only_read_is_kept() {
    let project = with_baseline();
    project.run("--out out").exits(0);
    for arguments in ["--out out --help", "report out --out out --no-such-flag"] {
        project.run(arguments);
        assert_eq!(project.json("out/verdict.json")["verdict"], "pass");
    }
    for arguments in ["check out --out out --baseline-ref absent", "chekc ./out --out out"] {
        project.run(arguments).exits(2);
        assert!(!project.path("out/verdict.json").exists());
        project.run("check out --out out").exits(0);
    }
    project.write("mine/manifest.json", "{}");
    project.write("mine/report.md", "mine");
    project.run("--out mine").exits(4);
    assert_eq!(project.read("mine/report.md"), "mine");
}

#[test]
fn a_usage_error_withdraws_the_earlier_sign_off() {
    let project = without_baseline();
    for mistake in ["--version next", "--version 1.0.0 --config absent.toml"] {
        project.write("record/sign-off.json", "{}");
        project.run(&format!("sign-off runs {mistake} --out record")).exits(2);
        assert!(!project.path("record/sign-off.json").exists());
    }
}

#[test]
fn a_usage_error_loses_no_finished_run() {
    let project = with_baseline();
    project.run("--out out").exits(0);
    let verdict = project.read("out/verdict.json");
    for mistake in ["--tier nigthly", "--case absent", "--against absent"] {
        project.run(&format!("{mistake} --out out")).exits(2).says("kept in out/.earlier-run");
    }
    assert_eq!(project.read("out/.earlier-run/verdict.json"), verdict);
    project.run("check out/.earlier-run --out out-again").exits(0);
    assert_eq!(project.requests("out-again").len(), 16);
    project.run("--out out").exits(0);
    assert!(!project.path("out/.earlier-run").exists());
}

#[test]
fn a_new_run_removes_all_of_the_earlier_one_and_nothing_else() {
    let project = with_baseline();
    project.edit("perf-gate.toml", "warmup = 0", "warmup = 1");
    project.run("baseline record --runs 2 --out out").exits(0);
    let mine = [
        "audio/voice.wav",
        "logs/dmesg.log",
        "profile/nsys.rep",
        "requests/01-mine.jsonl",
        "stage-config.yaml",
    ];
    mine.iter().for_each(|name| project.write(&format!("out/{name}"), "mine"));
    project.run("--case c/c1 --out out").exits(0);
    assert!(mine.iter().all(|name| project.read(&format!("out/{name}")) == "mine"));
    let count = |folder: &str| fs::read_dir(project.path("out").join(folder)).unwrap().count();
    assert_eq!(["audio", "logs", "requests"].map(count), [2, 2, 2]);
}

#[test]
fn a_verdict_beside_a_damaged_manifest_is_withdrawn_too() {
    let project = with_baseline();
    project.run("--out out").exits(0);
    project.write("out/manifest.json", "{");
    project.run("--out out").exits(4);
    assert_never_passes(&project);
}
