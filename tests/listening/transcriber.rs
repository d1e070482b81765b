//! The transcriber's life: when it runs, what it is sent, and what its failure means.

use std::sync::{Arc, Mutex};

use super::words::{CASE, ON_SIM, scored};
use crate::support::stub::{Stub, send};
use crate::support::{Project, Ran};

fn answering(reply: &'static str) -> (Project, Arc<Mutex<Vec<u8>>>) {
    let last_body: Arc<Mutex<Vec<u8>>> = Arc::default();
    let kept = last_body.clone();
    let stub = Stub::routed(move |line, body, stream| match line {
        "POST /v1/audio/transcriptions HTTP/1.1" => {
            *kept.lock().unwrap() = body.to_vec();
            send(stream, reply);
        }
        _ => send(stream, "HTTP/1.1 404 Not Found\r\n\r\n"),
    });
    (Project::new(&scored("", CASE, &format!("url = '{}/v1'", stub.url))), last_body)
}

#[test]
fn it_is_sent_16_khz_wav_and_an_empty_transcript_is_all_wrong() {
    let (project, body) = answering("HTTP/1.1 200 OK\r\n\r\n{\"text\": \" \"}");
    project.run("--out out").exits(3);
    assert_eq!(project.value("out", "wer"), 1.0);
    let body = body.lock().unwrap();
    let wav = &body[body.windows(4).position(|bytes| bytes == b"RIFF").unwrap()..];
    let field = |at: usize| u32::from_le_bytes(wav[at..at + 4].try_into().unwrap());
    // 3.28 s, at two bytes a sample.
    assert_eq!((field(24), field(40)), (16_000, 104_960));
    for (name, value) in [("model", "ear"), ("language", "en"), ("temperature", "0")] {
        assert!(
            String::from_utf8_lossy(&body).contains(&format!("name=\"{name}\"\r\n\r\n{value}\r\n"))
        );
    }
}

#[test]
fn a_transcript_that_repeats_itself_neither_passes_nor_hides_other_errors() {
    // Clips come in order. The first of every 24 may loop, and each may have two wrong words.
    let (manner, count) = (Arc::new(Mutex::new((false, ""))), Mutex::new(0..));
    let current = manner.clone();
    let stub = Stub::start(move |stream| {
        let ((loops, slip), number) =
            (*current.lock().unwrap(), count.lock().unwrap().next().unwrap());
        let text = format!("a b c d e f g h {slip} ").repeat(if loops && number % 24 == 0 {
            10
        } else {
            1
        });
        send(stream, format!("HTTP/1.1 200 OK\r\n\r\n{}", serde_json::json!({"text": text})));
    });
    let case = CASE.replace("requests = 4", "requests = 24") + "\ndataset_path = 'rows.jsonl'";
    let project =
        Project::new(&scored("--output-scale 0.1", &case, &format!("url = '{}'", stub.url)));
    project.write("rows.jsonl", "{\"prompt\": \"a b c d e f g h\"}\n".repeat(24));
    for (before, after) in [((false, ""), (true, "")), ((true, ""), (true, "x y"))] {
        *manner.lock().unwrap() = before;
        project.run("baseline record --runs 2 --reason r").exits(0);
        *manner.lock().unwrap() = after;
        let ran = project.run("--out out");
        assert!(
            matches!(ran.status, Some(1 | 3)) && ran.stdout.contains("wer "),
            "{}",
            ran.output()
        );
    }
}

#[test]
fn a_deaf_one_never_passes_and_another_model_does_not_join_its_baseline() {
    let (project, _) = answering("HTTP/1.1 200 OK\r\n\r\n{\"text\": \"\"}");
    project.run("baseline record --runs 2 --reason r").exits(0);
    project.run("--out out").exits(3).says("capped_wer is 1.00 even in the reference");
    project.edit("perf-gate.toml", "'ear'", "'other'");
    project.run("baseline record --extend --runs 1").exits(2).says("by another transcriber");
}

#[test]
fn it_sees_the_gpus_of_the_suite() {
    let command = "command = ['sh', '-c', 'echo on $CUDA_VISIBLE_DEVICES.; exit 3', '{port}']";
    let config = scored("", CASE, command)
        .replace("simulated = true", "simulated = true\nenv.CUDA_VISIBLE_DEVICES = '3'");
    Project::new(&config).run("--out out").exits(4).says("on 3.");
}

#[test]
fn any_failure_of_it_is_an_error_that_keeps_the_requests() {
    for (reply, reason) in [
        (
            "HTTP/1.1 500 Oops\r\n\r\n{\"error\": {\"message\": \"no memory\"}}",
            "HTTP 500 without a transcript: no memory",
        ),
        (
            "HTTP/1.1 200 OK\r\n\r\n{\"error\": \"bad audio\"}",
            "HTTP 200 without a transcript: bad audio",
        ),
        ("HTTP/1.1 200 OK\r\n\r\n<html>", "without a transcript"),
        ("", "cannot transcribe request 0 of `c/c4`"),
    ] {
        let (project, _) = answering(reply);
        project.run("--out out").exits(4).says(reason);
        assert_eq!((project.measurements("out").len(), project.requests("out").len()), (0, 4));
        project.run("check out").exits(4);
        project.run("baseline record --runs 1 --reason r").exits(4);
        assert!(!project.path("baselines").exists());
    }
}

#[test]
fn one_that_is_not_there_is_found_out_before_the_model_loads() {
    let project = Project::new(&scored("", CASE, "url = 'http://127.0.0.1:1'"));
    project.run("--out out").exits(4).says("the transcriber: the server at").never_says("Server 1");
}

#[test]
fn one_that_cannot_start_shows_its_log() {
    let project = Project::new(&scored(
        "",
        CASE,
        "command = ['sh', '-c', 'echo no weights; exit 3', '{port}']",
    ));
    project.run("--out out").exits(4).says("the transcriber: the server exited").says("no weights");
}

#[test]
fn it_never_runs_beside_a_server_and_is_gone_at_the_end() {
    // Each start notes whether the one before it is still alive.
    let command = |name: &str| {
        let script = format!(
            "kill -0 $(cat pid) && echo overlap >> starts; echo $$ > pid; echo {name} >> starts; \
             exec $0 sim --speed 20 --port $1"
        );
        format!("command = ['sh', '-c', '{script}', '{{perf_gate}}', '{{port}}']")
    };
    let config = scored("", CASE, &command("ear"));
    let project = Project::new(
        &config.replace("simulated = true", &format!("simulated = true\n{}", command("voice"))),
    );
    project.run("baseline record --runs 2 --reason r").exits(0);
    assert_eq!(project.read("starts"), "voice\near\nvoice\near\n");
    let alive = std::process::Command::new("sh")
        .args(["-c", "kill -0 $(cat pid)"])
        .current_dir(project.path(""))
        .output();
    assert!(!alive.unwrap().status.success());
}

#[test]
fn it_gets_its_own_key_and_never_the_servers() {
    let project = Project::new(&scored(
        "",
        CASE,
        &ON_SIM.replace("'--port'", "'--api-key', 'sk-0123456789', '--port'"),
    ));
    let run = |name| Ran::of(project.command("--out out").env(name, "sk-0123456789"));
    run("OPENAI_API_KEY").exits(4).says("401");
    project.edit("perf-gate.toml", "model = 'ear'", "model = 'ear'\napi_key_env = 'EAR_KEY'");
    run("EAR_KEY").exits(3).never_says("sk-0123456789");
}
