//! Runs, a comparison or a history, as one page that needs no script and no other file.

mod capacity;
mod cell;
mod changes;
mod clips;
mod compare;
mod details;
mod history;
mod latency;
mod page;
mod pairs;
mod playback;
mod plot;
mod several;
mod stages;
mod trend;

use maud::{Markup, html};

use super::explanation::{self, REFERENCE_HEADINGS};
use super::figures::{self, count};
use super::{CellReport, Report, rows, wording};
use crate::console::{one_line, printable};
use crate::verdict::Verdict;
use changes::Layout;
use page::{Tone, block, code, list, prose};

pub use compare::comparison;
pub use details::{CellDetails, Clip, ClipPair, Details, Observed, PairedSeries, Sweep};
pub use history::history;
pub use several::several;

const OVERVIEW_ROWS: usize = 12;
const MAX_NOTES: usize = 20;
const MAX_SWEEPS: usize = 20;

pub fn run(report: &Report, details: &Details) -> String {
    let simulated = if report.simulated { " (simulated)" } else { "" };
    let title = format!("{}{simulated}: {} on {}", report.verdict, report.suite, report.hardware);
    page::page(&title, body(report, details, "Charts need the whole run folder."))
}

/// `uncharted` says why there are no charts, if there are none.
fn body(report: &Report, details: &Details, uncharted: &str) -> Markup {
    html! {
        (lead(report))
        (failures(report))
        (overview(report))
        (setup(report))
        (notes(report))
        div.quiet { (list(&super::key::lines(std::slice::from_ref(report)), MAX_NOTES)) }
        (cells(report, details, uncharted))
        (sweeps(report, details))
        (references(report))
        (facts(report))
    }
}

/// The order of the page: troubled cells, the gravest first, and then the rest as they ran.
pub fn in_order(report: &Report) -> Vec<&CellReport> {
    let calm = report.cells.iter().filter(|cell| !cell.outcome.verdict.is_trouble());
    report.troubled_cells().into_iter().chain(calm).collect()
}

fn lead(report: &Report) -> Markup {
    let tone = Tone::of(report.verdict);
    html! {
        header.(tone.class()) {
            p.quiet { "perf-gate · " (code(&report.suite)) " on " (code(&report.hardware)) }
            h1 { (tone.badge(&report.verdict.to_string())) }
            p.headline { (prose(&wording::headline(report))) }
            (list(&wording::caveats(report), usize::MAX))
            @if let Some(step) = &report.next_step {
                p { strong { "Next: " } (prose(&step.text)) }
                @if let Some(command) = &step.command { (block(command)) }
            }
            (page::simulated(report.simulated))
            @if let Some(error) = &report.error { (block(error)) }
        }
    }
}

fn overview(report: &Report) -> Markup {
    let notable = rows::notable(report);
    let (shown, rest) = notable.split_at(notable.len().min(OVERVIEW_ROWS));
    html! {
        @if !shown.is_empty() {
            h2 { "What changed" }
            (changes::table(shown, Layout::Overview))
            @if !rest.is_empty() { p.quiet { "… and " (count(rest.len(), "more row")) " in the cells below." } }
            }
    }
}

fn failures(report: &Report) -> Markup {
    let failed = report.cells.iter().filter(|cell| cell.outcome.verdict == Verdict::Failed);
    let line = |cell: &CellReport| {
        Some(format!("{}: {}", figures::name(&cell.outcome.id), wording::problems(cell).first()?))
    };
    let lines: Vec<String> = failed.filter_map(line).collect();
    html! { @if !lines.is_empty() { h2 { "What failed" } (list(&lines, OVERVIEW_ROWS)) } }
}

fn setup(report: &Report) -> Markup {
    let reference = if report.base.is_some() { "base build" } else { "baseline" };
    let kind = |line: &str| match line.chars().next() {
        Some('+') => "added",
        Some('-') => "removed",
        _ => "kept",
    };
    html! {
        @if !report.setup_changes.is_empty() || report.stage_config_diff.is_some() {
            h2 { "How the set-up differs from the " (reference) "'s" }
            (list(&report.setup_changes, MAX_NOTES))
        }
        @if let Some(diff) = &report.stage_config_diff {
            pre.diff aria-label="The stage config" {
                @for line in printable(diff).lines() { span.(kind(line)) { (line) "\n" } }
            }
        }
    }
}

fn notes(report: &Report) -> Markup {
    let notes = [explanation::profile(report), report.notes.clone()].concat();
    html! { @if !notes.is_empty() { h2 { "Notes" } (list(&notes, MAX_NOTES)) } }
}

fn cells(report: &Report, details: &Details, uncharted: &str) -> Markup {
    let charted = details.cells.len();
    html! {
        @if !report.cells.is_empty() {
            h2 { "Cells" }
            @if charted == 0 {
                p.quiet { (prose(uncharted)) }
            } @else if charted < report.cells.len() {
                p.quiet { "The first " (charted) " have charts. " (code("verdict.json")) " has every figure." }
            }
            @for cell in in_order(report) { (cell::section(cell, details.cells.get(&cell.outcome.id))) }
            }
    }
}

fn sweeps(report: &Report, details: &Details) -> Markup {
    let drawn = details.sweeps.iter().map(|sweep| (sweep, latency::sweep(report, sweep)));
    let drawn: Vec<_> = drawn.filter(|(_, charts)| !charts.is_empty()).take(MAX_SWEEPS).collect();
    html! {
        @if !drawn.is_empty() { h2 { "Latency against concurrency" } }
        @for (sweep, charts) in drawn {
            h3 { (code(&sweep.name)) }
            div.charts { @for chart in charts { (chart) } }
        }
    }
}

fn references(report: &Report) -> Markup {
    let has_any = report.cells.iter().any(|cell| !cell.explanation.references.is_empty());
    let [cell, metric, headings @ ..] = REFERENCE_HEADINGS;
    html! {
        @if has_any {
            h2 { "Reference figures, which never gate" }
            table.rows {
                thead { tr { th { (cell) } th { (metric) } @for heading in headings { th { (heading) } } } }
                tbody { @for cell in &report.cells { @for figure in &cell.explanation.references {
                    tr {
                        td.name { (code(&cell.outcome.id)) }
                        td.name { (code(&figure.reference.metric.name)) }
                        @for (heading, text) in headings.iter().zip(explanation::reference(report, figure)) {
                            td data-label=(heading) { (one_line(&text)) }
                        }
                    }
                } } }
            }
        }
    }
}

fn facts(report: &Report) -> Markup {
    let link = report.run_url.as_deref().and_then(|url| page::link("CI run", url));
    html! {
        footer { dl {
            @for (label, fact) in wording::facts(report) { dt { (label) } dd { (prose(&fact)) } }
            dt { "Started" }
            dd { (report.started.strftime("%F %R UTC")) @if let Some(link) = link { " · " (link) } }
        } }
    }
}
