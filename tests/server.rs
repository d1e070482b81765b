//! Starting a server: readiness, identity, its log and its environment.

mod attach;
pub mod fixture;
#[cfg(target_os = "linux")]
mod teardown;

use crate::support::{Project, Ran};
use fixture::{Running, SIM, Stub, suite, wait_for_line};

/// Says which port it was given and never listens, so that the test can.
const PORT_ONLY: &str = "echo $PORT > port; exec sleep 300";

fn answer_on_its_port(project: &Project, routes: &'static [(&str, &str)]) -> (Ran, Stub) {
    let gate = Running::gate(project);
    let stub = Stub::on(wait_for_line(project, "port").parse().unwrap(), routes);
    (gate.finish(), stub)
}

#[test]
fn start_up_time_and_the_log_are_stored() {
    let script = format!("echo to-out; echo to-err >&2; {SIM} --startup-delay 400ms");
    let project = suite(&script, "");
    project.run("run --out out").exits(3);
    let start = &project.json("out/manifest.json")["starts"][0];
    assert!(start["startup_s"].as_f64().unwrap() >= 0.35, "{start}");
    assert!(fixture::stored_text(&project, "out/logs").contains("to-out\nto-err\n"));
}

#[cfg(target_os = "linux")]
#[test]
fn host_memory_covers_every_worker_and_counts_shared_pages_once() {
    // Seven shells that share one 48 MiB variable, outside the server's group.
    let holder = r#"held=$(head -c 50331648 /dev/zero | tr '\0' x)
        for copy in 1 2 3 4 5 6; do (sleep 300; :) & done
        awk '/VmRSS/ { print $2 }' /proc/$$/status > one-kib; wait"#;
    let script = format!("setsid sh holder.sh &\nuntil [ -s one-kib ]; do sleep 0.05; done; {SIM}");
    let project = suite(&script, "");
    project.write("holder.sh", holder);
    project.run("run --out out").exits(3);
    let one = project.read("one-kib").trim().parse::<f64>().unwrap() / 1024.0;
    let values = &project.json("out/manifest.json")["measurements"][0]["values"];
    let all = values["peak_host_memory_mb"].as_f64().unwrap();
    assert!(48.0 < all && all < 4.0 * one, "{all} MiB in all, {one} MiB in one");
}

#[test]
fn a_server_that_exits_gives_its_last_lines() {
    // Status 0 is how vLLM-Omni leaves after its engine dies.
    let script = r"seq 1 5000; printf '\033[31mCUDA out of memory\033[0m\n' >&2; exit 0";
    let project = suite(script, "");
    let ran =
        project.run("run --out out").exits(4).says("exited with status 0 before it was ready");
    ran.says("5000").says("CUDA out of memory").never_says("4321").never_says("\x1b");
    assert_eq!(project.json("out/verdict.json")["verdict"], "error");
}

