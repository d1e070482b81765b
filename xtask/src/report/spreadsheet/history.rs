//! A history as a row for each cell, metric and run.

use anyhow::Result;

use super::sheet::{Field, sheet};
use crate::report::history::{History, Point, Series, Suite};

const HEADINGS: &str = "suite hardware simulated cell workload metric unit better role \
    started_utc commit path state value segment spike";

pub fn history(history: &History) -> Result<String> {
    let rows = history.suites.iter().flat_map(|suite| {
        suite.series.iter().flat_map(move |series| {
            let shared = series_fields(suite, series);
            let points = series.points.iter().enumerate();
            points.map(move |point| [shared.clone(), point_fields(suite, series, point)].concat())
        })
    });
    sheet(HEADINGS.split_whitespace(), rows)
}

fn series_fields(suite: &Suite, series: &Series) -> Vec<Field> {
    // A cell whose workload changed is two series, which must not be charted as one.
    let workload = series.workload.iter().map(|(key, value)| format!("{key}={value}"));
    vec![
        Field::text(&suite.suite),
        Field::text(&suite.hardware),
        Field::flag(suite.simulated),
        Field::text(&series.cell),
        Field::text(&Vec::from_iter(workload).join(" ")),
        Field::text(&series.metric.name),
        Field::text(&series.metric.unit),
        Field::word(series.metric.better),
        Field::word(series.role),
    ]
}

fn point_fields(suite: &Suite, series: &Series, (place, point): (usize, &Point)) -> Vec<Field> {
    let mut spans = series.segments.iter().map(|it| it.first_point..=it.last_point);
    vec![
        Field::date(point.date),
        Field::optional(point.commit.as_deref()),
        Field::optional(suite.runs.get(point.run).map(|run| run.path.as_str())),
        Field::word(point.state),
        Field::number(point.value),
        Field::count(spans.position(|span| span.contains(&place)).map(|index| index + 1)),
        Field::number(point.spike),
    ]
}
