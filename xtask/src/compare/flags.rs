//! What keeps a run's figures from being taken at face value.

use super::cells::{Lineup, other_work};
use super::entrant::{Entrant, MeasuredCell};
use crate::config::{Role, Rule};
use crate::judge::Flaw;
use crate::metrics::{self, Aspect};
use crate::report::compare::{Flag, FlagKind, Run};
use crate::report::figures::{name, value};

/// Those of the run as a whole, and then those of each cell.
pub fn of(run: usize, entrants: &[Entrant], lineups: &[Lineup]) -> Vec<Flag> {
    let (first, entrant) = (&entrants[0], &entrants[run]);
    let whole = [other_machine(first, entrant), incomplete(entrant)];
    let whole = whole.into_iter().flatten().map(|(kind, text)| Flag { kind, cell: None, text });
    let of_cell = |lineup: &Lineup| {
        let flag = |(kind, text)| Flag { kind, cell: Some(lineup.id.to_owned()), text };
        Vec::from_iter(in_cell(run, entrants, lineup).into_iter().map(flag))
    };
    whole.chain(lineups.iter().flat_map(of_cell)).collect()
}

/// Holds each run's stutter and scores against those of every sound run, so that the reference
/// cannot win by them either.
pub fn add_worse_output(runs: &mut [Run], lineups: &[Lineup]) {
    let sound = Vec::from_iter((0..runs.len()).filter(|run| !runs[*run].is_void()));
    for &run in &sound {
        let of_cell = |lineup: &Lineup| {
            let mut rivals = sound.iter().filter(|rival| **rival != run);
            let text = rivals.find_map(|&it| worse_output(lineup, run, it, &runs[it].label))?;
            Some(Flag { kind: FlagKind::Quality, cell: Some(lineup.id.to_owned()), text })
        };
        let flags = Vec::from_iter(lineups.iter().filter_map(of_cell));
        runs[run].flags.extend(flags);
    }
}

fn worse_output(lineup: &Lineup, run: usize, rival: usize, label: &str) -> Option<String> {
    lineup.rules.iter().find_map(|rule| {
        let found = lineup.difference(rule, rival, run).filter(|found| found.sounds_worse)?;
        let [theirs, own] = found.values.map(|it| value(it, &rule.metric.unit));
        let (metric, label) = (name(&rule.metric.name), name(label));
        Some(format!("worse output: {metric} is {own}, against {theirs} in {label}"))
    })
}

type Reason = (FlagKind, String);

fn other_machine(first: &Entrant, other: &Entrant) -> Option<Reason> {
    let (first, other) = (&first.manifest, &other.manifest);
    if first.simulated != other.simulated {
        let text = match other.simulated {
            true => "it is simulated, and the reference is not",
            false => "the reference is simulated, and it is not",
        };
        return Some((FlagKind::Simulated, text.to_owned()));
    }
    let (ours, theirs) = (name(&other.hardware), name(&first.hardware));
    (first.hardware != other.hardware)
        .then(|| (FlagKind::Hardware, format!("it ran on {ours}, and the reference on {theirs}")))
}

fn incomplete(entrant: &Entrant) -> Option<Reason> {
    // A budget mostly ends during repeats, and any cell that it cost is flagged by itself.
    let is_cut_short = |flaw: &&Flaw| match flaw {
        Flaw::Unfinished(_) => entrant.manifest.progress.is_error(),
        _ => matches!(flaw, Flaw::NotWhole(_) | Flaw::Empty),
    };
    let text = entrant.flaws.iter().find(is_cut_short)?.to_string();
    Some((FlagKind::Incomplete, text.trim_end_matches('.').to_owned()))
}

fn in_cell(run: usize, entrants: &[Entrant], lineup: &Lineup) -> Vec<Reason> {
    let (first, cell) = match (lineup.measured[0], lineup.measured[run]) {
        (Some(_), None) => return vec![(FlagKind::Missing, "not measured".to_owned())],
        (None, None) => return Vec::new(),
        (first, Some(cell)) => (first, cell),
    };
    let fault = |run: usize| {
        let measured = lineup.measured[run]?;
        entrants[run].flaws.iter().find_map(|flaw| own_fault(flaw, measured))
    };
    let mut reasons = Vec::from_iter(fault(run));
    // A failure on either side explains whatever else is odd about the cell.
    let has_failed = [0, run].into_iter().filter_map(fault).any(|it| it.0 == FlagKind::Failed);
    let Some(first) = first.filter(|_| run > 0 && !has_failed) else { return reasons };
    let changes = other_work(first, cell);
    let is_scored =
        lineup.rules.iter().any(|it| metrics::aspect_of(&it.metric.name) == Aspect::Score);
    let [ours, theirs] = [run, 0].map(|it| &entrants[it].manifest.setup);
    let scoring = ours.other_scoring(theirs, lineup.id).filter(|_| is_scored && changes.is_empty());
    reasons.extend(scoring.map(|what| (FlagKind::Workload, format!("scored by {what}"))));
    if changes.is_empty() {
        reasons.extend(lineup.rules.iter().filter_map(|rule| other_output(rule, run, lineup)));
    } else {
        reasons.push((FlagKind::Workload, format!("another workload: {}", changes.join(", "))));
    }
    reasons
}

fn own_fault(flaw: &Flaw, measured: &MeasuredCell) -> Option<Reason> {
    let (cell, kind, text) = match flaw {
        Flaw::Failed { cell, reason } => (cell, FlagKind::Failed, reason.clone()),
        Flaw::MissedObjective { cell, reason } => (cell, FlagKind::Objective, reason.clone()),
        Flaw::Distorted { cell, how } => {
            (cell, FlagKind::Distorted, format!("the load generator {how}"))
        }
        _ => return None,
    };
    (*cell == measured.own_id).then_some((kind, text))
}

fn other_output(rule: &Rule, run: usize, lineup: &Lineup) -> Option<Reason> {
    let (metric, shown) = (&rule.metric, name(&rule.metric.name));
    let Some(found) = lineup.difference(rule, 0, run) else {
        let aspect = metrics::aspect_of(&metric.name);
        // Older runs know nothing of the sound, but none may drop its amount or its score.
        let is_owed = matches!(
            (rule.role, aspect),
            (Role::Amount, Aspect::Plain) | (Role::Blocking { .. }, Aspect::Score)
        );
        let is_lost = lineup.value(rule, 0).is_some() && lineup.value(rule, run).is_none();
        return (is_owed && is_lost).then(|| (FlagKind::Missing, format!("{shown} is missing")));
    };
    let [before, after] = found.values.map(|it| value(it, &metric.unit));
    let text = format!("other output: {shown} went from {before} to {after}");
    found.has_moved.then_some((FlagKind::Amount, text))
}
