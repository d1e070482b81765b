//! The stated limits: past each comes a refusal, with little memory and CPU time to spend on it.

use std::fs::File;
use std::process::Command;

use crate::support::{BINARY, Project, Ran, sim_suite};

const CHAT: &str = "backend = 'openai-chat'\nconcurrency = 1\nrequests = 1";
const STAGE: &str = "plan --stage-config s.yaml";

/// Runs shell `script`, in which `$0` is the binary, with 256 MiB of data and 30 s of CPU time.
fn capped(project: &Project, script: &str) -> Ran {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit -d 262144 && ulimit -t 30 && {script}"), BINARY]);
    let path = std::env::var("PATH").unwrap();
    Ran::of(shell.current_dir(project.path("")).env_clear().env("PATH", path))
}

#[track_caller]
fn refuses(project: &Project, arguments: &str, message: &str) {
    let ran = capped(project, &format!("exec \"$0\" {arguments}")).exits(2).says(message);
    assert!(ran.stderr.len() < 1000, "{}", ran.stderr);
}

fn list(length: usize) -> String {
    format!("{:?}", Vec::from_iter(1..=length))
}

#[test]
fn a_file_over_its_size_is_refused_unread() {
    let picture =
        "backend = '/v1/images/edits'\nconcurrency = 1\nrequests = 1\ninput_images = 'a.png'";
    let dataset = &*format!("{CHAT}\ndataset_path = 'rows.jsonl'");
    let cases = [
        ("perf-gate.toml", CHAT, "plan", 16),
        ("s.yaml", CHAT, STAGE, 1),
        ("matrix.json", CHAT, "import matrix.json", 16),
        ("baselines/s/sim/1.0.0.toml", CHAT, "baseline list", 128),
        ("rows.jsonl", dataset, "plan", 1024),
        ("result.json", CHAT, "check result.json", 1024),
        ("run/manifest.json", CHAT, "check run", 1024),
        ("a.png", picture, "plan", 64),
    ];
    for (name, case, command, mib) in cases {
        let project = Project::new(&sim_suite("", case));
        project.write(name, "");
        File::create(project.path(name)).unwrap().set_len((mib << 20) + 1).unwrap();
        refuses(&project, command, &format!("{name} is over {mib} MiB, the limit"));
    }
}

#[test]
fn devices_and_idle_or_endless_pipes_are_refused() {
    let project = Project::new(&sim_suite("", CHAT));
    capped(&project, "mkfifo pipe").exits(0);
    for command in ["plan --config", "plan --stage-config", "import", "check"] {
        refuses(&project, &format!("{command} /dev/zero"), "/dev/zero is a device");
        refuses(&project, &format!("{command} pipe"), "pipe is a pipe that nothing wrote to");
    }
    refuses(&project, "plan --config .", ". is a folder; give the path of a config");
    capped(&project, "yes | \"$0\" plan --config /dev/stdin").exits(2).says("over 16 MiB");
    capped(&project, "cat perf-gate.toml | \"$0\" plan --config /dev/stdin").exits(0).says("c/c1");
}

