//! Tolerances and objectives: the defaults, then the suite's, then the case's.

use anyhow::{Context, Result, bail, ensure};
use toml::{Spanned, Value};

use super::derived::Catalogue;
use super::schema::{ByMetric, CaseKeys, SuiteKeys};
use super::source::{Source, unknown};
use super::{Cell, Comparison, Objective, Policy, Role, Rule, Workload};
use crate::metrics::{self, Direction, Metric, Outputs};

pub const DEFAULT_ROLE: Role = Role::Blocking { tolerance: 0.05 };

/// What decides which metrics a cell gates by default.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub outputs: Outputs,
    pub open_loop: bool,
    pub one_token: bool,
}

/// A suite's own tolerances and objectives, for imported cells, which no case describes.
#[derive(Debug, Clone)]
pub struct SuiteRules {
    /// The role of a metric that is gated by default.
    pub gated: Role,
    named: Policy,
    catalogue: Catalogue,
}

impl Default for SuiteRules {
    fn default() -> Self {
        Self { gated: DEFAULT_ROLE, named: Policy::default(), catalogue: Catalogue::default() }
    }
}

impl SuiteRules {
    pub(super) fn read(source: Source, suite: &SuiteKeys) -> Result<Self> {
        let default = suite.default_tolerance.as_ref();
        let gated = default.map_or(Ok(DEFAULT_ROLE), |value| source.read(value, role))?;
        let catalogue = Catalogue::default().with(source, &suite.derived, None)?;
        let mut named = Policy::default();
        for (name, value) in suite.tolerance.iter().flatten() {
            let Some(entry) = catalogue.look_up(name.get_ref()) else { continue };
            let role = source.read(value, |value| role_for(&entry.metric, value))?;
            named.rules.push(Rule { metric: entry.metric, role });
        }
        for (name, value) in suite.objective.iter().flatten() {
            let Some(entry) = catalogue.look_up(name.get_ref()) else { continue };
            named.objectives.extend(source.read(value, |value| objective(entry.metric, value))?);
        }
        Ok(Self { gated, named, catalogue })
    }

    pub fn policy(&self, shape: Shape) -> Policy {
        let applies = |metric: &Metric| {
            self.catalogue
                .look_up(&metric.name)
                .is_some_and(|entry| entry.is_produced_by(shape.outputs))
        };
        let mut policy = with_defaults(shape, self.gated);
        for named in self.named.rules.iter().filter(|named| applies(&named.metric)) {
            match policy.rules.iter_mut().find(|rule| rule.metric == named.metric) {
                Some(rule) => rule.role = named.role,
                None => policy.rules.push(named.clone()),
            }
        }
        let objectives = self.named.objectives.iter().filter(|goal| applies(&goal.metric));
        policy.objectives = objectives.cloned().collect();
        self.catalogue.complete(&mut policy, shape.outputs);
        policy
    }

    /// Whether the suite gives this metric a tolerance by name.
    pub fn gates(&self, metric: &Metric) -> bool {
        self.named.rules.iter().any(|rule| rule.metric == *metric && rule.role != Role::Informs)
    }
}

/// The policy of a case that sets no tolerance or objective.
pub fn default_policy(shape: Shape) -> Policy {
    with_defaults(shape, DEFAULT_ROLE)
}

