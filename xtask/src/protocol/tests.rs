//! Streams in, responses out, with the bytes cut at every offset.

use std::path::Path;

use base64::Engine;
use hyper::{HeaderMap, StatusCode};
use serde_json::json;

use super::{Decoder, Head};
use crate::config::{Config, Workload};
use crate::metrics::Playback;
use crate::record::{Ending, RateSource, Response};

const EVENTS: &str = "text/event-stream";
const DONE: &str = "data: [DONE]\n\n";

fn workload(backend: &str, keys: &str) -> Workload {
    let text = format!(
        "format = 1\n[suite.s]\nmodel = 'm'\n[[suite.s.case]]\nname = 'c'\nbackend = '{backend}'\nconcurrency = 1\nrequests = 1\n{keys}"
    );
    Config::parse(Path::new("test.toml"), &text).unwrap().suites["s"].cells[0].workload.clone()
}

/// Read n arrives at n × 100 ms.
fn decode(workload: &Workload, content_type: &str, reads: &[impl AsRef<[u8]>]) -> Response {
    let headers =
        HeaderMap::from_iter([(hyper::header::CONTENT_TYPE, content_type.parse().unwrap())]);
    let mut decoder = Decoder::new(workload);
    decoder.begin(&Head { status: StatusCode::OK, headers }).unwrap();
    let fed = reads
        .iter()
        .enumerate()
        .try_for_each(|(n, read)| decoder.feed(n as f64 * 100.0, read.as_ref()));
    let ending =
        fed.map_or_else(|e| Ending::Failed { reason: e.to_string() }, |()| Ending::Completed);
    decoder.finish(reads.len() as f64 * 100.0, ending)
}

fn chat(reads: &[impl AsRef<[u8]>]) -> Response {
    decode(&workload("openai-chat", ""), EVENTS, reads)
}

fn speech(content_type: &str, reads: &[impl AsRef<[u8]>]) -> Response {
    decode(&workload("openai-audio-speech", ""), content_type, reads)
}

fn event(data: serde_json::Value) -> String {
    format!("data: {data}\n\n")
}

fn word(text: &str) -> String {
    event(json!({ "choices": [{ "delta": { "content": text } }] }))
}

fn tone(bytes: usize) -> Vec<u8> {
    [0x00, 0x10].repeat(bytes / 2)
}

fn wav_header(rate: u32, channels: u16, size: u32) -> Vec<u8> {
    let format =
        [&[16, 0, 0, 0, 1, 0][..], &channels.to_le_bytes(), &rate.to_le_bytes(), &[0; 6], &[16, 0]];
    [b"RIFF\xff\xff\xff\xffWAVEfmt ", &format.concat()[..], b"data", &size.to_le_bytes()].concat()
}

fn base64(bytes: &[u8]) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

#[track_caller]
fn timing(response: &Response) -> (f64, f64) {
    assert_eq!(response.ending, Ending::Completed);
    let playback = Playback::of(response).unwrap();
    (playback.first_ms, playback.duration_ms)
}

#[track_caller]
fn assert_fails(response: &Response, expected: &str) {
    assert_eq!(response.ending, Ending::Failed { reason: expected.to_owned() });
}

#[test]
fn a_stream_reads_the_same_wherever_it_is_cut() {
    let usage = event(json!({ "choices": [], "usage": { "completion_tokens": 3 } }));
    for newline in ["\n", "\r\n", "\r"] {
        let stream = [&word("a"), &word(" b"), &word("语音🙂"), &usage, DONE]
            .concat()
            .replace('\n', newline);
        let bytes = stream.as_bytes();
        let cuts = (0..=bytes.len()).map(|at| vec![&bytes[..at], &bytes[at..]]);
        for reads in cuts.chain([bytes.chunks(1).collect()]) {
            let response = chat(&reads);
            assert_eq!((response.text.as_str(), response.output_tokens), ("a b语音🙂", Some(3)));
            assert_eq!((response.text_chunks.len(), response.ending), (3, Ending::Completed));
        }
    }
}

#[test]
fn the_role_and_keep_alives_are_not_tokens() {
    for content in [json!(""), json!(null)] {
        let role =
            event(json!({ "choices": [{ "delta": { "role": "assistant", "content": content } }] }));
        let response =
            chat(&[&role, ":\n\n", ": ping\n\n", &word("a"), ": ping\n", &word("b"), DONE]);
        let times: Vec<f64> = response.text_chunks.iter().map(|chunk| chunk.at_ms).collect();
        assert_eq!((times, response.end_ms), (vec![300.0, 500.0], 500.0));
        assert_eq!(response.output_tokens, None, "chunks must never be counted as tokens");
    }
}

#[test]
fn a_stream_that_is_not_whole_fails() {
    let error = event(json!({ "error": { "message": "engine died" } }));
    let abort = event(json!({ "choices": [{ "delta": {}, "finish_reason": "abort" }] }));
    assert_fails(&chat(&[&word("a"), &error, DONE]), "error event: engine died");
    assert_fails(&chat(&[&word("a"), &abort, DONE]), "the server ended the request with `abort`");
    assert_fails(&chat(&[word("a")]), "the stream ended without its end marker");
    assert_fails(&chat(&[""]), "the stream ended without its end marker");
    assert_fails(&chat(&[DONE]), "no text");
    assert_fails(&chat(&["data: {oops\n\n", DONE]), "unreadable event: {oops");
}

