//! `init`: what it writes, what it leaves alone, and that the result works.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::support::{Project, Ran, repository, yaml};

const INSTALL: &str = ".ci/perf-gate/install.sh";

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
    let ci = [".github", ".buildkite", ".ci"].iter().flat_map(|folder| files(repository(), folder));
    shipped.extend(ci.filter(|name| name.contains("/perf-gate")));
    assert_eq!(files(&project.path(""), ""), shipped, "see starter/files.rs");

    let without_setup = |text: &str| -> Vec<String> {
        let is_setup = |line: &str| {
            ["", "env:"].contains(&line)
                || line.contains("compile --path")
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
        let scripts =
            ["install", "resume"].map(|it| project.path(&format!(".ci/perf-gate/{it}.sh")));
        assert_eq!(scripts.map(|it| it.exists()), [github || buildkite, buildkite], "{flags}");
    }
}

/// Runs an install script with a Cargo that prints its arguments, and builds nothing.
fn install_with(script: &Path, git_url: &str) -> Ran {
    let machine = Project::empty();
    let cargo = r#"cargo() { echo "$RUSTFLAGS $*"; mkdir "$6/bin"; touch "$6/bin/perf-gate"; }"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{cargo}; . \"$0\"")]).arg(script).arg(machine.path("bin"));
    let ran = Ran::of(shell.env("PERF_GATE_GIT_URL", git_url).env_remove("GITHUB_PATH"));
    assert_eq!(machine.path("bin/perf-gate").exists(), ran.status == Some(0), "{}", ran.output());
    ran
}

#[test]
fn ci_builds_a_static_gate_from_this_checkout_or_the_url_given() {
    let own = install_with(&repository().join(INSTALL), "").exits(0);
    own.says("+crt-static install --locked --target ").says(" --path xtask\n");

    let project = Project::empty();
    let ran = project.run("init --ci github,buildkite --git ssh://git@git.example/gate --rev v1");
    ran.exits(0).never_says("PERF_GATE_GIT_URL");
    let ran = install_with(&project.path(INSTALL), "file:///other").exits(0);
    ran.says(" --git ssh://git@git.example/gate --rev v1 perf-gate\n");
}

#[test]
fn without_a_url_ci_takes_its_variable_or_says_that_it_is_unset() {
    let project = Project::empty();
    project.run("init --ci github --ci buildkite").exits(0).says("PERF_GATE_GIT_URL");
    let script = project.path(INSTALL);
    install_with(&script, "file:///gate").exits(0).says(" --git file:///gate perf-gate\n");
    assert_ne!(
        install_with(&script, "").says("PERF_GATE_GIT_URL: set this CI variable").status,
        Some(0)
    );
    for name in files(&project.path(""), ".github") {
        let text = project.read(&name);
        let is_given = yaml(&text)["env"]["PERF_GATE_GIT_URL"] == "${{ vars.PERF_GATE_GIT_URL }}";
        assert_eq!(is_given, text.contains(INSTALL), "{name}");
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
        ("--ci github --release https://git.example/v1", "--sha256"),
        ("--ci github --release https://git.example/v1 --sha256 abc", "64 digits"),
        ("--ci github --release v1 --sha256 PIN", "whole URL"),
        ("--ci github --release https://me:secret@git.example/v1 --sha256 PIN", "credentials"),
        ("--ci github --release https://git.example/v1 --sha256 PIN --rev v1", "cannot be used"),
        ("--ci github --sha256 PIN", "--release"),
    ] {
        let arguments = arguments.replace("PIN", &"0".repeat(64));
        project.run(&format!("init {arguments}")).exits(2).says(message);
    }
    assert_eq!(files(&project.path(""), ""), ["file".to_owned()].into());
}
