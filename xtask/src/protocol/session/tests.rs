//! Turns played against scripted servers, with times that are known.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tungstenite::protocol::frame::Frame;
use tungstenite::protocol::frame::coding::{Data, OpCode};

use super::{Frames, Scripts, Turn};
use crate::config::{Config, Workload};
use crate::record::{Ending, Protocol, Response};
use crate::workload::Prompt;

/// The bytes that arrive at each moment of a turn.
type Wire = Vec<(f64, Vec<u8>)>;

const CHAT: &str = "backend = 'openai-realtime-chat'\ninput_seconds = 1";
const STREAM: &str = "backend = 'openai-audio-speech-stream'";

fn workload(keys: &str) -> Workload {
    let text = format!(
        "format = 1\n[suite.s]\nmodel = 'm'\n[[suite.s.case]]\nname = 'c'\nconcurrency = 1\nrequests = 1\n{keys}"
    );
    Config::parse(Path::new("test.toml"), &text).unwrap().suites["s"].cells[0].workload.clone()
}

/// Every cue leaves on time. A wire that ends early is a server that hung up.
fn play(protocol: Protocol, workload: &Workload, wire: &Wire) -> Response {
    let prompt = Prompt { text: "One two, three. Four five.".into(), ..Prompt::default() };
    let script = Scripts::new(protocol, "m", workload).of(&prompt).unwrap();
    let (mut turn, mut frames) =
        (Turn::new(protocol, workload, &script).unwrap(), Frames::default());
    let heard = wire.iter().try_for_each(|(at_ms, bytes)| {
        while let Some(due_ms) = turn.next_due_ms().filter(|due_ms| due_ms < at_ms) {
            let due = turn.take_due(due_ms);
            turn.sent(&due, due_ms);
        }
        frames.feed(bytes, |message| turn.hear(*at_ms, message))
    });
    let ending = match heard {
        Ok(()) if turn.is_done() => Ending::Completed,
        Ok(()) => Ending::Failed { reason: "hung up".into() },
        Err(error) => Ending::Failed { reason: format!("{error:#}") },
    };
    turn.finish(99e3, ending)
}

fn frame(kind: Data, payload: Vec<u8>) -> Vec<u8> {
    let mut bytes = Vec::new();
    Frame::message(payload, OpCode::Data(kind), true).format(&mut bytes).unwrap();
    bytes
}

fn event(message: Value) -> Vec<u8> {
    frame(Data::Text, message.to_string().into())
}

/// 10 ms.
fn pcm() -> Vec<u8> {
    Vec::from_iter((0..240_i16).flat_map(|n| (n % 20 * 500).to_le_bytes()))
}

fn segments_answer(at_ms: f64) -> Wire {
    let audio = event(
        json!({"type": "response.output_audio.delta", "audio": BASE64_STANDARD.encode(pcm()), "sample_rate_hz": 24000}),
    );
    vec![
        (at_ms, event(json!({"type": "transcription.delta", "delta": "né"}))),
        (at_ms + 50.0, audio.clone()),
        (at_ms + 100.0, audio),
    ]
}

fn segments(answers_at: &[f64]) -> Wire {
    let mut wire = Vec::from_iter(answers_at.iter().copied().flat_map(segments_answer));
    let ends = [
        json!({"type": "transcription.done", "usage": {"completion_tokens": 2}}),
        json!({"type": "response.output_audio.done"}),
    ];
    wire.extend(ends.map(|end| (answers_at[answers_at.len() - 1] + 100.0, event(end))));
    wire
}

fn turns(at_ms: f64, status: &str) -> Wire {
    let delta = |kind: &str, delta: String| json!({"type": format!("response.{kind}.delta"), "response_id": "r", "delta": delta});
    let events = [
        json!({"type": "input_audio_buffer.speech_stopped"}),
        json!({"type": "response.created", "response": {"id": "r"}}),
        delta("output_audio_transcript", "né".into()),
        delta("output_audio", BASE64_STANDARD.encode(pcm())),
        json!({"type": "of.the.future", "delta": {"any": "shape"}, "response": 7}),
        json!({"type": "response.done", "response": {"id": "r", "status": status}}),
    ];
    (0..).zip(events).map(|(step, it)| (at_ms + 10.0 * f64::from(step), event(it))).collect()
}

