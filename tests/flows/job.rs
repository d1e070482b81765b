//! What goes wrong around a job's summary, outputs and annotation leaves the verdict alone.

use super::*;

fn measured() -> Project {
    let project = Project::new(&steady_suite(""));
    project.run("--out out").exits(3).never_says("::group::").never_says("+++");
    project
}

#[test]
fn step_files_that_cannot_be_written_or_are_nearly_full() {
    let project = measured();
    let check = |out: &str, summary: &str, outputs: &str| {
        let mut command = project.command(&format!("check out --out '{out}'"));
        command.env("GITHUB_ACTIONS", "true").env("GITHUB_STEP_SUMMARY", summary);
        Ran::of(command.env("GITHUB_OUTPUT", outputs)).exits(3)
    };
    check("out-1", "out", "nowhere/outputs").says("no step summary").says("no step outputs");

    project.write("summary", "x".repeat((1 << 20) - 200));
    check("out-2\nverdict=pass", "summary", "outputs");
    let summary = project.read("summary");
    assert!(summary.len() <= 1 << 20 && summary.contains("**no-baseline**"));
    let outputs = project.read("outputs");
    let names: Vec<_> = outputs.lines().map(|line| line.split('=').next().unwrap()).collect();
    assert_eq!(names, ["verdict", "folder", "suite", "hardware", "exit-status"]);
}

#[test]
fn an_agent_that_refuses_or_hangs() {
    let project = measured();
    for (agent, words) in [("echo no >&2; exit 7", "7: no"), ("exec sleep 100", "more than 10 s")] {
        install(&project, "buildkite-agent", agent);
        let ran = Ran::of(project.command("check out").env("BUILDKITE", "true"));
        ran.exits(3).says("warning: no Buildkite annotation").says(words);
    }
}
