//! Charts of latency: how it is spread over requests, and how it grows with concurrency.

use maud::{Markup, html};

use super::details::{CellDetails, Observed, Sweep};
use super::plot::{Axis, Place, Plot, Shape, line_key, mark, mark_key};
use crate::metrics::Direction;
use crate::record::Response;
use crate::report::figures::{self, count};
use crate::report::{CellReport, Report};
use crate::stats::Sample;
use crate::verdict::{Basis, Finding, Status};

type Time = fn(&Response) -> Option<f64>;

const TIMES: [(&str, &str, Time); 3] = [
    ("Time to first audio", "audio_ttfp_ms", |response| Some(response.audio_chunks.first()?.at_ms)),
    ("Time to first token", "ttft_ms", |response| Some(response.text_chunks.first()?.at_ms)),
    ("Whole request", "e2el_ms", |response| Some(response.end_ms)),
];
const PERCENTILES: [(&str, f64); 4] =
    [("median", 50.0), ("p90", 90.0), ("p95", 95.0), ("p99", 99.0)];
const METRICS_A_SWEEP: usize = 3;

pub fn distributions(details: &CellDetails) -> Markup {
    html! {
        @for (title, series, time) in TIMES {
            @let [now, before] = [&details.now, &details.before].map(|side| Spread::of(side, series, time));
            @if !now.points().is_empty() { (distribution(title, details, &now, &before)) }
        }
    }
}

/// Single requests where they are at hand, and else the stored percentiles.
enum Spread {
    Steps(Vec<Place>),
    Percentiles(Vec<Place>),
}

impl Spread {
    fn of(observed: &Observed, series: &str, time: Time) -> Self {
        let stored =
            |(name, share)| Some((*observed.values.get(&format!("{name}_{series}"))?, share));
        match Sample::new(observed.responses.iter().filter_map(time)) {
            Some(sample) => Self::Steps(steps(sample.sorted())),
            None => Self::Percentiles(PERCENTILES.into_iter().filter_map(stored).collect()),
        }
    }

    fn points(&self) -> &[Place] {
        let (Self::Steps(points) | Self::Percentiles(points)) = self;
        points
    }

    /// The drawing and its key.
    fn draw(&self, plot: &Plot, shape: Shape, class: &str, label: &str) -> (Markup, Markup) {
        match self {
            Self::Steps(steps) => (plot.line(class, steps.clone()), line_key(class, label)),
            Self::Percentiles(points) if points.is_empty() => (html! {}, html! {}),
            Self::Percentiles(points) => {
                let marks = html! { @for &(time, share) in points {
                    @let hint = format!("{label}, p{share}: {}", figures::value(time, "ms"));
                    (mark(shape, class, plot.at((time, share)), &hint))
                } };
                (marks, mark_key(shape, class, &format!("{label}, percentiles")))
            }
        }
    }
}

/// The corners of the cumulative distribution, in percent.
fn steps(sorted: &[f64]) -> Vec<Place> {
    let share = |done: usize| 100.0 * done as f64 / sorted.len() as f64;
    let corners = |(index, &time)| [(time, share(index)), (time, share(index + 1))];
    sorted.iter().enumerate().flat_map(corners).collect()
}

fn distribution(title: &str, details: &CellDetails, now: &Spread, before: &Spread) -> Markup {
    let times = now.points().iter().chain(before.points()).map(|(time, _)| *time);
    let plot = Plot::new(
        Axis::from_zero("ms since sending", times),
        Axis::from_zero("% of requests at least this fast", [100.0]),
    );
    let reference = if details.before_is_base { "base build" } else { "baseline" };
    let (old, old_key) = before.draw(&plot, Shape::Diamond, "before", reference);
    let (new, new_key) = now.draw(&plot, Shape::Dot, "now", "now");
    let remark = format!("From {}.", source(&details.now));
    plot.figure(title, html! { (old) (new) }, html! { (new_key) (old_key) }, &remark)
}

/// Which requests a chart rests on.
pub fn source(observed: &Observed) -> String {
    let all = count(observed.completed, "successful request");
    match observed.responses.len() {
        drawn if drawn > 0 && drawn < observed.completed as usize => {
            format!("a sample of {drawn} of the last measurement's {all}")
        }
        _ => format!("the last measurement's {all}"),
    }
}

/// A chart for each of its chief latencies, the regressed ones first.
pub fn sweep(report: &Report, sweep: &Sweep) -> Vec<Markup> {
    let cell = |(concurrency, id): &(u32, String)| {
        Some((*concurrency, report.cells.iter().find(|cell| cell.outcome.id == *id)?))
    };
    let cells: Vec<(u32, &CellReport)> = sweep.cells.iter().filter_map(cell).collect();
    let findings = cells.iter().flat_map(|(_, cell)| &cell.outcome.findings);
    let is_latency = |finding: &&Finding| {
        let metric = &finding.metric;
        metric.better == Direction::Lower
            && metric.floor == 0.0
            && ["ms", "s"].contains(&&*metric.unit)
    };
    let mut latencies: Vec<&Finding> = findings.filter(is_latency).collect();
    latencies.sort_by_key(|finding| {
        (finding.status != Status::Regressed, finding.metric.name != "median_e2el_ms")
    });
    let mut seen = std::collections::BTreeSet::new();
    latencies.retain(|finding| seen.insert(&finding.metric.name));
    let chart = |latency: &&Finding| against_concurrency(&cells, latency);
    latencies.iter().filter_map(chart).take(METRICS_A_SWEEP).collect()
}

fn against_concurrency(cells: &[(u32, &CellReport)], latency: &Finding) -> Option<Markup> {
    let metric = &latency.metric;
    let side = |value: fn(&Finding) -> Option<f64>| -> Vec<Place> {
        let point = |(concurrency, cell): &(u32, &CellReport)| {
            let finding = cell.outcome.findings.iter().find(|found| found.metric == *metric)?;
            Some((f64::from(*concurrency).log2(), value(finding)?))
        };
        cells.iter().filter_map(point).collect()
    };
    let (now, before) = (side(|finding| finding.now), side(|finding| finding.reference));
    if now.len() < 2 {
        return None;
    }
    let tick = |(load, _): &(u32, _)| (f64::from(*load).log2(), load.to_string());
    let ticks: Vec<_> = cells.iter().step_by(cells.len().div_ceil(8)).map(tick).collect();
    let span = (ticks.first()?.0 - 0.2, tick(cells.last()?).0 + 0.2);
    let plot = Plot::new(
        Axis { title: "concurrent requests (log scale)".to_owned(), span, ticks },
        Axis::from_zero(&metric.unit, now.iter().chain(&before).map(|(_, time)| *time)),
    );
    let content = html! {
        @for (points, shape, class) in [(&before, Shape::Diamond, "before"), (&now, Shape::Dot, "now")] {
            (plot.line(class, points.clone()))
            @for &point in points {
                (mark(shape, class, plot.at(point), &figures::value(point.1, &metric.unit)))
            }
        }
    };
    let reference = if latency.basis == Basis::BaseBuild { "base build" } else { "baseline" };
    let key = html! {
        (mark_key(Shape::Dot, "now", "now"))
        @if !before.is_empty() { (mark_key(Shape::Diamond, "before", reference)) }
    };
    Some(plot.figure(&metric.name, content, key, ""))
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_request_is_one_equal_step() {
        let corners = [(10.0, 0.0), (10.0, 50.0), (30.0, 50.0), (30.0, 100.0)];
        assert_eq!(super::steps(&[10.0, 30.0]), corners);
    }
}
