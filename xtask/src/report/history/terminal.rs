//! A history for a terminal: the findings first, then a line for each cell or series.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{Change, Effect, History, Moment, Move, Point, Series, State, Suite};
use crate::report::console::{one_line, table};
use crate::report::figures::{self, count};
use crate::stats::{LASTING_RUNS, Sample};

/// A list is cut after this many lines; the JSON has the rest.
const MOST_LINES: usize = 6;
/// With more series than this, each cell shows only its most eventful.
const MOST_TRENDS: usize = 24;
const SPARK_WIDTH: usize = 40;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// A sparkline spans at least this much, so that a steady series looks steady.
const LEAST_SPAN: f64 = 0.2;

pub fn terminal(history: &History) -> String {
    let mut sections: Vec<String> = history.suites.iter().flat_map(sections).collect();
    let skipped = history.skipped.iter().map(|skip| format!("  {}", one_line(&skip.path)));
    sections.push(titled("Unreadable, and left out", skipped.collect()));
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

fn sections(suite: &Suite) -> Vec<String> {
    let mut sections = vec![heading(suite)];
    sections.extend(suite.changes.iter().map(change));
    sections.extend([drifts(suite), spikes(suite), troubles(suite), trends(suite)]);
    sections
}

fn heading(suite: &Suite) -> String {
    let simulated = if suite.simulated { " (simulated)" } else { "" };
    let span = suite.runs.first().zip(suite.runs.last());
    let span = span.map_or(String::new(), |(a, b)| format!(", {} to {}", day(a.date), day(b.date)));
    let worse = suite.changes.iter().filter(|change| has(change, Effect::Worse)).count();
    let summary = if suite.series.iter().all(|series| series.noise.is_none()) {
        format!("Too few runs to look for changes: a cell needs {}.", 2 * LASTING_RUNS)
    } else if suite.changes.is_empty() {
        "No lasting change.".to_owned()
    } else {
        format!("{}, {worse} for the worse.", count(suite.changes.len(), "lasting change"))
    };
    let runs = count(suite.runs.len(), "run");
    format!(
        "{} on {}{simulated}: {runs}{span}\n{summary}",
        one_line(&suite.suite),
        one_line(&suite.hardware)
    )
}

fn has(change: &Change, effect: Effect) -> bool {
    change.moves.iter().any(|moved| moved.effect == effect)
}

fn change(change: &Change) -> String {
    let (what, before, after) = match (has(change, Effect::Worse), has(change, Effect::Better)) {
        (true, false) => ("WORSE", "Last good", "first bad"),
        (true, true) => ("WORSE in some metrics, better in others,", "Last good", "first bad"),
        (false, true) => ("Better", "Last before", "first after"),
        (false, false) => ("Another amount of output", "Last before", "first after"),
    };
    let cells: BTreeSet<&str> = change.moves.iter().map(|moved| moved.cell.as_str()).collect();
    let (old, new) = (&change.last_before, &change.first_after);
    let mut lines = vec![
        format!("{what} from {}, in {}", day(change.date), count(cells.len(), "cell")),
        moves(change.moves.iter().map(|moved| (moved, String::new())).collect()),
        format!("  {before} {}, {after} {}", moment(old), moment(new)),
    ];
    if old.commit.is_some() && old.commit == new.commit {
        lines.push(
            "  The commit is the same: look at the machine, the driver and the dependencies."
                .to_owned(),
        );
    }
    lines.extend(change.bisect.iter().map(|command| format!("  {command}")));
    lines.join("\n")
}

fn moves(moves: Vec<(&Move, String)>) -> String {
    let row = |(moved, remark): &(&Move, String)| {
        let [before, after] =
            [moved.before, moved.after].map(|v| figures::value(v, &moved.metric.unit));
        let effect = match moved.effect {
            Effect::Worse => "worse",
            Effect::Moved => "moved",
            Effect::Better => "better",
        };
        let (cell, metric) = (moved.cell.clone(), moved.metric.name.clone());
        vec![cell, metric, before, after, figures::delta(moved.change), format!("{effect}{remark}")]
    };
    let rows = moves.iter().take(MOST_LINES).map(row);
    let mut lines = vec![table(&["Cell", "Metric", "Before", "After", "Change", ""], rows, 2..5)];
    lines.extend(more(moves.len()));
    lines.join("\n")
}

fn drifts(suite: &Suite) -> String {
    let mut found = Vec::new();
    for series in &suite.series {
        for segment in series.segments.iter().filter(|segment| segment.drift.is_some()) {
            let [from, to] =
                [segment.first_point, segment.last_point].map(|at| day(series.points[at].date));
            let moved = Move::new(series, segment.first_value, segment.last_value);
            found.push((moved, format!(", {from} to {to}")));
        }
    }
    if found.is_empty() {
        return String::new();
    }
    found.sort_by(|(a, _), (b, _)| a.effect.cmp(&b.effect).then(b.size().total_cmp(&a.size())));
    let found = found.iter().map(|(moved, span)| (moved, span.clone())).collect();
    format!("Slow drift, with no one run to blame\n{}", moves(found))
}

fn spikes(suite: &Suite) -> String {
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
            "  {}: {}; most of all {} {} {}",
            moment(&Moment { date: point.date, commit: point.commit.clone() }),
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
    let lists = [
        titled("Far off in the latest runs; too early to say whether it lasts", recent),
        titled(
            "Spikes that passed, the widest first",
            past.into_iter().map(|(_, line)| line).collect(),
        ),
    ];
    lists.join("\n\n").trim().to_owned()
}

fn troubles(suite: &Suite) -> String {
    let line = |run: &super::Run| {
        let what = if run.state == State::Unfinished { "unfinished: " } else { "" };
        Some(format!("  {}: {what}{}", day(run.date), one_line(run.reason.as_ref()?)))
    };
    titled(
        "Failed or unfinished, and not counted",
        suite.runs.iter().rev().filter_map(line).collect(),
    )
}

fn trends(suite: &Suite) -> String {
    let is_brief = suite.series.len() > MOST_TRENDS;
    let same_cell = |a: &Series, b: &Series| (&a.cell, &a.workload) == (&b.cell, &b.workload);
    let mut rows = Vec::new();
    for cell in suite.series.chunk_by(same_cell) {
        let eventful = cell.iter().rev().max_by(|a, b| reach(a).total_cmp(&reach(b)));
        let shown = if is_brief { Vec::from_iter(eventful) } else { cell.iter().collect() };
        let newest = suite.series.iter().find(|series| series.cell == cell[0].cell);
        let is_earlier = newest.is_some_and(|newest| newest.workload != cell[0].workload);
        let name =
            format!("{}{}", cell[0].cell, if is_earlier { " (earlier workload)" } else { "" });
        for (index, series) in shown.into_iter().enumerate() {
            let latest = series.points.iter().rev().find_map(|point| point.value);
            let overall = series.segments.first().zip(series.segments.last());
            let overall =
                overall.map(|(a, b)| Move::new(series, a.first_value, b.last_value).change);
            rows.push(vec![
                if index == 0 { name.clone() } else { String::new() },
                series.metric.name.clone(),
                sparkline(series),
                figures::optional(latest, &series.metric.unit),
                overall
                    .filter(|_| reach(series) > 0.0)
                    .map_or(figures::ABSENT.to_owned(), figures::delta),
                series.noise.map_or(figures::ABSENT.to_owned(), figures::percent),
            ]);
        }
    }
    if rows.is_empty() {
        return String::new();
    }
    let hint = if is_brief { ", one metric a cell; --case shows the others" } else { "" };
    let table =
        table(&["Cell", "Metric", "Oldest to newest", "Latest", "Overall", "Noise"], rows, 3..6);
    format!("Trends{hint}\n{table}")
}

/// How far apart its highest and lowest lasting levels are.
fn reach(series: &Series) -> f64 {
    let ends = series.segments.iter().flat_map(|segment| [segment.first_value, segment.last_value]);
    Sample::new(ends).map_or(0.0, |ends| Move::new(series, ends.min(), ends.max()).size())
}

/// Spikes are marked rather than drawn, since one would flatten all the rest.
fn sparkline(series: &Series) -> String {
    let level = |point: &Point| {
        point
            .value
            .filter(|_| point.spike.is_none())
            .map(|value| (value + series.metric.floor).ln())
    };
    let Some(all) = Sample::new(series.points.iter().filter_map(level)) else {
        return String::new();
    };
    let (middle, span) = (all.min().midpoint(all.max()), (all.max() - all.min()).max(LEAST_SPAN));
    let glyph = |points: &[Point]| match Sample::new(points.iter().filter_map(level)) {
        Some(levels) => {
            let height = ((levels.median() - middle) / span + 0.5) * BARS.len() as f64;
            BARS[(height as usize).min(BARS.len() - 1)]
        }
        None if points.iter().any(|point| point.spike.is_some()) => '!',
        None => '×',
    };
    series.points.chunks(series.points.len().div_ceil(SPARK_WIDTH)).map(glyph).collect()
}

fn titled(title: &str, lines: Vec<String>) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let rest = more(lines.len());
    let lines =
        [title.to_owned()].into_iter().chain(lines.into_iter().take(MOST_LINES)).chain(rest);
    lines.collect::<Vec<_>>().join("\n")
}

fn more(lines: usize) -> Option<String> {
    (lines > MOST_LINES).then(|| format!("  … and {} more, in --json", lines - MOST_LINES))
}

fn moment(moment: &Moment) -> String {
    let commit =
        moment.commit.as_deref().map(|commit| format!(" ({})", figures::short_commit(commit)));
    day(moment.date) + &commit.unwrap_or_default()
}

fn day(date: Timestamp) -> String {
    date.strftime("%F").to_string()
}
