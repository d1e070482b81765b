//! What a server answers, read whole and in small reads, which must come to the same.

use std::path::Path;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{HeaderMap, StatusCode};
use serde_json::json;

use crate::config::{Config, Workload};
use crate::metrics;
use crate::protocol::visual::{self, VideoJob};
use crate::protocol::{Decoder, Framer, Head, Part};
use crate::record::{AudioFormat, Ending, Rendering, RequestRecord, Response};

pub static CHAT: LazyLock<Workload> = LazyLock::new(|| workload("openai-chat"));
pub static OMNI: LazyLock<Workload> = LazyLock::new(|| workload("openai-chat-omni"));
pub static SPEECH: LazyLock<Workload> = LazyLock::new(|| workload("openai-audio-speech"));

pub const EVENTS: &str = "text/event-stream";
pub const WAV: &str = "audio/wav";
const READ_SIZES: [usize; 2] = [1, 7];

/// What a listener gets, whichever reads it came in: the format, the frames and the recording.
pub type Heard = Result<(Option<AudioFormat>, u64, Option<Vec<u8>>), Ending>;

pub fn check_events(workload: &Workload, stream: &[u8]) {
    let whole = decode(workload, EVENTS, [stream]);
    for size in READ_SIZES {
        assert_eq!(decode(workload, EVENTS, stream.chunks(size)), whole);
    }
    check_response(whole);
}

pub fn check_framing(response: &[u8]) {
    let read = |size: usize| {
        let (mut framer, mut body) = (Framer::default(), Vec::new());
        for mut bytes in response.chunks(size) {
            while let Some(part) = framer.next(&mut bytes).map_err(|error| error.to_string())? {
                if let Part::Data(data) = part {
                    body.extend_from_slice(data);
                }
            }
        }
        Ok::<_, String>((body, framer.is_done(), framer.is_reusable()))
    };
    for size in READ_SIZES {
        assert_eq!(read(size), read(usize::MAX));
    }
}

pub fn check_audio(stream: &[u8]) {
    let whole = decode(&SPEECH, WAV, [stream]);
    for size in READ_SIZES {
        assert_eq!(heard(&decode(&SPEECH, WAV, stream.chunks(size))), heard(&whole));
    }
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

/// Whatever was accepted must be fit to be measured, stored and read again.
pub fn check_response(response: Response) {
    if response.ending != Ending::Completed {
        return;
    }
    let record = RequestRecord { response, ..RequestRecord::default() };
    let line = serde_json::to_string(&record).expect("a record can be written");
    let stored: RequestRecord = serde_json::from_str(&line).expect("a record can be read back");
    assert!(metrics::values(&[record, stored], &[]).values().all(|value| value.is_finite()));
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

fn workload(backend: &str) -> Workload {
    let text = format!(
        "format = 1\n[suite.s]\nmodel = 'm'\n[[suite.s.case]]\nname = 'c'\n\
         backend = '{backend}'\nconcurrency = 1\nrequests = 1"
    );
    let config = Config::parse(Path::new("fuzz.toml"), &text).expect("this config is valid");
    config.suites["s"].cells[0].workload.clone()
}
