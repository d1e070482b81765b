//! The simulator's WebSockets, as seen by a plain client. Times are checked from below only.

use std::net::TcpStream;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tungstenite::{Message, WebSocket};

use crate::support::{Project, Sim, samples};

const SPEECH: &str = "/v1/audio/speech/stream";
const REALTIME: &str = "/v1/realtime";
const DUPLEX: &str = "/v1/realtime?duplex=1&autostart=0";
const AUDIO: &str = "response.output_audio.delta";
const FRAME_BYTES: usize = 3840;

#[test]
fn a_sentence_is_spoken_before_the_text_ends_and_the_socket_takes_more() {
    let sim = Sim::start("--speed 20");
    let mut client = speech(&sim, "sentence");
    client.send(json!({"type": "input.text", "text": "It is 3.5 now. And "}));
    let first = client.until("audio.done");
    assert_eq!(first[0]["sentence_text"], "It is 3.5 now.");
    assert_eq!([&first[1]["bytes"], &first[2]["bytes"]], [4 * FRAME_BYTES, 11 * FRAME_BYTES]);
    assert_eq!(first[3]["total_bytes"], 15 * FRAME_BYTES);
    let rest = client.say("then.");
    assert_eq!(rest[0]["sentence_text"], "And then.");
    assert_eq!(last(&rest)["total_sentences"], 2);
    assert_eq!(client.say("Again.")[0]["utterance_index"], 1);
    client.send(json!({"type": "session.close"}));
    assert_eq!(client.next()["code"], 1000);
}

#[test]
fn each_fault_ends_speech_in_its_own_way() {
    for (fault, expected, failed) in [
        ("error-event", "binary error audio.done session.done", true),
        ("failed-status", "binary audio.done session.done", true),
        ("no-audio", "audio.done session.done", false),
        ("close-early", "binary closed-1000", false),
        ("cut-stream", "binary closed-1006", false),
    ] {
        let sim = Sim::start(&format!("--speed 20 --fault {fault}"));
        let events = speech(&sim, "none").say("Hello there.");
        assert_eq!(order(&events), format!("audio.start {expected}"));
        assert_eq!(events.iter().any(|event| event["error"] == true), failed, "{fault}");
    }
}

#[test]
fn the_old_protocol_answers_each_five_seconds_and_logs_sizes() {
    let project = Project::empty();
    let log = project.path("log");
    let sim = Sim::start(&format!("--speed 20 --request-log {}", log.display()));
    let mut client = Client::open(&sim, REALTIME);
    client.send(json!({"type": "session.update", "model": "sim"}));
    for _turn in 0..2 {
        client.send(json!({"type": "input_audio_buffer.commit"}));
        client.append(80_000, 0);
        client.until(AUDIO);
        client.append(16_000, 0);
        client.send(json!({"type": "input_audio_buffer.commit", "final": true}));
        assert_eq!(
            last(&client.until("transcription.done"))["usage"]["completion_tokens"],
            63 + 16
        );
        assert_eq!(client.next(), json!({"type": "response.output_audio.done", "has_audio": true}));
    }
    assert_eq!(project.json_lines("log")[2]["body"]["audio"], 160_000);
    let refusal = Client::open(&sim, DUPLEX).until("");
    assert_eq!(order(&refusal), "error closed-1008");
}

#[test]
fn a_response_is_incomplete_only_if_it_was_cut() {
    let sim = Sim::start("--speed 20 --realtime 0.32 --fault failed-status=3");
    let mut client = Client::open(&sim, REALTIME);
    for (limit, status, tokens) in
        [(16, "completed", 16), (15, "incomplete", 15), (99, "failed", 16)]
    {
        client.update(json!({"max_output_tokens": limit}));
        client.append(24_000, 0);
        client.send(json!({"type": "input_audio_buffer.commit"}));
        client.send(json!({"type": "response.create"}));
        let events = client.until("response.done");
        let response = &last(&events)["response"];
        assert_eq!(response["status"], status);
        assert_eq!(response["usage"]["output_tokens"], tokens);
        assert!(events.iter().any(|it| it["type"] == AUDIO && it["response_id"] == response["id"]));
        assert!(!order(&events).contains("error"));
    }
    client.update(json!({"audio": {"input": {"format": {"rate": 16_000}}}}));
    assert_eq!(client.next()["error"]["code"], "unsupported_audio_format");
    client.send(json!({"type": "response.cancel"}));
    assert_eq!(client.next()["error"]["code"], "response_cancel_not_active");
}

#[test]
fn vad_counts_samples_and_new_speech_interrupts() {
    for (fault, status, least_ms) in [
        ("", "cancelled", 0),
        ("--fault slow-cancel=200ms", "cancelled", 200),
        ("--fault ignore-cancel", "completed", 200),
    ] {
        let sim = Sim::start(&format!("--speed 4 --realtime 0.32 {fault}"));
        let mut client = Client::open(&sim, REALTIME);
        let audio = json!({"input": {"turn_detection": {"type": "server_vad"}}});
        client.update(json!({"instructions": "Give a long answer.", "audio": audio}));
        client.append(24_000, 5000);
        client.append(24_000, 0);
        assert_eq!(last(&client.until("input_audio_buffer.speech_stopped"))["audio_end_ms"], 1500);
        client.until(AUDIO);
        let interrupted = Instant::now();
        client.append(2400, 5000);
        assert_eq!(last(&client.until("response.done"))["response"]["status"], status);
        assert!(interrupted.elapsed() >= Duration::from_millis(least_ms), "{fault}");
        client.append(24_000, 0);
        assert_eq!(last(&client.until(AUDIO))["response_id"], "resp_2");
    }
}