#[test]
fn a_server_that_never_gets_ready_times_out() {
    let script = format!("echo loading weights; {SIM} --fault never-ready");
    let ran = suite(&script, r#"startup_timeout = "2s""#).run("run --out out").exits(4);
    ran.says("was not ready").says("startup_timeout").says("loading weights");
}

#[test]
fn a_server_that_dies_or_sickens_under_load_is_an_error() {
    for (fault, words) in [("die-after=2", "the server died"), ("unhealthy-after=2", "503")] {
        let project = suite(&format!("echo last words; {SIM} --fault {fault}"), "");
        project.run("run --out out").exits(4).says(words).says("last words");
    }
}

#[test]
fn a_missing_program_is_named() {
    let project = fixture::suite_with(r#"command = ["./no-such-server", "{port}"]"#);
    project.run("run --out out").exits(4).says("cannot run `./no-such-server`");
}

#[test]
fn a_relative_program_is_found_from_the_config() {
    let project = fixture::suite_with(r#"command = ["./serve", "{perf_gate}", "{port}"]"#);
    fixture::write_program(&project, "serve", "test -f perf-gate.toml && exec $1 sim --port $2");
    project.write("below/empty", "");
    Ran::of(project.command("run --out out").current_dir(project.path("below"))).exits(3);
}

#[test]
fn proxy_variables_do_not_divert_the_traffic() {
    let proxy = Stub::on(0, &[]);
    let project = suite(SIM, "");
    let mut gate = project.command("run --out out");
    for name in ["HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"] {
        gate.env(name, proxy.url());
    }
    Ran::of(gate.env("HTTPS_PROXY", "not a url")).exits(3);
    assert_eq!(proxy.paths(), [""; 0]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_foreign_server_on_the_port_is_neither_measured_nor_killed() {
    let project = suite(PORT_ONLY, "");
    let gate = Running::gate(&project);
    let port = wait_for_line(&project, "port");
    // It even serves the same model.
    let arguments = format!("sim --port {port} --model tts --request-log requests.jsonl");
    let mut foreign = Running::spawn(&mut project.command(&arguments));
    gate.finish().exits(4).says("a process that the gate did not start");
    assert!(foreign.is_running());
    assert_eq!(std::fs::read_to_string(project.path("requests.jsonl")).unwrap_or_default(), "");
}

#[test]
fn behind_a_containers_proxy_the_model_must_match() {
    let project = suite(PORT_ONLY, r#"stop_command = ["true"]"#);
    let routes = &[("/health", ""), ("/v1/models", r#"{"data":[{"id":"another"}]}"#)];
    let (ran, stub) = answer_on_its_port(&project, routes);
    ran.exits(4).says("serves `another`, not `tts`");
    assert!(!stub.paths().contains(&"/v1/audio/speech".to_owned()));
}

#[test]
fn a_container_with_only_health_is_measured_without_host_memory() {
    let project = suite(PORT_ONLY, r#"stop_command = ["true"]"#);
    let (ran, _stub) = answer_on_its_port(&project, fixture::BARE_SPEECH_SERVER);
    ran.exits(3);
    let manifest = project.json("out/manifest.json");
    assert_eq!(manifest["measurements"][0]["completed"], 4);
    assert!(manifest["starts"][0]["peak_host_memory_mb"].is_null());
    assert!(manifest["setup"]["server_version"].is_null());
}

#[test]
fn ci_tokens_reach_no_process_and_no_secret_is_stored() {
    let script = r#"env > server.env; cat /proc/$PPID/environ > watchdog.env
        echo "printed $HF_TOKEN $(cat leaked) $OWN_API_KEY."; exit 1"#;
    let keys = r#"env.OWN_API_KEY = "key-of-the-suite"
        version_command = ["sh", "-c", "env > version.env; echo $HF_TOKEN"]
        stop_command = ["sh", "-c", "env > stop.env; echo $HF_TOKEN"]"#;
    let project = suite(script, keys);
    project.write("leaked", "ci-value-GITHUB_TOKEN");
    let mut gate = project.command("run --out out");
    let tokens =
        ["GITHUB_TOKEN", "GH_TOKEN", "ACTIONS_RUNTIME_TOKEN", "BUILDKITE_AGENT_ACCESS_TOKEN"];
    gate.envs(tokens.map(|name| (name, format!("ci-value-{name}"))));
    gate.env("CLONE_URL", "https://x:ci-value-GH_TOKEN@example.invalid");
    gate.env("GITHUB_OUTPUT", project.path("ci-value-outputs"));
    gate.env("HF_TOKEN", "hf_value").env("RUNNER_TRACKING_ID", "job-7");
    let ran = Ran::of(&mut gate).exits(4).says("printed *** *** ***.");

    let watchdog = cfg!(target_os = "linux").then_some("watchdog.env");
    for file in ["server.env", "version.env", "stop.env"].into_iter().chain(watchdog) {
        let env = project.read(file);
        assert!(!env.contains("ci-value"), "{file}: {env}");
        assert!(env.contains("HF_TOKEN=hf_value") && env.contains("RUNNER_TRACKING_ID=job-7"));
    }
    let written = fixture::stored_text(&project, "out") + &ran.output();
    for secret in ["ci-value", "hf_value", "key-of-the-suite"] {
        assert!(!written.contains(secret), "{secret} is in {written}");
    }
}

#[test]
fn colours_are_off_unless_asked_for() {
    for (keys, expected) in [("", "0\n"), (r#"env.VLLM_LOGGING_COLOR = "1""#, "1\n")] {
        let project = suite("echo $VLLM_LOGGING_COLOR > colour", keys);
        project.run("run --out out").exits(4);
        assert_eq!(project.read("colour"), expected);
    }
}

#[test]
fn a_failing_version_command_gives_its_last_lines() {
    let keys = r#"version_command = ["sh", "-c", "echo wheel $((6 * 7)) is missing; exit 7"]"#;
    let project = suite("touch started", keys);
    project.run("baseline record --out out").exits(2).says("status 7").says("wheel 42 is missing");
    assert!(!project.path("started").exists());
}

#[test]
fn the_version_command_gives_its_standard_output_alone() {
    let project = suite(SIM, r#"version_command = ["sh", "-c", "echo noise >&2; echo ' 1.2.3'"]"#);
    project.run("run --out out").exits(3);
    assert_eq!(project.json("out/manifest.json")["setup"]["release"], "1.2.3");
}
