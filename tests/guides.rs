//! The guides, followed as a reader would: each block in order, in a folder of their own.
//!
//! A `sh` block is run line by line, and must succeed unless its comment says `exits` and how.
//! A block whose fence names a file is added to that file.

use std::fs;
use std::path::Path;
use std::process::Command;

use markdown::mdast::{Code, Node};

use crate::support::github::Github;
use crate::support::{BINARY, Project, Ran, Sim, markdown_nodes, repository};

const FIRST: &str = "first-suite.md";

#[test]
fn every_guide_can_be_followed_after_the_first() {
    let first = Project::empty();
    first.write(".gitconfig", "[user]\nname = Reader\nemail = reader@example.com\n");
    assert!(follow(FIRST, &first).contains("Verdict: regressed"));

    let pages = fs::read_dir(repository().join("docs/guides")).unwrap();
    let pages = pages.map(|page| page.unwrap().file_name().into_string().unwrap());
    // They mostly wait for the simulator.
    std::thread::scope(|scope| {
        for page in pages.filter(|page| page != FIRST) {
            let copy = Project::empty();
            Ran::of(Command::new("cp").arg("-a").args([first.path("."), copy.path("")])).exits(0);
            scope.spawn(move || {
                let (said, outcome) = (follow(&page, &copy), outcome_of(&page));
                assert!(said.contains(outcome), "`{outcome}` is not in:\n{said}");
            });
        }
    });
}

/// What shows that the guide's job was done.
fn outcome_of(page: &str) -> &'static str {
    match page {
        "baselines.md" => "baselines/mine/sim/1.1.0.toml",
        "ci.md" => "perf-gate/mine/sim",
        "find-a-cause.md" => "Larger first chunk (Reader)",
        "sign-off.md" => "Waiver used",
        "upstream.md" => "c4",
        _ => panic!("say what {page} leads to"),
    }
}

/// Returns all that its commands printed.
fn follow(page: &str, project: &Project) -> String {
    let (github, server) = (Github::start(), Sim::start("--model my-model --speed 5"));
    github.push(7, "acme", "change", &"0".repeat(40));
    let text = fs::read_to_string(repository().join("docs/guides").join(page)).unwrap();
    let mut said = String::new();
    for node in markdown_nodes(&text) {
        match node {
            Node::Code(Code { meta: Some(file), value, .. }) => add(project, &file, &value),
            Node::Code(Code { lang, value, .. }) if lang.as_deref() == Some("sh") => {
                for line in value.lines() {
                    let mut shell = shell(project, line);
                    let ran = Ran::of(github.serve(&mut shell).env("URL", server.url()));
                    let is_expected = statuses(line).contains(&ran.status.unwrap());
                    assert!(is_expected, "{page}: {line}: {:?}\n{}", ran.status, ran.output());
                    said += &ran.output();
                }
            }
            _ => {}
        }
    }
    said
}

fn add(project: &Project, file: &str, text: &str) {
    // The guides ask for an idle machine, and tests do not have one.
    let text = text.replace("tolerance = \"10%\"", "tolerance = \"60%\"");
    let before = fs::read_to_string(project.path(file)).unwrap_or_default();
    project.write(file, format!("{before}\n{text}\n"));
}

fn shell(project: &Project, line: &str) -> Command {
    let mut shell = Command::new("sh");
    let folder = Path::new(BINARY).parent().unwrap().display();
    shell.args(["-c", &format!("PATH='{folder}':$PATH; {line}")]);
    let gate = project.command("");
    let env = gate.get_envs().filter_map(|(name, value)| Some((name, value?)));
    shell.current_dir(project.path("")).env_clear().envs(env);
    shell
}

fn statuses(line: &str) -> Vec<i32> {
    match line.split_once("# exits") {
        Some((_, how)) => how.chars().filter_map(|it| Some(it.to_digit(10)? as i32)).collect(),
        None => vec![0],
    }
}
