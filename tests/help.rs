//! Help, completions, and `cargo xtask` itself.

use std::process::Command as Process;

use clap::{Command, CommandFactory, Parser};
use perf_gate::Arguments;

use crate::support::{Project, Ran, repository};

/// Every visible command, with the words that call it.
fn commands() -> Vec<(String, Command)> {
    fn walk(words: String, command: &Command, found: &mut Vec<(String, Command)>) {
        for child in command.get_subcommands().filter(|child| !child.is_hide_set()) {
            walk(format!("{words} {}", child.get_name()), child, found);
        }
        found.push((words, command.clone()));
    }
    let mut found = Vec::new();
    walk("perf-gate".into(), &Arguments::command(), &mut found);
    found
}

#[test]
fn every_command_and_flag_is_described() {
    let mut missing = Vec::new();
    for (words, command) in commands() {
        if command.get_about().is_none() {
            missing.push(words.clone());
        }
        for flag in command.get_arguments() {
            // A bare `[default: …]` describes nothing.
            if flag.get_help().is_none_or(|help| help.to_string().starts_with('[')) {
                missing.push(format!("{words}: {}", flag.get_id()));
            }
        }
    }
    assert!(missing.is_empty(), "no description: {missing:#?}");
}

#[test]
fn every_command_has_examples_that_parse() {
    let project = Project::empty();
    for (words, command) in commands() {
        let text = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<&str> = text.lines().filter(|l| l.starts_with("  perf-gate")).collect();
        assert!(!examples.is_empty(), "`{words}` has no example in commands/examples.rs");
        let help = project.run(&format!("{} --help", &words["perf-gate".len()..])).exits(0);
        for example in examples {
            assert!(example.trim().starts_with(&words), "not an example of `{words}`: {example}");
            assert!(help.stdout.contains(example), "wrapped, so not fit to paste: {example}");
            let arguments = shlex::split(example).unwrap().into_iter().take_while(|w| w != ">");
            if let Err(error) = Arguments::try_parse_from(arguments) {
                panic!("{example}\n{error}");
            }
        }
    }
}

#[test]
fn the_version_is_the_packages() {
    let ran = Project::empty().run("--version").exits(0);
    assert_eq!(ran.stdout, format!("perf-gate {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn xtask_without_its_task_says_what_to_type() {
    let config = std::fs::read_to_string(repository().join(".cargo/config.toml")).unwrap();
    let config: toml::Table = config.parse().unwrap();
    let (_, passed) = config["alias"]["xtask"].as_str().unwrap().split_once(" -- ").unwrap();
    let project = Project::empty();
    let xtask = |arguments: &str| project.run(&format!("{passed} {arguments}"));

    xtask("").exits(2).says("name a task").says("cargo xtask perf-gate --help");
    xtask("--help").exits(0).says("Usage: cargo xtask perf-gate");
    xtask("perfgate").exits(2).says("there is no task `perfgate`").says("cargo xtask perf-gate");
    xtask("plan").exits(2).says("cargo xtask perf-gate plan");
    xtask("perf-gate plan --help").exits(0).says("Usage: cargo xtask perf-gate plan");
    xtask("perf-gate").exits(2).says("`cargo xtask perf-gate init`");
}

#[test]
fn completions_need_no_config_and_leave_out_hidden_commands() {
    let project = Project::new("broken");
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let ran = project.run(&format!("completions {shell}")).exits(0);
        ran.says("baseline-ref").says("sign-off").never_says("watchdog");
    }
    project.run("completions dos").exits(2).says("bash");
}

#[test]
fn bash_completes_commands_and_their_flags() {
    let project = Project::empty();
    project.write("script", project.run("completions bash").exits(0).stdout);
    let complete = |line: &str| {
        let script = format!(
            r#"source ./script; COMP_WORDS=({line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            function=$(complete -p perf-gate | sed 's/.*-F \([^ ]*\).*/\1/')
            $function perf-gate "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD-1]}}"
            echo "${{COMPREPLY[@]}}""#
        );
        let mut bash = Process::new("bash");
        Ran::of(bash.args(["-c", &script]).current_dir(project.path(""))).exits(0).stdout
    };
    assert_eq!(complete("perf-gate sig"), "sign-off\n");
    assert_eq!(complete("perf-gate sign-off --prom"), "--promote\n");
    assert_eq!(complete("perf-gate baseline record --ext"), "--extend\n");
    assert_eq!(complete("perf-gate plan --hard"), "--hardware\n");
    assert_eq!(complete("perf-gate init --ci b"), "buildkite\n");
}
