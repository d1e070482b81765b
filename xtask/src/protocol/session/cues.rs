//! What a turn sends, and when. Speech leaves as a microphone would give it: each piece once it has been spoken.

use std::ops::Range;

use serde_json::{Value, json};

use super::Script;
use super::opening::input_rate;
use crate::config::{Backend, Workload};
use crate::record::Protocol;

const PIECES_A_SECOND: usize = 5;
/// The protocol of 0.30 answers so much speech by itself.
const SEGMENT_PIECES: usize = 5 * PIECES_A_SECOND;
/// How long silence goes on at most, for a server that counts samples and not time.
const SILENT_PIECES: usize = 30 * PIECES_A_SECOND;

#[derive(Debug, Clone, PartialEq)]
pub struct Cue {
    /// Since the turn began.
    pub due_ms: f64,
    pub says: Says,
    /// Whether the server now has all that it needs for an answer.
    pub ends_input: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Says {
    Message(Value),
    Speech(Range<usize>),
    /// As many samples. It stops once it has done its job.
    Silence(usize),
}

pub fn of(protocol: Protocol, workload: &Workload, script: &Script) -> Vec<Cue> {
    let item = json!({"type": "conversation.item.create", "item": {
        "type": "message", "role": "user", "content": [{"type": "input_text", "text": &*script.text}],
    }});
    let (item, create) =
        ((!script.text.is_empty()).then(|| say(0.0, item)), json!({"type": "response.create"}));
    match (protocol, workload.backend) {
        (Protocol::SpeechStream, _) => text(&script.text, workload.session.words_per_second),
        (Protocol::Duplex, Backend::RealtimeSpeech) => {
            let mut cues = silence(protocol, -piece_ms());
            cues[0].ends_input = true;
            cues
        }
        (_, Backend::RealtimeSpeech) => {
            item.into_iter().chain([Cue { ends_input: true, ..say(0.0, create) }]).collect()
        }
        _ => {
            let speech = speech(protocol, script.speech.len());
            let end_ms = speech.last().map_or(0.0, |last| last.due_ms);
            let commit = |field: &str, value: bool| json!({"type": "input_audio_buffer.commit", field: value});
            let (before, after) = match protocol {
                Protocol::Segments => (
                    Some(say(0.0, commit("final", false))),
                    vec![say(end_ms, commit("final", true))],
                ),
                _ if workload.uses_vad() => (item, silence(protocol, end_ms)),
                Protocol::Duplex => {
                    (item, vec![say(end_ms, commit("create_response", false)), say(end_ms, create)])
                }
                _ => (
                    item,
                    vec![
                        say(end_ms, json!({"type": "input_audio_buffer.commit"})),
                        say(end_ms, create),
                    ],
                ),
            };
            before.into_iter().chain(speech).chain(after).collect()
        }
    }
}

pub fn say(due_ms: f64, message: Value) -> Cue {
    Cue { due_ms, says: Says::Message(message), ends_input: false }
}

fn speech(protocol: Protocol, samples: usize) -> Vec<Cue> {
    let rate = input_rate(protocol) as usize;
    let piece = |(number, start): (usize, usize)| {
        let end = samples.min(start + rate / PIECES_A_SECOND);
        let ends_segment = protocol == Protocol::Segments && number.is_multiple_of(SEGMENT_PIECES);
        Cue {
            due_ms: end as f64 * 1000.0 / rate as f64,
            says: Says::Speech(start..end),
            ends_input: ends_segment || end == samples,
        }
    };
    (1..).zip((0..samples).step_by(rate / PIECES_A_SECOND)).map(piece).collect()
}

fn silence(protocol: Protocol, after_ms: f64) -> Vec<Cue> {
    let says = Says::Silence(input_rate(protocol) as usize / PIECES_A_SECOND);
    let piece = |number| Cue {
        due_ms: after_ms + number as f64 * piece_ms(),
        says: says.clone(),
        ends_input: false,
    };
    (1..=SILENT_PIECES).map(piece).collect()
}

/// None of them ends the input: only the server knows where its first sentence ends.
fn text(text: &str, words_per_second: Option<f64>) -> Vec<Cue> {
    let gap_ms = words_per_second.map_or(0.0, |pace| 1000.0 / pace);
    let cue =
        |(number, word)| say(number as f64 * gap_ms, json!({"type": "input.text", "text": word}));
    let mut cues = Vec::from_iter(words(text, words_per_second).enumerate().map(cue));
    let end_ms = cues.last().map_or(0.0, |last| last.due_ms);
    cues.push(say(end_ms, json!({"type": "input.done"})));
    cues
}

/// The number of the cue that completes `sentence`. If the text does not start with that it is the
/// first, which can only overstate a time.
pub fn completing(sentence: &str, text: &str, words_per_second: Option<f64>) -> usize {
    let skipped = text.len() - text.trim_start().len();
    let spoken = text.get(..skipped + sentence.len()).filter(|start| start.ends_with(sentence));
    words(spoken.unwrap_or_default(), words_per_second).count().saturating_sub(1)
}

/// A Chinese character counts as a word, and so does a whole text that is not paced.
fn words(text: &str, words_per_second: Option<f64>) -> impl Iterator<Item = &str> {
    text.split_inclusive(move |c: char| {
        words_per_second.is_some() && (c.is_whitespace() || c >= '\u{3000}')
    })
}

fn piece_ms() -> f64 {
    1000.0 / PIECES_A_SECOND as f64
}
