//! A turn on a WebSocket, in each protocol, against a server that says what the input does.

use std::sync::LazyLock;

use anyhow::Result;

use super::{check_response, contains, read_sizes, workload};
use crate::config::Workload;
use crate::protocol::session::{Frames, Incoming, Script, Scripts, Turn, greeting, is_closed};
use crate::record::{Ending, Protocol};
use crate::workload::Prompt;

const MESSAGE_MS: f64 = 10.0;
/// For each blank line.
const PAUSE_MS: f64 = 250.0;
/// The line at which the user cuts in.
const INTERRUPTION: &[u8] = b"!";

struct Setting {
    name: &'static str,
    protocol: Protocol,
    workload: Workload,
    script: Script,
}

static SETTINGS: LazyLock<[Setting; 7]> = LazyLock::new(|| {
    const CHAT: &str = "openai-realtime-chat";
    const SHORT: &str = "input_seconds = 0.2";
    const VAD: &str = "input_seconds = 0.2\nextra_body.realtime_trigger = 'vad'";
    let settings = [
        ("stream", Protocol::SpeechStream, "openai-audio-speech-stream", "words_per_second = 20"),
        ("segment", Protocol::Segments, CHAT, SHORT),
        ("segments", Protocol::Segments, CHAT, "input_seconds = 5.6"),
        ("turns", Protocol::Turns, CHAT, SHORT),
        ("vad", Protocol::Turns, CHAT, VAD),
        ("duplex", Protocol::Duplex, CHAT, VAD),
        ("duplex-speech", Protocol::Duplex, "openai-realtime-tts", ""),
    ];
    let prompt = Prompt { text: " One two. 三四。".into(), ..Prompt::default() };
    settings.map(|(name, protocol, backend, keys)| {
        let workload = workload(backend, keys);
        let script = Scripts::new(protocol, "m", &workload).of(&prompt).expect("this can be said");
        Setting { name, protocol, workload, script }
    })
});

pub fn check_frames(bytes: &[u8]) {
    let read = |size: usize| {
        let (mut frames, mut heard) = (Frames::default(), Vec::new());
        let outcome = bytes.chunks(size).try_for_each(|read| {
            frames.feed(read, |message| {
                heard.push(format!("{message:?} {:?}", greeting(message).ok()));
                heard.extend(is_closed(message).then(String::new));
                Ok(())
            })
        });
        (heard, outcome.is_ok(), frames.farewell)
    };
    let whole = read(usize::MAX);
    read_sizes(bytes).into_iter().for_each(|size| assert_eq!(read(size), whole));
}

/// Returns how the turn ended, if it could be played.
pub fn check_turn(name: &[u8], lines: &[u8]) -> Option<Ending> {
    let Setting { protocol, workload, script, .. } =
        SETTINGS.iter().find(|setting| setting.name.as_bytes() == name)?;
    let mut turn = Turn::new(*protocol, workload, script).expect("the protocol can do this");
    let (mut now_ms, mut heard) = (0.0, Ok(()));
    for line in lines.split(|byte| *byte == b'\n') {
        if line == INTERRUPTION {
            (turn, now_ms) = (turn.interrupt(script).ok()?, 0.0);
        } else {
            now_ms += if line.is_empty() { PAUSE_MS } else { MESSAGE_MS };
            heard = heard.and_then(|()| step(&mut turn, now_ms, line));
        }
    }
    let is_whole = heard.is_ok() && turn.is_done();
    let ending = if is_whole { Ending::Completed } else { Ending::Failed { reason: "no".into() } };
    let response = turn.finish(now_ms, ending);

    let texts = Vec::from_iter(response.text_chunks.iter().map(|chunk| chunk.at_ms));
    let audios = Vec::from_iter(response.audio_chunks.iter().map(|chunk| chunk.at_ms));
    assert!(!response.is_completed() || is_whole && !audios.is_empty());
    for times in [texts, audios] {
        assert!([&[0.0], &times[..], &[response.end_ms, now_ms]].concat().is_sorted());
    }
    let ending = response.ending.clone();
    check_response(response);
    Some(ending)
}

/// Sends what is due, each at its time, and then hears one line: an event, or else samples.
fn step(turn: &mut Turn, now_ms: f64, line: &[u8]) -> Result<()> {
    while let Some(due_ms) = turn.next_due_ms().filter(|due_ms| *due_ms < now_ms) {
        let due = turn.take_due(due_ms);
        turn.sent(&due, due_ms);
    }
    assert!(turn.wake_ms(now_ms)? >= now_ms);
    let was_done = turn.is_done();
    match line {
        [] => {}
        [b'{', ..] => turn.hear(now_ms, Incoming::Text(line))?,
        _ => turn.hear(now_ms, Incoming::Binary(line))?,
    }
    assert!(turn.is_done() == was_done || contains(line, ".done") || contains(line, "\\u"));
    Ok(())
}
