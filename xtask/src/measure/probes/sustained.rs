//! Load for a set time, and how its last quarter differs from its first.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Probing, any_failed};
use crate::load::{SendOptions, Stop};
use crate::metrics::{MEMORY_DRIFT, audio_duration_s};
use crate::record::{RequestRecord, Response};
use crate::server::Memory;
use crate::stats::median;
use crate::workload::RequestPlan;

/// With fewer in a quarter, one slow request would decide its median.
const MIN_REQUESTS: usize = 3;
/// Growth is a share of at least this, or an allocator's ripples would fail a small server.
const MIN_MEMORY_MB: f64 = 256.0;

pub fn measure(
    probing: &mut Probing,
    plan: &RequestPlan,
    duration: Duration,
) -> Result<Vec<RequestRecord>> {
    let server = probing.live.server;
    // Background samples are seconds apart, so each end of a short run needs one of its own.
    let began = Instant::now();
    server.sample_memory();
    let options = SendOptions { stop: Stop::After(duration), ..SendOptions::default() };
    let records = probing.send(plan, options)?.records;
    server.sample_memory();
    if any_failed(&records) && began.elapsed() < duration {
        return Ok(records);
    }
    let start = server.memory_samples(began, began + duration / 4);
    let end = server.memory_samples(began + duration * 3 / 4, Instant::now());
    note_memory(probing, &start, &end);
    note_latency(probing, &records, duration);
    if records.last().is_some_and(|last| last.index as usize >= plan.prompts.len()) {
        probing.warnings.push(format!(
            "sent its {} prompts more than once, so a prefix cache could hide drift; raise `requests`.",
            plan.prompts.len()
        ));
    }
    Ok(records)
}

fn note_latency(probing: &mut Probing, records: &[RequestRecord], duration: Duration) {
    let quarter_ms = duration.as_secs_f64() * 250.0;
    let answered = Vec::from_iter(records.iter().filter(|record| record.failure().is_none()));
    let start = &answered[..answered.partition_point(|record| record.sent_ms < quarter_ms)];
    let end = &answered[answered.partition_point(|record| record.sent_ms < 3.0 * quarter_ms)..];
    if start.len().min(end.len()) < MIN_REQUESTS {
        probing.fault = Some(format!(
            "drift needs {MIN_REQUESTS} requests in both the first and the last quarter, which \
             had {} and {}; raise the duration, unless the server slowed down",
            start.len(),
            end.len()
        ));
    }
    let drift = |figure: fn(&Response) -> f64| {
        let level = |part: &[&RequestRecord]| median(part.iter().map(|r| figure(&r.response)));
        Some(level(end)? / level(start)?)
    };
    probing.note("latency_drift", drift(pace));
    probing.note("first_output_drift", drift(Response::first_output_ms));
}

/// Time for each unit of output, so that longer answers do not pass for slower ones.
fn pace(response: &Response) -> f64 {
    response.end_ms
        / audio_duration_s(response).or(response.output_tokens.map(f64::from)).unwrap_or(1.0)
}

fn note_memory(probing: &mut Probing, start: &[Memory], end: &[Memory]) {
    let growth = |part: fn(&Memory) -> Option<f64>| {
        let before = median(start.iter().filter_map(part))?;
        let grown = (median(end.iter().filter_map(part))? - before).max(0.0);
        Some((grown, grown / before.max(MIN_MEMORY_MB)))
    };
    let (gpu_mb, gpu_share) = growth(|memory| memory.gpu_mb).unzip();
    let (host_mb, host_share) = growth(|memory| memory.host_mb).unzip();
    probing.note("gpu_memory_growth_mb", gpu_mb);
    probing.note("host_memory_growth_mb", host_mb);
    probing.note(MEMORY_DRIFT, gpu_share.into_iter().chain(host_share).reduce(f64::max));
}
