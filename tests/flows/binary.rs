//! The prebuilt binary: how it is released, and the action that installs it.

use std::env::consts::ARCH;

use super::runner::Job;
use super::*;
use crate::support::{all_under, repository, shipped};

/// A workflow of the user's own, whose one step is the action.
fn action<'a>(world: &'a World, release: &Release, arguments: &str) -> Job<'a> {
    let with = json!({ "release": release.url, "sha256": release.sha256, "args": arguments });
    let step = json!({ "uses": "./", "with": with });
    let workflow =
        json!({ "env": { "GITHUB_TOKEN": TOKEN }, "jobs": { "own": { "steps": [step] } } });
    let event = json!({ "pull_request": { "number": 7, "head": { "sha": world.origin.git("rev-parse HEAD") } } });
    world.job_in(workflow, "own", "pull_request_review", event)
}

#[test]
fn the_action_installs_the_real_binary_and_comments() {
    let world = World::of(Project::new(&steady_suite("")));
    world.github.push(7, "acme", "main", &world.origin.git("rev-parse HEAD"));
    let job = action(&world, Release::built(), "--post\n--out 'out $(x) *'").fails();
    assert!(job.machine.0.path("checkout/out $(x) */verdict.json").exists(), "{}", job.log);
    assert!(world.only_comment().contains("**no-baseline**"));
    for (name, output) in shipped("action.yml")["outputs"].as_object().unwrap() {
        assert_eq!(output["value"], format!("${{{{ steps.gate.outputs.{name} }}}}"));
        assert!(job.output(name).is_some(), "{name}");
    }
}

#[test]
fn what_does_not_match_the_pin_is_never_installed() {
    let world = World::of(Project::empty());
    let (honest, other) = (Release::of_script("echo honest"), Release::of_script("echo other"));
    let is_installed = |job: &Job| job.machine.0.path("temp/perf-gate-bin/perf-gate").exists();
    let job = action(&world, &honest, "").passes();
    assert!(is_installed(&job) && job.log.is_empty());

    let archive = format!("perf-gate-{ARCH}-unknown-linux-gnu.tar.gz");
    let mut swapped = (*other.files).clone();
    swapped.insert("SHA256SUMS".into(), honest.files["SHA256SUMS"].clone());
    let no_sums = [("SHA256SUMS".into(), Vec::new())].into();
    for (files, pin, words) in [
        ((*other.files).clone(), &*honest.sha256, "refusing SHA256SUMS".to_owned()),
        ((*honest.files).clone(), "", "refusing SHA256SUMS".to_owned()),
        (swapped, &honest.sha256, format!("refusing {archive}")),
        (no_sums, &crate::support::sha256(""), format!("the release has no {archive}")),
        ([].into(), &honest.sha256, "cannot download SHA256SUMS".to_owned()),
    ] {
        let job = action(&world, &Release::serve(files, pin), "run").fails().says(&words);
        assert!(!is_installed(&job), "{words}");
    }
}

#[test]
fn a_published_release_is_installed_by_its_notes_and_found_by_binstall() {
    let origin = Project::empty();
    origin.write("LICENSE", "");
    Ran::of(Command::new("cp").arg("-a").arg(repository().join(".ci")).arg(origin.path("")))
        .exits(0);
    let world = World::of(origin);
    world.origin.git("tag v1.2.3");
    let workflow = shipped(".github/workflows/release.yml");
    let architectures = all_under("architecture", &workflow);
    let architectures = Vec::from_iter(architectures.iter().map(|it| it.as_str().unwrap()));
    for name in &architectures {
        world
            .artifacts
            .write(&format!("binary-{name}/perf-gate"), format!("#!/bin/sh\necho for {name}"));
    }
    let job = world.job_in(workflow.clone(), "publish", "push", json!({})).on_tag("v1.2.3");
    job.machine.install("gh", r#"echo "gh $*""#);
    let job = job.passes().says("gh release create v1.2.3 ").says("/release/SHA256SUMS ");
    let noted = |flag| job.log.split(flag).nth(1).unwrap().split([' ', '`']).next().unwrap();
    let release = Release::in_folder(&job.machine.0.path("temp/release"), noted("--sha256 "));
    action(&world, &release, "run").passes().says(&format!("for {ARCH}"));

    let manifest = fs::read_to_string(repository().join("xtask/Cargo.toml")).unwrap();
    let manifest: toml::Table = manifest.parse().unwrap();
    for name in architectures {
        let url = (manifest["package"]["metadata"]["binstall"]["pkg-url"].as_str().unwrap())
            .replace("{ repo }", "https://git.example/acme/omni")
            .replace("{ version }", "1.2.3")
            .replace("{ name }", "perf-gate")
            .replace("{ target }", &format!("{name}-unknown-linux-gnu"));
        let (folder, file) = url.rsplit_once('/').unwrap();
        assert!(folder == noted("--release ") && release.files.contains_key(file), "{url}");
    }
}
