//! `init`: what it writes, what it leaves alone, and that the result works.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::support::{Project, Ran, repository};

const BUILD: &str = "cargo build --release --locked --package perf-gate";

const OWN_CONFIG: &str = r#"format = 1
[suite.mine]
model = "m"
[[suite.mine.case]]
name = "text"
backend = "openai"
concurrency = 1
requests = 4
"#;

/// The files under `folder`, relative to `top`.
fn files(top: &Path, folder: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for entry in fs::read_dir(top.join(folder)).unwrap() {
        let path = entry.unwrap().path();
        let name = path.strip_prefix(top).unwrap().to_str().unwrap().to_owned();
        found.extend(if path.is_dir() { files(top, &name) } else { [name].into() });
    }
    found
}

#[test]
fn the_gate_passes_straight_after_init_below_a_broken_config() {
    let project = Project::new("not toml");
    project.run("init 'new/my models'").exits(0).says("cd 'new/my models'").never_says("skipped");
    let mut gate = project.command("");
    Ran::of(gate.current_dir(project.path("new/my models"))).exits(0).says("simulat");
}

#[test]
fn the_next_steps_hold_in_a_repository_without_commits() {
    let project = Project::empty();
    project.git("init -q");
    let slow = "--stage-config stage-configs/demo-slow.yaml";
    project.run("init").exits(0).says(slow).says("perf-gate plan --suite qwen3-tts");
    project.run(&format!("{slow} --case speech/c1")).exits(1).says("median_audio_ttfp_ms");
    project.run("plan --suite qwen3-tts").exits(0);
}

#[test]
fn everything_shipped_is_embedded() {
    let project = Project::empty();
    project.run("init --ci github --ci buildkite").exits(0);
    let mut shipped = BTreeSet::from(["perf-gate.toml".to_owned()]);
    shipped.extend(["stage-configs", "baselines/demo"].iter().flat_map(|f| files(repository(), f)));
    let ci = [".github", ".buildkite"].iter().flat_map(|folder| files(repository(), folder));
    shipped.extend(ci.filter(|name| name.contains("/perf-gate-")));
    assert_eq!(files(&project.path(""), ""), shipped, "see starter/files.rs");

    let without_setup = |text: &str| -> Vec<String> {
        let is_setup = |line: &str| {
            ["", "env:"].contains(&line)
                || line.contains(BUILD)
                || line.contains("PERF_GATE_GIT_URL")
        };
        text.lines().filter(|line| !is_setup(line)).map(str::to_owned).collect()
    };
    for name in shipped {
        let original = fs::read_to_string(repository().join(&name)).unwrap();
        let expected = without_setup(&original.replace("cargo xtask ", ""));
        assert_eq!(without_setup(&project.read(&name)), expected, "{name}");
    }
}

#[test]
fn only_the_chosen_ci_files_are_written() {
    for (flags, github, buildkite) in
        [("", false, false), ("--ci github", true, false), ("--ci buildkite", false, true)]
    {
        let project = Project::empty();
        project.run(&format!("init {flags}")).exits(0);
        let found = (project.path(".github").exists(), project.path(".buildkite").exists());
        assert_eq!(found, (github, buildkite), "{flags}");
    }
}

/// The CI files that `init` wrote, each with its commands that mention Cargo.
fn cargo_lines(project: &Project) -> Vec<(String, Vec<String>)> {
    let names = [".github", ".buildkite"].iter().flat_map(|f| files(&project.path(""), f));
    let with_lines = |name: String| {
        let text = project.read(&name);
        let lines = text.lines().map(str::trim).filter(|line| line.contains("cargo "));
        let lines: Vec<String> = lines.map(str::to_owned).collect();
        assert!(!lines.is_empty(), "{name} never installs the gate");
        (name, lines)
    };
    names.map(with_lines).collect()
}

#[test]
fn ci_installs_from_the_url_given() {
    let project = Project::empty();
    let ran = project.run("init --ci github,buildkite --git ssh://git@git.example/gate --rev v1");
    ran.exits(0).never_says("PERF_GATE_GIT_URL");
    let install = "cargo install --locked --git ssh://git@git.example/gate --rev v1 perf-gate";
    for (name, lines) in cargo_lines(&project) {
        assert!(lines.iter().all(|line| line == install), "{name}: {lines:#?}");
    }
}

