//! Charts of where a cell's time goes, stage by stage, before and now.

use maud::{Markup, html};

use super::plot::{Axis, Plot, area_key, tenths};
use crate::report::{CellReport, explanation};
use crate::verdict::{Basis, Pair, StageTimes};

const LABEL_ROOM: f64 = 76.0;
const LONGEST_LABEL: usize = 11;

pub fn charts(cell: &CellReport) -> Markup {
    let Some(breakdown) = &cell.explanation.breakdown else { return html! {} };
    let parts = |time: fn(&StageTimes) -> Pair, rest: Pair| -> Vec<(&str, Pair)> {
        let stages = breakdown.stages.iter().map(|stage| (stage.name.as_str(), time(stage)));
        stages.chain([("delivery", rest)]).filter(|(_, pair)| pair.now.is_some()).collect()
    };
    let first = parts(|stage| stage.first_packet_ms, breakdown.delivery_ms);
    let whole = parts(|stage| stage.whole_request_ms, Pair::default());
    html! {
        @for (title, parts) in [("First packet by stage", first), ("Whole request by stage", whole)] {
            @if !parts.is_empty() { (chart(title, &parts, breakdown.basis)) }
        }
    }
}

fn chart(title: &str, parts: &[(&str, Pair)], basis: Basis) -> Markup {
    let times = parts.iter().flat_map(|(_, pair)| [pair.before, pair.now]).flatten();
    let label = |(row, (name, _)): (usize, &(&str, Pair))| {
        (row as f64, name.chars().take(LONGEST_LABEL).collect())
    };
    let ticks = parts.iter().enumerate().map(label).collect();
    let plot = Plot::indented(
        // With room for the figure after the longest bar.
        Axis::from_zero("ms", times.map(|time| time * 1.12)),
        Axis { title: String::new(), span: (parts.len() as f64 - 0.5, -0.5), ticks },
        LABEL_ROOM,
    );
    let bar = |class: &str, top: f64, time: f64| {
        let (x, y) = plot.at((time, top + 0.16));
        html! {
            (plot.area(class, (0.0, top), (time, top + 0.32)))
            text x=(tenths(x + 4.0)) y=(tenths(y + 4.0)) { (explanation::milliseconds(time)) }
        }
    };
    let content = html! {
        @for (row, (_, pair)) in parts.iter().enumerate() {
            @if let Some(time) = pair.before { (bar("before", row as f64 - 0.35, time)) }
            @if let Some(time) = pair.now {
                (bar("now", row as f64 + if pair.before.is_some() { 0.03 } else { -0.16 }, time))
            }
        }
    };
    let reference = if basis == Basis::BaseBuild { "base build" } else { "baseline" };
    let key = html! {
        (area_key("now", "now"))
        @if parts.iter().any(|(_, pair)| pair.before.is_some()) { (area_key("before", reference)) }
    };
    plot.figure(title, content, key, "What each stage adds after the one above it.")
}