#[test]
fn deep_nesting_is_refused_in_every_syntax() {
    let deep = "[".repeat(200_000);
    let dataset = format!("{CHAT}\ndataset_path = 'rows.jsonl'");
    let toml = "this is nested over 80 levels deep";
    let (yaml, json) = ("this is nested over 128 levels deep", "nested over 127 levels deep");
    let cases = [
        ("perf-gate.toml", format!("a = {deep}"), "plan", toml),
        ("perf-gate.toml", format!("[{}a]", "a.".repeat(50_000)), "plan", toml),
        ("baselines/s/sim/1.0.0.toml", format!("a = {deep}"), "baseline list", toml),
        ("s.yaml", format!("stages: {deep}"), STAGE, yaml),
        ("s.yaml", format!("stages:\n{}1", "- ".repeat(50_000)), STAGE, yaml),
        ("s.yaml", "stages: &all [*all]".to_owned(), STAGE, yaml),
        ("rows.jsonl", format!("{{\"extra_body\": {deep}"), "plan", json),
        ("result.json", deep.clone(), "check result.json", json),
        ("matrix.json", deep.clone(), "import matrix.json", json),
    ];
    for (name, text, command, message) in cases {
        let project = Project::new(&sim_suite("", &dataset));
        project.write("rows.jsonl", r#"{"prompt": "a"}"#);
        project.write(name, text);
        refuses(&project, command, message);
    }
}

#[test]
fn aliases_and_references_cannot_multiply_a_stage_config() {
    let tenfold = |item: &str| format!("[{}]", [item; 10].join(", "));
    let layers = |item: fn(usize) -> String| -> String {
        let layer = |n: usize| format!("a{n}: &a{n} {}\n", tenfold(&item(n - 1)));
        "a0: &a0 word\n".to_owned() + &String::from_iter((1..12).map(layer))
    };
    let wide = |anchor: String| format!("a: &a {anchor}\nb: [{}]", "*a, ".repeat(20_000));
    let bombs = [
        (layers(|n| format!("*a{n}")), "use fewer aliases"),
        (wide(list(20_000)), "over the limit of 100000 values"),
        (wide("x".repeat(200_000)), "1 MiB of text"),
        (layers(|n| format!("'${{a{n}}}'")), "write one of the values out"),
    ];
    let project = Project::new(&sim_suite("", CHAT));
    for (text, message) in &bombs {
        project.write("s.yaml", text);
        refuses(&project, STAGE, message);
    }
    let server =
        serde_json::json!({"model": "m", "serve_args": {"deploy-config-inline": bombs[1].0}});
    let test =
        serde_json::json!([{"test_name": "t", "server_params": server, "benchmark_params": [{}]}]);
    project.write("matrix.json", test.to_string());
    refuses(&project, "import matrix.json", bombs[1].1);
}

#[test]
fn a_stage_config_or_a_suite_may_have_sixteen_parents() {
    let project = Project::new(&sim_suite("", CHAT));
    project.write("0.yaml", "stages: [{stage_id: 0}]");
    for n in 1..=17 {
        project.write(&format!("{n}.yaml"), format!("base_config: {}.yaml", n - 1));
    }
    project.run("plan --stage-config 16.yaml").exits(0);
    refuses(&project, "plan --stage-config 17.yaml", "a chain of over 16 parents");

    let child = |n: usize| format!("[suite.s{n}]\nextends = 's{}'\n", n - 1);
    let chain = |length| {
        let first = sim_suite("", CHAT).replace("suite.s", "suite.s0");
        Project::new(&(first + &String::from_iter((1..=length).map(child))))
    };
    chain(16).run("plan --suite s16").exits(0);
    refuses(&chain(17), "plan", "a chain of over 16 parents");
}

#[test]
fn a_matrix_is_counted_before_it_is_made() {
    let (long, recording) = (list(5_000), "x".repeat(200_000));
    let cases = [
        (format!("concurrency = {}", list(2_001)), "2001 cells, and the limit is 2000"),
        (
            format!("concurrency = {long}\ninput_tokens = {long}\noutput_tokens = {long}"),
            "125000000000 cells",
        ),
        (format!("concurrency = {long}\nrate = {long}"), "25000000 cells"),
        (format!("concurrency = {}\nextra_body.a = '{recording}'", list(2_000)), "over 256 MiB"),
    ];
    for (axes, message) in cases {
        let case = CHAT.replace("concurrency = 1", &axes);
        refuses(&Project::new(&sim_suite("", &case)), "plan", message);
    }
}

#[test]
fn the_requests_and_tokens_of_a_cell_are_bounded() {
    let count = "give a number from 1 to 1000000";
    let cases = [
        ("requests = 1000001", count),
        ("requests = 1\nwarmup = 1000001", count),
        ("requests = 1\ninput_tokens = 1000001", count),
        ("requests = 1\noutput_tokens = 1000001", count),
        ("requests = 501\ninput_tokens = 1000000", "501000000 tokens, and the limit is 500000000"),
    ];
    let project = |keys| Project::new(&sim_suite("", &CHAT.replace("requests = 1", keys)));
    for (keys, message) in cases {
        refuses(&project(keys), "plan", message);
    }
    project("requests = 500\ninput_tokens = 1000000").run("plan").exits(0);
}
