//! A fork's pull request: measured without a token, and posted from a folder that it could forge.

use super::*;

const VERDICT: &str = "perf-gate-run-on-gpu/verdict.json";

fn measured() -> (World, String) {
    let world = World::with_baseline(&steady_suite(""));
    let head = world.propose("visitor", &steady_suite(""));
    world.pull_request_job(&head).passes().says("::notice title=perf-gate pass");
    (world, head)
}

#[test]
fn a_read_only_token_warns_and_the_trusted_job_posts() {
    let (world, head) = measured();
    world.github.state().read_only = true;
    let job = world.pull_request_job(&head);
    let step = json!({ "run": "\"$GATE\" --post", "env": { "GITHUB_TOKEN": TOKEN } });
    Ran::of(&mut job.command(&step)).exits(0).says("::warning title=perf-gate::Not posted");
    assert!(job.summary().contains("**pass**"));

    world.github.state().read_only = false;
    world.posting_job("visitor", &head, "success").passes().says("Commented on acme/omni#7");
    assert!(world.only_comment().contains("**pass**"));
    assert_eq!(world.statuses(), json!([[head, "success"]]));
}

#[test]
fn a_forged_folder_is_refused_or_disarmed() {
    let (world, head) = measured();
    let honest = world.artifacts.json(VERDICT);
    let forge = |changes: Value| {
        let mut report = honest.clone();
        for place in ["", "/suites/0"] {
            let fields = report.pointer_mut(place).unwrap().as_object_mut().unwrap();
            fields.extend(changes.as_object().unwrap().clone());
        }
        world.artifacts.write(VERDICT, report.to_string());
        world.posting_job("visitor", &head, "success")
    };
    forge(json!({ "suite": "other" })).fails().says("not a run of the suite `s`");
    forge(json!({ "verdict": "splendid" })).fails().says("damaged");
    let job = forge(json!({ "head": world.origin.git("rev-parse main") })).fails();
    assert_eq!(job.says("refusing to post").output("verdict"), None);
    assert!(world.github.requests("").is_empty());

    let job = forge(json!({
        "hardware": "x\nverdict=forged\n::error::$(forged)",
        "run_url": "https://forged.example/login",
        "started": "2999-01-01T00:00:00Z",
        "next_step": { "text": "Ask @team <b>", "command": "perf-gate plan; ./forged" },
    }))
    .passes();
    assert!(!job.machine.0.read("outputs").contains("forged") && !job.log.contains("\n::"));
    let comment = world.only_comment();
    for forged in ["forged.example", "2999", "./forged", "@team", "<b>"] {
        assert!(!comment.contains(forged), "{forged} is in:\n{comment}");
    }
    assert!(comment.contains("(https://git.example/acme/omni/actions/runs/50)"));
}

#[test]
fn only_a_regular_file_of_a_sane_size_is_read_and_a_skipped_run_needs_none() {
    let world = World::of(Project::new(&steady_suite("")));
    let head = world.propose("visitor", &steady_suite(""));
    world.posting_job("visitor", &head, "skipped").passes().says("Nothing to post");
    world.posting_job("visitor", &head, "failure").fails().says("has no verdict.json");

    world.artifacts.write(VERDICT, "");
    let file = fs::File::options().write(true).open(world.artifacts.path(VERDICT)).unwrap();
    file.set_len((32 << 20) + 1).unwrap();
    world.posting_job("visitor", &head, "success").fails().says("larger than 32 MiB");

    fs::remove_file(world.artifacts.path(VERDICT)).unwrap();
    let elsewhere = world.origin.path("perf-gate.toml");
    std::os::unix::fs::symlink(elsewhere, world.artifacts.path(VERDICT)).unwrap();
    world.posting_job("visitor", &head, "success").fails().says("not a regular file");
    assert!(world.github.requests("").is_empty());
}
