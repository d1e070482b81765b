//! The first request that a server sees, apart from the warm ones.

use anyhow::Result;

use super::Probing;
use crate::record::{Phase, RequestRecord};
use crate::stats::median;
use crate::workload::RequestPlan;

/// The cold request, alone, and then the usual warm-up.
pub fn warm_up(probing: &Probing) -> Result<Vec<RequestRecord>> {
    let mut plan = probing.warm_up.clone();
    let prompts = plan.prompts.drain(..1).collect();
    let mut records = probing.play(&RequestPlan { phase: Phase::Cold, prompts, ..plan.clone() })?;
    records.extend(probing.play(&plan)?);
    Ok(records)
}

pub fn measure(
    probing: &mut Probing,
    plan: &RequestPlan,
    warm_up: &[RequestRecord],
) -> Result<Vec<RequestRecord>> {
    let records = probing.play(plan)?;
    let succeeded = |record: &&RequestRecord| record.failure().is_none();
    if let Some(RequestRecord { response: cold, .. }) = warm_up.first().filter(succeeded) {
        let warm = median(records.iter().filter(succeeded).map(|r| r.response.first_output_ms()));
        probing.note("cold_audio_ttfp_ms", cold.audio_chunks.first().map(|chunk| chunk.at_ms));
        probing.note("cold_ttft_ms", cold.text_chunks.first().map(|chunk| chunk.at_ms));
        probing.note("cold_e2el_ms", Some(cold.end_ms));
        probing.note("cold_penalty_ms", warm.map(|warm| (cold.first_output_ms() - warm).max(0.0)));
    }
    Ok(records)
}
