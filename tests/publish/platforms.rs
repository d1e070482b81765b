//! Finding the repository, pull request and commit from each CI system's variables.

use super::*;

#[test]
fn a_pull_request_gets_its_status_on_the_head_not_the_merge_commit() {
    let scene = Scene::new();
    scene.edit("head", Value::Null);
    scene.on_actions("pull_request", &pull_request(), "publish run").exits(0);
    scene.only_comment();
    assert_eq!(scene.statuses("sha"), [HEAD]);
    assert_eq!(scene.statuses("target_url"), ["https://git.example/acme/omni/actions/runs/51"]);
}

#[test]
fn a_push_sets_only_the_status_of_what_was_measured() {
    let scene = Scene::new();
    scene.on_actions("push", &json!({}), "publish run").exits(0).says("No pull request");
    assert_eq!((scene.statuses("sha"), scene.count("")), (vec![json!(HEAD)], 1));
}

#[test]
fn flags_beat_the_event_and_the_run() {
    let scene = Scene::new();
    let arguments = format!("publish run --pr 9 --sha {OTHER_HEAD}");
    scene
        .on_actions("pull_request", &pull_request(), &arguments)
        .exits(0)
        .says("the run measured aaaaaaa");
    assert_eq!(scene.github.comments()[0].pr, 9);
    assert_eq!(scene.statuses("sha"), [OTHER_HEAD]);
}

#[test]
fn a_run_of_an_unknown_commit_vouches_for_none() {
    let scene = Scene::new();
    scene.edit("head", Value::Null);
    scene.publish().exits(0).says("no status was set");
    scene.only_comment();
    assert_eq!(scene.count(SET_STATUS), 0);
}

#[test]
fn workflow_run_finds_a_forks_pull_request_by_its_branch() {
    let scene = Scene::new();
    // Pull request 7 has the same commit, from another branch.
    scene.github.push(8, "visitor", "fix/a&b#1", HEAD);
    scene.on_actions("workflow_run", &workflow_run("visitor", "fix/a&b#1"), "publish run").exits(0);
    scene.only_comment();
    assert_eq!(scene.github.comments()[0].pr, 8);
    assert_eq!(scene.statuses("sha"), [HEAD]);
    assert_eq!(scene.statuses("target_url"), ["https://git.example/acme/omni/actions/runs/50"]);
}

#[test]
fn workflow_run_takes_this_repositorys_pull_request_from_the_event_or_the_commit() {
    let listed = |number: u64, repo: u64| {
        let base = json!({ "repo": { "id": repo } });
        json!({ "number": number, "head": { "sha": HEAD }, "base": base })
    };
    let cases = [(json!([listed(3, 99), listed(7, 42)]), 0), (json!([listed(3, 99)]), 1)];
    for (pull_requests, lookups) in cases {
        let scene = Scene::new();
        let mut event = workflow_run("acme", "faster");
        event["workflow_run"]["pull_requests"] = pull_requests;
        scene.on_actions("workflow_run", &event, "publish run").exits(0).says("acme/omni#7");
        assert_eq!(scene.count("GET /repos/acme/omni/commits/"), lookups);
    }
}

#[test]
fn workflow_run_does_not_comment_once_the_fork_has_moved_on() {
    let scene = Scene::new();
    scene.github.push(7, "visitor", "faster", OTHER_HEAD);
    let ran = scene.on_actions("workflow_run", &workflow_run("visitor", "faster"), "publish run");
    ran.exits(0).says("no open pull request has aaaaaaa as its head");
    assert_eq!((scene.count(CREATE), scene.statuses("sha")), (0, vec![json!(HEAD)]));
}

#[test]
fn workflow_run_refuses_a_folder_of_any_other_commit() {
    let scene = Scene::new();
    let event = workflow_run("acme", "faster");
    for head in [json!(OTHER_HEAD), json!(HEAD[..7]), Value::Null] {
        scene.edit("head", head);
        for arguments in ["publish run".to_owned(), format!("publish run --pr 7 --sha {HEAD}")] {
            scene.on_actions("workflow_run", &event, &arguments).exits(4).says("refusing to post");
        }
    }
    scene.edit("head", json!(HEAD));
    scene.on_actions("workflow_run", &json!({}), "publish run --pr 7").exits(4).says("head_sha");
    assert_eq!(scene.count(""), 0);
}

#[test]
fn buildkite_comments_on_pull_requests_and_resolves_head_on_other_builds() {
    let scene = Scene::new();
    scene.edit("head", Value::Null);
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", std::env::var("PATH").unwrap());
        Ran::of(git.args(arguments.split(' ')).current_dir(scene.project.path(""))).exits(0).stdout
    };
    git("init -q");
    git("-c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m First");
    for (pr, commit) in [("7", HEAD), ("false", "HEAD")] {
        let variables = [
            ("BUILDKITE", "true"),
            ("BUILDKITE_REPO", "git@git.example:acme/omni.git"),
            ("BUILDKITE_PULL_REQUEST", pr),
            ("BUILDKITE_COMMIT", commit),
            ("BUILDKITE_BUILD_URL", "https://ci.example/builds/3"),
        ];
        Ran::of(scene.command("publish run").envs(variables)).exits(0);
    }
    assert_eq!((scene.count(CREATE), scene.count(UPDATE)), (1, 0));
    assert_eq!(scene.statuses("sha"), [HEAD, git("rev-parse HEAD").trim()]);
    assert_eq!(scene.statuses("target_url"), ["https://ci.example/builds/3"; 2]);
}