#[test]
fn a_wav_header_is_not_audio() {
    let header = wav_header(24_000, 1, u32::MAX);
    for cut in 0..header.len() {
        let reads = [&header[..cut], &header[cut..], &[], &[], &tone(48_000)];
        assert_eq!(timing(&speech("audio/wav", &reads)), (400.0, 1000.0));
    }
    assert_fails(&speech("audio/wav", &[header]), "no audio");
}

#[test]
fn the_rate_comes_from_the_response_then_the_case_then_the_default() {
    let stereo = [wav_header(48_000, 2, u32::MAX), tone(192_000)].concat();
    let with_case = workload("openai-audio-speech", "sample_rate = 16000");
    let responses = [
        (decode(&with_case, "audio/wav", &[stereo]), 48_000, RateSource::Response),
        (decode(&with_case, "audio/pcm; rate=8000", &[tone(16_000)]), 8000, RateSource::Response),
        (decode(&with_case, "audio/pcm", &[tone(32_000)]), 16_000, RateSource::Case),
        (speech("audio/pcm", &[tone(48_000)]), 24_000, RateSource::Default),
    ];
    for (response, rate, source) in responses {
        let format = response.audio_format.unwrap();
        assert_eq!(
            (timing(&response).1, format.sample_rate, format.rate_from),
            (1000.0, rate, source)
        );
    }
}

#[test]
fn a_read_may_end_inside_a_sample() {
    let samples = tone(4800);
    assert_eq!(timing(&speech("audio/pcm", &[&samples[..1], &samples[1..]])), (100.0, 100.0));
    assert_fails(&speech("audio/pcm", &[&samples[..4799]]), "the audio ends inside a frame");
}

