//! A comparison as a page, with each run's gain drawn beside its rank.

use maud::{Markup, html};

use super::page::{self, Tone, code, list, prose};
use super::plot::{Scale, Shape, mark};
use crate::console::one_line;
use crate::report::compare::layout::{self, Entry, Mark, Section};
use crate::report::compare::{Comparison, Run, wording};

const ENDS: (f64, f64) = (6.0, 194.0);

pub fn comparison(comparison: &Comparison) -> String {
    let title = wording::title(comparison);
    let body = html! {
        header.plain {
            p.quiet { "perf-gate compare" }
            h1 { (prose(&title)) }
            p.headline { (prose(&wording::headline(comparison))) }
            @if let Some(text) = wording::simulated(comparison) {
                p.simulated { strong { "Simulated. " } (prose(&text)) }
            }
        }
        (section(&layout::ranking(comparison), &drawings(comparison)))
        @for part in layout::details(comparison) { (section(&part, &[])) }
    };
    page::page(&title.replace('`', ""), body)
}

/// `drawings` is empty, or has one for each row.
fn section(Section { title, table, sentences }: &Section, drawings: &[Markup]) -> Markup {
    let is_number = |column: usize| table.numeric.contains(&column);
    let has_groups = table.rows.iter().any(|row| row[0].text.is_empty());
    html! {
        h2 { (title) }
        @if table.rows.is_empty() { (list(sentences, usize::MAX)) } @else {
            div.wide { table {
                thead { tr {
                    @for (column, it) in table.headings.iter().enumerate() { th.number[is_number(column)] { (entry(it)) } }
                    @if !drawings.is_empty() { th.drawing { "Gain, on a log scale" } }
                } }
                tbody { @for (index, row) in table.rows.iter().enumerate() {
                    tr.first[has_groups && !row[0].text.is_empty()] {
                        @for (column, it) in row.iter().enumerate() { td.number[is_number(column)] { (entry(it)) } }
                        @if let Some(drawing) = drawings.get(index) { td.drawing { (drawing) } }
                    }
                } }
            } }
            @for sentence in sentences { p.quiet { (prose(sentence)) } }
        }
    }
}

fn entry(entry: &Entry) -> Markup {
    let tone = entry.mark.map(|mark| match mark {
        Mark::Better => Tone::Good,
        Mark::Worse => Tone::Bad,
        Mark::Flagged => Tone::Doubtful,
    });
    html! {
        @match tone {
            Some(tone) => (tone.badge(&one_line(&entry.text))),
            None if entry.is_name => (code(&entry.text)),
            None => (one_line(&entry.text)),
        }
        @if !entry.below.is_empty() { small { (one_line(&entry.below)) } }
    }
}

/// None when no run has a gain.
fn drawings(comparison: &Comparison) -> Vec<Markup> {
    let gains = comparison.runs.iter().filter_map(|run| run.gain);
    let ends = gains.flat_map(|gain| [gain.low, gain.high]).map(|end| end.ln_1p().abs());
    let Some(reach) = ends.reduce(f64::max) else { return Vec::new() };
    let scale = Scale { values: (-reach, reach), positions: ENDS };
    comparison.in_order().into_iter().map(|(_, run)| drawing(run, scale)).collect()
}

fn drawing(run: &Run, scale: Scale) -> Markup {
    let class = if run.flags.is_empty() { "now" } else { "doubtful" };
    let at = |gain: f64| scale.at(gain.ln_1p());
    html! {
        svg viewBox="0 0 200 20" aria-hidden="true" {
            path.grid d={ "M" (ENDS.0) " 10H" (ENDS.1) } {}
            path.axis d={ "M" (at(0.0)) " 0v20" } {}
            @if let Some(gain) = run.gain {
                path.interval.(class) d={ "M" (at(gain.low)) " 6v8m0-4H" (at(gain.high)) "m0-4v8" } {}
                (mark(Shape::Dot, class, (at(gain.estimate), 10.0), ""))
            } @else if run.rank.is_some() {
                (mark(Shape::Diamond, "before", (at(0.0), 10.0), ""))
            }
        }
    }
}
