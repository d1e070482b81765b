//! What upstream's realtime benchmarks save of each turn.

use serde_json::{Value, json};

use super::{Benchmark, Fields};
use crate::metrics::{self, Playback};
use crate::record::RequestRecord;

pub fn of(run: &Benchmark) -> Fields {
    let Some(protocol) = run.protocol() else { return Vec::new() };
    let rows: Vec<Value> = run.completed().filter_map(|request| row(run, request)).collect();
    vec![("protocol", json!(protocol)), ("duplex_request_metrics", rows.into())]
}

fn row(run: &Benchmark, RequestRecord { response, .. }: &RequestRecord) -> Option<Value> {
    let (turn, playback) = (response.session.as_ref()?, Playback::of(response)?);
    let is_committed = run.workload.outputs().text && !run.workload.uses_vad();
    let mut row = json!({
        "request_index": turn.turn - 1,
        "session_setup_ms": turn.setup_ms,
        "ttft_ms": response.text_chunks.first().map(|chunk| chunk.at_ms),
        "ttfp_ms": playback.first_ms,
        "rtf": metrics::audio_rtf(response),
        "audio_duration_ms": playback.duration_ms,
        "vad_stop_received_ms": turn.vad_stop_ms,
        "vad_stop_to_first_audio_ms": turn.vad_stop_ms.map(|stop_ms| playback.first_ms - stop_ms),
        // The commit leaves together with the last of the speech.
        "explicit_commit_to_first_audio_ms": is_committed.then_some(playback.first_ms),
    });
    row.as_object_mut()?.retain(|_, value| !value.is_null());
    Some(row)
}
