//! One cell's part of the page: what is wrong with it, its rows and its charts.

use maud::{Markup, html};

use super::changes::{self, Layout};
use super::details::CellDetails;
use super::page::{Tone, block, code, list, prose};
use super::{capacity, clips, latency, pairs, playback, stages, trend};
use crate::report::figures::count;
use crate::report::rows::{self, Row};
use crate::report::{CellReport, explanation, wording};

const MAX_PROBLEMS: usize = 10;

/// Without `details` it is brief, which bounds the page of a large suite.
pub fn section(cell: &CellReport, details: Option<&CellDetails>) -> Markup {
    let outcome = &cell.outcome;
    let (chief, others): (Vec<Row>, Vec<Row>) = rows::of_cell(cell).partition(Row::is_chief);
    let mut problems = wording::problems(cell);
    problems.splice(0..0, explanation::culprit(cell));
    let met = outcome.objectives.iter().filter(|check| check.met).map(wording::objective);
    let remarks: Vec<String> = met.chain(explanation::of_server(cell)).collect();
    let layout = if details.is_some() { Layout::Drawn } else { Layout::Figures };
    html! {
        details.cell open[outcome.verdict.is_trouble()] {
            summary {
                (Tone::of(outcome.verdict).badge(&outcome.verdict.to_string()))
                " " (code(&outcome.id)) " "
                span.quiet { (prose(&wording::evidence(cell))) }
            }
            (list(&problems, MAX_PROBLEMS))
            (changes::table(&chief, layout))
            @if let Some(details) = details {
                (clips::section(&details.clips))
                (charts(cell, details))
                @if !others.is_empty() {
                    details {
                        summary.quiet { (count(others.len(), "more metric")) }
                        (changes::table(&others, Layout::Figures))
                    }
                }
            }
            div.quiet { (list(&remarks, MAX_PROBLEMS)) }
            @if let Some(command) = &cell.reproduce { (block(command)) }
        }
    }
}

fn charts(cell: &CellReport, details: &CellDetails) -> Markup {
    html! {
        div.charts {
            (capacity::charts(details))
            @for series in &details.pairs {
                @for finding in cell.outcome.findings.iter().filter(|found| found.metric.name == series.metric) {
                    (pairs::chart(series, finding))
                }
            }
            (latency::distributions(details))
            (stages::charts(cell))
            @if let Some(chart) = playback::chart(&details.now) { (chart) }
            @for series in &details.trends {
                @for finding in cell.outcome.findings.iter().filter(|found| found.metric == series.metric) {
                    (trend::of_run(series, finding))
                }
            }
        }
    }
}