fn with_defaults(shape: Shape, gated: Role) -> Policy {
    // At a fixed rate, throughput only echoes the load offered.
    let throughput = if shape.open_loop { Role::Informs } else { gated };
    let draws = shape.outputs.image || shape.outputs.video;
    let for_drawing = [
        ("median_e2el_ms", gated),
        ("request_throughput", throughput),
        ("average_pixels_per_image", Role::Amount),
        ("mean_video_duration_s", Role::Amount),
        ("mean_video_frames", Role::Amount),
        ("median_video_rtf", Role::Informs),
        ("mean_denoise_step_latency_ms", Role::Informs),
        ("max_peak_memory_mb", Role::Informs),
    ];
    let defaults = [
        ("request_goodput", gated),
        ("goodput_rate", Role::Informs),
        ("median_audio_ttfp_ms", gated),
        ("median_audio_rtf", gated),
        ("audio_throughput", throughput),
        ("median_ttft_ms", gated),
        ("median_tpot_ms", if shape.one_token { Role::Informs } else { gated }),
        // Beside audio, a request lasts as long as its speech, which says nothing about its text.
        ("output_throughput", if shape.outputs.audio { Role::Informs } else { throughput }),
        ("mean_audio_duration_s", Role::Amount),
        ("mean_output_tokens", Role::Amount),
        ("median_tokens_per_s", Role::Informs),
        ("p99_audio_ttfp_ms", Role::Informs),
        ("p99_ttft_ms", Role::Informs),
        ("median_playback_start_ms", Role::Informs),
        ("mean_audio_underrun_s", Role::Informs),
        ("mean_audio_stalls", Role::Informs),
        ("p99_audio_chunk_gap_ms", Role::Informs),
        ("mean_terminal_audio_s", Role::Informs),
        ("median_e2el_ms", Role::Informs),
        ("loaded_gpu_memory_mb", Role::Informs),
        ("peak_gpu_memory_mb", Role::Informs),
    ];
    let rule = |(name, role)| {
        let entry = metrics::look_up(name).filter(|entry| entry.is_produced_by(shape.outputs))?;
        Some(Rule { metric: entry.metric, role })
    };
    let first = if draws { &for_drawing[..] } else { &[] };
    let rest = defaults.into_iter().filter(|(name, _)| first.iter().all(|(own, _)| own != name));
    let rules = first.iter().copied().chain(rest).filter_map(rule).collect();
    super::probe::policy(shape.outputs, gated, Policy { rules, ..Policy::default() })
}

pub(super) fn policy(
    source: Source,
    suite: &SuiteKeys,
    case: &CaseKeys,
    workload: &Workload,
) -> Result<Policy> {
    let default = case.default_tolerance.as_ref().or(suite.default_tolerance.as_ref());
    let gated = default.map_or(Ok(DEFAULT_ROLE), |value| source.read(value, role))?;
    let mut policy = with_defaults(workload.shape(), gated);
    let catalogue = catalogue(source, suite, case, workload)?;
    for (metric, value) in entries(source, &suite.tolerance, &case.tolerance, workload, &catalogue)?
    {
        let role = source.read(value, |value| role_for(&metric, value))?;
        match policy.rules.iter_mut().find(|rule| rule.metric == metric) {
            Some(rule) => rule.role = role,
            None => policy.rules.push(Rule { metric, role }),
        }
    }
    for (metric, value) in entries(source, &suite.objective, &case.objective, workload, &catalogue)?
    {
        policy.objectives.retain(|earlier| earlier.metric != metric);
        policy.objectives.extend(source.read(value, |value| objective(metric, value))?);
    }
    catalogue.complete(&mut policy, workload.outputs());
    policy.rules.sort_by_key(|rule| match rule.role {
        Role::Blocking { .. } => 0,
        Role::Advisory { .. } => 1,
        Role::Amount => 2,
        Role::Informs => 3,
    });
    Ok(policy)
}

fn catalogue(
    source: Source,
    suite: &SuiteKeys,
    case: &CaseKeys,
    workload: &Workload,
) -> Result<Catalogue> {
    let of_suite = Catalogue::default().with(source, &suite.derived, None)?;
    of_suite.with(source, &case.derived, Some(&[workload.outputs()]))
}

/// A suite's metric applies to the cases that can produce it, but there must be one.
pub(super) fn check_suite_metrics(source: Source, suite: &SuiteKeys, cells: &[Cell]) -> Result<()> {
    let outputs: Vec<Outputs> = cells.iter().map(|cell| cell.workload.outputs()).collect();
    let catalogue = Catalogue::default().with(source, &suite.derived, Some(&outputs))?;
    for name in suite.tolerance.iter().chain(&suite.objective).flat_map(ByMetric::keys) {
        let is_produced = |cell: &Cell| {
            // A slow consumer is excused from its suite's limits on speed, even as its only case.
            let outputs = cell.workload.outputs();
            let either = [outputs, Outputs { probe: None, ..outputs }];
            catalogue
                .look_up(name.get_ref())
                .is_some_and(|e| either.iter().any(|o| e.is_produced_by(*o)))
        };
        if !cells.iter().any(is_produced) {
            return Err(source.error(name, format!("no case of this suite can produce `{name}`")));
        }
    }
    Ok(())
}

