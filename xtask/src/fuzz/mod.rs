//! Our own parsers, each as a function of bytes, for the fuzz targets and the property tests.
//!
//! An input's first line names a format, and the rest is a document in it. Each function reads the
//! document, uses the result as the gate would, and panics only where that shows a fault of ours.

mod stored;
mod streams;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::Result;

use crate::config::{Layout, Locale, Row};
use crate::record::{Activity, Increase};
use crate::server::prometheus::Scrape;
use crate::{devices, metrics, workload};
use streams::{CHAT, OMNI, SPEECH};

/// Event streams, the HTTP around them, and the answers of the image and video routes.
pub fn events(input: &[u8]) {
    match split(input) {
        (b"chat", stream) => streams::check_events(&CHAT, stream),
        (b"omni", stream) => streams::check_events(&OMNI, stream),
        (b"speech", stream) => streams::check_events(&SPEECH, stream),
        (b"http", response) => streams::check_framing(response),
        (b"images", answer) => streams::check_images(answer),
        (b"video", job_and_file) => streams::check_video(split(job_and_file)),
        _ => {}
    }
}

/// WAV and raw samples. In `pieces` each line is the audio of one event, which spares the fuzzer
/// from having to find base64.
pub fn audio(input: &[u8]) {
    match split(input) {
        (b"stream", stream) => streams::check_audio(stream),
        (b"pieces", lines) => {
            let pieces: Vec<&[u8]> = lines.split(|byte| *byte == b'\n').collect();
            streams::check_response(streams::speak(&pieces));
        }
        _ => {}
    }
}

/// There is only one format, so the first line is a comment.
pub fn prometheus(input: &[u8]) {
    let Some(scrape) = Scrape::parse(&String::from_utf8_lossy(input)) else { return };
    let unchanged = scrape.since(&scrape).expect("a scrape is no reset of itself");
    assert!(unchanged.iter().all(|increase| increase.amount == 0.0));
    let at_start = Scrape::parse("up 1").expect("this is a sample");
    let increases: Vec<Increase> = scrape.since(&at_start).expect("no counter was there to fall");
    let (peak_running, peak_waiting) = (scrape.running(), scrape.waiting());
    let activity = Activity { increases, peak_running, peak_waiting, ..Activity::default() };
    assert!(metrics::server_values(&activity).values().all(|value| value.is_finite()));
    metrics::skipped_audio(&activity);
    metrics::stage_names(&[], &activity);
}

/// What `amd-smi`, `npu-smi` and `xpu-smi` print. Every reader gets it, so the first line is a comment.
pub fn devices(input: &[u8]) {
    let (gpus, figures) = devices::read_as_any_output(&String::from_utf8_lossy(split(input).1));
    assert!(figures.iter().all(|figure| figure.is_finite() && *figure >= 0.0));
    let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-';
    assert!(devices::gpu_key(&gpus).chars().all(is_plain));
}

/// Lists of rows. The media files that they name are never opened.
pub fn dataset(input: &[u8]) {
    let (layout, list) = match split(input) {
        (b"jsonl", list) => (Layout::JsonLines, list),
        (b"seed-tts", list) => (Layout::SeedTts(Locale::En), list),
        (b"seed-tts-design", list) => (Layout::SeedTtsDesign(Locale::Zh), list),
        (b"worldsense", list) => (Layout::WorldSense, list),
        (b"daily-omni", list) => (Layout::DailyOmni, list),
        _ => return,
    };
    match rows(layout, &String::from_utf8_lossy(list)) {
        Ok(rows) => {
            let asks = |row: &Arc<Row>| !row.text.trim().is_empty() || !row.media.is_empty();
            assert!(!rows.is_empty() && rows.iter().all(asks));
        }
        Err(error) => assert!(error.to_string().starts_with("data/list"), "no place in: {error}"),
    }
}

/// Stored records. A `run` is a manifest and, on the next line, its criteria.
pub fn record(input: &[u8]) {
    // A refusal is as good an outcome as any.
    let _ = match split(input) {
        (b"requests", lines) => stored::requests(lines).map(drop),
        (b"run", files) => stored::run(split(files)).map(drop),
        (b"verdict", file) => stored::verdict(file).map(drop),
        (b"baseline", file) => stored::baseline(file).map(drop),
        (b"upstream", file) => stored::upstream(file).map(drop),
        _ => Ok(()),
    };
}

fn rows(layout: Layout, list: &str) -> Result<Vec<Arc<Row>>> {
    Ok(workload::Index::parse("data/list".into(), list.to_owned(), layout)?.rows())
}

/// The first line, and what follows it.
fn split(input: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(b'\n', input).map_or((input, &[]), |end| (&input[..end], &input[end + 1..]))
}
