//! What a cell's report shows beside its verdict: stages, the server's figures and references.

use crate::config::PublishedFigure;
use crate::metrics;
use crate::record::{Measurement, Purpose, medians};
use crate::report::{Explanation, Figure, ReferenceFigure};
use crate::verdict::{self, Basis, Breakdown, CellEvidence, CellOutcome, Sides, Verdict};

pub fn explanation(
    outcome: &CellOutcome,
    evidence: &CellEvidence,
    references: &[PublishedFigure],
    simulated: bool,
) -> Explanation {
    let of = |taken: &[&Measurement]| medians(taken.iter().map(|taken| &taken.values));
    let base = Vec::from_iter(evidence.taken_for(Purpose::Base));
    let ours = Vec::from_iter(evidence.of_candidate());
    let (basis, before) = match base.is_empty() {
        true => (Basis::Baseline, medians(evidence.reference.iter().map(|r| &r.values))),
        false => (Basis::BaseBuild, of(&base)),
    };
    let now = of(&ours);
    let sides = Sides { basis, before: &before, now: &now };
    let names = ours.iter().map(|taken| &taken.stages).max_by_key(|names| names.len());
    let breakdown = names.and_then(|names| Breakdown::new(names, sides));
    let beside = |reference: &PublishedFigure| ReferenceFigure {
        now: now.get(&reference.metric.name).copied().filter(|_| !simulated),
        reference: reference.clone(),
    };
    Explanation {
        culprit: (breakdown.as_ref().filter(|_| outcome.verdict == Verdict::Regressed))
            .and_then(|breakdown| verdict::culprit(&outcome.findings, breakdown, sides)),
        breakdown,
        server_figures: now.iter().filter_map(|(name, value)| figure(name, *value)).collect(),
        references: references.iter().map(beside).collect(),
    }
}

fn figure(name: &str, value: f64) -> Option<Figure> {
    let is_servers = ["server_", "median_stage_", "median_partial_steady_rtf"];
    let name = is_servers.iter().any(|start| name.starts_with(start)).then_some(name)?;
    Some(Figure { name: name.to_owned(), value, unit: metrics::look_up(name)?.metric.unit })
}
