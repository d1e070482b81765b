//! The comment `/perf`.

use super::runner::Job;
use super::*;
use crate::support::github::{Answer, Fault};

const RERUN: &str = "POST /repos/acme/omni/actions/runs/";

/// A workflow run: its id, whose branch it is of, its commit, and when it began.
type Run = (u64, &'static str, &'static str, &'static str);

/// A comment on pull request 7, made at noon by someone with this permission. Its head is `new`.
fn comment<'a>(world: &'a World, body: &str, permission: &str, runs: &[Run]) -> Job<'a> {
    let answer = |start: &str, status, body| {
        let (method, route) = start.split_once(' ').unwrap();
        let start = format!("{method} /repos/{REPO}/{route}");
        world.github.fail(&start, Fault::Answer(Answer::new(status, body)));
    };
    let run = |(id, owner, commit, time): &Run| {
        json!({
            "id": id,
            "head_sha": commit,
            "head_repository": { "full_name": format!("{owner}/omni") },
            "created_at": format!("2026-01-01T{time}:00Z"),
        })
    };
    world.github.push(7, "visitor", "fix/a&b#$(c)", "new");
    answer("GET collaborators/kim/permission", 200, json!({ "permission": permission }));
    answer(
        "GET actions/workflows/perf-gate-pr.yml/runs?event=pull_request&per_page=100&branch=fix%2Fa%26b%23%24",
        200,
        json!({ "workflow_runs": Value::from_iter(runs.iter().map(run)) }),
    );
    answer("POST actions/runs/", 201, json!({}));
    let comment = json!({ "id": 9, "body": body, "user": { "login": "kim" }, "created_at": "2026-01-01T12:00:00Z" });
    let event = json!({ "issue": { "number": 7, "pull_request": {} }, "comment": comment });
    world.job("comment", "start", "issue_comment", event)
}

fn reruns(world: &World) -> Vec<String> {
    world.github.requests(RERUN).into_iter().map(|it| it.line.replace(RERUN, "")).collect()
}

#[test]
fn a_maintainer_starts_the_pull_requests_own_latest_run() {
    for permission in ["write", "admin"] {
        let world = World::of(Project::empty());
        let runs = [
            (43, "stranger", "new", "11:30"),
            (42, "visitor", "new", "11:00"),
            (41, "visitor", "new", "10:00"),
        ];
        comment(&world, "/perf\r\n", permission, &runs).passes();
        assert_eq!(reruns(&world), ["42/rerun"]);
        assert_eq!(
            world.github.requests("POST /repos/acme/omni/issues/comments/9/reactions").len(),
            1
        );
    }
}

#[test]
fn others_other_words_and_a_later_push_start_nothing() {
    let earlier = [(42, "visitor", "new", "11:00")];
    for permission in ["read", "none"] {
        let world = World::of(Project::empty());
        comment(&world, "/perf", permission, &earlier)
            .passes()
            .says("Only those with write access");
        assert!(reruns(&world).is_empty());
    }
    for body in ["/performance", "/perf \"; echo ran; $(echo ran)", "/perf is broken\n/perf"] {
        let world = World::of(Project::empty());
        assert_eq!(comment(&world, body, "admin", &earlier).passes().log, "");
        assert!(world.github.requests("").is_empty());
    }
    // Pushed after the comment, or pushed again.
    let late = (43, "visitor", "new", "12:01");
    for runs in [&[late][..], &[earlier[0], (44, "visitor", "seen", "11:30")]] {
        let world = World::of(Project::empty());
        comment(&world, "/perf", "write", runs).fails().says("changed after the comment");
        assert!(reruns(&world).is_empty());
    }
}

#[test]
fn a_permission_that_cannot_be_read_is_none() {
    let world = World::of(Project::empty());
    world.github.fail("GET", Fault::Answer(Answer::error(404, "Not Found")));
    comment(&world, "/perf", "admin", &[(42, "visitor", "new", "11:00")]).fails();
    assert_eq!(world.github.requests("").len(), 1);
}
