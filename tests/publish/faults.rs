//! Servers that fail, refuse, stall or offer little, and settings that are wrong.

use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};

use super::*;
use crate::support::github::{ACTIONS_BOT, Answer, Fault};
use crate::support::wait_until;

fn error(status: u16, message: &str) -> Fault {
    Fault::Answer(Answer::error(status, message))
}

fn rate_limit(seconds: u64) -> Fault {
    Fault::Answer(Answer::error(403, "secondary rate limit").header("retry-after", seconds))
}

#[test]
fn a_create_whose_answer_is_lost_is_not_repeated() {
    // The second login is one that the gate does not know to be its own.
    for (fault, login) in [(Fault::Silence, ACTIONS_BOT), (Fault::BadGateway, "our-app[bot]")] {
        let scene = Scene::new();
        scene.github.state().login = login.to_owned();
        scene.github.fail(CREATE, fault);
        let ran = Ran::of(scene.publish_command().env("PERF_GATE_GITHUB_TIMEOUT", "3s"));
        ran.exits(0).says("Commented");
        scene.only_comment();
        assert_eq!((scene.count(CREATE), scene.count(SET_STATUS)), (1, 1));
    }
}

#[test]
fn a_server_error_on_any_call_is_tried_again() {
    let scene = Scene::new();
    for call in ["GET /user", LIST, CREATE, SET_STATUS] {
        scene.github.fail(call, error(503, "Service Unavailable"));
    }
    scene.publish().exits(0);
    scene.only_comment();
    assert_eq!((scene.count(CREATE), scene.statuses("sha")), (2, vec![json!(HEAD)]));
}

#[test]
fn tries_are_bounded_and_a_failed_listing_never_leads_to_a_create() {
    let scene = Scene::new();
    for _ in 0..10 {
        scene.github.fail(LIST, error(500, "Server Error"));
    }
    scene.publish().exits(4).says("answered 500").says("gave up after 4 tries");
    assert_eq!((scene.count(LIST), scene.count(CREATE)), (4, 0));
}

#[test]
fn endless_paging_is_cut_off() {
    let scene = Scene::new();
    let next = format!("<{}/again?page=2>; rel=\"next\"", scene.github.url());
    for _ in 0..150 {
        scene.github.fail(LIST, Fault::Answer(Answer::new(200, json!([])).header("link", &next)));
    }
    scene.publish().exits(4).says("more than 100 pages");
    assert_eq!((scene.count(LIST), scene.count(CREATE)), (100, 0));
}

#[test]
fn a_short_rate_limit_is_waited_out() {
    let scene = Scene::new();
    scene.github.fail(CREATE, rate_limit(2));
    scene.publish().exits(0);
    let creates = scene.github.requests(CREATE);
    assert!(creates[1].arrived - creates[0].arrived >= Duration::from_secs(2));
    scene.only_comment();
}

#[test]
fn a_newer_report_that_arrives_during_a_wait_stands() {
    let scene = Scene::new();
    scene.publish().exits(0);
    scene.github.fail(UPDATE, rate_limit(1));
    scene.github.fail(LIST, Fault::Before(|_| ()));
    let newer_run = Fault::Before(|state| {
        state.comments[0].body = state.comments[0].body.replace("2024-05-01", "2024-05-09");
    });
    scene.github.fail(LIST, newer_run);
    scene.publish().exits(0).says("Kept");
    assert!(scene.only_comment().contains("started 2024-05-09"));
}

#[test]
fn a_long_rate_limit_stops_all_calls() {
    let scene = Scene::new();
    scene.github.fail(LIST, rate_limit(3600));
    scene.publish().exits(4).says("run `publish` again in 1h");
    assert_eq!((scene.count(LIST), scene.count("POST")), (1, 0));
}

#[test]
fn a_signal_ends_a_wait_or_a_stalled_call() {
    for fault in [rate_limit(150), Fault::Silence] {
        let scene = Scene::new();
        scene.github.fail(LIST, fault);
        let child = scene.publish_command().stderr(Stdio::piped()).spawn().unwrap();
        wait_until("the comments are listed", || scene.count(LIST) == 1);
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        Ran::from(child.wait_with_output().unwrap()).exits(143).says("interrupted by SIGTERM");
        assert_eq!((scene.count(LIST), scene.count("POST")), (1, 0));
    }
}