#[test]
fn what_is_not_sound_fails() {
    assert_fails(&speech("audio/pcm", &[[0; 4800]]), "the audio is silent");
    assert_fails(&speech("audio/pcm", &[b"fLaC1234"]), "the audio is FLAC; ask for pcm or wav");
    let json = speech("application/json", &[r#"{"detail":"no voice"}"#]);
    assert_fails(&json, "the answer is application/json, not the stream asked for: no voice");
    let mut float = wav_header(24_000, 1, 4);
    (float[20], float[34]) = (3, 32);
    let nan = speech("audio/wav", &[float, f32::NAN.to_le_bytes().to_vec()]);
    assert_fails(&nan, "the audio has samples that are not finite");
}

#[test]
fn speech_events_need_their_last_one() {
    let delta =
        |bytes: &[u8]| event(json!({ "type": "speech.audio.delta", "audio": base64(bytes) }));
    let done = event(json!({ "type": "speech.audio.done", "usage": { "output_tokens": 9 } }));
    let reads = [delta(&wav_header(8000, 1, u32::MAX)), delta(&tone(16_000)), done];
    assert_eq!(timing(&speech(EVENTS, &reads)), (100.0, 1000.0));
    assert_fails(&speech(EVENTS, &reads[..2]), "the stream ended without its end marker");
    let error = event(json!({ "type": "speech.audio.error", "error": { "message": "boom" } }));
    assert_fails(&speech(EVENTS, &[&reads[1], &error]), "error event: boom");
}

#[test]
fn omni_chat_keeps_text_and_audio_apart() {
    let part = |modality: &str, content: &str, tokens: u32| {
        let choices = json!([{ "delta": { "content": content } }]);
        event(
            json!({ "modality": modality, "choices": choices, "usage": { "completion_tokens": tokens } }),
        )
    };
    let audio = |bytes| {
        part("audio", &base64(&[wav_header(24_000, 1, bytes), tone(bytes as usize)].concat()), 0)
    };
    let reads = [
        &part("text", "a", 1),
        &part("audio", "", 0),
        &audio(0),
        &audio(4800),
        &part("text", "bc", 3),
        &audio(9600),
        DONE,
    ];
    let omni = workload("openai-chat-omni", "");
    let response = decode(&omni, EVENTS, &reads);
    assert_eq!(timing(&response), (300.0, 300.0));
    assert_eq!((response.text.as_str(), response.output_tokens), ("abc", Some(3)));
    assert_eq!(response.text_chunks[1].tokens, Some(2));

    let unspoken = [reads[0], reads[1], reads[2], DONE];
    assert_fails(&decode(&omni, EVENTS, &unspoken), "no audio");
    let text_only = workload("openai-chat-omni", "extra_body = { modalities = ['text'] }");
    assert_eq!(decode(&text_only, EVENTS, &unspoken).ending, Ending::Completed);
}

#[test]
fn a_token_is_timed_in_whichever_field_it_comes() {
    let delta = |delta| event(json!({ "choices": [{ "delta": delta }] }));
    let opening = delta(json!({ "role": "assistant", "channel": "final", "tool_calls": [] }));
    for token in [
        json!({ "tool_calls": [{ "index": 0, "id": "1", "function": { "arguments": "x" } }] }),
        json!({ "content": null, "function_call": { "name": "x" } }),
        json!({ "reasoning": "x", "reasoning_content": "x" }),
        json!({ "role": "assistant", "content": "", "thinking": "x" }),
        json!({ "refusal": "x" }),
        json!({ "content": [{ "type": "thinking", "thinking": [{ "type": "text", "text": "x" }] }] }),
        json!({ "audio": { "id": "1", "transcript": "x" } }),
        json!({ "yet_another_name": "x" }),
    ] {
        let nothing = delta(json!({ "content": null, "tool_calls": null }));
        let response = chat(&[
            &opening,
            &delta(token.clone()),
            &word("a"),
            &delta(token.clone()),
            &nothing,
            DONE,
        ]);
        let times: Vec<f64> = response.text_chunks.iter().map(|chunk| chunk.at_ms).collect();
        assert_eq!((times, response.text.as_str()), (vec![100.0, 200.0, 300.0], "xax"), "{token}");
    }
}

#[test]
fn a_finish_reason_ends_a_stream_unless_more_follows() {
    let finish = event(json!({ "choices": [{ "delta": {}, "finish_reason": "stop" }] }));
    let usage = event(json!({ "choices": [], "usage": { "completion_tokens": 1 } }));
    for ending in [[&finish, ""], [&finish, &usage], [&finish, usage.trim()], [finish.trim(), ""]] {
        assert_eq!(chat(&[&word("a"), ending[0], ending[1]]).ending, Ending::Completed);
    }
    for ending in [[&finish, &usage[..20]], [&finish, &word("b")], [&finish[..40], ""]] {
        let response = chat(&[&word("a"), ending[0], ending[1]]);
        assert_fails(&response, "the stream ended without its end marker");
    }
}

#[test]
fn no_header_of_a_stream_of_wav_files_is_audio() {
    for size in [480, 0, u32::MAX] {
        let files = |samples: Vec<u8>| [wav_header(24_000, 1, size), samples].concat().repeat(3);
        let (sound, silence) = (files(tone(480)), files(vec![0; 480]));
        for cut in 0..sound.len() {
            assert_eq!(
                timing(&speech("audio/wav", &[&sound[..cut], &sound[cut..]])).1.round(),
                30.0
            );
            assert_fails(
                &speech("audio/pcm", &[&silence[..cut], &silence[cut..]]),
                "the audio is silent",
            );
        }
    }
    let two_rates = [wav_header(24_000, 1, 2), tone(2), wav_header(8000, 1, 2), tone(2)];
    assert_fails(&speech("audio/wav", &two_rates), "the audio changed its format mid-stream");
}

#[test]
fn a_label_gives_way_to_bytes_that_say_what_they_are() {
    let file = [wav_header(8000, 1, 16_000), tone(16_000)].concat();
    let events = event(json!({ "type": "speech.audio.done", "audio": base64(&file) }));
    for label in ["audio/mpeg", "application/json", "application/octet-stream", EVENTS] {
        for bytes in [&file, events.as_bytes()] {
            assert_eq!(timing(&speech(label, &[&bytes[..2], &bytes[2..]])).1, 1000.0, "{label}");
        }
    }
    let mislabelled = decode(&workload("openai-chat", ""), "application/json", &[&word("a"), DONE]);
    assert_eq!(mislabelled.ending, Ending::Completed);
}

#[test]
fn what_is_labelled_as_samples_and_is_not_is_refused() {
    let frames =
        |header: &[u8], length: usize| [header, &vec![7; length - header.len()]].concat().repeat(4);
    let wave = |at: u16| (f32::from(at) / 9.0).sin() / 2.0;
    let floats = [vec![0; 9000], (0..999).flat_map(|at| wave(at).to_le_bytes()).collect()].concat();
    for (bytes, name) in [
        (frames(&[0xff, 0xfb, 0x90, 0x64], 417), "MP3"),
        (frames(&[0xff, 0xf3, 0x44, 0xc4], 96), "MP3"),
        (frames(&[0xff, 0xf1, 0x58, 0x40, 0x0c, 0x9f], 100), "AAC"),
        (b"\0\0\0\x1cftypM4A ".to_vec(), "MP4"),
        (br#"{"error": "no such voice"}"#.to_vec(), "text"),
        (floats, "32-bit floats"),
    ] {
        let reason = format!("the audio is {name}; ask for pcm or wav");
        assert_fails(&speech("audio/pcm", &bytes.chunks(333).collect::<Vec<_>>()), &reason);
    }
    let samples =
        |level: f32| (0..999).flat_map(move |at| ((wave(at) * level) as i16).to_le_bytes());
    for level in [20.0, 2000.0, 32_000.0, 65_000.0] {
        let bytes = Vec::from_iter([0xff, 0xfb].into_iter().chain(samples(level)));
        assert_eq!(speech("audio/pcm", &[bytes]).ending, Ending::Completed, "{level}");
    }
    let unmarked = speech("audio/basic", &[tone(100)]);
    assert!(matches!(unmarked.ending, Ending::Failed { reason } if reason.contains("audio/basic")));
}
