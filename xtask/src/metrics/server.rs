//! The server's own figures, from how its Prometheus counters grew during a cell.
//!
//! A histogram gives its mean, since its buckets are too coarse for anything else.

use std::collections::BTreeSet;

use super::Direction::{self, Higher, Lower, Neither};
use super::definition::Formula::{FromServer, Unmeasured};
use super::definition::Needs::{self, Audio, Nothing};
use super::definition::{Definition, Figures, define};
use super::stages;
use crate::record::{Activity, Failure, Increase, RequestRecord, StageName, Values, name_part};

const WHOLE: &[&str] = &[];
const STAGE: &[&str] = &["stage"];
const HOP: &[&str] = &["from_stage", "to_stage"];
const MS: f64 = 1000.0;

#[rustfmt::skip]
pub(super) const TABLE: &[Definition] = &[
    time("server_e2el_ms", Nothing, |a| mean(a, "e2e_request_latency_s", WHOLE, MS)),
    time("server_queue_ms", Nothing, |a| whole(wait_before_work(a))).floor(10.0),
    count("server_peak_in_flight", Neither, Nothing, |a| whole(a.peak_in_flight)),
    count("server_peak_running", Neither, Nothing, |a| whole(a.peak_running)),
    count("server_peak_waiting", Lower, Nothing, |a| whole(a.peak_waiting)),
    count("server_finished_*_requests", Neither, Nothing, finish_reasons),
    count("server_failed_requests", Lower, Nothing, |a| whole(rare(a, "requests_failed_total"))),
    count("server_prompt_tokens", Neither, Nothing, |a| total(a, "prompt_tokens_total", WHOLE)),
    count("server_generation_tokens", Neither, Nothing, |a| total(a, "generation_tokens_total", WHOLE)),

    time("server_audio_ttfp_ms", Audio, |a| mean(a, "audio_ttfp_s", WHOLE, MS)),
    define("server_audio_rtf", "", Lower, Audio, FromServer(|a| mean(a, "audio_rtf", WHOLE, 1.0))),
    define("server_audio_duration_s", "s", Neither, Audio, FromServer(|a| mean(a, "audio_duration_s", WHOLE, 1.0))),
    define("server_audio_underrun_s", "s", Lower, Audio, FromServer(|a| mean(a, "audio_underrun_s", WHOLE, 1.0))).floor(0.1),
    define("server_audio_continuity_ok_rate", "", Higher, Audio, FromServer(|a| whole(continuity(a)))).floor(0.05),
    count("server_audio_frames", Neither, Audio, |a| total(a, "audio_frames_total", WHOLE)),
    count("server_audio_skipped_requests", Lower, Audio, |a| whole(rare(a, SKIPPED))),

    time("server_stage_*_gen_time_ms", Nothing, generation_times),
    time("server_stage_*_queue_ms", Nothing, queue_times).floor(10.0),
    time("server_stage_*_first_output_ms", Nothing, first_outputs),
    time("server_stage_*_itl_ms", Nothing, |a| of_token_stages(a, "inter_token_latency_seconds")),
    time("server_transfer_*_tx_ms", Nothing, |a| mean(a, "transfer_tx_s", HOP, MS)).floor(1.0),
    define("server_transfer_*_size_kib", "KiB", Lower, Nothing, Unmeasured(ALWAYS_ZERO)),
    define("server_transfer_*_rx_ms", "ms", Lower, Nothing, Unmeasured(ALWAYS_ZERO)).floor(1.0),
    define("server_transfer_*_in_flight_ms", "ms", Lower, Nothing, Unmeasured(ALWAYS_ZERO)).floor(1.0),
];

const ALWAYS_ZERO: &str = "vLLM-Omni does not measure it, and always reports 0";
const SKIPPED: &str = "audio_skipped_requests_total";
const FINISHED: &str = "requests_success_total";

const fn time(name: &'static str, needs: Needs, formula: fn(&Activity) -> Figures) -> Definition {
    define(name, "ms", Lower, needs, FromServer(formula))
}

const fn count(
    name: &'static str,
    better: Direction,
    needs: Needs,
    formula: fn(&Activity) -> Figures,
) -> Definition {
    define(name, "", better, needs, FromServer(formula)).floor(1.0)
}

pub fn server_values(activity: &Activity) -> Values {
    let mut values = Values::new();
    for definition in TABLE {
        let FromServer(formula) = definition.formula else { continue };
        let figures = formula(activity).into_iter().filter(|(_, value)| value.is_finite());
        values.extend(figures.map(|(key, value)| (definition.name.replace('*', &key), value)));
    }
    values
}

