//! The chart of one metric's difference from the base build, round by round.

use maud::{Markup, html};

use super::changes::limit;
use super::details::PairedSeries;
use super::plot::{Axis, Plot, Shape, line_key, mark, mark_key};
use crate::report::figures;
use crate::verdict::Finding;

pub fn chart(series: &PairedSeries, finding: &Finding) -> Markup {
    let percent = |change: f64| 100.0 * change.exp_m1();
    let ends = |(change, error): (f64, f64)| {
        [percent(change - 2.0 * error), percent(change + 2.0 * error)]
    };
    let tolerance = limit(finding).map(percent);
    let all = || series.rounds.iter().copied().flat_map(ends).chain(tolerance);
    let rounds = series.rounds.len();
    let (from, to) = (0.5, rounds as f64 + 0.5);
    let ticks = (1..=rounds).map(|round| (round as f64, round.to_string())).collect();
    let plot = Plot::new(
        Axis { title: "pair of fresh starts".to_owned(), span: (from, to), ticks },
        Axis::covering("% from the base", all().fold(-1.0, f64::min), all().fold(1.0, f64::max)),
    );
    let content = html! {
        (plot.line("level", [(from, 0.0), (to, 0.0)]))
        @if let Some(at) = tolerance { (plot.line("limit", [(from, at), (to, at)])) }
        @for (round, &(change, error)) in (1..).map(f64::from).zip(&series.rounds) {
            (plot.line("now", ends((change, error)).map(|end| (round, end))))
            (mark(Shape::Dot, "now large", plot.at((round, percent(change))), &figures::delta(change.exp_m1())))
        }
    };
    let key = html! {
        (mark_key(Shape::Dot, "now large", "candidate")) (line_key("level", "base"))
        @if tolerance.is_some() { (line_key("limit", "tolerance")) }
    };
    let has_bars = series.rounds.iter().any(|(_, error)| *error > 0.0);
    let remark = if has_bars { "A bar is two standard errors of that pair's blocks." } else { "" };
    plot.figure(&format!("{} by pair", series.metric), content, key, remark)
}
