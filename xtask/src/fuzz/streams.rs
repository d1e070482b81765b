//! What a server answers, read whole and in small reads, which must come to the same.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, StatusCode};
use serde_json::json;

use super::{check_response, contains, read_sizes, workload};
use crate::config::Workload;
use crate::protocol::visual::{self, VideoJob};
use crate::protocol::{Decoder, Head};
use crate::record::{AudioFormat, Ending, Rendering, Response};

pub static CHAT: LazyLock<Workload> = LazyLock::new(|| workload("openai-chat", ""));
pub static OMNI: LazyLock<Workload> = LazyLock::new(|| workload("openai-chat-omni", ""));
pub static SPEECH: LazyLock<Workload> = LazyLock::new(|| workload("openai-audio-speech", ""));

pub const EVENTS: &str = "text/event-stream";
pub const WAV: &str = "audio/wav";

/// What a listener gets, whichever reads it came in: the format, the frames and the recording.
pub type Heard = Result<(Option<AudioFormat>, u64, Option<Vec<u8>>), Ending>;

pub fn check_events(workload: &Workload, stream: &[u8]) {
    if stream.starts_with(b"RIFF") {
        return check_audio(stream);
    }
    let whole = decode(workload, EVENTS, [stream]);
    for size in read_sizes(stream) {
        assert_eq!(decode(workload, EVENTS, stream.chunks(size)), whole);
    }
    let may_have_end_marker = ["[DONE]", ".done", "\\u"].iter().any(|it| contains(stream, it));
    let is_whole_when_cut = || decode(workload, EVENTS, [stream, b"\n\ndata: {"]).is_completed();
    assert!(may_have_end_marker || !is_whole_when_cut());
    check_response(whole);
}

/// A stream with several faults may be refused for any of them.
pub fn check_audio(stream: &[u8]) {
    let whole = decode(&SPEECH, WAV, [stream]);
    let outcome = |response: &Response| heard(response).ok().zip(response.sound.clone());
    for size in read_sizes(stream) {
        assert_eq!(outcome(&decode(&SPEECH, WAV, stream.chunks(size))), outcome(&whole));
    }
    let frames: u64 = whole.audio_chunks.iter().map(|chunk| chunk.samples).sum();
    assert!(2 * frames <= stream.len() as u64);
    let leading = whole.sound.as_ref().and_then(|sound| sound.leading_samples);
    assert!(leading.is_none_or(|leading| leading < frames));
    check_response(whole);
}

pub fn check_images(answer: &[u8]) {
    visual::read_images(&CHAT, answer).into_iter().for_each(check_rendering);
}

pub fn check_video((job, file): (&[u8], &[u8])) {
    let Ok(job) = VideoJob::read(job) else { return };
    assert!(!job.id().is_ok_and(|id| id.starts_with('.') || id.contains(['/', '?', '%'])));
    job.is_done().and_then(|_| job.rendering(file)).into_iter().for_each(check_rendering);
}

fn check_rendering(rendering: Rendering) {
    check_response(Response { rendering: Some(rendering), end_ms: 1.0, ..Response::default() });
}

/// Every read arrives at the same time, so that only the bytes can make a difference.
pub fn decode<'a>(
    workload: &Workload,
    content_type: &'static str,
    reads: impl IntoIterator<Item = &'a [u8]>,
) -> Response {
    let headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static(content_type))]);
    let mut decoder = Decoder::new(workload);
    *decoder.recording() = Some(Box::default());
    let fed = decoder
        .begin(&Head { status: StatusCode::OK, headers })
        .and_then(|()| reads.into_iter().try_for_each(|read| decoder.feed(1.0, read)));
    let failed = |error| Ending::Failed { reason: format!("{error:#}") };
    decoder.finish(2.0, fed.map_or_else(failed, |()| Ending::Completed))
}

/// An event for each piece, the last of which ends the stream.
pub fn speak(pieces: &[impl AsRef<[u8]>]) -> Response {
    let event = |(number, piece): (usize, _)| {
        let kind = if number == pieces.len() { "speech.audio.done" } else { "speech.audio.delta" };
        format!("data: {}\n\n", json!({ "type": kind, "audio": BASE64_STANDARD.encode(piece) }))
    };
    decode(&SPEECH, EVENTS, [(1..).zip(pieces).map(event).collect::<String>().as_bytes()])
}

pub fn heard(response: &Response) -> Heard {
    let frames = response.audio_chunks.iter().map(|chunk| chunk.samples).sum();
    match &response.ending {
        Ending::Completed => {
            Ok((response.audio_format, frames, response.wav(usize::MAX).map(Result::unwrap)))
        }
        ending => Err(ending.clone()),
    }
}
