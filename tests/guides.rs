//! The guides, followed as a reader would: each block in order, in a folder of their own,
//! with a downloaded release and no Cargo.
//!
//! A `sh` block is run line by line, and must succeed unless its comment says `exits` and how.
//! A block whose fence names a file is added to that file.

use std::fs;
use std::process::Command;

use markdown::mdast::{Code, Node};

use crate::support::github::Github;
use crate::support::{
    BINARY, Project, Ran, Release, Sim, markdown_nodes, path_without_cargo, repository,
};

const FIRST: &str = "first-suite.md";

#[test]
fn every_guide_can_be_followed_after_the_first() {
    let (home, first) = (&Project::empty(), Project::empty());
    let installing = section("reference/commands.md", "## Installing");
    assert!(follow_text(&installing, home, home).contains(env!("CARGO_PKG_VERSION")));
    home.write(".gitconfig", "[user]\nname = Reader\nemail = reader@example.com\n");
    assert!(follow(FIRST, &first, home).contains("Verdict: regressed"));

    let pages = fs::read_dir(repository().join("docs/guides")).unwrap();
    let pages = pages.map(|page| page.unwrap().file_name().into_string().unwrap());
    // They mostly wait for the simulator.
    std::thread::scope(|scope| {
        for page in pages.filter(|page| page != FIRST) {
            let copy = Project::empty();
            Ran::of(Command::new("cp").arg("-a").args([first.path("."), copy.path("")])).exits(0);
            scope.spawn(move || {
                let (said, outcome) = (follow(&page, &copy, home), outcome_of(&page));
                assert!(said.contains(outcome), "`{outcome}` is not in:\n{said}");
            });
        }
    });
}

#[test]
fn another_xtask_can_hand_over_to_the_gate() {
    let text = section("guides/ci.md", "## With an xtask");
    let snippet = text.split("```rust\n").nth(1).unwrap().split("```").next().unwrap();
    let project = Project::empty();
    project.write(
        "xtask.rs",
        format!("fn main() -> std::io::Result<()> {{\n{snippet}println!(\"own task\"); Ok(()) }}"),
    );
    let mut rustc = Command::new("rustc");
    Ran::of(rustc.arg(project.path("xtask.rs")).arg("--out-dir").arg(project.path(""))).exits(0);
    fs::create_dir_all(project.path(".local/bin")).unwrap();
    std::os::unix::fs::symlink(BINARY, project.path(".local/bin/perf-gate")).unwrap();
    let xtask = |task| Ran::of(&mut shell(&project, &project, &format!("./xtask {task}")));
    xtask("perf-gate plan").exits(2).says("`cargo xtask perf-gate init`");
    xtask("lint").exits(0).says("own task");
}

fn section(page: &str, heading: &str) -> String {
    let text = fs::read_to_string(repository().join("docs").join(page)).unwrap();
    text.split_once(heading).unwrap().1.split("\n## ").next().unwrap().to_owned()
}

/// What shows that the guide's job was done.
fn outcome_of(page: &str) -> &'static str {
    match page {
        "baselines.md" => "baselines/mine/sim/1.1.0.toml",
        "ci.md" => "posted: <!-- perf-gate:mine/sim -->",
        "find-a-cause.md" => "Larger first chunk (Reader)",
        "sign-off.md" => "Waiver used",
        "upstream.md" => "c4",
        _ => panic!("say what {page} leads to"),
    }
}

fn follow(page: &str, project: &Project, home: &Project) -> String {
    let text = fs::read_to_string(repository().join("docs/guides").join(page)).unwrap();
    follow_text(&text, project, home)
}

/// Returns all that its commands printed, and the comments that they posted.
fn follow_text(text: &str, project: &Project, home: &Project) -> String {
    let (github, server) = (Github::start(), Sim::start("--model my-model --speed 5"));
    github.push(7, "acme", "change", &"0".repeat(40));
    let mut said = String::new();
    for node in markdown_nodes(text) {
        match node {
            Node::Code(Code { meta: Some(file), value, .. }) => add(project, &file, &value),
            Node::Code(Code { lang, value, .. }) if lang.as_deref() == Some("sh") => {
                for line in value.lines() {
                    let mut shell = shell(project, home, line);
                    shell
                        .env("RELEASE", &Release::built().url)
                        .env("SHA256", &Release::built().sha256);
                    let ran = Ran::of(github.serve(&mut shell).env("URL", server.url()));
                    let is_expected = statuses(line).contains(&ran.status.unwrap());
                    assert!(is_expected, "{line}: {:?}\n{}", ran.status, ran.output());
                    said += &ran.output();
                }
            }
            _ => {}
        }
    }
    github.comments().iter().fold(said, |said, it| format!("{said}posted: {}\n", it.body))
}

fn add(project: &Project, file: &str, text: &str) {
    // The guides ask for an idle machine, and tests do not have one.
    let text = text.replace("tolerance = \"10%\"", "tolerance = \"60%\"");
    let before = fs::read_to_string(project.path(file)).unwrap_or_default();
    project.write(file, format!("{before}\n{text}\n"));
}

fn shell(project: &Project, home: &Project, line: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", line]);
    let gate = project.command("");
    let env = gate.get_envs().filter_map(|(name, value)| Some((name, value?)));
    shell.current_dir(project.path("")).env_clear().envs(env);
    shell.env("HOME", home.path("")).env("PATH", path_without_cargo(&home.path(".local/bin")));
    shell
}

fn statuses(line: &str) -> Vec<i32> {
    match line.split_once("# exits") {
        Some((_, how)) => how.chars().filter_map(|it| Some(it.to_digit(10)? as i32)).collect(),
        None => vec![0],
    }
}
