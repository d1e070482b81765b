//! `sign-off` and waivers. The runs are the simulator's, relabelled with made-up values.

use serde_json::Value;

use crate::support::{Project, steady_suite};

const METRIC: &str = "median_audio_ttfp_ms";

/// Has baselines of 100 ms for 1.0.0 on `gpu-a` and `gpu-b`.
pub fn project() -> Project {
    let project = Project::new(&steady_suite(""));
    project.commit("release");
    project.run("--out out").exits(3);
    project.edit("perf-gate.toml", "simulated = true\n", "");
    for hardware in ["gpu-a", "gpu-b"] {
        run(&project, "old", hardware, 100.0, |_| {});
        project.run("baseline update old --version 1.0.0").exits(0);
    }
    project
}

fn run(
    project: &Project,
    name: &str,
    hardware: &str,
    first_audio_ms: f64,
    change: impl Fn(&mut Value),
) {
    let mut manifest = project.json("out/manifest.json");
    (manifest["job"], manifest["hardware"], manifest["simulated"]) =
        (name.into(), hardware.into(), false.into());
    manifest["measurements"][0]["completed"] = 40.into();
    manifest["measurements"][0]["values"][METRIC] = first_audio_ms.into();
    change(&mut manifest);
    project.write(&format!("{name}/manifest.json"), manifest.to_string());
    project.write(&format!("{name}/criteria.json"), project.read("out/criteria.json"));
}

pub fn release(project: &Project, first_audio_ms: f64, change: impl Fn(&mut Value)) {
    run(project, "runs/a", "gpu-a", 100.0, |_| {});
    run(project, "runs/b", "gpu-b", first_audio_ms, change);
}

pub fn append(project: &Project, text: &str) {
    project.write("perf-gate.toml", project.read("perf-gate.toml") + text);
}

pub fn waiver(bound: &str, expires: &str) -> String {
    format!(
        "\n[[suite.s.waiver]]\ncell = 'c/c1'\nmetric = '{METRIC}'\nbound = '{bound}'\n\
         owner = '@speech-team'\nreason = 'New vocoder'\nexpires = {expires}\n"
    )
}

const SIGN_OFF: &str = "sign-off runs --version v1.1.0 --promote --out record";

#[test]
fn an_approval_records_what_it_judged_and_promotes_it() {
    let project = project();
    release(&project, 101.0, |_| {});
    project.run(SIGN_OFF).exits(0).says("1.1.0 is approved");
    let record = project.json("record/sign-off.json");
    assert_eq!(
        (record["decision"].as_str(), record["commit"].as_str()),
        (Some("approved"), Some(&*project.git("rev-parse HEAD")))
    );
    assert_eq!(record["entries"][1]["report"]["baseline"]["version"], "1.0.0");
    assert!(project.read("baselines/s/gpu-b/1.1.0.toml").contains(&format!("{METRIC} = [101.0]")));

    let markdown = project.read("record/sign-off.md");
    for path in ["perf-gate.toml", "runs/b/manifest.json", "baselines/s/gpu-b/1.0.0.toml"] {
        let sum = crate::support::sha256(project.read(path));
        assert!(markdown.contains(&format!("{sum}  {path}")), "{path} is not in:\n{markdown}");
    }
    // Its own promoted baseline must not become what it is judged by.
    release(&project, 500.0, |_| {});
    project.run("baseline update runs/b --version 1.1.0 --replace").exits(0);
    project.run("baseline update runs/b --version 1.1.0-rc.1").exits(0);
    project.run(SIGN_OFF).exits(1);
    project.run("sign-off runs --version 1.1.0 --baseline 1").exits(1).says("got slower");
    let ran = project.run("sign-off runs --version 1.1.0 --baseline 1.1.0");
    ran.exits(1).says("not that of an earlier release").says("compared with itself");
    project.run("baseline update runs/b --version 1.0.0 --replace").exits(0);
    project.run(SIGN_OFF).exits(1).says("compared with itself");
}

