//! The sentences of a comparison. Backticks mark names; the rest is plain text.

use std::collections::BTreeSet;

use super::{Comparison, FlagKind, Run};
use crate::report::figures::{self, count, name};
use crate::report::wording::SIMULATED;

const FLAGS_A_RUN: usize = 6;
const AHEAD: &str = "A run is ahead of another if its gain over it is beyond the noise, or one \
    metric is far better and none worse. Otherwise they are tied.";

pub fn title(comparison: &Comparison) -> String {
    let (runs, reference) = (comparison.runs.len(), name(&comparison.runs[0].label));
    let simulated = if comparison.runs.iter().all(|run| run.simulated) { " simulated" } else { "" };
    format!("{runs}{simulated} runs, with {reference} as the reference")
}

/// What to say if any run is simulated.
pub fn simulated(comparison: &Comparison) -> Option<String> {
    let simulated = comparison.runs.iter().filter(|run| run.simulated);
    match Vec::from_iter(simulated.map(|run| run.label.clone())).as_slice() {
        [] => None,
        all if all.len() == comparison.runs.len() => Some(SIMULATED.to_owned()),
        some => Some(format!("Of {}: {SIMULATED}", names(some))),
    }
}

pub fn headline(comparison: &Comparison) -> String {
    let ranked = comparison.in_order().into_iter().map(|(_, run)| run);
    let ranked = Vec::from_iter(ranked.filter(|run| run.rank.is_some()));
    let Some(leader) = ranked.first() else { return why_unranked(comparison).to_owned() };
    let (label, tied) = (name(&leader.label), names(&leader.tied_with));
    let gain = leader.gain.map_or(String::new(), |gain| {
        format!(", with a gain of {} over the reference", figures::change(gain))
    });
    let lead = match leader.tied_with.len() {
        0 => format!("{label} ranks first{gain}."),
        all if all + 1 == comparison.runs.len() && ranked.iter().all(|it| it.rank == Some(1)) => {
            "These runs cannot be told apart overall.".to_owned()
        }
        _ => format!("No run wins outright: {label} cannot be told apart overall from {tied}."),
    };
    let flagged = comparison.runs.iter().filter(|run| !run.flags.is_empty());
    match Vec::from_iter(flagged.map(|run| run.label.clone())).as_slice() {
        [] => lead,
        labels => format!("{lead} Flagged: {}.", names(labels)),
    }
}

fn why_unranked(comparison: &Comparison) -> &'static str {
    if comparison.runs[0].is_void() {
        "Nothing is ranked, and the reference is flagged: give a sound run first."
    } else if comparison.runs[1..].iter().all(Run::is_void) {
        "Nothing is ranked: every run but the reference is flagged."
    } else {
        "Nothing is ranked: the runs share no gated speed. Name one with `--metric`."
    }
}

/// What the ranking rests on, and how to read it.
pub fn ranking_key(comparison: &Comparison) -> Vec<String> {
    let ranked = comparison.rows().filter(|row| row.is_ranked);
    let metrics = Vec::from_iter(BTreeSet::from_iter(ranked.map(|row| row.metric.name.clone())));
    let cells = comparison.cells.iter().filter(|cell| cell.rows.iter().any(|row| row.is_ranked));
    if metrics.is_empty() {
        return Vec::new();
    }
    let cells = count(cells.count(), "cell");
    let is_held_back = |run: &Run| run.rank.is_some() && !run.flags.is_empty();
    let lines = [
        Some(format!("Gain is the geometric mean over {cells} of {}.", names(&metrics))),
        Some("More is better. Better and Worse count the metrics marked ✓ and ✕.".to_owned()),
        Some(AHEAD.to_owned()),
        comparison.runs.iter().any(is_held_back).then(|| {
            "A run with worse output or a missed objective comes after every run without."
                .to_owned()
        }),
    ];
    lines.into_iter().flatten().collect()
}

pub const CELLS_KEY: &str = "Under each value is its change from the reference, with its 95% \
    interval. ✓ better and ✕ worse beyond the noise; ! flagged.";

/// A sentence for each flag.
pub fn flags(run: &Run) -> Vec<String> {
    let label = name(&run.label);
    let line = |flag: &super::Flag| match &flag.cell {
        Some(cell) => format!("{label} in {}: {}", name(cell), flag.text),
        None => format!("{label}: {}", flag.text),
    };
    let mut flags = Vec::from_iter(&run.flags);
    flags.sort_by_key(|flag| (flag.kind == FlagKind::Missing, !flag.kind.voids()));
    let more = flags.len().saturating_sub(FLAGS_A_RUN);
    let rest = (more > 0).then(|| format!("{label}: and {more} more, in `--format json`"));
    flags.into_iter().take(FLAGS_A_RUN).map(line).chain(rest).collect()
}

/// Each kind once.
pub fn flag_words(run: &Run) -> String {
    let mut seen = BTreeSet::new();
    let words = run.flags.iter().map(|flag| match flag.kind {
        FlagKind::Simulated => "simulated against real",
        FlagKind::Hardware => "other hardware",
        FlagKind::Incomplete => "incomplete",
        FlagKind::Missing => "missing results",
        FlagKind::Workload => "other workload",
        FlagKind::Failed => "failed",
        FlagKind::Distorted => "distorted",
        FlagKind::Amount => "other output",
        FlagKind::Quality => "worse output",
        FlagKind::Objective => "missed objective",
    });
    Vec::from_iter(words.filter(|word| seen.insert(*word))).join(", ")
}

fn names(labels: &[String]) -> String {
    Vec::from_iter(labels.iter().map(|label| name(label))).join(", ")
}
