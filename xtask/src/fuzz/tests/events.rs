//! Event streams in every spelling that the standard allows, and answers that come whole.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{cuts, for_all, seed, text, truncations};
use crate::fuzz::streams::{EVENTS, check_events, decode, heard};
use crate::fuzz::{CHAT, OMNI, SPEECH, split};
use crate::protocol::visual::{VideoJob, read_images};
use crate::record::Ending;

#[derive(Debug, Clone)]
struct Spelling {
    opening: &'static str,
    newline: &'static str,
    field: &'static str,
    /// Before each event's data.
    filler: &'static str,
    /// Whether an event's JSON takes two lines of data.
    folded: bool,
}

fn spelling() -> impl Strategy<Value = Spelling> {
    let one_of = prop::sample::select::<&str>;
    let parts = (
        one_of(vec!["", "\u{feff}"]),
        one_of(vec!["\n", "\r\n", "\r"]),
        one_of(vec!["data: ", "data:"]),
        one_of(vec!["", "", ": ping\n\n", "event: delta\nid: 1\n", "data:\n\n", "\n"]),
        any::<bool>(),
    );
    parts.prop_map(|(opening, newline, field, filler, folded)| Spelling {
        opening,
        newline,
        field,
        filler,
        folded,
    })
}

impl Spelling {
    fn stream(&self, events: impl IntoIterator<Item = String>) -> Vec<u8> {
        let Self { opening, newline, field, filler, folded } = self;
        let event = |data: String| {
            let data = data.replacen('{', &format!("{{\n{field}"), usize::from(*folded));
            format!("{filler}{field}{data}\n\n").replace('\n', newline)
        };
        (opening.to_string() + &String::from_iter(events.into_iter().map(event))).into_bytes()
    }
}

fn samples() -> impl Strategy<Value = Vec<u8>> {
    let loud = prop::collection::vec(100..i16::MAX / 2, 1..4);
    loud.prop_map(|samples| samples.into_iter().flat_map(i16::to_le_bytes).collect())
}

fn chat_event(modality: &str, content: &str, tokens: u32) -> String {
    let (choices, usage) =
        (json!([{ "delta": { "content": content } }]), json!({ "completion_tokens": tokens }));
    json!({ "modality": modality, "choices": choices, "usage": usage }).to_string()
}

#[test]
fn chat_reads_back_wherever_it_is_cut_and_only_when_whole() {
    let turns = prop::collection::vec((text(), 1..4_u32, samples()), 1..3);
    for_all(16, (spelling(), turns), |(spelling, turns)| {
        let (mut events, mut total) = (Vec::new(), 0);
        for (text, tokens, audio) in &turns {
            total += tokens;
            events.push(chat_event("text", text, total));
            events.push(chat_event("audio", &BASE64_STANDARD.encode(audio), 0));
        }
        let stream = spelling.stream(events.into_iter().chain(["[DONE]".to_owned()]));

        let whole = decode(&OMNI, EVENTS, [&stream[..]]);
        assert_eq!(whole.text, String::from_iter(turns.iter().map(|turn| &*turn.0)));
        assert!(whole.text_chunks.iter().map(|it| it.tokens).eq(turns.iter().map(|it| Some(it.1))));
        assert_eq!(whole.output_tokens, Some(total));
        let audio: Vec<u8> = turns.iter().flat_map(|turn| turn.2.clone()).collect();
        assert_eq!(heard(&whole).unwrap().2.unwrap()[44..], audio);

        cuts(&stream).for_each(|reads| assert_eq!(decode(&OMNI, EVENTS, reads), whole));
        for start in truncations(&stream) {
            assert_ne!(decode(&OMNI, EVENTS, [start]).ending, Ending::Completed);
        }
    });
}

#[test]
fn speech_reads_back_wherever_it_is_cut_and_only_when_whole() {
    let pieces = prop::collection::vec(samples(), 1..3);
    for_all(16, (spelling(), pieces, 1..96_000_u32), |(spelling, pieces, rate)| {
        let delta = |piece| json!({ "audio": BASE64_STANDARD.encode(piece), "sample_rate": rate });
        let done = json!({ "type": "speech.audio.done", "usage": { "input_tokens": 7 } });
        let stream = spelling.stream(pieces.iter().map(delta).chain([done]).map(|e| e.to_string()));

        let whole = decode(&SPEECH, EVENTS, [&stream[..]]);
        let (format, _, recording) = heard(&whole).unwrap();
        assert_eq!((format.unwrap().sample_rate, whole.input_tokens), (rate, Some(7)));
        assert_eq!(recording.unwrap()[44..], pieces.concat());

        cuts(&stream).for_each(|reads| assert_eq!(decode(&SPEECH, EVENTS, reads), whole));
        for start in truncations(&stream) {
            assert_ne!(decode(&SPEECH, EVENTS, [start]).ending, Ending::Completed);
        }
    });
}

#[test]
fn any_jumble_of_fields_and_line_endings_reads_the_same_wherever_it_is_cut() {
    let word = r#"data:{"choices":[{"text":"a"}]}"#;
    let parts = vec![word, word, "data:", ":", " ", "\n", "\n\n", "\r", "\r\n", "data: [DONE]"];
    for_all(100, prop::collection::vec(prop::sample::select(parts), 0..10), |parts| {
        let stream = parts.concat().into_bytes();
        let whole = decode(&CHAT, EVENTS, [&stream[..]]);
        cuts(&stream).for_each(|reads| assert_eq!(decode(&CHAT, EVENTS, reads), whole));
    });
}

#[test]
fn a_stage_figure_too_large_to_sum_leaves_the_run_fit_to_store() {
    let metrics = json!({ "stage_metrics": { "0": { "vllm_itls_ms": [1e308, 1e308] } } });
    let event = json!({ "choices": [{ "text": "a" }], "metrics": metrics });
    let stream = format!("data: {event}\n\ndata: [DONE]\n\n");
    assert_eq!(decode(&CHAT, EVENTS, [stream.as_bytes()]).stages.len(), 1);
    check_events(&CHAT, stream.as_bytes());
}

#[test]
fn no_part_of_an_image_passes_for_one() {
    let answer: Value = serde_json::from_slice(split(&seed("events/images")).1).unwrap();
    let size = |file: &[u8]| {
        let answer = json!({ "data": [{ "b64_json": BASE64_STANDARD.encode(file) }] });
        let image = read_images(&CHAT, answer.to_string().as_bytes()).ok()?.images[0];
        Some((image.width, image.height))
    };
    for (index, expected) in [(1, 1), (3, 2), (2, 2)].into_iter().enumerate() {
        let file = BASE64_STANDARD.decode(answer["data"][index]["b64_json"].as_str().unwrap());
        let file = file.unwrap();
        assert_eq!(size(&file), Some(expected));
        truncations(&file).for_each(|start| assert_eq!(size(start), None));
    }
}

#[test]
fn a_videos_figures_that_would_overflow_are_unknown() {
    let job = VideoJob::read(br#"{"num_frames": 8, "fps": 5e-324, "inference_time_s": 1e308}"#);
    let rendering = job.unwrap().rendering(b"\0\0\0\x08ftyp").unwrap();
    assert_eq!((rendering.generation_ms, rendering.video.unwrap().duration_s), (None, None));
}

#[test]
fn a_video_cannot_end_inside_a_box() {
    let seed = seed("events/video");
    let (job, file) = split(split(&seed).1);
    let job = VideoJob::read(job).unwrap();
    let accepted = (0..=file.len()).filter(|length| job.rendering(&file[..*length]).is_ok());
    assert_eq!(Vec::from_iter(accepted), [12, file.len()]);
}
