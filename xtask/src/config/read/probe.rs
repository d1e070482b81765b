//! The keys of a probe, and the defaults that its kind gives the others.

use std::time::Duration;

use anyhow::Result;
use toml::Spanned;

use super::capacity;
use super::values::{duration, refuse};
use crate::config::keys::{Axis, CaseKeys, DatasetName};
use crate::config::source::Source;
use crate::config::{Backend, Length, Load, Makes, Probe, Workload};
use crate::metrics::{self, Outputs, ProbeKind};

const DEFAULT_PAUSE: Duration = Duration::from_millis(500);

const DEFAULT_REQUESTS: u32 = 3;

/// A sustained closed loop cannot know how many requests it will send, so it takes its prompts in
/// turn from a stock that grows with its duration.
const PROMPTS_A_SECOND: u64 = 5;

const MIN_PROMPTS: u64 = 100;

const MAX_PROMPTS: u64 = 10_000;

const MAX_ARRIVALS: u32 = 1_000_000;

/// Sent where one prompt's answers are compared with each other.
const SAMPLING_SEED: u32 = 42;

pub fn read(source: Source, case: &CaseKeys) -> Result<Option<Probe>> {
    let kind = case.kind.as_ref().map(|kind| *kind.get_ref());
    if kind != Some(ProbeKind::Sustained) {
        refuse(source, &case.duration, "duration", r#"needs `kind = "sustained"`"#)?;
    }
    if kind != Some(ProbeKind::SlowConsumer) {
        refuse(source, &case.pause, "pause", r#"needs `kind = "slow-consumer"`"#)?;
    }
    let Some(kind) = &case.kind else { return Ok(None) };
    let probe = match kind.get_ref() {
        ProbeKind::Sustained if case.duration.is_none() => {
            return Err(source.error(kind, r#"add a `duration`, such as "30m""#));
        }
        ProbeKind::Sustained => {
            Probe::Sustained { duration: duration(source, &case.duration, Duration::ZERO)? }
        }
        ProbeKind::SlowConsumer => {
            Probe::SlowConsumer { pause: duration(source, &case.pause, DEFAULT_PAUSE)? }
        }
        ProbeKind::Cancel => Probe::Cancel,
        ProbeKind::BargeIn => Probe::BargeIn,
        ProbeKind::Cold => Probe::Cold,
        ProbeKind::Capacity => Probe::Capacity { high: capacity::high(source, case, kind)? },
    };
    Ok(Some(probe))
}

/// The case, with the keys that a probe may leave out filled in.
pub fn with_defaults(source: Source, case: &CaseKeys, probe: Option<Probe>) -> Result<CaseKeys> {
    let mut case = case.clone();
    let Some(probe) = probe else { return Ok(case) };
    check_load(probe, source, &case)?;
    let span = case.name.span();
    let one = |value| Some(Spanned::new(span.clone(), Axis(vec![value])));
    let dataset = case.dataset.as_ref().map(|name| *name.get_ref());
    let requests = match probe {
        Probe::Capacity { .. } => return capacity::with_defaults(source, case),
        // Each of these prompts holds media of its own.
        Probe::Sustained { .. } if dataset == Some(DatasetName::RandomMm) => MIN_PROMPTS as u32,
        Probe::Sustained { duration } => {
            (PROMPTS_A_SECOND * duration.as_secs()).clamp(MIN_PROMPTS, MAX_PROMPTS) as u32
        }
        _ => {
            let widest = case.concurrency.iter().flat_map(|axis| &axis.get_ref().0).max();
            DEFAULT_REQUESTS.max(widest.copied().unwrap_or(1))
        }
    };
    if case.rate.is_none() {
        case.concurrency = case.concurrency.or(one(1));
    }
    case.requests = case.requests.or(one(requests));
    let names_text = dataset.is_some()
        || case.dataset_path.is_some()
        || case.length.is_some()
        || case.input_tokens.is_some();
    if probe.repeats_prompts() && case.backend.makes() == Makes::Audio && !names_text {
        case.length = Some(Spanned::new(span, Axis(vec![Length::Long])));
    }
    Ok(case)
}

/// Makes one point of the case's matrix into its probe, if the case is one.
pub fn apply(source: Source, case: &CaseKeys, mut workload: Workload) -> Result<Workload> {
    let Some(kind) = &case.kind else { return Ok(workload) };
    let seconds = duration(source, &case.duration, Duration::ZERO)?.as_secs_f64();
    let outputs = workload.outputs();
    let fault = match (kind.get_ref(), workload.load) {
        (ProbeKind::SlowConsumer | ProbeKind::Cancel, _) if outputs.session => {
            Some("needs a backend over HTTP")
        }
        (ProbeKind::BargeIn, _) if workload.backend != Backend::RealtimeChat => {
            Some("needs the backend `openai-realtime-chat`")
        }
        (ProbeKind::SlowConsumer, _) if !outputs.audio => Some("needs a stream of audio"),
        (ProbeKind::Cancel, _) if !outputs.audio && !outputs.text => {
            Some("needs a stream of audio or text")
        }
        (ProbeKind::Sustained, Load::Open { rate, .. }) => {
            workload.requests = (rate * seconds).ceil() as u32;
            (workload.requests > MAX_ARRIVALS)
                .then_some("would send over a million requests; lower `rate` or `duration`")
        }
        _ => None,
    };
    if let Some(fault) = fault {
        return Err(source.error(kind, format!("this probe {fault}")));
    }
    if workload.probe.is_some_and(Probe::repeats_prompts)
        && !workload.extra_body.contains_key("seed")
    {
        workload.extra_body.insert("seed".to_owned(), SAMPLING_SEED.into());
        workload.implied_fields.push("seed".to_owned());
    }
    Ok(workload)
}

fn check_load(probe: Probe, source: Source, case: &CaseKeys) -> Result<()> {
    if probe.repeats_prompts() {
        refuse(source, &case.rate, "rate", "does not apply to this probe, a closed loop")?;
    }
    if probe.kind() == ProbeKind::Sustained && case.rate.is_some() {
        refuse(source, &case.requests, "requests", "follows from `rate` and `duration`")?;
    }
    let is_alone = case.concurrency.as_ref().is_none_or(|axis| axis.get_ref().0 == [1]);
    if probe == Probe::Cancel && !is_alone {
        let why = "must be 1: the count in flight cannot say which of several requests ended";
        refuse(source, &case.concurrency, "concurrency", why)?;
    }
    Ok(())
}

/// Why a metric is out of a case's reach, when its `kind` is the reason.
pub fn why_not(entry: &metrics::Entry, outputs: Outputs) -> Option<&'static str> {
    let reasons = [
        (None, "cannot be held against a slow consumer, whose times are its own pauses"),
        (Some(ProbeKind::Sustained), r#"needs `kind = "sustained"`"#),
        (Some(ProbeKind::SlowConsumer), r#"needs `kind = "slow-consumer"`"#),
        (Some(ProbeKind::Cancel), r#"needs `kind = "cancel"`"#),
        (Some(ProbeKind::BargeIn), r#"needs `kind = "barge-in"`"#),
        (Some(ProbeKind::Cold), r#"needs `kind = "cold"`"#),
        (Some(ProbeKind::Capacity), r#"needs `kind = "capacity"`"#),
    ];
    let fits = |&(probe, _): &(_, _)| entry.is_produced_by(Outputs { probe, ..outputs });
    reasons.into_iter().find(fits).map(|(_, why)| why)
}
