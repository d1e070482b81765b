//! Numbers in, outcome out. This file holds the fixtures; each rule's tests are in a file beside it.

mod base_build;
mod distortion;
mod one_pass;
mod repeats;
mod soundness;

use super::*;
use crate::config::{Policy, Role, Rule};
use crate::metrics::{Direction, Metric};
use crate::record::{Measurement, Purpose, Values};

const TTFP: &str = "median_audio_ttfp_ms";
const RTF: &str = "median_audio_rtf";
const THROUGHPUT: &str = "audio_throughput";
const DURATION: &str = "mean_audio_duration_s";

/// Twelve runs that vary by about 1.5%.
const QUIET: [f64; 12] = [1.0, 1.02, 0.98, 1.01, 0.99, 1.0, 1.02, 0.98, 1.01, 0.99, 1.02, 0.98];

fn metric(name: &str) -> Metric {
    let better = match name {
        THROUGHPUT => Direction::Higher,
        DURATION => Direction::Neither,
        _ => Direction::Lower,
    };
    Metric { name: name.into(), unit: String::new(), better, floor: 0.0 }
}

/// A run that is `slowness` times as slow as usual in every way.
fn run(slowness: f64) -> Values {
    let speeds = [(TTFP, 100.0 * slowness), (RTF, 0.5 * slowness), (THROUGHPUT, 8.0 / slowness)];
    speeds.into_iter().chain([(DURATION, 5.0)]).map(|(name, value)| (name.into(), value)).collect()
}

fn with(mut values: Values, name: &str, value: f64) -> Values {
    values.insert(name.into(), value);
    values
}

/// A speech cell at a 5% tolerance, whose baseline runs each come from a job of their own.
fn cell(baseline: &[f64]) -> CellEvidence {
    let rule = |name, role| Rule { metric: metric(name), role };
    let speeds = [TTFP, RTF, THROUGHPUT].map(|name| rule(name, Role::Blocking { tolerance: 0.05 }));
    let rules = speeds.into_iter().chain([rule(DURATION, Role::Amount)]).collect();
    let stored = |(job, slowness): (usize, &f64)| ReferenceRun {
        job: job.to_string(),
        values: run(*slowness),
    };
    CellEvidence {
        id: "c1".into(),
        policy: Policy { rules, ..Policy::default() },
        reference: baseline.iter().enumerate().map(stored).collect(),
        measurements: Vec::new(),
    }
}

fn in_one_job(mut cell: CellEvidence) -> CellEvidence {
    cell.reference.iter_mut().for_each(|run| run.job = "only".into());
    cell
}

fn taken(values: Values) -> Measurement {
    Measurement { completed: 40, values, ..Measurement::default() }
}

/// A server whose starts are this slow in turn, and then start over.
fn server(slowness: &[f64]) -> Vec<Measurement> {
    slowness.iter().map(|slowness| taken(run(*slowness))).collect()
}

struct Gated {
    evidence: Evidence,
    steps: Vec<Step>,
    outcome: Outcome,
}

/// Runs the gate's loop on one cell. With no `base` measurements there is no base build.
fn gate(cell: CellEvidence, candidate: &[Measurement], base: &[Measurement]) -> Gated {
    let means = if base.is_empty() { Confirmation::Repeats } else { Confirmation::BaseBuild };
    let mut evidence = Evidence { means, cells: vec![cell] };
    let (mut candidate, mut base) = (candidate.iter().cycle(), base.iter().cycle());
    let mut steps = Vec::new();
    while let Some(step) = next_step(&evidence) {
        let purposes: &[Purpose] = match step {
            Step::Screen { .. } => &[Purpose::Screen],
            Step::Repeat { .. } => &[Purpose::Repeat],
            Step::Compare { .. } => &[Purpose::Base, Purpose::Candidate],
        };
        for &purpose in purposes {
            let next = if purpose == Purpose::Base { base.next() } else { candidate.next() };
            evidence.cells[0].measurements.push(Measurement { purpose, ..next.unwrap().clone() });
        }
        steps.push(step);
        assert!(steps.len() < 30, "the loop does not end");
    }
    Gated { outcome: judge(&evidence), evidence, steps }
}

impl Gated {
    fn verdict(&self) -> Verdict {
        self.outcome.verdict
    }

    fn reason(&self) -> &str {
        &self.outcome.cells[0].reason
    }

    fn finding(&self, name: &str) -> &Finding {
        self.outcome.cells[0].findings.iter().find(|found| found.metric.name == name).unwrap()
    }

    fn notes(&self, words: &str) -> bool {
        self.outcome.notes.iter().any(|note| note.contains(words))
    }

    /// The outcome had the budget run out after this many measurements.
    fn cut_short(&self, measurements: usize) -> Outcome {
        let mut evidence = self.evidence.clone();
        evidence.cells[0].measurements.truncate(measurements);
        judge(&evidence)
    }
}

/// Four requests spread by ±25%.
fn four_requests(slowness: f64) -> Measurement {
    let mut values = run(slowness);
    for series in ["audio_ttfp_ms", "audio_rtf", "e2el_ms"] {
        values.extend([(format!("mean_{series}"), 1.0), (format!("std_{series}"), 0.2)]);
    }
    Measurement { completed: 4, ..taken(values) }
}
