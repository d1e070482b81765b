//! Our own parsers, each as a function of bytes, for the fuzz targets and the property tests.
//!
//! An input's first line names a format, and the rest is a document in it. Each function reads the
//! document, uses the result as the gate would, and panics only where that shows a fault of ours.

mod http;
mod sessions;
mod stored;
mod streams;
#[cfg(test)]
mod tests;
mod written;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use tempfile::TempDir;

use crate::config::{Config, Layout, Locale, Row, Workload};
use crate::record::{Activity, RequestRecord, Response};
use crate::server::prometheus::Scrape;
use crate::{devices, files, metrics, secrets, workload};
use streams::{CHAT, OMNI, SPEECH};

/// An HTTP response. There is only one format, so the first line is a comment.
pub fn framing(input: &[u8]) {
    http::check(split(input).1);
}

/// Event streams, and the answers of the image and video routes.
pub fn events(input: &[u8]) {
    match split(input) {
        (b"chat", stream) => streams::check_events(&CHAT, stream),
        (b"omni", stream) => streams::check_events(&OMNI, stream),
        (b"speech", stream) => streams::check_events(&SPEECH, stream),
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
            check_response(streams::speak(&pieces));
        }
        _ => {}
    }
}

/// What a server says in one turn on a WebSocket: a message a line, or else the bytes of its frames.
pub fn session(input: &[u8]) {
    match split(input) {
        (b"frames", bytes) => sessions::check_frames(bytes),
        (name, lines) => drop(sessions::check_turn(name, lines)),
    }
}

/// Two scrapes with a blank line between them, or one of a server that had counted nothing.
pub fn prometheus(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (before, after) = text.split_once("\n\n").unwrap_or(("up 1", &text));
    let Some((before, scrape)) = Scrape::parse(before).zip(Scrape::parse(after)) else { return };
    assert_eq!(Scrape::parse(&after.replace('\n', "\r\n# a 1\n")).as_ref(), Some(&scrape));
    let unchanged = scrape.since(&scrape).expect("a scrape is no reset of itself");
    assert!(unchanged.iter().all(|increase| increase.amount == 0.0));
    let Some(increases) = scrape.since(&before) else { return };
    let (peak_running, peak_waiting) = (scrape.running(), scrape.waiting());
    let activity = Activity { increases, peak_running, peak_waiting, ..Activity::default() };
    let is_sound = |value: &f64| value.is_finite() && (*value >= 0.0 || after.contains('-'));
    assert!(metrics::server_values(&activity).values().all(is_sound));
    metrics::skipped_audio(&activity);
    metrics::stage_names(&[], &activity);
}

/// What the tool of any make prints. Every reader gets it, so the first line is a comment.
pub fn devices(input: &[u8]) {
    let (gpus, figures) = devices::read_as_any_output(&String::from_utf8_lossy(split(input).1));
    assert!(figures.iter().all(|figure| figure.is_finite() && *figure >= 0.0));
    assert!(gpus.is_empty() || files::check_folder_name(&devices::gpu_key(&gpus)).is_ok());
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

/// Stored records. A `run` is a manifest and, on the next line, its criteria; `suites` has a roster
/// before those.
pub fn record(input: &[u8]) {
    forget_secrets();
    // A refusal is as good an outcome as any.
    let _ = match split(input) {
        (b"requests", lines) => stored::requests(lines).map(drop),
        (b"run", files) => stored::run(split(files)).map(drop),
        (b"suites", files) => stored::suites(split(files)),
        (b"verdict", file) => stored::verdict(file).map(drop),
        (b"baseline", file) => stored::baseline(file).map(drop),
        _ => Ok(()),
    };
}

/// Upstream's files. Any first line but a matrix's is the name of a result file, which says much.
pub fn upstream(input: &[u8]) {
    forget_secrets();
    match split(input) {
        (b"matrix", file) => written::check_matrix(file, false),
        (b"limits", file) => written::check_matrix(file, true),
        (name, file) => drop(stored::upstream(&String::from_utf8_lossy(name), file)),
    }
}

/// `perf-gate.toml`, and stage configs.
pub fn config(input: &[u8]) {
    forget_secrets();
    match split(input) {
        (b"suites", file) => written::check_suites(file),
        (b"stages", file) => written::check_stages(file),
        _ => {}
    }
}

/// Whatever was accepted must be fit to be measured, stored and read again.
fn check_response(response: Response) {
    if !response.is_completed() {
        return;
    }
    assert!(response.audio_chunks.iter().all(|chunk| chunk.samples > 0));
    let record = RequestRecord { response, ..RequestRecord::default() };
    let line = serde_json::to_string(&record).expect("a record can be written");
    let stored: RequestRecord = serde_json::from_str(&line).expect("a record can be read back");
    assert_eq!(serde_json::to_string(&stored).ok(), Some(line));
    for (name, value) in metrics::values(&[record, stored], &[]) {
        assert!(value.is_finite() && value >= 0.0, "{name} is {value}");
    }
}

/// One input must not teach the next. Tests share the list with other tests, and leave it alone.
fn forget_secrets() {
    if cfg!(not(test)) {
        *secrets::known() = serde_json::from_str("[]").expect("this is a list");
    }
}

fn workload(backend: &str, keys: &str) -> Workload {
    let text = format!(
        "format = 1\n[suite.s]\nmodel = 'm'\n[[suite.s.case]]\nname = 'c'\n\
         backend = '{backend}'\nconcurrency = 1\nrequests = 1\n{keys}"
    );
    let config = Config::parse(Path::new("fuzz.toml"), &text).expect("this config is valid");
    config.suites["s"].cells[0].workload.clone()
}

fn scratch(files: &[(&str, &[u8])]) -> TempDir {
    let folder = TempDir::new().expect("a scratch folder can be made");
    for (name, content) in files {
        let path = folder.path().join(name);
        let made = path.parent().map_or(Ok(()), fs::create_dir_all);
        made.and_then(|()| fs::write(&path, content)).expect("a scratch file can be written");
    }
    folder
}

/// For each way to read the same bytes: the smallest, an odd one, and one that moves with the input.
fn read_sizes(bytes: &[u8]) -> [usize; 3] {
    [1, 7, bytes.len() / 2 + 1]
}

fn contains(bytes: &[u8], part: &str) -> bool {
    memchr::memmem::find(bytes, part.as_bytes()).is_some()
}

fn rows(layout: Layout, list: &str) -> Result<Vec<Arc<Row>>> {
    Ok(workload::Index::parse("data/list".into(), list.to_owned(), layout)?.rows())
}

/// The first line, and what follows it.
fn split(input: &[u8]) -> (&[u8], &[u8]) {
    memchr::memchr(b'\n', input).map_or((input, &[]), |end| (&input[..end], &input[end + 1..]))
}
