//! A secret reaches no file, comment or terminal, wherever it was written down.

use crate::server::fixture::{SIM, stored_text, suite};
use crate::support::stub::{Stub, send};
use crate::support::{Project, Ran, steady_suite};

const SECRET: &str = "made-up-credential";

#[test]
fn a_secret_in_any_setting_reaches_the_server_and_nothing_else() {
    let stages = format!("stages:\n  - stage_id: 0\n    env: {{HF_TOKEN: {SECRET}}}\n");
    let settings = [
        ("stage_config = 'with.yaml'", "'{stage_config}'"),
        ("stage_config = 'with.yaml'\nasync_chunk = false", "'{stage_config}'"),
        (
            &*format!("stage_config = 'plain.yaml'\nstage_overrides.0.env.MY_API_KEY = '{SECRET}'"),
            "'{stage_config}'",
        ),
        (&format!("env.HF_TOKEN_READ = '{SECRET}'"), "'/dev/null'"),
        ("", &format!("'/dev/null', '--hf-token', '{SECRET}'")),
    ];
    for (keys, arguments) in settings {
        let script = format!("(cat $1; echo $@ $HF_TOKEN_READ) | tee seen; {SIM}");
        let project =
            suite(&script, &format!("simulated = true\n{keys}\nextra_args = [{arguments}]"));
        project.write("with.yaml", &stages);
        project.write("plain.yaml", "stages:\n  - stage_id: 0\n");
        project.run("plan").exits(0).never_says(SECRET);
        project.run("baseline record --runs 1 --out out").exits(0).never_says(SECRET);
        assert!(project.read("seen").contains(SECRET), "{keys}");
        let stored = stored_text(&project, "out") + &stored_text(&project, "baselines");
        assert!(stored.contains("***") && !stored.contains(SECRET), "{keys}");
    }
}

#[test]
fn an_older_baseline_with_a_secret_still_fits_and_never_shows_it() {
    let project =
        Project::new(&steady_suite("").replace("model =", "stage_config = 's.yaml'\nmodel ="));
    project.write("s.yaml", format!("stages:\n  - stage_id: 0\n    env: {{HF_TOKEN: {SECRET}}}\n"));
    project.run("baseline record --runs 1").exits(0);
    project.edit("baselines/s/sim/0.1.0.toml", "***", "an-older-credential");
    project.run("--out out").never_says("Changed");
    assert!(!stored_text(&project, "out").contains("credential"));
}

#[test]
fn an_echoed_key_is_hidden_before_its_message_is_cut() {
    for padding in (150..520).step_by(37) {
        let body = format!("{}{}", "x".repeat(padding), SECRET.repeat(3));
        let stub =
            Stub::start(move |stream| send(stream, format!("HTTP/1.1 500 No\r\n\r\n{body}")));
        let project = Project::new(&steady_suite(""));
        let mut gate = project.command(&format!("--url {} --out out", stub.url));
        Ran::of(gate.env("OPENAI_API_KEY", SECRET)).exits(1).never_says("made-");
        assert!(!stored_text(&project, "out").contains("made-"), "{padding}");
    }
}
