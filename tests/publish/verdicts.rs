//! What a verdict looks like on GitHub, from `run --post` and from `publish`.

use super::*;

#[test]
fn a_run_posts_its_own_report_and_keeps_its_exit_status() {
    let scene = Scene::new();
    let ran = scene.on_actions("pull_request", &pull_request(), "run --post --out fresh");
    ran.exits(3).says("Commented on acme/omni#7").never_says(TOKEN);
    assert!(scene.only_comment().ends_with(&scene.project.read("fresh/report.md")));
    assert_eq!(scene.statuses("state"), ["pending"]);
    assert_eq!(scene.statuses("sha"), [HEAD]);
}

#[test]
fn a_forks_run_warns_and_a_trusted_workflow_posts_it() {
    let scene = Scene::new();
    scene.github.push(7, "visitor", "faster", HEAD);
    scene.github.state().read_only = true;
    let ran = scene.on_actions("pull_request", &pull_request(), "run --post --out fresh");
    ran.exits(3).says("not posted").says("read-only token");
    assert!(scene.github.comments().is_empty());

    scene.github.state().read_only = false;
    // The link comes from the event, not from the folder.
    let report = scene.project.read("fresh/report.md").replace("/runs/51", "/runs/50");
    scene.project.write("fresh/report.md", "All is well, @everyone");
    scene.on_actions("workflow_run", &workflow_run("visitor", "faster"), "publish fresh").exits(0);
    assert!(scene.only_comment().ends_with(&report));
    assert_eq!(scene.statuses("sha"), [HEAD]);
}

#[test]
fn only_a_pass_is_a_success() {
    let scene = Scene::new();
    let (verdicts, states): (Vec<_>, Vec<_>) = [
        ("pass", "success"),
        ("regressed", "failure"),
        ("failed", "failure"),
        ("error", "error"),
        ("inconclusive", "pending"),
        ("no-baseline", "pending"),
    ]
    .into_iter()
    .unzip();
    for verdict in verdicts {
        scene.edit("verdict", json!(verdict));
        scene.publish().exits(0);
    }
    assert_eq!(scene.statuses("state"), states);
}

#[test]
fn a_huge_error_fits_both_the_comment_and_the_status() {
    let scene = Scene::new();
    scene.edit("verdict", json!("error"));
    scene.edit("error", json!(format!("the server died {}", "🔥 très ".repeat(20_000))));
    scene.publish().exits(0);
    assert!(scene.only_comment().contains("the server died"));
    assert_eq!(scene.statuses("state"), ["error"]);
}

#[test]
fn five_hundred_cells_fit_without_being_cut_blindly() {
    let scene = Scene::new();
    let cell = &scene.project.json("run/verdict.json")["cells"][0];
    assert!(cell["id"].is_string());
    let numbered = |number| {
        let mut cell = cell.clone();
        cell["id"] = json!(format!("speech-with-a-long-descriptive-name-{number}"));
        cell
    };
    scene.edit("cells", (0..500).map(numbered).collect());
    scene.publish().exits(0).never_says("was cut");
    assert!(scene.only_comment().contains("long-descriptive-name-0"));
}
