//! Each stage's own figures, from the snapshots that omni chat carries.

use std::collections::{BTreeMap, BTreeSet};

use super::Direction::{Higher, Lower};
use super::definition::Formula::{EachRequest, EachStage, Unmeasured};
use super::definition::{Definition, Needs, Stage, define};
use crate::record::{RequestRecord, StageName, StageSnapshot};

/// The audio in one of Qwen3-Omni's codec frames.
const FRAME_MS: f64 = 80.0;
const FIRST_OUTPUT: &str = "serving_time_to_first_output_ms";

#[rustfmt::skip]
pub(super) const TABLE: &[Definition] = &[
    time("stage_*_first_output_ms", |s| Vec::from_iter(positive(s.own, FIRST_OUTPUT))),
    time("stage_*_first_packet_share_ms", |s| Vec::from_iter(s.first_packet_share_ms())).floor(1.0),
    time("stage_*_gen_time_ms", |s| Vec::from_iter(positive(s.own, "stage_gen_time_ms"))),
    define("stage_*_postprocess_ms", "ms", Lower, Needs::Stages, Unmeasured("vLLM-Omni reports 0 for stages of text and audio")).floor(1.0),
    time("stage_*_time_per_unit_ms", |s| Vec::from_iter(positive(s.own, "time_per_output_unit_ms"))),
    time("stage_*_output_gap_ms", |s| s.gaps("inter_output_latencies_ms", "inter_output_latency_ms")),
    time("stage_*_engine_ttft_ms", |s| Vec::from_iter(positive(s.own, "vllm_ttft_ms"))),
    time("stage_*_engine_tpot_ms", |s| Vec::from_iter(positive(s.own, "vllm_tpot_ms"))),
    time("stage_*_engine_itl_ms", |s| s.gaps("vllm_itls_ms", "vllm_itl_ms")),
    define("stage_*_tokens_per_s", "tok/s", Higher, Needs::Stages, EachStage(|s| Vec::from_iter(token_ms(s.own).map(|ms| 1000.0 / ms)))),
    define("partial_steady_rtf", "", Lower, Needs::Stages, EachRequest(partial_steady_rtf)),
];

const fn time(name: &'static str, formula: fn(&Stage) -> Vec<f64>) -> Definition {
    define(name, "ms", Lower, Needs::Stages, EachStage(formula))
}

/// The numbers of all requests, by the stage's part of the metric's name.
pub(super) fn pool<'a>(
    requests: impl Iterator<Item = &'a RequestRecord>,
    formula: fn(&Stage) -> Vec<f64>,
) -> BTreeMap<String, Vec<f64>> {
    let mut pools = BTreeMap::<_, Vec<f64>>::new();
    for stages in requests.map(|request| &request.response.stages) {
        for own in stages {
            let previous = stages.iter().find(|other| Some(other.id) == own.id.checked_sub(1));
            pools.entry(key(own, stages)).or_default().extend(formula(&Stage { own, previous }));
        }
    }
    pools
}

/// The stages that the requests name, in order.
pub(super) fn named_in(requests: &[RequestRecord]) -> BTreeSet<StageName> {
    let names = requests.iter().map(|request| &request.response.stages).flat_map(|stages| {
        stages.iter().map(|stage| StageName { id: stage.id, key: key(stage, stages) })
    });
    names.collect()
}

/// A name that two stages share tells neither apart.
fn key(stage: &StageSnapshot, all: &[StageSnapshot]) -> String {
    let is_unique = all.iter().filter(|other| other.name == stage.name).count() == 1;
    stage.name.clone().filter(|_| is_unique).unwrap_or_else(|| stage.id.to_string())
}

/// The server writes 0 for what does not apply to a stage.
fn positive(stage: &StageSnapshot, field: &str) -> Option<f64> {
    stage.figures.get(field).copied().filter(|figure| *figure > 0.0)
}

impl Stage<'_> {
    /// The server counts every stage's first output from the request's arrival.
    fn first_packet_share_ms(&self) -> Option<f64> {
        let since = if self.own.id == 0 { 0.0 } else { positive(self.previous?, FIRST_OUTPUT)? };
        Some((positive(self.own, FIRST_OUTPUT)? - since).max(0.0))
    }

    fn gaps(&self, list: &str, mean: &str) -> Vec<f64> {
        let gaps = self.own.lists.get(list).cloned();
        gaps.unwrap_or_else(|| Vec::from_iter(positive(self.own, mean)))
    }
}

/// The pace after the first token, of a stage that makes tokens.
fn token_ms(stage: &StageSnapshot) -> Option<f64> {
    let makes_tokens = positive(stage, "num_tokens_out").is_some()
        && positive(stage, "num_tokens_out") == positive(stage, "output_unit_count");
    let per_unit = positive(stage, "time_per_output_unit_ms").filter(|_| makes_tokens);
    positive(stage, "vllm_tpot_ms").or(per_unit)
}

/// The Qwen3-Omni report's (thinker + talker + MTP + codec) / 80 ms, without the last two terms,
/// which the server does not give.
fn partial_steady_rtf(request: &RequestRecord) -> Option<f64> {
    let stages = &request.response.stages;
    let pace = |name| token_ms(stages.iter().find(|stage| stage.name.as_deref() == Some(name))?);
    Some((pace("thinker")? + pace("talker")?) / FRAME_MS)
}
