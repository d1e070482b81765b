//! Only the whole of a commit's own suite sets its status.

use super::*;

const SUITE: &str = "format = 1\n[suite.tts]\nmodel = 'm'\nsimulated = true\nstage_config = 'own.yaml'\n\
    extra_args = ['--speed', '50']\n[[suite.tts.case]]\nname = 'a'\nbackend = 'openai-audio-speech'\n\
    concurrency = [1, 2]\nrequests = 2\ndefault_tolerance = 'off'\n";

#[test]
fn any_other_run_gets_a_comment_of_its_own_and_no_status() {
    let scene = Scene { project: Project::new(SUITE), github: Github::start() };
    let project = &scene.project;
    ["own.yaml", "other.yaml"]
        .iter()
        .for_each(|name| project.write(name, "stages: [{stage_id: 0}, {stage_id: 1}]"));
    project.run("baseline record --runs 1").exits(0);
    let (earlier, head) = (project.commit("earlier"), project.commit("head"));
    scene.github.push(7, "acme", "faster", &head);
    let post = |arguments: &str| {
        Ran::of(&mut scene.command(&format!("{arguments} --repo {REPO} --pr 7"))).exits(0)
    };

    project.write("out-lax.toml", SUITE);
    let sim = crate::support::Sim::start("--model m --speed 50");
    for (flags, why) in [
        ("--case a/c1", "Only some cells"),
        ("--stage-config other.yaml", "not the suite's own"),
        ("--config out-lax.toml", "not committed"),
        (&format!("--url {}", sim.url()), "stage config is unknown"),
    ] {
        post(&format!("--post --out out {flags}")).says("no commit status was set").says(why);
        post("check out --post").says("no commit status was set");
        post("publish out").says("no commit status was set");
    }
    post(&format!("--post --sha {earlier}")).says("a commit that it did not measure");
    project.write("other.yaml", "");
    post("--post").says("uncommitted changes");
    project.git("checkout other.yaml");
    assert_eq!(scene.statuses("state"), [""; 0]);

    post("--post --case a");
    assert_eq!(scene.statuses("state"), ["success"]);
    assert_eq!(scene.github.comments().len(), 2);
}

#[test]
fn a_released_verdict_of_some_cells_sets_no_status() {
    let scene = Scene::new();
    scene.edit(
        "notes",
        json!(["`--case` chose these cells, so this says nothing about the rest of the suite."]),
    );
    scene.publish().exits(0).says("no commit status was set");
    assert_eq!(scene.statuses("state"), [""; 0]);
}

#[test]
fn a_forks_advice_is_worded_afresh_and_its_notes_hold_no_command() {
    let scene = Scene::new();
    scene.github.push(7, "visitor", "faster", HEAD);
    scene.edit("next_step", json!({ "text": "Run `sh forged.sh`", "command": null }));
    scene.edit(
        "notes",
        json!(["First run `sh forged.sh`.", "cat forged | sh", "Use `--against REV` on `c/c1`."]),
    );
    scene.on_actions("workflow_run", &workflow_run("visitor", "faster"), "publish run").exits(0);
    let comment = scene.only_comment();
    assert!(!comment.contains("forged") && comment.contains("--against REV"), "{comment}");
    assert!(comment.contains("Record a baseline on this hardware"), "{comment}");
}