#[test]
fn without_a_url_ci_takes_its_variable_or_says_that_it_is_unset() {
    let project = Project::empty();
    project.run("init --ci github --ci buildkite").exits(0).says("PERF_GATE_GIT_URL");
    for (name, lines) in cargo_lines(&project) {
        let yaml: serde_yaml::Value = serde_yaml::from_str(&project.read(&name)).unwrap();
        let is_github = name.starts_with(".github");
        if is_github {
            assert_eq!(yaml["env"]["PERF_GATE_GIT_URL"], "${{ vars.PERF_GATE_GIT_URL }}", "{name}");
        }
        for line in lines {
            assert_eq!(line.contains("$$"), !is_github, "{name}: {line}");
            let script = format!("cargo() {{ echo \"$@\"; }}; {}", line.replace("$$", "$"));
            let step = |url: &str| {
                Ran::of(Command::new("sh").args(["-c", &script]).env("PERF_GATE_GIT_URL", url))
            };
            step("file:///gate").exits(0).says("install --locked --git file:///gate perf-gate");
            let unset = step("").says("PERF_GATE_GIT_URL: set this CI variable");
            assert_ne!(unset.status, Some(0));
        }
    }
}

#[test]
fn a_second_init_keeps_edits_and_restores_what_is_missing() {
    let project = Project::empty();
    project.run("init").exits(0);
    project.write("stage-configs/demo.yaml", "mine");
    fs::remove_file(project.path("stage-configs/qwen3-tts.yaml")).unwrap();
    let ran = project.run("init").exits(0).says("skipped  perf-gate.toml: already there\n");
    let ran = ran.says("skipped  stage-configs/demo.yaml: already there, and differs");
    ran.says("wrote    stage-configs/qwen3-tts.yaml").never_says("add this");
    assert_eq!(project.read("stage-configs/demo.yaml"), "mine");
}

#[test]
fn nothing_is_written_through_a_link() {
    let (project, outside) = (Project::empty(), Project::empty());
    outside.write("kept.yaml", "mine");
    fs::create_dir(project.path("stage-configs")).unwrap();
    symlink(outside.path("kept.yaml"), project.path("stage-configs/demo.yaml")).unwrap();
    symlink(outside.path("absent.toml"), project.path("perf-gate.toml")).unwrap();
    symlink(outside.path(""), project.path("baselines")).unwrap();
    let ran = project.run("init").exits(0).says("stage-configs/demo.yaml is a symbolic link");
    ran.says("perf-gate.toml is a symbolic link").says("baselines is a symbolic link");
    assert_eq!(files(&outside.path(""), ""), ["kept.yaml".to_owned()].into());
    assert_eq!(outside.read("kept.yaml"), "mine");
}

#[test]
fn an_existing_config_is_kept_and_the_advice_works() {
    let project = Project::new(OWN_CONFIG);
    let ran = project.run("init").exits(0).says("perf-gate --suite demo");
    let printed = ran.says("default_suite = \"mine\"").never_says("--suite qwen3-tts").stdout;
    assert_eq!(project.read("perf-gate.toml"), OWN_CONFIG);

    let suite = &printed[printed.find("[suite.demo]").unwrap()..printed.find("To keep").unwrap()];
    project.write("perf-gate.toml", format!("{OWN_CONFIG}{suite}"));
    project.run("init").exits(0).never_says("add this");
    project.run("plan --suite demo").exits(0).says("speech/c4").says("chat/c2");

    project.write("perf-gate.toml", format!("baselines = \"perf\"\n{OWN_CONFIG}"));
    project.run("init").exits(0).says("Move baselines/demo into perf");
    project.write("perf-gate.toml", "not toml");
    project.run("init").exits(0).says("[suite.demo]").says("First fix");
}

#[test]
fn bad_usage_writes_nothing() {
    let project = Project::empty();
    project.write("file", "");
    for (arguments, message) in [
        ("file", "cannot write file/perf-gate.toml"),
        ("--config other.toml", "init DIR"),
        ("--ci jenkins", "buildkite"),
        ("--git https://git.example/gate", "--ci"),
        ("--ci github --git git@git.example:gate", "ssh://git@HOST/PATH"),
        ("--ci github --git https://me:secret@git.example/gate", "credentials"),
        ("--ci github --git 'https://git.example/$gate'", "only letters"),
        ("--ci github --rev 'v1 #2'", "only letters"),
    ] {
        project.run(&format!("init {arguments}")).exits(2).says(message);
    }
    assert_eq!(files(&project.path(""), ""), ["file".to_owned()].into());
}