fn stream(at_ms: f64, total_bytes: usize) -> Wire {
    stream_of("One two, three.", at_ms, total_bytes)
}

fn stream_of(sentence: &str, at_ms: f64, total_bytes: usize) -> Wire {
    let frames = [
        event(json!({"type": "audio.start", "sample_rate": 24000, "sentence_text": sentence})),
        frame(Data::Binary, pcm()),
        event(json!({"type": "audio.done", "total_bytes": total_bytes, "error": false})),
        event(json!({"type": "session.done"})),
    ];
    frames.map(|bytes| (at_ms, bytes)).into()
}

#[track_caller]
fn check_times(response: Response, answers_ms: &[f64], end_ms: f64) {
    assert_eq!(response.ending, Ending::Completed);
    assert_eq!((&response.session.unwrap().answers_ms[..], response.end_ms), (answers_ms, end_ms));
    assert_eq!(response.audio_chunks[0].at_ms, answers_ms[0]);
}

#[test]
fn time_runs_from_the_end_of_the_input() {
    let (chat, vad) =
        (workload(CHAT), workload(&format!("{CHAT}\nextra_body.realtime_trigger = 'vad'")));
    check_times(play(Protocol::Segments, &chat, &segments(&[1030.0])), &[80.0], 130.0);
    check_times(play(Protocol::Turns, &chat, &turns(1100.0, "completed")), &[130.0], 150.0);
    check_times(play(Protocol::Duplex, &vad, &turns(1900.0, "incomplete")), &[930.0], 950.0);
    check_times(play(Protocol::SpeechStream, &workload(STREAM), &stream(40.0, 480)), &[40.0], 40.0);
}

#[test]
fn paced_text_is_timed_from_the_end_of_what_the_server_took_for_its_first_sentence() {
    let paced = workload(&format!("{STREAM}\nwords_per_second = 10"));
    for (sentence, ms) in [
        ("One two,", 350.0),
        ("One two, three.", 250.0),
        ("One two, three. Four five.", 50.0),
        ("1 2 3", 450.0),
        ("", 450.0),
    ] {
        check_times(
            play(Protocol::SpeechStream, &paced, &stream_of(sentence, 450.0, 480)),
            &[ms],
            ms,
        );
    }
}

#[test]
fn a_server_that_only_pings_has_gone_silent() {
    let (workload, mut frames) = (workload(STREAM), Frames::default());
    let script =
        Scripts::new(Protocol::SpeechStream, "m", &workload).of(&Prompt::default()).unwrap();
    let mut turn = Turn::new(Protocol::SpeechStream, &workload, &script).unwrap();
    let due = turn.take_due(0.0);
    turn.sent(&due, 0.0);
    for (at_ms, bytes) in [(5e3, frame(Data::Binary, pcm())), (100e3, vec![0x89, 0])] {
        frames.feed(&bytes, |message| turn.hear(at_ms, message)).unwrap();
    }
    assert_eq!(turn.wake_ms(100e3).unwrap(), 125e3);
    assert_eq!(turn.wake_ms(125e3).unwrap_err().to_string(), "the server went silent for 120 s");
}

#[test]
fn a_cases_settings_are_merged_at_any_depth() {
    let workload = workload(&format!(
        "{CHAT}\nextra_body = {{ realtime_trigger = 'vad', audio.output.voice = 'x' }}"
    ));
    let script = Scripts::new(Protocol::Turns, "m", &workload).of(&Prompt::default()).unwrap();
    let settings: Value = script.settings.text().unwrap().parse().unwrap();
    let audio = &settings["session"]["audio"];
    assert_eq!(
        [&audio["output"]["voice"], &audio["input"]["turn_detection"]["type"]],
        ["x", "server_vad"]
    );
}

