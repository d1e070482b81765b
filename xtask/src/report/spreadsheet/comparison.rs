//! A comparison as a row for each cell, metric and run, with a column for each setting that differs.

use std::collections::BTreeSet;

use anyhow::Result;

use super::sheet::{Field, sheet, spelling};
use crate::report::compare::{Cell, Comparison, Row, Run};
use crate::verdict::Change;

const HEADINGS: &str = "run path suite hardware simulated rank gain gain_low gain_high tied_with \
    cell flags metric unit better role ranked value passes change change_low change_high effect";

pub fn comparison(comparison: &Comparison) -> Result<String> {
    let settings = comparison.settings.iter().map(|setting| format!("setting:{}", setting.name));
    let settings = Vec::from_iter(settings);
    let mut rows = Vec::new();
    for cell in &comparison.cells {
        // A cell that failed in every run has no metric, but its flags must be seen.
        for row in cell.rows.iter().map(Some).chain(cell.rows.is_empty().then_some(None)) {
            rows.extend((0..comparison.runs.len()).map(|run| fields(comparison, cell, row, run)));
        }
    }
    sheet(HEADINGS.split_whitespace().chain(settings.iter().map(String::as_str)), rows)
}

fn fields(comparison: &Comparison, cell: &Cell, row: Option<&Row>, index: usize) -> Vec<Field> {
    let run = &comparison.runs[index];
    let flags = BTreeSet::from_iter(run.flags_in(&cell.id).map(|flag| spelling(flag.kind)));
    let mut fields = run_fields(run);
    fields.extend([Field::text(&cell.id), Field::text(&Vec::from_iter(flags).join(" "))]);
    fields.extend(row.map_or(Vec::new(), |row| metric_fields(row, index)));
    fields.resize(HEADINGS.split_whitespace().count(), Field::default());
    fields.extend(comparison.settings.iter().map(|it| setting(it.values[index].as_deref())));
    fields
}

fn run_fields(run: &Run) -> Vec<Field> {
    let names = [&run.label, &run.path, &run.suite, &run.hardware].map(|name| Field::text(name));
    let standing = [Field::flag(run.simulated), Field::count(run.rank)];
    let tied = [Field::text(&run.tied_with.join(", "))];
    [&names[..], &standing, &interval(run.gain), &tied].concat()
}

fn metric_fields(row: &Row, run: usize) -> Vec<Field> {
    let mut fields = vec![
        Field::text(&row.metric.name),
        Field::text(&row.metric.unit),
        Field::word(row.metric.better),
        Field::word(row.role),
        Field::flag(row.is_ranked),
    ];
    if let Some(figure) = &row.figures[run] {
        fields.extend([Field::number(figure.value), Field::count(figure.passes)]);
        fields.extend(interval(figure.change));
        fields.push(Field::word(figure.effect));
    }
    fields
}

fn interval(change: Option<Change>) -> [Field; 3] {
    change.map(|it| [it.estimate, it.low, it.high].map(Field::number)).unwrap_or_default()
}

/// A number, so that it can be an axis, unless that would respell it as it would the version 0.30.
fn setting(value: Option<&str>) -> Field {
    let number = value.and_then(|text| text.parse::<f64>().ok()).filter(|it| it.is_finite());
    let is_exact = |number: &f64| {
        [number.to_string(), format!("{number:?}")].iter().any(|it| Some(it.as_str()) == value)
    };
    number.filter(is_exact).map_or(Field::optional(value), Field::number)
}
