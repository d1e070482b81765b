//! Every gate command that we ship or document must get past the real argument parser.

use std::fs;

use clap::Parser;
use clap::error::ErrorKind;
use perf_gate::Arguments;
use serde_json::Value;

use crate::support::{all_under, repository, shipped};

#[test]
fn the_commands_in_the_workflows_and_pipelines_parse() {
    for path in pipelines() {
        let scripts = scripts(&path).join("\n");
        assert!(check(&path, &scripts) > 0, "{path} has no gate command");
    }
}

#[test]
fn the_commands_in_the_readme_and_docs_parse() {
    let found = |path: &str| {
        let page = fs::read_to_string(repository().join(path)).unwrap();
        let blocks = page.split("\n```").skip(1).step_by(2);
        let scripts = blocks.filter_map(|block| block.strip_prefix("sh\n"));
        scripts.map(|script| check(path, script)).sum::<usize>()
    };
    assert!(found("README.md") > 0);
    // The guides' commands are run, in `guides.rs`.
    let pages = [files("docs", "", ".md"), files("docs/reference", "", ".md")].concat();
    assert!(pages.iter().map(|path| found(path)).sum::<usize>() > 0);
}

#[test]
fn a_wrong_command_is_found_wherever_it_stands() {
    for script in [
        "perf-gate --tier weekly",
        "A=b exec cargo xtask perf-gate check \\\n  \"$X\" --nope # comment",
        "cd there && perf-gate chekc x | tee log",
    ] {
        let commands = gate_commands(script);
        assert_eq!(commands.len(), 1, "{script}");
        assert!(parse(&commands[0]).is_err(), "{script}");
    }
}

#[test]
fn the_suites_that_pipelines_name_exist() {
    let config = fs::read_to_string(repository().join("perf-gate.toml")).unwrap();
    let config: toml::Table = config.parse().unwrap();
    for path in pipelines() {
        let flags = suite_flags(&shipped(&path)).join(" ");
        for suite in flags.split(' ').filter(|word| *word != "--suite") {
            assert!(config["suite"].get(suite).is_some(), "{path} names the suite {suite}");
        }
    }
}

#[test]
fn the_posting_workflow_follows_the_measuring_one_which_cannot_write() {
    let [measure, post] =
        ["pr", "post"].map(|name| shipped(&format!(".github/workflows/perf-gate-{name}.yml")));
    assert_eq!(post["on"]["workflow_run"]["workflows"][0], measure["name"]);
    assert_eq!(all_under("target", &post), all_under("target", &measure));
    assert_eq!(all_under("permissions", &measure), [&serde_json::json!({ "contents": "read" })]);
    assert!(all_under("GITHUB_TOKEN", &measure).is_empty() && all_under("ref", &post).is_empty());
}

#[test]
fn no_job_that_can_write_runs_a_gate_from_another_job() {
    let mut writers = 0;
    for path in pipelines().iter().filter(|path| path.starts_with(".github")) {
        let workflow = shipped(path);
        for job in workflow["jobs"].as_object().unwrap().values() {
            let permissions = job.get("permissions").unwrap_or(&workflow["permissions"]);
            if permissions.to_string().contains("write") {
                let steps = job["steps"].to_string();
                assert!(
                    steps.contains("install.sh") && job["runs-on"] == "ubuntu-latest",
                    "{path}"
                );
                assert!(
                    !steps.contains("perf-gate-restore") && !steps.contains("perf-gate-binary"),
                    "{path}"
                );
                writers += 1;
            }
        }
    }
    assert_eq!(writers, 3);
}

/// Those that run the gate.
fn pipelines() -> Vec<String> {
    let all = [".github/workflows", ".buildkite"].map(|folder| files(folder, "perf-gate-", ".yml"));
    let is_helper =
        |path: &String| ["binary", "comment", "kubernetes"].iter().any(|it| path.contains(it));
    all.concat().into_iter().filter(|path| !is_helper(path)).collect()
}

