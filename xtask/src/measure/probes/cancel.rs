//! A client that hangs up, and how soon the server lets its request go.
//!
//! A request that merely finishes also lowers the count in flight. So each prompt is first read to
//! its end, which tells how long the server would have gone on.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{Probing, any_failed, recast};
use crate::load::{Reading, SendOptions, elapsed_ms};
use crate::metrics::audio_duration_s;
use crate::record::{Ending, Phase, RequestRecord, Response};
use crate::server::prometheus::Scrape;
use crate::stats::median;
use crate::workload::RequestPlan;

const POLL: Duration = Duration::from_millis(10);
/// How far a gauge may trail what it counts.
const GAUGE_LAG_MS: f64 = 15_000.0;
/// With less of the stream to come, stopping and finishing look alike.
const MIN_LEFT_MS: f64 = 200.0;
/// Beyond this factor, the next request's audio is not that of its own text.
const LENGTH_FACTOR: f64 = 2.0;

const NO_GAUGE: &str = "cancelling cannot be checked: /metrics has no num_requests_running gauge";
const NOT_IDLE: &str = "cancelling cannot be checked: the server counts requests in flight between ours; is it shared?";
const NOT_SEEN: &str =
    "cancelling cannot be checked: the count of requests in flight never showed the stream";
const TOO_SHORT: &str = "cancelling cannot be told from finishing: the stream ends right after its \
                         first output; use a longer one, and async chunking";
const NEVER_FELL: &str =
    "the server still counts a cancelled request, long after it would have ended";
const ABNORMAL: &str = "after a cancel, the next request's audio was far from its usual length";

/// What one cancelled request showed, or why it showed nothing.
type Trial = Result<Release, &'static str>;

struct Release {
    after_ms: f64,
    /// How long the request still had to run when its client left.
    left_ms: f64,
}

pub fn measure(probing: &mut Probing, plan: &RequestPlan) -> Result<Vec<RequestRecord>> {
    let references = probing.play(&recast(plan, Phase::Reference))?;
    let mut records = references.clone();
    let (mut releases, mut slowdowns) = (Vec::new(), Vec::new());
    let began = Instant::now();
    for (prompt, reference) in plan.prompts.iter().zip(&references) {
        if any_failed(&records) {
            return Ok(records);
        }
        let one = RequestPlan { prompts: vec![prompt.clone()], ..plan.clone() };
        let mut sent = Vec::new();
        let cancelled_at = elapsed_ms(began);
        let trial = cancel(probing, &one, &reference.response, &mut sent)?;
        let next_at = elapsed_ms(began);
        if trial.is_ok() {
            sent.extend(probing.play(&one)?);
        }
        let next = sent.get(1).filter(|next| next.failure().is_none()).map(|next| &next.response);
        slowdowns
            .extend(next.map(|next| next.first_output_ms() / reference.response.first_output_ms()));
        let is_abnormal = next.is_some_and(|next| differs_in_length(next, &reference.response));
        for (record, sent_ms) in sent.into_iter().zip([cancelled_at, next_at]) {
            records.push(RequestRecord { index: reference.index, sent_ms, ..record });
        }
        match trial.and_then(|release| if is_abnormal { Err(ABNORMAL) } else { Ok(release) }) {
            Ok(release) => releases.push(release),
            Err(fault) => {
                probing.fault = (!any_failed(&records)).then(|| fault.to_owned());
                return Ok(records);
            }
        }
    }
    let wasted = releases.iter().map(|release| release.after_ms / release.left_ms);
    probing.note("cancel_wasted_share", wasted.reduce(f64::max));
    probing.note("cancel_ms", median(releases.iter().map(|release| release.after_ms)));
    probing.note("after_cancel_slowdown", median(slowdowns));
    Ok(records)
}

/// Sends the plan's one request and hangs up on it. Its record is added to `records`.
fn cancel(
    probing: &Probing,
    plan: &RequestPlan,
    reference: &Response,
    records: &mut Vec<RequestRecord>,
) -> Result<Trial> {
    let rest_ms = reference.end_ms - reference.first_output_ms();
    if in_flight(probing).is_none() {
        return Ok(Err(NO_GAUGE));
    }
    if rest_ms < MIN_LEFT_MS {
        return Ok(Err(TOO_SHORT));
    }
    if wait_for(probing, GAUGE_LAG_MS, |count| count == 0.0)?.is_none() {
        return Ok(Err(NOT_IDLE));
    }
    let options = SendOptions { reading: Reading::FirstOutput, ..SendOptions::default() };
    let mut sent = probing.send(&recast(plan, Phase::Cancelled), options)?;
    records.append(&mut sent.records);
    // A gauge that never rose would seem to fall at once.
    let Some(held_ms) = wait_for(probing, rest_ms / 2.0, |count| count > 0.0)? else {
        return Ok(Err(NOT_SEEN));
    };
    drop(sent.unfinished);
    let released_ms = wait_for(probing, 2.0 * rest_ms + GAUGE_LAG_MS, |count| count == 0.0)?;
    for response in records.iter_mut().map(|record| &mut record.response) {
        if matches!(response.ending, Ending::Cancelled { .. }) {
            response.ending = Ending::Cancelled { released_ms };
            response.end_ms += held_ms;
        }
    }
    let left_ms = rest_ms - held_ms;
    Ok(match released_ms {
        None => Err(NEVER_FELL),
        Some(_) if left_ms < MIN_LEFT_MS / 2.0 => Err(TOO_SHORT),
        Some(after_ms) => Ok(Release { after_ms, left_ms }),
    })
}

/// How long it took until the count in flight passed the test; `None` if it did not in time.
fn wait_for(probing: &Probing, limit_ms: f64, test: fn(f64) -> bool) -> Result<Option<f64>> {
    let since = Instant::now();
    while !in_flight(probing).is_some_and(test) {
        if elapsed_ms(since) > limit_ms {
            return Ok(None);
        }
        (probing.live.check_stop)()?;
        probing.live.server.check_alive()?;
        sleep(POLL);
    }
    Ok(Some(elapsed_ms(since)))
}

fn in_flight(probing: &Probing) -> Option<f64> {
    Scrape::take(probing.live.server.target())?.in_flight()
}

fn differs_in_length(one: &Response, other: &Response) -> bool {
    audio_duration_s(one)
        .zip(audio_duration_s(other))
        .is_some_and(|(a, b)| a.max(b) > LENGTH_FACTOR * a.min(b))
}
