//! The charts of a search for capacity: each objective's metric against the load.

use maud::{Markup, html};

use super::details::CellDetails;
use super::plot::{Axis, Place, Plot, Shape, line_key, mark, mark_key};
use crate::record::{Curve, CurveLimit, LoadStep, StepOutcome};
use crate::report::figures::{self, count};
use crate::stats::median;

const MARKS: [(StepOutcome, Shape, &str, &str); 4] = [
    (StepOutcome::Held, Shape::Dot, "now", "held"),
    (StepOutcome::Missed, Shape::Triangle, "doubtful", "missed"),
    (StepOutcome::Failed, Shape::Cross, "bad", "requests failed"),
    (StepOutcome::Distorted, Shape::Cross, "plain", "client fell behind"),
];

pub fn charts(details: &CellDetails) -> Markup {
    html! {
        @if let Some(curve) = &details.curve {
            @for limit in &curve.limits { (chart(curve, details.base_curve.as_ref(), limit)) }
        }
    }
}

fn chart(curve: &Curve, base: Option<&Curve>, limit: &CurveLimit) -> Markup {
    let (now, before) = (line(curve, limit), base.map_or(Vec::new(), |base| line(base, limit)));
    let steps = || curve.steps.iter().chain(base.iter().flat_map(|base| &base.steps));
    let values = steps().filter_map(|step| step.values.get(&limit.metric).copied());
    let load = if curve.is_rate { "requests a second" } else { "concurrent requests" };
    let plot = Plot::new(
        Axis::from_zero(load, steps().map(|step| step.load)),
        Axis::from_zero(&limit.unit, values.chain([1.1 * limit.limit])),
    );
    let (right, top) = (plot.x.values.1, plot.y.values.1);
    let of_outcome = |outcome| curve.steps.iter().filter(move |step| step.outcome == outcome);
    let content = html! {
        (plot.line("limit", [(0.0, limit.limit), (right, limit.limit)]))
        @if let Some(at) = curve.capacity { (plot.line("level", [(at, 0.0), (at, top)])) }
        @if !before.is_empty() { (plot.line("before", before.clone())) }
        (plot.line("now", now))
        @for (outcome, shape, class, label) in MARKS { @for step in of_outcome(outcome) {
            // A step in which nothing succeeded has no value, and goes at the top.
            @let value = step.values.get(&limit.metric).copied();
            @let hint = format!("{}: {}, {label}", step.load, figures::optional(value, &limit.unit));
            (mark(shape, class, plot.at((step.load, value.unwrap_or(top))), &hint))
        } }
    };
    let key = html! {
        @for (outcome, shape, class, label) in MARKS {
            @if of_outcome(outcome).next().is_some() { (mark_key(shape, class, label)) }
        }
        (line_key("limit", "objective"))
        @if curve.capacity.is_some() { (line_key("level", "capacity")) }
        @if !before.is_empty() { (line_key("before", "base build")) }
    };
    let remark = format!("From the last search's {}.", count(curve.steps.len(), "step"));
    plot.figure(&format!("{} against load", limit.metric), content, key, &remark)
}

/// Through the median of each load, of the steps that timed the server.
fn line(curve: &Curve, limit: &CurveLimit) -> Vec<Place> {
    let is_sound =
        |step: &&LoadStep| matches!(step.outcome, StepOutcome::Held | StepOutcome::Missed);
    let mut steps = Vec::from_iter(curve.steps.iter().filter(is_sound));
    steps.sort_by(|a, b| a.load.total_cmp(&b.load));
    let point = |same: &[&LoadStep]| {
        let values = same.iter().filter_map(|step| step.values.get(&limit.metric).copied());
        Some((same[0].load, median(values)?))
    };
    steps.chunk_by(|a, b| a.load == b.load).filter_map(point).collect()
}
