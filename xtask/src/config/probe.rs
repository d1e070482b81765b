//! Probes: the kinds of case that ask another question than how fast the server is.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use toml::Spanned;

use super::case::refuse;
use super::dataset::DatasetName;
use super::schema::{Axis, CaseKeys};
use super::source::Source;
use super::{Comparison, Length, Load, Makes, Objective, Policy, Role, Rule, Workload, suite};
use crate::metrics::{self, Outputs, ProbeKind};

const DEFAULT_PAUSE: Duration = Duration::from_millis(500);
const DEFAULT_REQUESTS: u32 = 3;
/// A sustained closed loop cannot know how many requests it will send, so it takes its prompts in
/// turn from a stock that grows with its duration.
const PROMPTS_A_SECOND: u64 = 5;
const LEAST_PROMPTS: u64 = 100;
const MOST_PROMPTS: u64 = 10_000;
const MOST_ARRIVALS: u32 = 1_000_000;
/// Sent where one prompt's answers are compared with each other.
const SAMPLING_SEED: u32 = 42;
/// One request a server start is far noisier than a median.
const LEAST_COLD_TOLERANCE: f64 = 0.25;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Probe {
    Sustained { duration: Duration },
    SlowConsumer { pause: Duration },
    Cancel,
    Cold,
}

impl Probe {
    pub(super) fn read(source: Source, case: &CaseKeys) -> Result<Option<Self>> {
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
            ProbeKind::Sustained => Self::Sustained {
                duration: suite::duration(source, &case.duration, Duration::ZERO)?,
            },
            ProbeKind::SlowConsumer => {
                Self::SlowConsumer { pause: suite::duration(source, &case.pause, DEFAULT_PAUSE)? }
            }
            ProbeKind::Cancel => Self::Cancel,
            ProbeKind::Cold => Self::Cold,
        };
        Ok(Some(probe))
    }

    pub fn kind(self) -> ProbeKind {
        match self {
            Self::Sustained { .. } => ProbeKind::Sustained,
            Self::SlowConsumer { .. } => ProbeKind::SlowConsumer,
            Self::Cancel => ProbeKind::Cancel,
            Self::Cold => ProbeKind::Cold,
        }
    }

    fn check_load(self, source: Source, case: &CaseKeys) -> Result<()> {
        if self.repeats_prompts() {
            refuse(source, &case.rate, "rate", "does not apply to this probe, a closed loop")?;
        }
        if self.kind() == ProbeKind::Sustained && case.rate.is_some() {
            refuse(source, &case.requests, "requests", "follows from `rate` and `duration`")?;
        }
        let is_alone = case.concurrency.as_ref().is_none_or(|axis| axis.get_ref().0 == [1]);
        if self == Self::Cancel && !is_alone {
            let why = "must be 1: the count in flight cannot say which of several requests ended";
            refuse(source, &case.concurrency, "concurrency", why)?;
        }
        Ok(())
    }

    /// Whether it compares a long stream with the same request, read normally.
    fn repeats_prompts(self) -> bool {
        matches!(self, Self::SlowConsumer { .. } | Self::Cancel)
    }
}

