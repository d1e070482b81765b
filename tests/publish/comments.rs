//! Which comment is ours, and which run's report stands.

use super::*;
use crate::support::github::{ACTIONS_BOT, Fault};

#[test]
fn a_second_run_updates_the_first_runs_comment() {
    let scene = Scene::new();
    scene.publish().exits(0).says("Commented on acme/omni#7");
    assert!(scene.only_comment().starts_with(MARKER));

    scene.store(HEAD, "2024-05-01T11:00:00Z");
    scene.publish().exits(0).says("Updated the comment on acme/omni#7");
    assert!(scene.only_comment().contains("started 2024-05-01T11:00:00Z"));
    assert_eq!((scene.count(CREATE), scene.count(UPDATE)), (1, 1));
    assert_eq!(scene.statuses("sha"), [HEAD, HEAD]);
    assert_eq!(scene.statuses("context"), ["perf-gate/tts/sim"; 2]);
}

#[test]
fn ours_is_found_at_230_of_250_without_following_links_off_the_host() {
    let (scene, elsewhere) = (Scene::new(), Github::start());
    scene.github.state().link_origin = elsewhere.url();
    for number in 1..=250 {
        let (author, body) = match number {
            230 => (Some(ACTIONS_BOT), format!("{MARKER}\nan earlier report")),
            _ if number % 50 == 0 => (None, format!("{MARKER}\nfrom a deleted account")),
            _ => (Some("reviewer"), format!("remark {number}")),
        };
        scene.github.state().add_comment(7, author, &body);
    }
    let before = scene.github.comments();
    scene.publish().exits(0);

    let after = scene.github.comments();
    let changed: Vec<_> = (0..250).filter(|&index| before[index] != after[index]).collect();
    assert_eq!(changed, [229]);
    assert_eq!((scene.count(LIST), scene.count(UPDATE), scene.count(CREATE)), (3, 1, 0));
    assert!(elsewhere.requests("").is_empty());
}

#[test]
fn each_suite_and_hardware_has_its_own_comment_and_status() {
    let scene = Scene::new();
    for (suite, hardware) in [("tts", "h100x2"), ("tts", "h100"), ("omni", "h100")].repeat(2) {
        scene.edit("suite", json!(suite));
        scene.edit("hardware", json!(hardware));
        scene.publish().exits(0);
    }
    assert_eq!((scene.count(CREATE), scene.count(UPDATE)), (3, 3));
    let contexts = ["perf-gate/tts/h100x2", "perf-gate/tts/h100", "perf-gate/omni/h100"];
    assert_eq!(scene.statuses("context"), contexts.repeat(2));
}

#[test]
fn copies_of_the_marker_are_neither_changed_nor_believed() {
    let scene = Scene::new();
    let copy = format!("{MARKER}\n<!-- started 2024-06-01T00:00:00Z head {HEAD} -->\nPass");
    scene.github.state().add_comment(7, Some("stranger"), &copy);
    scene.github.state().add_comment(7, Some("parrot[bot]"), &copy);
    scene.github.state().add_comment(7, Some(ACTIONS_BOT), &format!("Another job quotes {copy}"));
    let before = scene.github.comments();
    scene.publish().exits(0).says("Commented");
    let after = scene.github.comments();
    assert_eq!((&after[..3], after.len()), (&before[..], 4));
}

#[test]
fn a_personal_token_keeps_to_its_own_comment() {
    let scene = Scene::new();
    scene.github.state().login = "release-manager".to_owned();
    let others = scene.github.state().add_comment(7, Some(ACTIONS_BOT), MARKER);
    scene.publish().exits(0).never_says("PERF_GATE_BOT_LOGIN");
    scene.publish().exits(0).says("Updated");
    let comments = scene.github.comments();
    assert_eq!((&comments[0], comments.len()), (&others, 2));
}

#[test]
fn an_app_is_told_which_login_to_configure() {
    let scene = Scene::new();
    scene.github.state().login = "our-app[bot]".to_owned();
    scene.publish().exits(0).says("set PERF_GATE_BOT_LOGIN=our-app[bot]");
    let ran = Ran::of(scene.publish_command().env("PERF_GATE_BOT_LOGIN", "our-app[bot]"));
    ran.exits(0).says("Updated").never_says("PERF_GATE_BOT_LOGIN");
    scene.only_comment();
}

#[test]
fn a_comment_deleted_after_listing_is_written_again() {
    let scene = Scene::new();
    scene.publish().exits(0);
    scene.github.fail(UPDATE, Fault::Before(|state| state.comments.clear()));
    scene.publish().exits(0).says("Commented");
    assert!(scene.only_comment().starts_with(MARKER));
}

#[test]
fn the_spare_from_two_racing_jobs_is_removed() {
    let scene = Scene::new();
    let rival = Fault::Before(|state| drop(state.add_comment(7, Some(ACTIONS_BOT), MARKER)));
    scene.github.fail(CREATE, rival);
    scene.publish().exits(0);
    assert_eq!(scene.github.comments().len(), 2);
    scene.publish().exits(0);
    assert!(scene.only_comment().contains(HEAD));
}

#[test]
fn an_earlier_run_of_the_same_commit_changes_nothing() {
    let scene = Scene::new();
    scene.publish().exits(0);
    let newer = scene.only_comment();
    scene.store(HEAD, "2024-05-01T09:00:00Z");
    scene.publish().exits(0).says("Kept a newer run's comment");
    assert_eq!((scene.only_comment(), scene.count(SET_STATUS)), (newer, 1));
}

#[test]
fn the_present_head_beats_a_later_run_of_an_old_commit_in_either_order() {
    let scene = Scene::new();
    scene.store(OTHER_HEAD, "2024-05-02T10:00:00Z");
    scene.publish().exits(0);
    assert!(scene.only_comment().contains("Measured at bbbbbbb. The head is now aaaaaaa."));

    scene.store(HEAD, "2024-05-01T10:00:00Z");
    scene.publish().exits(0).says("Updated");
    let present = scene.only_comment();
    assert!(present.contains(HEAD) && !present.contains("The head is now"));

    scene.store(OTHER_HEAD, "2024-05-03T10:00:00Z");
    scene.publish().exits(0).says("Kept");
    assert_eq!(scene.only_comment(), present);
    assert_eq!(scene.statuses("sha"), [OTHER_HEAD, HEAD, OTHER_HEAD]);
}

#[test]
fn a_start_in_the_future_is_neither_obeyed_nor_written() {
    let scene = Scene::new();
    let locked = format!("{MARKER}\n<!-- started 2999-01-01T00:00:00Z head {HEAD} -->");
    scene.github.state().add_comment(7, Some(ACTIONS_BOT), &locked);
    scene.publish().exits(0).says("Updated");
    scene.store(HEAD, "2999-01-01T00:00:00Z");
    scene.publish().exits(0).says("Updated");
    assert!(!scene.only_comment().contains("started 2999"));
}