#[test]
fn each_answer_to_long_speech_is_timed_from_its_own_input() {
    let chat = workload(&CHAT.replace("= 1", "= 12"));
    check_times(
        play(Protocol::Segments, &chat, &segments(&[5020.0, 10_300.0, 12_040.0])),
        &[70.0, 350.0, 90.0],
        660.0,
    );
    // An answer that is still going on when the next input ends is never taken for a quick one.
    let wire = segments(&[5020.0, 11_975.0, 12_400.0]);
    check_times(play(Protocol::Segments, &chat, &wire), &[70.0, 2025.0], 2620.0);
}

#[test]
fn anything_short_of_a_whole_answer_fails_with_its_reason() {
    let without = |mut wire: Wire, position| {
        wire.remove(position);
        wire
    };
    let early = |position: usize| {
        let wire = turns(1100.0, "completed");
        [vec![(1050.0, wire[position].1.clone())], wire].concat()
    };
    let (chat, vad) = (CHAT.to_owned(), format!("{CHAT}\nextra_body.realtime_trigger = 'vad'"));
    let huge = vec![(1.0, vec![0x82, 127, 0, 0, 0, 0, 1, 0, 0, 1])];
    for (protocol, keys, wire, reason) in [
        (Protocol::Turns, &chat, turns(1100.0, "failed"), "status is failed"),
        (Protocol::Turns, &chat, turns(1100.0, "cancelled"), "status is cancelled"),
        (Protocol::Turns, &chat, without(turns(1100.0, "completed"), 3), "no audio"),
        (Protocol::Turns, &chat, without(turns(1100.0, "completed"), 2), "no text"),
        (Protocol::Turns, &chat, turns(500.0, "completed"), "ended before its input did"),
        (Protocol::Turns, &vad, turns(965.0, "completed"), "answered before the speech ended"),
        (Protocol::Turns, &vad, turns(985.0, "completed"), "answered before the speech ended"),
        (Protocol::Turns, &vad, without(turns(1900.0, "completed"), 0), "VAD never said"),
        (Protocol::Turns, &chat, early(2), "before it created its response"),
        (Protocol::Turns, &chat, early(3), "before it created its response"),
        (Protocol::Turns, &chat, huge, "larger than 16 MiB"),
        (Protocol::SpeechStream, &STREAM.to_owned(), stream(1.0, 960), "than the server counted"),
    ] {
        let response = play(protocol, &workload(keys), &wire);
        assert!(
            format!("{:?}", response.ending).contains(reason),
            "{reason}: {:?}",
            response.ending
        );
        assert!(response.audio_chunks.iter().all(|chunk| chunk.at_ms >= 0.0));
    }
}

#[test]
fn a_stream_cut_at_any_byte_gives_the_same_response_or_a_clean_failure() {
    let (mut random, chat, speech) =
        (ChaCha8Rng::seed_from_u64(15), workload(&CHAT.replace("= 1", "= 0.2")), workload(STREAM));
    for (protocol, workload, wire) in [
        (Protocol::SpeechStream, &speech, stream(300.0, 480)),
        (Protocol::Segments, &chat, segments(&[300.0])),
        (Protocol::Turns, &chat, turns(300.0, "completed")),
        (Protocol::Duplex, &chat, turns(300.0, "completed")),
    ] {
        let bytes = Vec::from_iter(wire.into_iter().flat_map(|(_, bytes)| bytes));
        let read = |parts: &[&[u8]]| {
            play(protocol, workload, &parts.iter().map(|part| (300.0, part.to_vec())).collect())
        };
        let whole = read(&[&bytes]);
        assert_eq!(whole.ending, Ending::Completed);
        for cut in 0..bytes.len() {
            let (start, rest) = bytes.split_at(cut);
            let (middle, end) = rest.split_at(random.random_range(0..=rest.len()));
            assert_eq!(read(&[start, middle, end]), whole, "{protocol:?} at {cut}");
            assert!(
                matches!(read(&[start]).ending, Ending::Failed { .. }),
                "{protocol:?} at {cut}"
            );
        }
    }
}