#[test]
fn a_duplex_slot_is_freed_by_closing_and_not_by_leaving() {
    let project = Project::empty();
    project.write("duplex.yaml", "session_mode: duplex\nduplex_session: {max_sessions: 2}\n");
    let config = project.path("duplex.yaml");
    let sim = Sim::start(&format!("--speed 20 --stage-config {}", config.display()));
    let open = || {
        let mut client = Client::open(&sim, DUPLEX);
        let extra = json!({"auto_response": true, "duplex_initial_user_text": "Hello."});
        client.send(json!({"type": "session.update", "session": {"extra_body": extra}}));
        (client.next(), client)
    };
    drop(open());
    let (_, mut client) = open();
    assert_eq!(open().0["error"]["code"], "resource_exhausted");
    client.append(3200, 0);
    assert_eq!(last(&client.until("response.done"))["response"]["status"], "completed");
    client.send(json!({"type": "session.close"}));
    assert_eq!(order(&client.until("")), "session.closed closed-1000");
    let (created, _held) = open();
    assert_eq!(created["type"], "session.created");
    assert_eq!(open().0["error"]["code"], "resource_exhausted");
}

#[test]
#[ignore = "needs the third-party samples that PERF_GATE_SAMPLES names"]
fn events_come_in_upstreams_order_on_samples() {
    for (name, path, flags) in [
        ("speech-pcm", SPEECH, ""),
        ("speech-sentences", SPEECH, ""),
        ("speech-default", SPEECH, ""),
        ("speech-no-config", SPEECH, ""),
        ("speech-unknown-voice", SPEECH, "--fault http-500"),
        ("realtime-one-turn", REALTIME, ""),
        ("realtime-two-segments", REALTIME, ""),
        ("realtime-errors", REALTIME, "--model other"),
        ("realtime-duplex-off", DUPLEX, ""),
    ] {
        let capture = samples(&format!("upstream-samples/realtime/{name}.txt"));
        let sim = Sim::start(&format!("--speed 20 {flags}"));
        let mut client = Client::open(&sim, path);
        for line in std::fs::read_to_string(capture).unwrap().lines() {
            replay(&mut client, line[7..].split_once(' ').unwrap(), name);
        }
    }
}

/// How many deltas there are, and how they interleave, is up to the model.
fn replay(client: &mut Client, (mark, text): (&str, &str), name: &str) {
    let is_delta = |it: &Value| it["type"] == "binary" || it["type"].to_string().contains(".delta");
    let captured: Value = text.parse().unwrap_or_default();
    if let Some(size) = captured["audio"].as_str().filter(|_| mark == ">") {
        client.append(size.split(' ').nth(2).unwrap().parse::<usize>().unwrap() / 2, 0);
    } else if mark == ">" {
        client.send(captured);
    } else if let Some(code) = text.strip_prefix("closed, code ") {
        assert_eq!(client.next()["type"], format!("closed-{code}"), "{name}");
    } else if captured.is_object() && !is_delta(&captured) {
        let event = std::iter::repeat_with(|| client.next()).find(|it| !is_delta(it)).unwrap();
        let shape = |it: &Value| {
            let keys = it.as_object().unwrap().keys().cloned();
            (it["type"].clone(), it["code"].clone(), Vec::from_iter(keys))
        };
        assert_eq!(shape(&event), shape(&captured), "{name}");
    }
}

struct Client(WebSocket<TcpStream>);

impl Client {
    fn open(sim: &Sim, path: &str) -> Self {
        let address = sim.url().trim_start_matches("http://");
        let stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(20))).unwrap();
        stream.set_nodelay(true).unwrap();
        Self(tungstenite::client(format!("ws://{address}{path}"), stream).unwrap().0)
    }

    fn send(&mut self, message: Value) {
        self.0.send(Message::text(message.to_string())).unwrap();
    }

    fn update(&mut self, mut session: Value) {
        session["type"] = json!("realtime");
        self.send(json!({"type": "session.update", "session": session}));
    }

    fn append(&mut self, samples: usize, level: i16) {
        let audio = BASE64_STANDARD.encode(level.to_le_bytes().repeat(samples));
        self.send(json!({"type": "input_audio_buffer.append", "audio": audio}));
    }

    fn say(&mut self, text: &str) -> Vec<Value> {
        self.send(json!({"type": "input.text", "text": text}));
        self.send(json!({"type": "input.done"}));
        self.until("session.done")
    }

    /// Binary frames and the end of the socket are written as events too.
    fn next(&mut self) -> Value {
        let closed = |code: u16| json!({"type": format!("closed-{code}"), "code": code});
        match self.0.read() {
            Ok(Message::Text(text)) => text.parse().unwrap(),
            Ok(Message::Binary(bytes)) => json!({"type": "binary", "bytes": bytes.len()}),
            Ok(Message::Close(frame)) => closed(frame.unwrap().code.into()),
            Err(tungstenite::Error::Protocol(_)) => closed(1006),
            other => panic!("{other:?}"),
        }
    }

    /// Up to an event of this type, or the end of the socket.
    fn until(&mut self, kind: &str) -> Vec<Value> {
        let mut events = vec![self.next()];
        while last(&events)["type"] != kind && !last(&events)["code"].is_number() {
            events.push(self.next());
        }
        events
    }
}

fn speech(sim: &Sim, granularity: &str) -> Client {
    let mut client = Client::open(sim, SPEECH);
    client.send(json!({
        "type": "session.config", "response_format": "pcm", "stream_audio": true,
        "split_granularity": granularity,
    }));
    client
}

fn last(events: &[Value]) -> &Value {
    events.last().unwrap()
}

/// The types of the events, with repeats left out.
fn order(events: &[Value]) -> String {
    let mut types = Vec::from_iter(events.iter().map(|event| event["type"].as_str().unwrap()));
    types.dedup();
    types.join(" ")
}
