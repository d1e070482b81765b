//! What is recorded of every audio stream: gaps, stalls, terminal audio, sanity and WAV files.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{assert_near, chunks, number, phase, samples, speech};
use crate::support::stub::{Stub, send, send_head};
use crate::support::{Project, Ran};

const ONE: &str = "concurrency = 1\nrequests = 1\nwarmup = 0";

/// Runs one request against a server that streams these deltas, and then this terminal audio.
fn answered_with(deltas: &[&[u8]], terminal: &[u8]) -> (Project, Ran) {
    let event = |kind: &str, audio: &[u8]| {
        format!("data: {}\n\n", json!({ "type": kind, "audio": BASE64_STANDARD.encode(audio) }))
    };
    let deltas: String = deltas.iter().map(|audio| event("speech.audio.delta", audio)).collect();
    let body = deltas + &event("speech.audio.done", terminal);
    let stub = Stub::start(move |stream| {
        send_head(stream, "text/event-stream");
        send(stream, &body);
    });
    let project = speech("", ONE);
    let ran = project.run(&format!("--url {} --out out", stub.url));
    (project, ran)
}

/// A tenth of a second.
fn tone(level: u8) -> Vec<u8> {
    [0, level].repeat(2400)
}

#[test]
fn a_stall_is_counted_and_is_the_longest_gap() {
    let project = speech("--speed 20 --fault stall=1500ms", ONE);
    project.run("--out out").exits(3);
    let request = &phase(&project, "measured")[0];
    let times = chunks(request).iter().map(|chunk| number(&chunk["at_ms"]));
    let (first, resumed) = (times.clone().next().unwrap(), times.clone().find(|&ms| ms > 1500.0));
    assert_eq!(project.value("out", "max_audio_stalls"), 1.0);
    assert_near(project.value("out", "max_audio_chunk_gap_ms"), resumed.unwrap() - first);
    assert!(project.read("out/report.md").contains("mean_audio_stalls"));
}

#[test]
fn audio_in_the_terminal_event_counts_once_and_is_reported_apart() {
    let (a, b, c) = (tone(1), tone(2), tone(3));
    let endings = [
        ("a new tail", c.clone(), 0.3, 0.1),
        ("the last delta again", b.clone(), 0.2, 0.0),
        ("everything again", [&a[..], &b].concat(), 0.2, 0.0),
        ("everything again, and a tail", [&a[..], &b, &c].concat(), 0.3, 0.1),
    ];
    for (name, terminal, total_s, terminal_s) in endings {
        let (project, ran) = answered_with(&[&a, &b], &terminal);
        ran.exits(3);
        let value = |metric| project.value("out", metric);
        assert_eq!(samples(&project.requests("out")[0]), total_s * 24_000.0, "{name}");
        assert_eq!(value("mean_terminal_audio_s"), terminal_s, "{name}");
        assert!(project.read("out/report.md").contains("mean_terminal_audio_s"));
    }
}

#[test]
fn audio_that_is_not_finite_silent_or_torn_fails() {
    let format = [&[16, 0, 0, 0, 3, 0, 1, 0][..], &24_000_u32.to_le_bytes(), &[0; 6], &[32, 0]];
    let header = [b"RIFF\xff\xff\xff\xffWAVEfmt ", &format.concat()[..], b"data\xff\xff\xff\xff"];
    let floats = |level: f32| [header.concat(), level.to_le_bytes().repeat(99)].concat();
    answered_with(&[&floats(0.5)], &[]).1.exits(3);
    answered_with(&[&floats(0.5)], &floats(f32::NAN)).1.exits(1).says("not finite");
    answered_with(&[&floats(f32::INFINITY)], &[]).1.exits(1).says("not finite");
    answered_with(&[&tone(0)], &[]).1.exits(1).says("silent");
    answered_with(&[&tone(1)], &[7]).1.exits(1).says("inside a frame");
}

#[test]
fn two_warm_up_requests_are_kept_as_wav_files_that_match_their_hashes() {
    let project = speech("--speed 20", "concurrency = 1\nrequests = 1\nwarmup = 4");
    project.run("--out out").exits(3);
    let folder = std::fs::read_dir(project.path("out/audio")).unwrap();
    let mut files: Vec<_> = folder.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    assert_eq!(files.len(), 2);
    for (file, request) in files.iter().zip(phase(&project, "warmup")) {
        let wav = std::fs::read(file).unwrap();
        let field = |at: usize| u32::from_le_bytes(wav[at..at + 4].try_into().unwrap()) as usize;
        // Eleven words make 41 frames of 1,920 samples.
        assert_eq!(
            [field(4), field(24), field(40), wav.len()],
            [157_476, 24_000, 157_440, 157_484]
        );
        let mut rest = &wav[44..];
        for chunk in chunks(&request) {
            let bytes = rest.split_off(..2 * number(&chunk["samples"]) as usize).unwrap();
            let hash: String =
                Sha256::digest(bytes)[..8].iter().map(|b| format!("{b:02x}")).collect();
            assert_eq!(chunk["hash"], hash);
        }
    }
    project.edit("perf-gate.toml", "warmup = 4", "warmup = 0");
    project.run("--out out").exits(3);
    assert!(!project.path("out/audio").exists());
}