#[test]
fn a_spike_that_repeats_disproved_is_not_promoted() {
    let project = project();
    release(&project, 100.0, |run| {
        let measurement = |start: u32, purpose: &str, value: f64| {
            let mut taken = run["measurements"][0].clone();
            (taken["start"], taken["purpose"]) = (start.into(), purpose.into());
            taken["values"][METRIC] = value.into();
            taken
        };
        let repeats = [(2, 101.0), (3, 102.0), (4, 103.0)];
        let repeats = repeats.map(|(start, value)| measurement(start, "repeat", value));
        run["measurements"] = [&[measurement(1, "screen", 250.0)], &repeats[..]].concat().into();
    });
    project.run(SIGN_OFF).exits(0);
    assert!(project.read("baselines/s/gpu-b/1.1.0.toml").contains(&format!("{METRIC} = [102.0]")));
}

#[test]
fn an_earlier_approval_does_not_outlive_a_sign_off_that_stops() {
    let project = project();
    release(&project, 100.0, |_| {});
    project.run(SIGN_OFF).exits(0);
    project.write("runs/b/manifest.json", "{");
    project.run(SIGN_OFF).exits(2);
    assert!(!project.path("record/sign-off.json").exists());
    assert!(!project.path("record/sign-off.md").exists());
}

#[test]
fn the_record_says_what_it_cannot_vouch_for() {
    let project = project();
    release(&project, 100.0, |run| run["attached"] = true.into());
    let ran = project.run(SIGN_OFF).exits(0).says("a checkout with uncommitted changes");
    ran.says("`gpu-b`: It ran with `--url`");
    project.commit("later");
    project.run(SIGN_OFF).exits(0).says("a checkout at commit");
    project.edit("perf-gate.toml", "model = 'm'", "model = 'm'\nasync_chunk = false");
    project.run(SIGN_OFF).exits(1).says("its stage config is unknown");
}

#[test]
fn anything_less_is_refused_and_promotes_nothing() {
    type Change = fn(&mut Value);
    let flaws: [(Change, &str); 13] = [
        (|run| run["measurements"][0]["values"][METRIC] = 500.0.into(), "got slower"),
        (|run| run["measurements"][0]["values"][METRIC] = 0.0.into(), "not a valid value"),
        (|run| run["measurements"][0]["values"][METRIC] = (-3.0).into(), "not a valid value"),
        (|run| run["measurements"][0]["values"] = serde_json::json!({}), "is missing"),
        (|run| run["measurements"] = serde_json::json!([]), "lacks the release tier's `c/c1`"),
        (|run| run["simulated"] = true.into(), "It is simulated"),
        (|run| run["model"] = "smaller".into(), "another model"),
        (|run| run["setup"]["stage_config"] = "stages: []".into(), "another stage config"),
        (|run| run["cells"][0]["workload"]["backend"] = "openai".into(), "the config describes"),
        (|run| run["dirty"] = true.into(), "uncommitted changes"),
        (|run| run["commit"] = Value::Null, "commit is unknown"),
        (|run| run["commit"] = "f00d".into(), "several commits"),
        (|run| run["progress"]["state"] = "running".into(), "did not finish"),
    ];
    let project = project();
    for (change, reason) in flaws {
        release(&project, 100.0, change);
        project.run(SIGN_OFF).exits(1).says("1.1.0 is refused").says(reason);
        assert_eq!(project.json("record/sign-off.json")["decision"], "refused");
        assert!(!project.path("baselines/s/gpu-a/1.1.0.toml").exists());
    }
}

#[test]
fn every_required_suite_and_hardware_must_be_there_once() {
    let project = project();
    release(&project, 100.0, |_| {});
    project
        .run("sign-off runs/a --version 1.1.0")
        .exits(1)
        .says("`s` on `gpu-b`: There is no run of it");
    project.run("sign-off runs runs/b --version 1.1.0").exits(1).says("repeats `c/c1`");
    project
        .run("sign-off runs --version 0.9.0")
        .exits(3)
        .says("refused")
        .says("No baseline is earlier than 0.9.0; there is `1.0.0`");
    append(&project, "\n[release]");
    project.run("sign-off runs/a --version 1.1.0").exits(1);
    append(&project, "\ns = ['gpu-a']\n");
    project.run("sign-off runs/a --version 1.1.0").exits(0);
    project.edit("perf-gate.toml", "['gpu-a']", "['gpu-a', 'gpu-c']");
    project.run("sign-off runs --version 1.1.0").exits(1).says("`gpu-c`");
    project.edit("perf-gate.toml", "\ns = [", "\nss = [");
    project.run("sign-off runs --version 1.1.0").exits(2).says("did you mean `s`?");
}