/// The case, with the keys that a probe may leave out filled in.
pub(super) fn with_defaults(source: Source, case: &CaseKeys) -> Result<CaseKeys> {
    let mut case = case.clone();
    let Some(probe) = Probe::read(source, &case)? else { return Ok(case) };
    probe.check_load(source, &case)?;
    let span = case.name.span();
    let one = |value| Some(Spanned::new(span.clone(), Axis(vec![value])));
    let dataset = case.dataset.as_ref().map(|name| *name.get_ref());
    let requests = match probe {
        // Each of these prompts holds media of its own.
        Probe::Sustained { .. } if dataset == Some(DatasetName::RandomMm) => LEAST_PROMPTS as u32,
        Probe::Sustained { duration } => {
            (PROMPTS_A_SECOND * duration.as_secs()).clamp(LEAST_PROMPTS, MOST_PROMPTS) as u32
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
pub(super) fn apply(source: Source, case: &CaseKeys, mut workload: Workload) -> Result<Workload> {
    let Some(kind) = &case.kind else { return Ok(workload) };
    let seconds = suite::duration(source, &case.duration, Duration::ZERO)?.as_secs_f64();
    let outputs = workload.outputs();
    let fault = match (kind.get_ref(), workload.load) {
        (ProbeKind::SlowConsumer, _) if !outputs.audio => Some("needs a stream of audio"),
        (ProbeKind::Cancel, _) if !outputs.audio && !outputs.text => {
            Some("needs a stream of audio or text")
        }
        (ProbeKind::Sustained, Load::Open { rate, .. }) => {
            workload.requests = (rate * seconds).ceil() as u32;
            (workload.requests > MOST_ARRIVALS)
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

/// What a probe is held to by default. `usual` is an ordinary case's policy, and `gated` the role
/// of its gated metrics.
pub(super) fn policy(outputs: Outputs, gated: Role, mut usual: Policy) -> Policy {
    let Some(kind) = outputs.probe else { return usual };
    if kind != ProbeKind::Sustained {
        // These few requests are there for comparison, not to gate speed.
        let speeds = usual.rules.iter_mut().filter(|rule| rule.role != Role::Amount);
        speeds.for_each(|rule| rule.role = Role::Informs);
    }
    let cold_gate = match outputs {
        Outputs { audio: true, .. } => "cold_audio_ttfp_ms",
        Outputs { text: true, .. } => "cold_ttft_ms",
        _ => "cold_e2el_ms",
    };
    let rule = |metric: metrics::Metric| {
        let role = match gated {
            _ if metric.name != cold_gate => Role::Informs,
            Role::Blocking { tolerance } => {
                Role::Blocking { tolerance: tolerance.max(LEAST_COLD_TOLERANCE) }
            }
            other => other,
        };
        Rule { metric, role }
    };
    let mut rules: Vec<Rule> = metrics::of_probe(outputs).into_iter().map(rule).collect();
    rules.append(&mut usual.rules);
    let objective = |&(name, comparison, limit): &(&str, Comparison, f64)| {
        Some(Objective { metric: metrics::look_up(name)?.metric, comparison, limit })
    };
    Policy { rules, objectives: objectives(kind).iter().filter_map(objective).collect(), ..usual }
}

/// Why a metric is out of a case's reach, when its `kind` is the reason.
pub(super) fn why_not(entry: &metrics::Entry, outputs: Outputs) -> Option<&'static str> {
    let reasons = [
        (None, "cannot be held against a slow consumer, whose times are its own pauses"),
        (Some(ProbeKind::Sustained), r#"needs `kind = "sustained"`"#),
        (Some(ProbeKind::SlowConsumer), r#"needs `kind = "slow-consumer"`"#),
        (Some(ProbeKind::Cancel), r#"needs `kind = "cancel"`"#),
        (Some(ProbeKind::Cold), r#"needs `kind = "cold"`"#),
    ];
    let fits = |&(probe, _): &(_, _)| entry.is_produced_by(Outputs { probe, ..outputs });
    reasons.into_iter().find(fits).map(|(_, why)| why)
}

fn objectives(kind: ProbeKind) -> &'static [(&'static str, Comparison, f64)] {
    use Comparison::{AtMost, Below};
    match kind {
        ProbeKind::Sustained => &[
            ("latency_drift", Below, 1.2),
            ("first_output_drift", Below, 1.5),
            ("memory_drift", Below, 0.1),
        ],
        ProbeKind::SlowConsumer => &[("audio_mismatch_s", AtMost, 0.0)],
        ProbeKind::Cancel => {
            &[("cancel_wasted_share", Below, 0.5), ("after_cancel_slowdown", Below, 2.0)]
        }
        ProbeKind::Cold => &[("cold_penalty_ms", Below, 1000.0)],
    }
}

/// Stored as part of a cell's identity: rewording it orphans baselines.
impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sustained { duration } => write!(f, "sustained for {} s", duration.as_secs_f64()),
            Self::SlowConsumer { pause } => {
                write!(f, "slow consumer, pausing {} s", pause.as_secs_f64())
            }
            Self::Cancel => f.write_str("cancel"),
            Self::Cold => f.write_str("cold"),
        }
    }
}
