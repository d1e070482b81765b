//! Servers that speak OpenAI's protocol a little differently from vLLM.

use std::net::TcpStream;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::stub::{Stub, send, send_head};
use crate::support::{Project, sim_suite};

const CHAT: &str =
    "backend = 'openai-chat'\nconcurrency = 1\nrequests = 2\ndefault_tolerance = 'off'\n";
const REPLY: &str = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\ndata: [DONE]\n\n";

type Seen = Arc<Mutex<Vec<(String, Value)>>>;

fn reply(stream: &mut TcpStream) {
    send_head(stream, "text/event-stream");
    send(stream, REPLY);
}

/// It has `/v1/models` and no `/health`, and refuses a body that holds one of `refused`, without
/// saying which. Also returns the paths and bodies that it accepted.
fn server(refused: &'static [&'static str]) -> (Stub, Seen) {
    let seen = Seen::default();
    let accepted = seen.clone();
    let stub = Stub::routed(move |line, body, stream| {
        let (path, text) =
            (line.split(' ').nth(1).unwrap_or_default(), String::from_utf8_lossy(body));
        if path == "/v1/models" {
            send(stream, "HTTP/1.1 200 OK\r\n\r\n{}");
        } else if !path.ends_with("/completions") {
            send(stream, "HTTP/1.1 404 Not Found\r\n\r\n");
        } else if refused.iter().any(|field| text.contains(&format!("\"{field}\""))) {
            send(stream, "HTTP/1.1 422 Unprocessable\r\n\r\nExtra inputs are not permitted");
        } else {
            accepted.lock().unwrap().push((path.to_owned(), text.parse().unwrap()));
            reply(stream);
        }
    });
    (stub, seen)
}

fn last(seen: &Seen) -> (String, Value) {
    seen.lock().unwrap().last().unwrap().clone()
}

#[test]
fn a_server_without_a_health_route_is_measured_if_it_lists_its_models() {
    let project = Project::new(&sim_suite("", CHAT));
    let (stub, seen) = server(&[]);
    project.run(&format!("--url {}", stub.url)).exits(3).never_says("refused");
    assert_eq!(
        seen.lock().unwrap().len(),
        2 + 2,
        "the warm-up and the measured ones, and no trial"
    );
    assert_eq!(last(&seen).1["modalities"], json!(["text"]));
    project
        .run(&format!("--url {}/wrong", stub.url))
        .exits(4)
        .says("there is no /health, and /v1/models");
}

#[test]
fn only_the_fields_of_our_own_that_a_server_refuses_are_left_out() {
    let (stub, seen) = server(&["modalities", "ignore_eos", "continuous_usage_stats"]);
    let project = Project::new(&sim_suite("", &format!("{CHAT}warmup = 0")));
    let ran = project.run(&format!("--url {} --out out", stub.url)).exits(3);
    ran.says("`modalities`").says("`ignore_eos`").says("`stream_options.continuous_usage_stats`");
    let body = last(&seen).1;
    assert_eq!(body["stream_options"], json!({ "include_usage": true }));
    assert_eq!(json!([body["temperature"], body["max_tokens"]]), json!([0.0, 100]));
    assert!(project.requests("out").iter().all(|request| request["outcome"] == "completed"));
    assert!(
        !project.json("out/manifest.json")["cells"][0]["workload"]
            .to_string()
            .contains("extra_body")
    );

    let bench =
        format!("bench --base-url {} --model m --backend openai-chat --num-prompts 2", stub.url);
    project.run(&bench).exits(0).says("The server refused");
    project.run(&format!("{bench} --ignore-eos")).exits(1).says("HTTP 422");
    project.edit("perf-gate.toml", "warmup = 0", "extra_body.ignore_eos = true");
    project.run(&format!("--url {}", stub.url)).exits(1).says("HTTP 422");
}

#[test]
fn a_null_or_a_config_leaves_a_field_out() {
    let (stub, seen) = server(&["modalities"]);
    let project =
        Project::new(&sim_suite("", &format!("{CHAT}omit_fields = ['modalities', 'temperature']")));
    project.run(&format!("--url {}", stub.url)).exits(3).never_says("refused");
    assert_eq!(last(&seen).1.get("temperature"), None);
    let flags =
        r#"--model m --backend openai-chat --num-prompts 1 --extra-body '{"modalities": null}'"#;
    project.run(&format!("bench --base-url {} {flags}", stub.url)).exits(0).never_says("refused");
    for (keys, message) in [
        ("omit_fields = ['stream']", "the gate times a stream"),
        ("omit_fields = ['stream_options.include_usage']", "only a top-level field"),
        ("omit_fields = ['a']\nextra_body.a = 1", "keep one"),
    ] {
        Project::new(&sim_suite("", &format!("{CHAT}{keys}"))).run("plan").exits(2).says(message);
    }
}

#[test]
fn v1_may_stand_in_the_url_in_the_endpoint_or_in_both() {
    let (project, (stub, seen)) = (Project::empty(), server(&[]));
    for (base, endpoint, path) in [
        ("/v1", "/chat/completions", "/v1/chat/completions"),
        ("/v1/", "/v1/chat/completions", "/v1/chat/completions"),
        ("/api/v1", "/chat/completions", "/api/v1/chat/completions"),
        ("", "/chat/completions", "/chat/completions"),
    ] {
        let flags =
            format!("--model m --backend openai-chat --num-prompts 1 --endpoint {endpoint}");
        project.run(&format!("bench --base-url {}{base} {flags}", stub.url)).exits(0);
        assert_eq!(last(&seen).0, path);
    }
}

#[test]
fn what_becomes_of_the_connection_after_the_end_marker_does_not_matter() {
    for stays_open in [false, true] {
        let stub = Stub::start(move |stream| {
            send(stream, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n");
            send(stream, format!("{:x}\r\n{REPLY}\r\n", REPLY.len()));
            if stays_open {
                crate::support::stub::read_request(stream);
            }
        });
        let project = Project::new(&sim_suite("", &format!("{CHAT}timeout = '20s'")));
        project.run(&format!("--url {}", stub.url)).exits(3);
    }
}