#[test]
fn a_read_only_token_is_explained_and_not_retried() {
    let scene = Scene::new();
    scene.github.state().read_only = true;
    scene.publish().exits(4).says("fork gets a read-only token").says("workflow_run");
    assert_eq!((scene.count(CREATE), scene.count(SET_STATUS)), (1, 1));
}

#[test]
fn half_a_post_is_a_failure_that_says_which_half() {
    let scene = Scene::new();
    scene.github.fail(CREATE, error(403, "Unable to create comment because issue is locked."));
    scene.publish().exits(4).says("on aaaaaaa, but cannot comment").says("issue is locked");
    assert_eq!(scene.statuses("sha"), [HEAD]);

    scene.github.fail(SET_STATUS, error(422, "No commit found"));
    scene.publish().exits(4).says("but without a status").says("No commit found");
    scene.only_comment();
}

#[test]
fn a_redirect_is_neither_followed_nor_a_success() {
    let (scene, elsewhere) = (Scene::new(), Github::start());
    let moved = Answer::error(301, "Moved Permanently").header("location", elsewhere.url());
    scene.github.fail(CREATE, Fault::Answer(moved));
    scene.publish().exits(4).says("has moved");
    assert!(elsewhere.requests("").is_empty());
}

#[test]
fn a_servers_words_carry_neither_the_token_nor_log_commands() {
    let scene = Scene::new();
    scene.github.fail(LIST, error(401, &format!("Bad header: Bearer {TOKEN}\n::error::oops")));
    scene.publish().exits(4).says("Bearer ***").says("expired").never_says("\n::error");
}

#[test]
fn comment_and_status_routes_are_enough() {
    let scene = Scene::new();
    scene.github.state().minimal = true;
    scene.publish().exits(0).says("Commented");
    scene.publish().exits(0).says("Updated");
    assert_eq!(scene.statuses("sha"), [HEAD, HEAD]);
}

#[test]
fn an_enterprise_base_path_is_kept_on_every_page() {
    let scene = Scene::new();
    scene.github.state().base_path = "/api/v3".to_owned();
    for _ in 0..120 {
        scene.github.state().add_comment(7, Some("reviewer"), "remark");
    }
    scene.publish().exits(0).says("Commented");
    let with_slash = format!("{}/", scene.github.url());
    Ran::of(scene.publish_command().env("GITHUB_API_URL", with_slash)).exits(0).says("Updated");
    assert!(scene.github.requests("").iter().all(|request| request.line.contains(" /api/v3/")));
}

#[test]
fn loopback_needs_no_roots_and_skips_proxies() {
    let (scene, proxy) = (Scene::new(), Github::start());
    scene.project.write("no-roots/roots.pem", "");
    let mut command = scene.publish_command();
    command.env("SSL_CERT_FILE", "no-roots/roots.pem").env("SSL_CERT_DIR", "no-roots");
    command.envs(["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, proxy.url())));
    Ran::of(&mut command).exits(0);
    assert!(proxy.requests("").is_empty());
}

#[test]
fn wrong_settings_are_named_before_any_call() {
    let scene = Scene::new();
    let with_password = scene.github.url().replace("//", "//user:hunter2@");
    for (name, value) in [
        ("GITHUB_TOKEN", ""),
        ("GITHUB_TOKEN", "hunter2\nsecond line"),
        ("GITHUB_API_URL", &with_password),
        ("PERF_GATE_GITHUB_TIMEOUT", "soon"),
    ] {
        Ran::of(scene.publish_command().env(name, value)).exits(4).says(name).never_says("hunter2");
    }
    scene.edit("head", Value::Null);
    for (arguments, advice) in [
        ("--pr 7", "pass --repo"),
        ("--repo acme/omni/../x --pr 7", "OWNER/NAME"),
        ("--repo acme/omni --sha main", "`main` is not a commit hash"),
        ("--repo acme/omni", "pass --pr or --sha"),
    ] {
        Ran::of(&mut scene.command(&format!("publish run {arguments}"))).exits(4).says(advice);
    }
    assert_eq!(scene.count(""), 0);
}
