//! Each cell across the runs, and its figures.

use std::collections::BTreeSet;

use super::entrant::{Entrant, MeasuredCell};
use crate::config::{Role, Rule};
use crate::metrics::{self, Aspect, Direction, Metric};
use crate::record::Measurement;
use crate::report::compare::{Cell, Effect, Figure, FlagKind, Row, Run};
use crate::runs::differences;
use crate::upstream;
use crate::verdict::Difference;

/// Settings in upstream's files that shape the load, and are no part of a cell's name.
const LOAD_SETTINGS: [&str; 1] = ["burstiness"];

pub struct Lineup<'a> {
    pub id: &'a str,
    /// Those of any run; the earliest has the say on a metric's role.
    pub rules: Vec<Rule>,
    /// By run.
    pub measured: Vec<Option<&'a MeasuredCell>>,
    /// The metrics that the ranking rests on.
    pub ranked: BTreeSet<String>,
    /// By run, with derived metrics on one scale.
    passes: Vec<Vec<Measurement>>,
    /// By run, whether it did the first run's work on the same kind of server.
    is_alike: Vec<bool>,
}

/// In the order of the first run that has each.
pub fn line_up<'a>(entrants: &'a [Entrant], named: &[Metric]) -> Vec<Lineup<'a>> {
    let mut seen = BTreeSet::new();
    let cells = entrants.iter().flat_map(|entrant| &entrant.cells);
    let earliest = cells.filter(|cell| seen.insert(&cell.id));
    earliest.map(|cell| Lineup::new(cell, entrants, named)).collect()
}

impl<'a> Lineup<'a> {
    fn new(earliest: &'a MeasuredCell, entrants: &'a [Entrant], named: &[Metric]) -> Self {
        let measured = Vec::from_iter(entrants.iter().map(|entrant| entrant.cell(&earliest.id)));
        let asked = named.iter().map(|metric| Rule { metric: metric.clone(), role: Role::Informs });
        let own = measured.iter().flatten().flat_map(|cell| cell.policy.rules.clone());
        let mut seen = BTreeSet::new();
        let rules = own.chain(asked).filter(|rule| seen.insert(rule.metric.name.clone())).collect();
        let passes = |cell: &Option<&MeasuredCell>| {
            let mut passes = cell.map_or(Vec::new(), |cell| cell.passes.clone());
            passes.iter_mut().for_each(|pass| earliest.policy.derive(&mut pass.values));
            passes
        };
        let is_alike = |(entrant, cell): (&Entrant, &Option<&MeasuredCell>)| {
            entrant.manifest.simulated == entrants[0].manifest.simulated
                && measured[0].zip(*cell).is_some_and(|(a, b)| other_work(a, b).is_empty())
        };
        Self {
            id: &earliest.id,
            rules,
            ranked: BTreeSet::new(),
            passes: measured.iter().map(passes).collect(),
            is_alike: entrants.iter().zip(&measured).map(is_alike).collect(),
            measured,
        }
    }

    /// Of the run `other` from the run `first`, if both can be set against the reference.
    pub fn difference(&self, rule: &Rule, first: usize, other: usize) -> Option<Difference> {
        let are_alike = self.is_alike[first] && self.is_alike[other];
        Difference::between(rule, &self.passes[first], &self.passes[other]).filter(|_| are_alike)
    }

    /// A run's typical value, and the passes that it rests on.
    pub fn value(&self, rule: &Rule, run: usize) -> Option<(f64, usize)> {
        let alone = Difference::between(rule, &self.passes[run], &self.passes[run])?;
        Some((alone.values[0], alone.passes[0]))
    }

    pub fn cell(&self, runs: &[Run], named: &[Metric]) -> Cell {
        let row = |rule: &Rule| Row {
            metric: rule.metric.clone(),
            role: rule.role,
            is_ranked: self.ranked.contains(&rule.metric.name),
            figures: (0..runs.len()).map(|run| self.figure(rule, run, runs)).collect(),
        };
        let rows = self.rules.iter().filter(|rule| is_shown(rule, named)).map(row);
        let rows = rows.filter(|row| row.figures.iter().any(Option::is_some));
        Cell { id: self.id.to_owned(), rows: rows.collect() }
    }

    fn figure(&self, rule: &Rule, run: usize, runs: &[Run]) -> Option<Figure> {
        let Some(found) = self.difference(rule, 0, run).filter(|_| run > 0) else {
            let (value, passes) = self.value(rule, run)?;
            let effect = if run == 0 { Effect::Reference } else { Effect::NotComparable };
            return Some(Figure { value, passes, change: None, effect });
        };
        let mut flags = runs[run].flags_in(self.id);
        let is_void = [0, run].iter().any(|run| runs[*run].is_void_in(self.id));
        let effect = match found.is_better() {
            _ if found.has_moved => Effect::Moved,
            _ if is_void => Effect::NotComparable,
            _ if rule.metric.better == Direction::Neither => Effect::Same,
            None => Effect::Same,
            Some(false) => Effect::Worse,
            Some(true) if flags.any(|it| it.kind == FlagKind::Quality) => Effect::NotComparable,
            Some(true) => Effect::Better,
        };
        let (value, passes) = (found.values[1], found.passes[1]);
        Some(Figure { value, passes, change: Some(found.change), effect })
    }
}

/// What the sound is like takes six rows, so it is only told of when it moves.
fn is_shown(Rule { metric, role }: &Rule, named: &[Metric]) -> bool {
    match role {
        _ if !named.is_empty() => named.iter().any(|it| it.name == metric.name),
        Role::Blocking { .. } | Role::Advisory { .. } => true,
        Role::Amount => metrics::aspect_of(&metric.name) != Aspect::Character,
        Role::Informs => false,
    }
}

/// How the work of `other` differs, in words.
pub fn other_work(first: &MeasuredCell, other: &MeasuredCell) -> Vec<String> {
    let (mut before, mut after) = (first.work(), other.work());
    for name in LOAD_SETTINGS {
        let [ours, theirs] = [first, other].map(|cell| cell.settings.recorded.get(name).cloned());
        if let Some((ours, theirs)) = ours.zip(theirs) {
            before.insert(name.to_owned(), ours);
            after.insert(name.to_owned(), theirs);
        }
    }
    let inputs = first.settings.tokens[0].zip(other.settings.tokens[0]);
    let length = inputs.filter(|(a, b)| upstream::differ_in_length(*a, *b));
    let length = length.map(|(a, b)| format!("a prompt went from {a:.0} to {b:.0} tokens"));
    differences::of_workload(&before, &after).into_iter().chain(length).collect()
}
