//! A history's page: the findings first, then a chart for each series.

use maud::{Markup, html};

use super::page::{self, Tone, block, code, list};
use super::trend;
use crate::console::one_line;
use crate::report::figures::{self, count};
use crate::report::history::wording::{self, MOVE_HEADINGS};
use crate::report::history::{Change, Effect, History, Move, Series, State, Suite};

const MAX_LINES: usize = 12;
/// For one suite. A chart grows with its points, so it is those that are counted.
const MAX_POINTS: usize = 20_000;
const OPEN_CELLS: usize = 4;

pub fn history(history: &History) -> String {
    let skipped: Vec<String> = history.skipped.iter().map(|skip| skip.reason.clone()).collect();
    let body = html! {
        @for each in &history.suites { section { (suite(each)) } }
        (titled(wording::SKIPPED, &skipped))
    };
    page::page("perf-gate history", body)
}

fn suite(suite: &Suite) -> Markup {
    let drifts = wording::drifts(suite);
    let (tone, word) = match () {
        () if suite.changes.iter().any(|change| change.has(Effect::Worse)) => {
            (Tone::Bad, "got worse")
        }
        () if drifts.iter().any(|(moved, _)| moved.effect == Effect::Worse) => {
            (Tone::Doubtful, "drifts")
        }
        () if suite.series.iter().all(|series| series.noise.is_none()) => {
            (Tone::Doubtful, "too few runs")
        }
        () if suite.runs.last().is_some_and(|run| run.state != State::Measured) => {
            (Tone::Doubtful, "latest run did not count")
        }
        () if !wording::spikes(suite)[0].1.is_empty() => {
            (Tone::Doubtful, "latest runs are far off")
        }
        () => (Tone::Good, "no lasting slowdown"),
    };
    html! {
        header.(tone.class()) {
            p.quiet {
                "perf-gate history · " (code(&suite.suite)) " on " (code(&suite.hardware))
                " · " (wording::span(suite))
            }
            h1 { (tone.badge(word)) }
            p.headline { (wording::summary(suite)) }
            (page::simulated(suite.simulated))
        }
        @for each in &suite.changes { (change(each)) }
        @if !drifts.is_empty() { h2 { (wording::DRIFTS) } (moves(&drifts)) }
        @for (title, lines) in wording::spikes(suite) { (titled(title, &lines)) }
        (titled(wording::TROUBLES, &wording::troubles(suite)))
        (trends(suite))
    }
}

fn change(change: &Change) -> Markup {
    let moved: Vec<_> = change.moves.iter().map(|moved| (moved.clone(), String::new())).collect();
    html! {
        h2 { (wording::change(change)) }
        (moves(&moved))
        (list(&wording::bounds(change), MAX_LINES))
        @if let Some(command) = &change.bisect { (block(command)) }
    }
}

fn moves(moves: &[(Move, String)]) -> Markup {
    let [cell, metric, headings @ .., result] = MOVE_HEADINGS;
    let tone = |effect| match effect {
        Effect::Worse => Tone::Bad,
        Effect::Moved => Tone::Doubtful,
        Effect::Better => Tone::Good,
    };
    html! {
        table.rows {
            thead { tr {
                th { (cell) } th { (metric) }
                @for heading in headings { th.number { (heading) } }
                th { (result) }
            } }
            tbody { @for (moved, remark) in moves.iter().take(MAX_LINES) {
                @let [cell, metric, figures @ .., effect] = wording::columns(moved);
                tr {
                    td.name { (code(&cell)) } td.name { (code(&metric)) }
                    @for (heading, figure) in headings.iter().zip(figures) {
                        td.number data-label=(heading) { (one_line(&figure)) }
                    }
                    td.result { (tone(moved.effect).badge(&effect)) (remark) }
                }
            } }
        }
        @if moves.len() > MAX_LINES { p.quiet { "… and " (moves.len() - MAX_LINES) " more in " (code("history.json")) "." } }
    }
}

fn titled(title: &str, lines: &[String]) -> Markup {
    html! { @if !lines.is_empty() { h2 { (title) } (list(lines, MAX_LINES)) } }
}

fn trends(suite: &Suite) -> Markup {
    let reach = |cell: &[Series]| cell.iter().map(Series::reach).fold(0.0, f64::max);
    let spikes = |cell: &[Series]| {
        let points = cell.iter().flat_map(|series| &series.points);
        points.filter(|point| point.spike.is_some()).count()
    };
    let mut cells: Vec<&[Series]> = suite.cells().collect();
    cells.sort_by(|a, b| reach(b).total_cmp(&reach(a)).then(spikes(b).cmp(&spikes(a))));
    let drawn = cells.iter().scan(0, |points, cell| {
        let has_room = *points < MAX_POINTS;
        *points += cell.iter().map(|series| series.points.len()).sum::<usize>();
        has_room.then_some(cell)
    });
    let drawn: Vec<_> = drawn.collect();
    html! {
        @if !cells.is_empty() { h2 { "Trends, the most eventful first" } }
        @for (place, cell) in drawn.iter().enumerate() {
            details.cell open[place == 0 || place < OPEN_CELLS && reach(cell) > 0.0] {
                summary {
                    (code(&wording::cell(suite, &cell[0]))) " "
                    span.quiet {
                        @if reach(cell) > 0.0 {
                            "levels up to " (figures::percent(reach(cell).exp_m1())) " apart, "
                        }
                        @if cell.iter().any(|series| series.noise.is_some()) {
                            (count(spikes(cell), "spike"))
                        } @else {
                            "too few runs"
                        }
                    }
                }
                div.charts { @for series in cell.iter() { (trend::of_history(series)) } }
            }
        }
        @if drawn.len() < cells.len() {
            p.quiet { "… and " (count(cells.len() - drawn.len(), "more cell")) ", which " (code("--case")) " shows." }
        }
    }
}
