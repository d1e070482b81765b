//! The table of rows, with each change and its interval drawn against its tolerance.

use maud::{Markup, html};

use super::page::{Tone, code};
use super::plot::{Scale, Shape, area_key, line_key, mark, mark_key, tenths};
use crate::console::one_line;
use crate::metrics::Direction;
use crate::report::rows::{HEADINGS, Row};
use crate::verdict::{Finding, Status};

const ENDS: (f64, f64) = (6.0, 194.0);
/// The ratios that a table's scale may end at.
const REACHES: [f64; 5] = [1.25, 1.5, 2.0, 4.0, 10.0];

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// Rows of several cells, drawn.
    Overview,
    Drawn,
    Figures,
}

pub fn table(rows: &[Row], layout: Layout) -> Markup {
    let is_drawn = layout != Layout::Figures && rows.iter().any(|row| row.finding.change.is_some());
    let scale = is_drawn.then(|| scale(rows.iter().map(|row| row.finding)));
    let [cell, metric, headings @ .., result] = HEADINGS;
    html! {
        @if !rows.is_empty() {
            table.rows {
                thead { tr {
                    th { @if layout == Layout::Overview { (cell) " · " } (metric) }
                    @for heading in headings { th.number { (heading) } }
                    @if let Some(scale) = scale { th.drawing { (ruler(scale)) } }
                    th { (result) }
                } }
                tbody { @for row in rows {
                    @let [figures @ .., result] = row.figures();
                    tr {
                        td.name {
                            @if layout == Layout::Overview { strong { (code(&row.cell.id)) } " " }
                            (code(&row.finding.metric.name))
                        }
                        @for (heading, figure) in headings.iter().zip(figures) {
                            td.number data-label=(heading) { (one_line(&figure)) }
                        }
                        @if let Some(scale) = scale { td.drawing { (drawing(row, scale)) } }
                        td.result { (tone(row).badge(&result)) }
                    }
                } }
            }
        }
        @if is_drawn { (key()) }
    }
}

fn key() -> Markup {
    html! {
        div.key.quiet {
            (mark_key(Shape::Dot, "plain", "change, on a log scale"))
            (line_key("interval plain", "its 95% interval"))
            (area_key("beyond", "worse than the tolerance"))
        }
    }
}

fn tone(row: &Row) -> Tone {
    match row.finding.status {
        _ if row.blocks() => Tone::Bad,
        _ if !row.is_notable() => Tone::Plain,
        Status::Improved | Status::Cleared => Tone::Good,
        _ => Tone::Doubtful,
    }
}

/// Of the logarithm of now / reference, so that a doubling and a halving are equally long.
fn scale<'a>(findings: impl Iterator<Item = &'a Finding>) -> Scale {
    let sizes = findings.flat_map(|finding| {
        let change = finding.change.map(|change| change.estimate.ln_1p());
        change.into_iter().chain(limit(finding).map(|limit| 1.5 * limit))
    });
    let widest = sizes.map(f64::abs).fold(0.0, f64::max);
    let reaches = REACHES.map(f64::ln);
    let reach = reaches.into_iter().find(|reach| *reach >= widest).unwrap_or(reaches[4]);
    Scale { values: (-reach, reach), positions: ENDS }
}

/// The logarithm of the ratio at which the tolerance is used up.
pub fn limit(finding: &Finding) -> Option<f64> {
    let change = finding.metric.sign() * finding.role.tolerance()?;
    Some(change.ln_1p()).filter(|limit| limit.is_finite())
}

fn ruler(scale: Scale) -> Markup {
    let label = |level: f64| format!("{:+.0}%", level.exp_m1() * 100.0);
    html! {
        svg viewBox="0 0 200 14" {
            text x=(ENDS.0) y="11" { (label(scale.values.0)) }
            text.middle x=(scale.at(0.0)) y="11" { "0" }
            text.end x=(ENDS.1) y="11" { (label(scale.values.1)) }
        }
    }
}

fn drawing(row: &Row, scale: Scale) -> Markup {
    let Some(change) = row.finding.change else { return html! {} };
    let [low, estimate, high] = [change.low, change.estimate, change.high].map(f64::ln_1p);
    let class = tone(row).class();
    // An interval that runs off the scale ends in an arrow instead of a bar.
    let end = |level: f64| match () {
        () if level < scale.values.0 => "m5-4l-5 4l5 4m-5-4",
        () if level > scale.values.1 => "m-5-4l5 4l-5 4m5-4",
        () => "m0-4v8m0-4",
    };
    html! {
        svg viewBox="0 0 200 20" aria-hidden="true" {
            @if let Some((from, to)) = beyond(row.finding, scale) {
                rect.beyond x=(from) y="1" width=(tenths(to - from)) height="18" {}
            }
            path.grid d={ "M" (ENDS.0) " 10H" (ENDS.1) } {}
            path.axis d={ "M" (scale.at(0.0)) " 0v20" } {}
            path.interval.(class) d={ "M" (scale.at(low)) " 10" (end(low)) "H" (scale.at(high)) (end(high)) } {}
            @if estimate.abs() <= scale.values.1 {
                (mark(Shape::Dot, class, (scale.at(estimate), 10.0), ""))
            }
        }
    }
}

/// The stretch of the drawing in which a change is worse than the tolerance.
fn beyond(finding: &Finding, scale: Scale) -> Option<(f64, f64)> {
    let edge = scale.at(limit(finding)?);
    Some(if finding.metric.better == Direction::Higher { (ENDS.0, edge) } else { (edge, ENDS.1) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Role;
    use crate::verdict::{Basis, Change};

    fn finding(metric: &str, tolerance: f64, estimate: f64) -> Finding {
        Finding {
            metric: crate::metrics::look_up(metric).unwrap().metric,
            role: Role::Blocking { tolerance },
            status: Status::Same,
            basis: Basis::Baseline,
            reference: Some(1.0),
            reference_runs: 5,
            now: Some(1.0 + estimate),
            change: Some(Change { estimate, low: estimate, high: estimate }),
            detectable: None,
        }
    }

    #[test]
    fn the_tolerance_lies_on_the_side_that_is_worse() {
        let latency = finding("median_e2el_ms", 1.0, 2.5);
        let throughput = finding("request_throughput", 0.5, 0.0);
        let scale = scale([&latency, &throughput].into_iter());
        assert_eq!(scale.values.1, 4_f64.ln());
        assert_eq!(scale.at(0.0), 100.0);
        assert_eq!(beyond(&latency, scale), Some((147.0, 194.0)));
        assert_eq!(beyond(&throughput, scale), Some((6.0, 53.0)));
        assert_eq!(beyond(&finding("request_throughput", 1.0, 0.0), scale), None);
    }
}
