//! The stage snapshots in chat events. They only inform, so nothing in them fails a request.

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::record::{StageSnapshot, name_part};

/// Each stage adds metrics to the run, so their number is bounded.
const MAX_STAGES: u32 = 32;
const FIGURES: [&str; 11] = [
    "num_tokens_out",
    "serving_time_to_first_output_ms",
    "stage_gen_time_ms",
    "postprocess_time_ms",
    "audio_frames",
    "output_unit_count",
    "time_per_output_unit_ms",
    "inter_output_latency_ms",
    "vllm_ttft_ms",
    "vllm_tpot_ms",
    "vllm_itl_ms",
];
const LISTS: [&str; 2] = ["inter_output_latencies_ms", "vllm_itls_ms"];

/// Keeps the latest snapshot of each stage, in order of id.
pub fn read(stages: &mut Vec<StageSnapshot>, metrics: &RawValue) {
    if !metrics.get().contains(r#""stage_metrics""#) {
        return;
    }
    let Ok(metrics) = serde_json::from_str::<Value>(metrics.get()) else { return };
    let entries = metrics["stage_metrics"].as_object().into_iter().flatten();
    for snapshot in entries.filter_map(|(key, fields)| snapshot(key, fields.as_object()?)) {
        match stages.binary_search_by_key(&snapshot.id, |known| known.id) {
            Ok(index) => stages[index] = snapshot,
            Err(index) => stages.insert(index, snapshot),
        }
    }
}

fn snapshot(key: &str, fields: &Map<String, Value>) -> Option<StageSnapshot> {
    let id = key.parse().ok().or_else(|| fields.get("stage_id")?.as_u64()?.try_into().ok());
    let number = |value: &Value| value.as_f64().filter(|number| *number >= 0.0);
    let figure = |name: &&str| Some((name.to_string(), number(fields.get(*name)?)?));
    let list = |name: &&str| {
        let numbers: Vec<f64> = fields.get(*name)?.as_array()?.iter().filter_map(number).collect();
        (!numbers.is_empty()).then(|| (name.to_string(), numbers))
    };
    let snapshot = StageSnapshot {
        id: id.filter(|id| *id < MAX_STAGES)?,
        name: fields.get("stage_name").and_then(Value::as_str).and_then(name_part),
        figures: FIGURES.iter().filter_map(figure).collect(),
        lists: LISTS.iter().filter_map(list).collect(),
    };
    (!snapshot.figures.is_empty() || !snapshot.lists.is_empty()).then_some(snapshot)
}