fn files(folder: &str, start: &str, end: &str) -> Vec<String> {
    let entries = fs::read_dir(repository().join(folder)).unwrap();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let wanted = names.filter(|name| name.starts_with(start) && name.ends_with(end));
    let paths: Vec<String> = wanted.map(|name| format!("{folder}/{name}")).collect();
    assert!(!paths.is_empty(), "{folder} has no {start}*{end}");
    paths
}

fn scripts(path: &str) -> Vec<String> {
    let file = shipped(path);
    let scripts = [all_under("run", &file), all_under("command", &file)].concat();
    let suites = suite_flags(&file).remove(0);
    let as_run = |script: &&Value| {
        (script.as_str().unwrap().replace("$$", "$"))
            .replace("${{ matrix.target.suites }}", &suites)
            .replace("$PERF_GATE_SUITES", &suites)
            .replace("\"$bin/perf-gate\"", "perf-gate")
            .replace("exec sh .ci/perf-gate/resume.sh ", "FOLDER=")
    };
    scripts.iter().map(as_run).collect()
}

/// Each is like `--suite a --suite b`.
fn suite_flags(file: &Value) -> Vec<String> {
    let targets = file["env"]["TARGETS"].as_str().map(|text| serde_json::from_str(text).unwrap());
    let targets: Value = targets.unwrap_or_default();
    let mut flags = [all_under("suites", file), all_under("suites", &targets)].concat();
    flags.extend(file["env"].get("PERF_GATE_SUITES"));
    let default = |text: &str| text.rsplit(":-").next().unwrap().trim_end_matches('}').to_owned();
    flags.iter().map(|text| default(text.as_str().unwrap())).collect()
}

/// Returns how many commands there were.
fn check(path: &str, script: &str) -> usize {
    let commands = gate_commands(script);
    for words in &commands {
        parse(words).unwrap_or_else(|error| panic!("{path}: {}\n{error}", words.join(" ")));
    }
    commands.len()
}

fn parse(words: &[String]) -> Result<(), clap::Error> {
    let is_answer = |kind| matches!(kind, ErrorKind::DisplayHelp | ErrorKind::DisplayVersion);
    match Arguments::try_parse_from(words.iter().map(|word| with_samples(word))) {
        Err(error) if !is_answer(error.kind()) => Err(error),
        _ => Ok(()),
    }
}

/// The words of each, from `perf-gate` on.
fn gate_commands(script: &str) -> Vec<Vec<String>> {
    let script = script.replace("\\\n", " ");
    let lines = script.lines().filter(|line| line.contains("perf-gate"));
    let lines =
        lines.map(|line| shlex::split(line).unwrap_or_else(|| panic!("bad quotes: {line}")));
    let is_lead =
        |word: &&String| ["exec", "cargo", "xtask"].contains(&word.as_str()) || word.contains('=');
    let mut commands = Vec::new();
    for words in lines {
        for part in words.split(|word| ["&&", "||", "|", ";", "&", ">", ">>"].contains(&&**word)) {
            let command: Vec<String> = part.iter().skip_while(is_lead).cloned().collect();
            if command.first().is_some_and(|program| program == "perf-gate") {
                commands.push(command);
            }
        }
    }
    commands
}

/// Variables whose values have a form. Any other is as good a name or path as it stands.
fn with_samples(word: &str) -> String {
    let samples = [
        ("$URL", "https://git.example/perf-gate"),
        ("$SHARDS", "3"),
        ("$SHARD", "2"),
        ("$VERSION", "0.32.0"),
        ("$PREVIOUS", "0.30.0"),
        ("$PERF_GATE_VERSION", "0.32.0"),
        ("$PERF_GATE_PREVIOUS", "0.30.0"),
    ];
    samples.iter().fold(word.to_owned(), |word, (name, value)| word.replace(name, value))
}
