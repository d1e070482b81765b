//! Stored records: what is written reads back exactly, and a part of a file is refused.

use proptest::prelude::*;
use proptest::{collection, option};
use serde_json::{Value, json};

use super::{for_all, seed, text, truncations};
use crate::baseline::Baseline;
use crate::files::{self, Stamped};
use crate::fuzz::{split, stored};
use crate::record::{
    AudioChunk, Ending, Fingerprint, Manifest, Measurement, RequestRecord, Response, RunFolder,
    TextChunk,
};
use crate::verdict::Verdict;

/// Of any size, to the last digit.
fn figure() -> impl Strategy<Value = f64> {
    prop_oneof![0.0..1e4, prop::num::f64::POSITIVE | prop::num::f64::NORMAL]
}

fn request() -> impl Strategy<Value = RequestRecord> {
    let ending = prop_oneof![
        3 => Just(Ending::Completed),
        1 => option::of(figure()).prop_map(|released_ms| Ending::Cancelled { released_ms }),
        1 => text().prop_map(|reason| Ending::TimedOut { reason }),
    ];
    let word =
        (figure(), option::of(0..9_u32)).prop_map(|(at_ms, tokens)| TextChunk { at_ms, tokens });
    let sound = (figure(), any::<u64>()).prop_map(|(at_ms, samples)| AudioChunk {
        at_ms,
        samples,
        hash: Fingerprint::of(&samples.to_le_bytes()),
    });
    let parts =
        (ending, figure(), text(), collection::vec(word, 0..3), collection::vec(sound, 0..3));
    let response = parts.prop_map(|(ending, end_ms, text, text_chunks, audio_chunks)| Response {
        ending,
        end_ms,
        text,
        text_chunks,
        audio_chunks,
        ..Response::default()
    });
    (any::<u32>(), option::of(text()), figure(), response).prop_map(
        |(index, subtask, sent_ms, response)| RequestRecord {
            excusable: false,
            index,
            subtask,
            sent_ms,
            response,
            ..RequestRecord::default()
        },
    )
}

fn document(name: &str) -> Vec<u8> {
    split(&seed(&format!("record/{name}"))).1.to_vec()
}

fn upstream_result() -> Vec<u8> {
    split(&seed("upstream/serving")).1.to_vec()
}

fn json_of(bytes: &[u8]) -> Value {
    serde_json::from_slice(bytes).unwrap()
}

#[test]
fn requests_read_back_exactly() {
    for_all(24, collection::vec(request(), 1..4), |requests| {
        let line = |request| serde_json::to_string(&Stamped::new(request)).unwrap() + "\n";
        let lines = String::from_iter(requests.iter().map(line));
        assert_eq!(stored::requests(lines.as_bytes()).unwrap(), requests);
    });
}

#[test]
fn a_manifest_reads_back_exactly() {
    let measurement =
        (text(), any::<u32>(), collection::btree_map(text(), figure(), 0..4)).prop_map(
            |(cell, start, values)| Measurement { cell, start, values, ..Default::default() },
        );
    let scratch = tempfile::tempdir().unwrap();
    for_all(50, collection::vec(measurement, 0..3), |measurements| {
        let manifest = Manifest { measurements, ..Manifest::default() };
        files::write_json(&scratch.path().join("manifest.json"), &manifest).unwrap();
        let read = RunFolder::at(scratch.path()).manifest().unwrap();
        assert_eq!(read.measurements, manifest.measurements);
    });
}

#[test]
fn a_baseline_reads_back_exactly() {
    let original = json!(stored::baseline(&document("baseline")).unwrap());
    for_all(32, (text(), figure(), figure()), |(name, first, second)| {
        let mut model = original.clone();
        model["reason"] = json!(name);
        model["cell"][&name] = original["cell"]["c/c1"].clone();
        model["cell"][&name]["values"][&name] = json!([first, second]);
        let written = serde_json::from_value::<Baseline>(model.clone()).unwrap().to_toml().unwrap();
        assert_eq!(json!(stored::baseline(written.as_bytes()).unwrap()), model);
    });
}

#[test]
fn an_upstream_result_keeps_its_figures() {
    for_all(24, (1..500_u32, 0.01..1e6_f64, text()), |(requests, ms, note)| {
        let mut result = json_of(&upstream_result());
        let changes = [("completed", json!(requests)), ("num_prompts", json!(requests))];
        for (key, value) in changes.into_iter().chain([("median_ttft_ms", json!(ms))]) {
            result[key] = value;
        }
        result["label"] = json!(note);
        let written = result.to_string().replacen('{', r#"{"std_tpot_ms":NaN,"#, 1);
        let cell = stored::upstream("result", written.as_bytes()).unwrap().cells.remove(0).outcome;
        let ttft = cell.findings.iter().find(|found| found.metric.name == "median_ttft_ms");
        assert_eq!(cell.requests, requests);
        assert!((ttft.unwrap().now.unwrap() / ms - 1.0).abs() < 1e-6);
    });
}

#[test]
fn no_part_of_a_json_file_is_taken_for_the_whole() {
    let (run, requests) = (document("run"), document("requests"));
    let (manifest, criteria) = split(&run);
    assert_eq!(stored::run((manifest, criteria)).unwrap().verdict, Verdict::Regressed);
    type Reads<'a> = &'a dyn Fn(&[u8]) -> bool;
    let files: [(&[u8], Reads); 5] = [
        (manifest, &|manifest| stored::run((manifest, criteria)).is_ok()),
        (criteria, &|criteria| stored::run((manifest, criteria)).is_ok()),
        (split(&requests).0, &|line| stored::requests(line).is_ok_and(|all| !all.is_empty())),
        (&document("verdict"), &|file| stored::verdict(file).is_ok()),
        (&upstream_result(), &|file| stored::upstream("result", file).is_ok()),
    ];
    for (file, reads) in files {
        assert!(reads(file));
        // Only where a bracket closes could it look whole.
        let closed = truncations(file).filter(|start| matches!(start.last(), Some(b'}' | b']')));
        closed.for_each(|start| assert!(!reads(start)));
    }
}

#[test]
fn a_stored_request_cannot_claim_more_tokens_than_memory_holds() {
    let mut request = json_of(split(&document("requests")).0);
    request["text_chunks"][1]["tokens"] = json!(u32::MAX);
    let error = stored::requests(request.to_string().as_bytes()).unwrap_err();
    assert!(format!("{error:#}").contains("an impossible number of tokens"), "{error:#}");
}

#[test]
fn counts_of_failed_requests_do_not_wrap_round() {
    let run = document("run");
    let (manifest, criteria) = split(&run);
    let (mut manifest, half) =
        (json_of(manifest), json!({ "reason": "x", "requests": 1_u32 << 31 }));
    manifest["measurements"][0]["failures"] = json!([half, half]);
    let report = stored::run((manifest.to_string().as_bytes(), criteria)).unwrap();
    assert_eq!(report.cells[0].outcome.failures[0].requests, u32::MAX);
}