/// The suite's entries that apply to this workload, then the case's.
fn entries<'a>(
    source: Source,
    of_suite: &'a Option<ByMetric>,
    of_case: &'a Option<ByMetric>,
    workload: &Workload,
    catalogue: &Catalogue,
) -> Result<Vec<(Metric, &'a Spanned<Value>)>> {
    let outputs = workload.outputs();
    let valid = catalogue.names(outputs);
    let valid = || valid.iter().map(String::as_str);
    let mut entries = Vec::new();
    for (table, is_own) in [(of_suite, false), (of_case, true)] {
        for (name, value) in table.iter().flatten() {
            let Some(entry) = catalogue.look_up(name.get_ref()) else {
                return Err(source.error(name, unknown("metric", name.get_ref(), valid())));
            };
            if entry.is_produced_by(outputs) {
                entries.push((entry.metric, value));
            } else if is_own && entry.is_produced_by(Outputs { limits: true, ..outputs }) {
                let fix = "give the case limits, such as `goodput = { e2el_ms = 2000 }`";
                return Err(source.error(name, format!("`{name}` counts good requests; {fix}")));
            } else if is_own {
                if let Some(why) = super::probe::why_not(&entry, outputs) {
                    return Err(source.error(name, format!("`{name}` {why}")));
                }
                let backend = workload.backend.name();
                let meant = super::nearest(name.get_ref(), valid()).unwrap_or_default();
                let message = format!(
                    "this `{backend}` case cannot produce `{name}`; did you mean `{meant}`?"
                );
                return Err(source.error(name, message));
            }
        }
    }
    Ok(entries)
}

fn role_for(metric: &Metric, value: &Value) -> Result<Role> {
    let role = role(value)?;
    ensure!(
        metric.better != Direction::Neither || role == Role::Informs,
        "`{}` is an amount, neither better nor worse; bound it with an objective instead",
        metric.name
    );
    Ok(role)
}

pub(super) fn role(value: &Value) -> Result<Role> {
    const FORMS: &str = r#"write a tolerance as "5%", "5% advisory" or "off""#;
    let text = value.as_str().context(FORMS)?.trim();
    if text == "off" {
        return Ok(Role::Informs);
    }
    let (number, kind) = text.split_once('%').context(FORMS)?;
    let percent = number.trim().parse::<f64>().ok().filter(|p| p.is_finite() && *p >= 0.0);
    let tolerance = percent.context(FORMS)? / 100.0;
    match kind.trim() {
        "" | "blocking" => Ok(Role::Blocking { tolerance }),
        "advisory" => Ok(Role::Advisory { tolerance }),
        _ => bail!(FORMS),
    }
}

pub(super) fn objective(metric: Metric, value: &Value) -> Result<Option<Objective>> {
    use Comparison::{Above, AtLeast, AtMost, Below};
    const FORMS: &str = r#"write an objective in the metric's unit, as "< 1", "<= 250", "> 20" or ">= 0.99", or "off""#;
    let text = value.as_str().context(FORMS)?.trim();
    if text == "off" {
        return Ok(None);
    }
    let read = |comparison: Comparison| {
        let limit: f64 = text.strip_prefix(&comparison.to_string())?.trim().parse().ok()?;
        limit.is_finite().then_some((comparison, limit))
    };
    let (comparison, limit) =
        [AtMost, Below, AtLeast, Above].into_iter().find_map(read).context(FORMS)?;
    Ok(Some(Objective { metric, comparison, limit }))
}

/// A metric that the command line names.
pub fn metric_named(name: &str) -> Result<metrics::Entry> {
    let valid = metrics::names(Outputs { text: true, audio: true, ..Outputs::default() });
    metrics::look_up(name)
        .with_context(|| unknown("metric", name, valid.iter().map(String::as_str)))
}
