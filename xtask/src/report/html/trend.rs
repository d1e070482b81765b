//! The chart of one metric over runs, with its levels, lasting changes and spikes.

use maud::{Markup, html};

use super::changes::limit;
use super::plot::{Axis, Plot, Shape, area_key, line_key, mark, mark_key, tenths};
use crate::metrics::Direction;
use crate::report::figures;
use crate::report::history::wording::{day, moment_of};
use crate::report::history::{Move, Point, Series};
use crate::stats::Sample;
use crate::verdict::{Basis, Finding};

/// The axis spans at least this share of the level, so that a steady series looks steady.
const MIN_SPAN: f64 = 0.2;

pub fn of_history(series: &Series) -> Markup {
    let plot = plot(series, None, None);
    let noise =
        series.noise.map(|noise| format!("Noise from run to run: {}. ", figures::percent(noise)));
    let remark = noise.unwrap_or_default() + zero_remark(&plot);
    let points = &series.points;
    plot.figure(
        &series.metric.name,
        draw(&plot, series, points),
        key(series, points, "run"),
        &remark,
    )
}

/// The series' last point is the run that `finding` judges.
pub fn of_run(series: &Series, finding: &Finding) -> Markup {
    let Some((this, past)) = series.points.split_last() else { return html! {} };
    let floor = series.metric.floor;
    let reference = finding.reference.filter(|_| finding.basis == Basis::Baseline);
    let bound =
        reference.zip(limit(finding)).map(|(level, limit)| (level + floor) * limit.exp() - floor);
    let plot = plot(series, bound, Some("this run"));
    let (from, to) = plot.x.values;
    let content = html! {
        @if let Some(bound) = bound { (plot.line("limit", [(from, bound), (to, bound)])) }
        (draw(&plot, series, past))
        @if let Some(value) = this.value {
            (mark(Shape::Dot, "now large", plot.at((past.len() as f64, value)), &hint(series, this)))
        }
    };
    let key = html! {
        (mark_key(Shape::Dot, "now large", "this run"))
        (key(series, past, "baseline run"))
        @if bound.is_some() { (line_key("limit", "tolerance")) }
    };
    plot.figure(&format!("{} over runs", series.metric.name), content, key, zero_remark(&plot))
}

fn plot(series: &Series, bound: Option<f64>, last_label: Option<&str>) -> Plot {
    let values = series.points.iter().filter_map(|point| point.value).chain(bound);
    let (low, high) = Sample::new(values).map_or((0.0, 1.0), |all| span(&all, series.metric.floor));
    let last = series.points.len().saturating_sub(1);
    let tick = |place: usize| {
        let label = last_label.filter(|_| place == last).map(str::to_owned);
        Some((place as f64, label.unwrap_or(day(series.points.get(place)?.date))))
    };
    let mut places = if last < 4 { vec![0, last] } else { vec![0, last / 2, last] };
    places.dedup();
    let margin = (last as f64 * 0.06).max(0.5);
    let runs = Axis {
        title: "runs, in order".to_owned(),
        span: (-margin, last as f64 + margin),
        ticks: places.into_iter().filter_map(tick).collect(),
    };
    let better = match series.metric.better {
        Direction::Lower => " (lower is better)",
        Direction::Higher => " (higher is better)",
        Direction::Neither => "",
    };
    Plot::new(runs, Axis::covering(&(series.metric.unit.clone() + better), low, high))
}

fn span(values: &Sample, floor: f64) -> (f64, f64) {
    let middle = values.min().midpoint(values.max());
    let half = (values.max() - values.min()).max(MIN_SPAN * (middle + floor)) / 2.0;
    ((middle - half).max(0.0), middle + half)
}

fn zero_remark(plot: &Plot) -> &'static str {
    if plot.y.values.0 > 0.0 { "The axis does not start at 0." } else { "" }
}

fn draw(plot: &Plot, series: &Series, points: &[Point]) -> Markup {
    let (low, high) = plot.y.values;
    html! {
        @for pair in series.segments.windows(2) {
            @let (old, new) = (&pair[0], &pair[1]);
            @let start = new.first_point as f64 - 0.5;
            @let from = new.surely_after.map_or(start, |after| after as f64);
            @let change = Move::new(series, old.last_value, new.first_value).change;
            (plot.area("unsure", (from, low), (new.surely_by as f64, high)))
            (plot.line("step", [(start, low), (start, high)]))
            text.middle.strong x=(plot.x.at(start)) y=(tenths(plot.y.at(high) - 4.0)) { (figures::delta(change)) }
        }
        @if has_levels(series) { @for segment in &series.segments {
            @let first = (segment.first_point as f64, segment.first_value);
            (plot.line("level", [first, (segment.last_point as f64, segment.last_value)]))
        } }
        @for (place, point) in points.iter().enumerate() {
            @let (shape, class) = look(point);
            (mark(shape, class, plot.at((place as f64, point.value.unwrap_or(low))), &hint(series, point)))
        }
    }
}

/// With too few runs nothing was fitted.
fn has_levels(series: &Series) -> bool {
    series.noise.is_some()
}

fn look(point: &Point) -> (Shape, &'static str) {
    match (point.value, point.spike) {
        (None, _) => (Shape::Cross, "bad"),
        (_, Some(_)) => (Shape::Triangle, "doubtful"),
        _ => (Shape::Dot, "before"),
    }
}

fn hint(series: &Series, point: &Point) -> String {
    format!("{}: {}", moment_of(point), figures::optional(point.value, &series.metric.unit))
}

fn key(series: &Series, points: &[Point], run: &str) -> Markup {
    html! {
        (mark_key(Shape::Dot, "before", run))
        @if has_levels(series) { (line_key("level", "fitted level")) }
        @if series.segments.len() > 1 {
            (line_key("step", "lasting change")) (area_key("unsure", "when it may have come"))
        }
        @if points.iter().any(|point| point.spike.is_some()) { (mark_key(Shape::Triangle, "doubtful", "spike")) }
        @if points.iter().any(|point| point.value.is_none()) { (mark_key(Shape::Cross, "bad", "failed or unfinished")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn noise_is_not_stretched_to_fill_the_chart() {
        let of = |values: [f64; 2], floor| span(&Sample::new(values).unwrap(), floor);
        assert_eq!(of([99.0, 101.0], 0.0), (90.0, 110.0));
        assert_eq!(of([50.0, 300.0], 0.0), (50.0, 300.0));
        assert_eq!(of([0.0, 0.0], 10.0), (0.0, 1.0));
    }
}
