//! The order of the runs, and which of them cannot be told apart.

use std::collections::BTreeSet;

use super::cells::Lineup;
use crate::config::Rule;
use crate::metrics::{self, Aspect, Direction, Metric};
use crate::report::compare::Run;
use crate::verdict::Overall;

/// Gives each sound run its rank, and each cell the metrics that count. Returns those that would
/// have counted, had every such run measured them.
pub fn rank(runs: &mut [Run], lineups: &mut [Lineup], named: &[Metric]) -> BTreeSet<String> {
    let sound = Vec::from_iter((0..runs.len()).filter(|run| !runs[*run].is_void()));
    if sound.len() < 2 {
        return BTreeSet::new();
    }
    // Where the reference is void there is nothing to hold the others' output against.
    let counted = lineups.iter_mut().filter(|it| it.measured[0].is_some());
    let counted = counted.filter(|lineup| !runs[0].is_void_in(lineup.id));
    let left_out = counted.flat_map(|lineup| choose_metrics(lineup, &sound, named)).collect();
    for &run in &sound {
        let Some(against_first) = overall(lineups, 0, run) else { continue };
        let others = sound.iter().copied().filter(|other| *other != run);
        let standings = Vec::from_iter(others.map(|it| (it, is_ahead(it, run, runs, lineups))));
        let tied = standings.iter().filter(|(_, is_ahead)| is_ahead.is_none());
        runs[run].tied_with = tied.map(|(other, _)| runs[*other].label.clone()).collect();
        runs[run].rank = Some(1 + standings.iter().filter(|(_, it)| *it == Some(true)).count());
        runs[run].gain = (run > 0).then_some(against_first.gain);
    }
    left_out
}

/// Returns the metrics that some of the `sound` runs lack.
fn choose_metrics(lineup: &mut Lineup, sound: &[usize], named: &[Metric]) -> Vec<String> {
    let (mut shared, mut partial) = (BTreeSet::new(), Vec::new());
    for rule in lineup.rules.iter().filter(|rule| could_rank(rule, named)) {
        let has = |run: &usize| lineup.value(rule, *run).is_some();
        if has(&0) && sound.iter().all(has) {
            shared.insert(rule.metric.name.clone());
        } else if sound.iter().any(has) {
            partial.push(rule.metric.name.clone());
        }
    }
    // First audio counts once, and as it is heard: sooner bytes of silence are no gain.
    let refined = Vec::from_iter(shared.iter().filter_map(|name| metrics::forerunner(name)));
    shared.retain(|name| !named.is_empty() || !refined.contains(&name.as_str()));
    lineup.ranked = shared;
    partial
}

/// A stutter or a score is no speed to be traded against others. It flags a run instead.
fn could_rank(Rule { metric, role }: &Rule, named: &[Metric]) -> bool {
    let is_chosen = match named.is_empty() {
        true => {
            role.tolerance().is_some()
                && matches!(metrics::aspect_of(&metric.name), Aspect::Plain | Aspect::Onset)
        }
        false => named.iter().any(|it| it.name == metric.name),
    };
    is_chosen && metric.better != Direction::Neither
}

/// `None` when that cannot be told. Any flag puts a run behind all that have none.
fn is_ahead(run: usize, of: usize, runs: &[Run], lineups: &[Lineup]) -> Option<bool> {
    let [is_clean, other_is_clean] = [run, of].map(|it| runs[it].flags.is_empty());
    if is_clean != other_is_clean {
        return Some(is_clean);
    }
    // The earlier is the reference both ways round, so that the two answers agree.
    let later_is_ahead = overall(lineups, run.min(of), run.max(of))?.is_ahead?;
    Some(later_is_ahead == (run > of))
}

fn overall(lineups: &[Lineup], first: usize, other: usize) -> Option<Overall> {
    let differences = lineups.iter().flat_map(|lineup| {
        let ranked = lineup.rules.iter().filter(|rule| lineup.ranked.contains(&rule.metric.name));
        ranked.filter_map(move |rule| lineup.difference(rule, first, other))
    });
    Overall::of(&Vec::from_iter(differences))
}
