//! The sentences and rows that a history's renderers share.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Change, Effect, Moment, Move, Point, Run, Series, State, Suite};
use crate::console::one_line;
use crate::report::figures::{self, count};
use crate::stats::LASTING_RUNS;

pub const DRIFTS: &str = "Slow drift, with no one run to blame";
pub const TROUBLES: &str = "Failed or unfinished, and not counted";
pub const SKIPPED: &str = "Unreadable, and left out";
pub const MOVE_HEADINGS: [&str; 6] = ["Cell", "Metric", "Before", "After", "Change", ""];

/// How many runs there are, and from when to when.
pub fn span(suite: &Suite) -> String {
    let ends = suite.runs.first().zip(suite.runs.last());
    let ends = ends.map_or(String::new(), |(a, b)| format!(", {} to {}", day(a.date), day(b.date)));
    count(suite.runs.len(), "run") + &ends
}

pub fn summary(suite: &Suite) -> String {
    let worse = suite.changes.iter().filter(|change| change.has(Effect::Worse)).count();
    if suite.series.iter().all(|series| series.noise.is_none()) {
        format!("Too few runs to look for changes: a cell needs {}.", 2 * LASTING_RUNS)
    } else if suite.changes.is_empty() {
        "No lasting change.".to_owned()
    } else {
        format!("{}, {worse} for the worse.", count(suite.changes.len(), "lasting change"))
    }
}

pub fn change(change: &Change) -> String {
    let what = match (change.has(Effect::Worse), change.has(Effect::Better)) {
        (true, false) => "WORSE",
        (true, true) => "WORSE in some metrics, better in others,",
        (false, true) => "Better",
        (false, false) => "Another amount of output",
    };
    let cells: BTreeSet<&str> = change.moves.iter().map(|moved| moved.cell.as_str()).collect();
    format!("{what} from {}, in {}", day(change.date), count(cells.len(), "cell"))
}

/// The runs between which a change came.
pub fn bounds(change: &Change) -> Vec<String> {
    let (before, after) = match change.has(Effect::Worse) {
        true => ("Last good", "first bad"),
        false => ("Last before", "first after"),
    };
    let (old, new) = (&change.last_before, &change.first_after);
    let mut lines = vec![format!("{before} {}, {after} {}", moment(old), moment(new))];
    lines.extend((old.commit.is_some() && old.commit == new.commit).then(|| {
        "The commit is the same: look at the machine, the driver and the dependencies.".to_owned()
    }));
    lines
}

pub fn columns(moved: &Move) -> [String; 6] {
    let [before, after] =
        [moved.before, moved.after].map(|value| figures::value(value, &moved.metric.unit));
    let effect = match moved.effect {
        Effect::Worse => "worse",
        Effect::Moved => "moved",
        Effect::Better => "better",
    };
    let (cell, metric) = (moved.cell.clone(), moved.metric.name.clone());
    let change = figures::difference(&moved.metric, moved.before, moved.after);
    [
        cell,
        metric,
        before,
        after,
        change.unwrap_or_else(|| figures::delta(moved.change)),
        effect.to_owned(),
    ]
}

/// Each with a remark on when it was, the worst first.
pub fn drifts(suite: &Suite) -> Vec<(Move, String)> {
    let mut found = Vec::new();
    for series in &suite.series {
        for segment in series.segments.iter().filter(|segment| segment.drift.is_some()) {
            let [from, to] =
                [segment.first_point, segment.last_point].map(|at| day(series.points[at].date));
            let moved = Move::new(series, segment.first_value, segment.last_value);
            found.push((moved, format!(", {from} to {to}")));
        }
    }
    found.sort_by(|(a, _), (b, _)| a.effect.cmp(&b.effect).then(b.size().total_cmp(&a.size())));
    found
}

/// Two titled lists, with a line for each run that has spikes.
pub fn spikes(suite: &Suite) -> [(&'static str, Vec<String>); 2] {
    let mut by_run: BTreeMap<usize, Vec<(&Series, &Point, f64)>> = BTreeMap::new();
    for series in &suite.series {
        for (point, spike) in series.points.iter().filter_map(|point| Some((point, point.spike?))) {
            by_run.entry(point.run).or_default().push((series, point, spike));
        }
    }
    let (mut recent, mut past) = (Vec::new(), Vec::new());
    for spikes in by_run.values().rev() {
        let size = |spike: f64| spike.ln_1p().abs();
        let Some((series, point, spike)) =
            spikes.iter().max_by(|a, b| size(a.2).total_cmp(&size(b.2)))
        else {
            continue;
        };
        let cells: BTreeSet<&str> =
            spikes.iter().map(|(series, ..)| series.cell.as_str()).collect();
        let line = format!(
            "{}: {}; most of all {} {} {}",
            moment_of(point),
            count(cells.len(), "cell"),
            one_line(&series.cell),
            series.metric.name,
            figures::delta(*spike)
        );
        let mut later = series.points.iter().filter(|p| p.run > point.run && p.value.is_some());
        let has_passed = later.any(|later| later.spike.is_none());
        if has_passed { past.push((cells.len(), line)) } else { recent.push(line) }
    }
    past.sort_by_key(|(cells, _)| std::cmp::Reverse(*cells));
    [
        ("Far off in the latest runs; too early to say whether it lasts", recent),
        ("Spikes that passed, the widest first", past.into_iter().map(|(_, line)| line).collect()),
    ]
}

pub fn troubles(suite: &Suite) -> Vec<String> {
    let line = |run: &Run| {
        let what = if run.state == State::Unfinished { "unfinished: " } else { "" };
        Some(format!("{}: {what}{}", day(run.date), one_line(run.reason.as_ref()?)))
    };
    suite.runs.iter().rev().filter_map(line).collect()
}

/// The name of a series' cell.
pub fn cell(suite: &Suite, series: &Series) -> String {
    let newest = suite.series.iter().find(|other| other.cell == series.cell);
    let is_earlier = newest.is_some_and(|newest| newest.workload != series.workload);
    format!("{}{}", series.cell, if is_earlier { " (earlier workload)" } else { "" })
}

pub fn moment_of(point: &Point) -> String {
    moment(&Moment { date: point.date, commit: point.commit.clone() })
}

fn moment(moment: &Moment) -> String {
    let commit =
        moment.commit.as_deref().map(|commit| format!(" ({})", figures::short_commit(commit)));
    day(moment.date) + &commit.unwrap_or_default()
}

pub fn day(date: Timestamp) -> String {
    date.strftime("%F").to_string()
}