#[test]
fn a_waiver_holds_up_to_its_bound_and_until_it_expires() {
    let project = project();
    append(&project, &waiver("450%", "2999-01-01"));
    release(&project, 500.0, |_| {});
    project
        .run("sign-off runs --version 1.1.0 --out record")
        .exits(0)
        .says("New vocoder")
        .says("@speech-team");
    assert_eq!(
        project.json("record/sign-off.json")["entries"][1]["report"]["waivers"][0]["state"],
        "used"
    );
    project.run(SIGN_OFF).exits(0).says("the waived slowdown is part of the baseline");
    release(&project, 900.0, |_| {});
    project.run(SIGN_OFF).exits(1).says("exceeded");
    release(&project, 500.0, |_| {});
    project.edit("perf-gate.toml", "2999-01-01", "2020-01-01");
    project.run(SIGN_OFF).exits(1).says("expired");
}

#[test]
fn a_waiver_can_bound_an_objective_on_one_hardware() {
    let project = project();
    append(&project, &format!("objective = {{ {METRIC} = '< 105' }}"));
    release(&project, 110.0, |_| {});
    project.run(SIGN_OFF).exits(1).says("broken");
    append(&project, &(waiver("< 120", "2999-01-01") + "hardware = 'gpu-a'"));
    project.run(SIGN_OFF).exits(1);
    project.edit("perf-gate.toml", "hardware = 'gpu-a'", "hardware = 'gpu-b'");
    project.run(SIGN_OFF).exits(0).says("used");
}

#[test]
fn a_waiver_applies_on_a_pull_request_once_the_base_has_it() {
    let project = Project::new(&steady_suite(""));
    project.run("baseline record --runs 3").exits(0);
    project.commit("base");
    project.write("perf-gate.toml", steady_suite("--slowdown 4") + &waiver("900%", "2999-01-01"));
    project.run("--baseline-ref main").exits(1).says("itself changes the waivers");
    project.commit("waive");
    project.run("--baseline-ref main --out out").exits(0).says("waived");
    let comment = project.read("out/report.md");
    assert!(comment.split("<details").next().unwrap().contains("New vocoder"), "{comment}");

    // A waived slowdown, however large, does not make its cell the gravest.
    let mut report = project.json("out/verdict.json");
    report["cells"][0]["verdict"] = "regressed".into();
    let mut other = report["cells"][0].clone();
    other["id"] = "other/c1".into();
    for finding in other["findings"].as_array_mut().unwrap() {
        if finding["status"] == "waived" {
            (finding["status"], finding["change"]["estimate"]) = ("regressed".into(), 0.7.into());
        }
    }
    report["cells"].as_array_mut().unwrap().push(other);
    project.write("out/verdict.json", report.to_string());
    let shown = project.run("report out").exits(0).stdout;
    assert!(shown.find("other/c1: regressed").unwrap() < shown.find("c/c1: regressed").unwrap());
}

#[test]
fn a_waiver_that_names_nothing_or_nobody_is_an_error() {
    let mistakes = [
        ("c/c1", "c/c2", "did you mean `c/c1`?"),
        (METRIC, "median_e2el_ms", "does not block"),
        ("50%", "< 3", "no objective"),
        ("@speech-team", " ", "needs an `owner`"),
        ("2999-01-01", "'soon'", "as a date"),
        ("reason = 'New vocoder'", "", "add the key `reason`"),
    ];
    for (from, to, fix) in mistakes {
        let config = steady_suite("") + &waiver("50%", "2999-01-01").replace(from, to);
        Project::new(&config).run("plan").exits(2).says(fix);
    }
}

#[test]
fn runs_of_a_server_that_named_another_release_are_remarked() {
    let project = project();
    for (release, is_remarked) in [("1.0.0", true), ("vllm-omni 1.1.0+cu129", false)] {
        release_of(&project, release);
        let ran = project.run("sign-off runs --version 1.1.0").exits(0);
        assert_eq!(ran.output().contains(&format!("called itself `{release}`")), is_remarked);
    }
}

fn release_of(project: &Project, name: &str) {
    release(project, 100.0, |run| run["setup"]["release"] = name.into());
}
