//! Tolerances and objectives: the defaults, then the suite's, then the case's.

use anyhow::{Context, Result, bail, ensure};
use toml::Value;

use super::derived::Catalogue;
use super::schema::{ByMetric, CaseKeys, SuiteKeys};
use super::source::{Source, unknown};
use super::threshold::{objective, role};
use super::{Cell, Objective, Policy, Role, Rule, Workload};
use crate::metrics::{self, Direction, Metric, Outputs};

pub const DEFAULT_ROLE: Role = Role::Blocking { tolerance: 0.05 };

/// What decides which metrics a cell gates by default.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub outputs: Outputs,
    pub open_loop: bool,
    pub one_token: bool,
}

/// The tolerances and objectives that a suite writes down, and a case after it.
#[derive(Debug, Clone)]
pub struct Rules {
    /// The role of a metric that is gated by default.
    pub gated: Role,
    /// A later entry beats an earlier one, and `None` takes an objective back.
    tolerances: Vec<(Metric, Role)>,
    objectives: Vec<(Metric, Option<Objective>)>,
    catalogue: Catalogue,
}

impl Default for Rules {
    fn default() -> Self {
        let (tolerances, objectives) = (Vec::new(), Vec::new());
        Self { gated: DEFAULT_ROLE, tolerances, objectives, catalogue: Catalogue::default() }
    }
}

impl Rules {
    /// Without a case they are the suite's alone, for imported cells, which no case describes.
    pub(super) fn read(
        source: Source,
        suite: &SuiteKeys,
        cell: Option<(&CaseKeys, &Workload)>,
    ) -> Result<Self> {
        let (case, workload) = cell.unzip();
        let outputs = workload.map_or(Outputs::ALL, Workload::outputs);
        let own_default = case.and_then(|case| case.default_tolerance.as_ref());
        let default = own_default.or(suite.default_tolerance.as_ref());
        let mut rules = Self {
            gated: default.map_or(Ok(DEFAULT_ROLE), |value| source.read(value, role))?,
            catalogue: Catalogue::default().with(source, &suite.derived, None)?,
            ..Self::default()
        };
        let mut tables = vec![(&suite.tolerance, &suite.objective, None)];
        if let Some(case) = case {
            rules.catalogue = rules.catalogue.with(source, &case.derived, Some(&[outputs]))?;
            tables.push((&case.tolerance, &case.objective, workload));
        }
        for (tolerances, objectives, owner) in tables {
            let metric = |name| {
                source.read(name, |name: &String| metric(name, &rules.catalogue, outputs, owner))
            };
            for (name, value) in tolerances.iter().flatten() {
                let metric = metric(name)?;
                let role = source.read(value, |value| role_for(&metric, value))?;
                let role = if rules.is_unmeasured(&metric) { Role::Informs } else { role };
                rules.tolerances.push((metric, role));
            }
            for (name, value) in objectives.iter().flatten() {
                let metric = metric(name)?;
                let objective = source.read(value, |value| objective(metric.clone(), value))?;
                match rules.is_unmeasured(&metric) {
                    true => rules.tolerances.push((metric, Role::Informs)),
                    false => rules.objectives.push((metric, objective)),
                }
            }
        }
        Ok(rules)
    }

    /// An entry applies only where the cell can produce its metric.
    pub fn policy(&self, shape: Shape) -> Policy {
        let applies = |metric: &Metric| {
            let entry = self.catalogue.look_up(&metric.name);
            entry.is_some_and(|entry| entry.is_produced_by(shape.outputs))
        };
        let mut policy = with_defaults(shape, self.gated);
        for (metric, role) in self.tolerances.iter().filter(|(metric, _)| applies(metric)) {
            match policy.rules.iter_mut().find(|rule| rule.metric == *metric) {
                Some(rule) => rule.role = *role,
                None => policy.rules.push(Rule { metric: metric.clone(), role: *role }),
            }
        }
        for (metric, objective) in self.objectives.iter().filter(|(metric, _)| applies(metric)) {
            policy.objectives.retain(|earlier| earlier.metric != *metric);
            policy.objectives.extend(objective.clone());
        }
        self.catalogue.complete(&mut policy, shape.outputs);
        policy.rules.sort_by_key(|rule| match rule.role {
            Role::Blocking { .. } => 0,
            Role::Advisory { .. } => 1,
            Role::Amount => 2,
            Role::Informs => 3,
        });
        policy
    }

    fn is_unmeasured(&self, metric: &Metric) -> bool {
        self.catalogue.look_up(&metric.name).is_some_and(|entry| entry.why_unmeasured().is_some())
    }

    /// Whether this metric is given a tolerance by name.
    pub fn gates(&self, metric: &Metric) -> bool {
        let last = self.tolerances.iter().rfind(|(named, _)| named == metric);
        last.is_some_and(|(_, role)| *role != Role::Informs)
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

/// The metric that a table names. A case's own must be one that the `owner` produces.
fn metric(
    name: &str,
    catalogue: &Catalogue,
    outputs: Outputs,
    owner: Option<&Workload>,
) -> Result<Metric> {
    let Some(entry) = catalogue.look_up(name) else {
        bail!(unknown("metric", name, catalogue.names(outputs).iter().map(String::as_str)));
    };
    let Some(owner) = owner.filter(|_| !entry.is_produced_by(outputs)) else {
        return Ok(entry.metric);
    };
    if entry.is_produced_by(Outputs { limits: true, ..outputs }) {
        let fix = "give the case limits, such as `goodput = { e2el_ms = 2000 }`";
        bail!("`{name}` counts good requests; {fix}");
    }
    if let Some(why) = super::probe::why_not(&entry, outputs) {
        bail!("`{name}` {why}");
    }
    let valid = catalogue.names(outputs);
    let meant = super::nearest(name, valid.iter().map(String::as_str)).unwrap_or_default();
    bail!("this `{}` case cannot produce `{name}`; did you mean `{meant}`?", owner.backend.name())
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

/// A metric that the command line names.
pub fn metric_named(name: &str) -> Result<metrics::Entry> {
    let valid = metrics::names(Outputs { text: true, audio: true, ..Outputs::default() });
    metrics::look_up(name)
        .with_context(|| unknown("metric", name, valid.iter().map(String::as_str)))
}
