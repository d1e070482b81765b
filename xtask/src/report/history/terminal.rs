//! A history for a terminal: the findings first, then a line for each cell or series.

use super::{Change, History, Move, Point, Series, Suite, wording};
use crate::console::{one_line, table};
use crate::report::figures;
use crate::stats::Sample;

/// A list is cut after this many lines; the JSON has the rest.
const MAX_LINES: usize = 6;
/// With more series than this, each cell shows only its most eventful.
const MAX_TRENDS: usize = 24;
const SPARK_WIDTH: usize = 40;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
/// A sparkline spans at least this much, so that a steady series looks steady.
const MIN_SPAN: f64 = 0.2;

pub fn terminal(history: &History) -> String {
    let mut sections: Vec<String> = history.suites.iter().flat_map(sections).collect();
    let skipped = history.skipped.iter().map(|skip| one_line(&skip.path));
    sections.push(titled(wording::SKIPPED, skipped.collect()));
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

fn sections(suite: &Suite) -> Vec<String> {
    let mut sections = vec![heading(suite)];
    sections.extend(suite.changes.iter().map(change));
    let drifts = wording::drifts(suite);
    sections
        .extend((!drifts.is_empty()).then(|| format!("{}\n{}", wording::DRIFTS, moves(drifts))));
    sections.extend(wording::spikes(suite).map(|(title, lines)| titled(title, lines)));
    sections.extend([titled(wording::TROUBLES, wording::troubles(suite)), trends(suite)]);
    sections
}

fn heading(suite: &Suite) -> String {
    let simulated = if suite.simulated { " (simulated)" } else { "" };
    let (name, hardware) = (one_line(&suite.suite), one_line(&suite.hardware));
    format!(
        "{name} on {hardware}{simulated}: {}\n{}",
        wording::span(suite),
        wording::summary(suite)
    )
}

fn change(change: &Change) -> String {
    let moved = change.moves.iter().map(|moved| (moved.clone(), String::new()));
    let mut lines = vec![wording::change(change), moves(moved.collect())];
    let further = wording::bounds(change).into_iter().chain(change.bisect.clone());
    lines.extend(further.map(|line| format!("  {line}")));
    lines.join("\n")
}

fn moves(moves: Vec<(Move, String)>) -> String {
    let row = |(moved, remark): &(Move, String)| {
        let [columns @ .., effect] = wording::columns(moved);
        [columns.as_slice(), &[effect + remark]].concat()
    };
    let rows = moves.iter().take(MAX_LINES).map(row);
    let mut lines = vec![table(&wording::MOVE_HEADINGS, rows, 2..5)];
    lines.extend(more(moves.len()));
    lines.join("\n")
}

fn trends(suite: &Suite) -> String {
    let is_brief = suite.series.len() > MAX_TRENDS;
    let mut rows = Vec::new();
    for cell in suite.cells() {
        let eventful = cell.iter().rev().max_by(|a, b| a.reach().total_cmp(&b.reach()));
        let shown = if is_brief { Vec::from_iter(eventful) } else { cell.iter().collect() };
        let name = wording::cell(suite, &cell[0]);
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
                    .filter(|_| series.reach() > 0.0)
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
    let (middle, span) = (all.min().midpoint(all.max()), (all.max() - all.min()).max(MIN_SPAN));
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
    let shown = lines.iter().take(MAX_LINES).map(|line| format!("  {line}"));
    let lines = [title.to_owned()].into_iter().chain(shown).chain(rest);
    lines.collect::<Vec<_>>().join("\n")
}

fn more(lines: usize) -> Option<String> {
    (lines > MAX_LINES).then(|| format!("  … and {} more, in --json", lines - MAX_LINES))
}