/// A request can succeed while the server drops its audio, or a part of it.
pub fn skipped_audio(activity: &Activity) -> Option<Failure> {
    let skipped = sum(activity, SKIPPED).filter(|skipped| *skipped > 0.0)?;
    let reasons = total(activity, SKIPPED, &["reason"]).into_iter().filter(|(_, n)| *n > 0.0);
    let reasons: Vec<String> = reasons.map(|(reason, _)| format!(" ({reason})")).take(3).collect();
    let plural = if skipped == 1.0 { "" } else { "s" };
    let reason = format!("the server skipped the audio of {skipped} request{plural}");
    Some(Failure { reason: reason + &reasons.concat(), requests: 0 })
}

/// The stages that a cell used, in order, those without a time included. Prometheus knows them
/// only by id.
pub fn stage_names(requests: &[RequestRecord], activity: &Activity) -> Vec<StageName> {
    let mut names: BTreeSet<StageName> = stages::named_in(requests);
    let grown = activity.increases.iter().filter(|increase| increase.amount > 0.0);
    let labels = grown.flat_map(|increase| &increase.labels);
    for (_, key) in labels.filter(|(label, _)| STAGE.iter().chain(HOP).any(|of| of == label)) {
        let unnamed = key.parse().ok().filter(|id| names.iter().all(|name| name.id != *id));
        names.extend(unnamed.map(|id| StageName { id, key: id.to_string() }));
    }
    names.into_iter().collect()
}

/// vLLM-Omni times only the stage that answers. Each engine but a diffusion one times its own.
fn generation_times(activity: &Activity) -> Figures {
    let mut times = mean(activity, "e2e_request_latency_seconds", STAGE, MS);
    times.extend(mean(activity, "stage_gen_time_s", STAGE, MS));
    times
}

/// vLLM-Omni times only the queue of a diffusion stage.
fn queue_times(activity: &Activity) -> Figures {
    let mut times = mean(activity, "request_queue_time_seconds", STAGE, MS);
    times.extend(mean(activity, "stage_in_queue_s", STAGE, MS));
    times
}

/// For the orchestrator, and then in the first stage's queue.
fn wait_before_work(activity: &Activity) -> Option<f64> {
    let handover = mean(activity, "request_queue_wait_s", WHOLE, MS).into_values().sum::<f64>();
    Some(queue_times(activity).get("0")? + handover)
}

fn first_outputs(activity: &Activity) -> Figures {
    let mut times = of_token_stages(activity, "time_to_first_token_seconds");
    times.extend(mean(activity, "audio_ttfp_s", STAGE, MS));
    times
}

/// The engine of a stage that makes audio takes each of its steps for a token.
fn of_token_stages(activity: &Activity, family: &str) -> Figures {
    let making_audio = mean(activity, "audio_duration_s", STAGE, 1.0);
    let mut times = mean(activity, family, STAGE, MS);
    times.retain(|stage, _| !making_audio.contains_key(stage));
    times
}

/// Summed over every label but those in `by`, replicas among them.
fn total(activity: &Activity, name: &str, by: &[&str]) -> Figures {
    let key = |increase: &Increase| {
        let parts = by.iter().map(|label| name_part(increase.labels.get(*label)?));
        Some(parts.collect::<Option<Vec<_>>>()?.join("_to_"))
    };
    let mut totals = Figures::new();
    for increase in activity.increases.iter().filter(|increase| increase.name == name) {
        if let Some(key) = key(increase) {
            *totals.entry(key).or_default() += increase.amount;
        }
    }
    totals
}

fn mean(activity: &Activity, family: &str, by: &[&str], scale: f64) -> Figures {
    let sums = total(activity, &format!("{family}_sum"), by);
    let counts = total(activity, &format!("{family}_count"), by).into_iter();
    let mean = |(key, count): (String, f64)| Some((key.clone(), sums.get(&key)? / count * scale));
    counts.filter(|(_, count)| *count > 0.0).filter_map(mean).collect()
}

fn sum(activity: &Activity, name: &str) -> Option<f64> {
    total(activity, name, WHOLE).into_values().next()
}

fn whole(figure: Option<f64>) -> Figures {
    figure.map(|figure| (String::new(), figure)).into_iter().collect()
}

/// A series is missing until first used, so on a server that counts requests, missing means 0.
fn rare(activity: &Activity, name: &str) -> Option<f64> {
    sum(activity, name).or(sum(activity, FINISHED).map(|_| 0.0))
}

fn finish_reasons(activity: &Activity) -> Figures {
    let mut reasons = total(activity, FINISHED, &["finished_reason"]);
    if !reasons.is_empty() {
        for usual in ["stop", "length", "abort"] {
            reasons.entry(usual.to_owned()).or_default();
        }
    }
    reasons
}

fn continuity(activity: &Activity) -> Option<f64> {
    let checked = sum(activity, "audio_underrun_s_count")?;
    Some(sum(activity, "audio_continuity_ok_total").unwrap_or(0.0) / checked)
}
