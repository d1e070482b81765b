//! Reports as a row for each cell and metric.

use anyhow::Result;

use super::sheet::{Field, sheet};
use crate::report::Report;
use crate::verdict::{CellOutcome, Finding};

const HEADINGS: &str = "suite hardware simulated started_utc commit verdict \
    cell cell_verdict reason requests measurements \
    metric unit better role tolerance basis reference reference_runs value change change_low change_high status";

/// A cell without figures, and a run without cells, still get a row: a failure must not vanish.
pub fn reports<'a>(reports: impl IntoIterator<Item = &'a Report>) -> Result<String> {
    sheet(HEADINGS.split_whitespace(), reports.into_iter().flat_map(rows))
}

fn rows(report: &Report) -> Vec<Vec<Field>> {
    let run = vec![
        Field::text(&report.suite),
        Field::text(&report.hardware),
        Field::flag(report.simulated),
        Field::date(report.started),
        Field::optional(report.commit.as_deref()),
        Field::word(report.verdict),
    ];
    let of_cell = |cell: &CellOutcome| {
        under(&cell_fields(cell), cell.findings.iter().map(finding_fields).collect())
    };
    under(&run, report.cells.iter().flat_map(|cell| of_cell(&cell.outcome)).collect())
}

/// `first` in front of each row, or alone.
fn under(first: &[Field], rows: Vec<Vec<Field>>) -> Vec<Vec<Field>> {
    match rows.is_empty() {
        true => vec![first.to_vec()],
        false => rows.iter().map(|row| [first, row].concat()).collect(),
    }
}

fn cell_fields(cell: &CellOutcome) -> Vec<Field> {
    vec![
        Field::text(&cell.id),
        Field::word(cell.verdict),
        Field::text(&cell.reason),
        Field::number(f64::from(cell.requests)),
        Field::number(f64::from(cell.measurements)),
    ]
}

fn finding_fields(finding: &Finding) -> Vec<Field> {
    vec![
        Field::text(&finding.metric.name),
        Field::text(&finding.metric.unit),
        Field::word(finding.metric.better),
        Field::word(finding.role),
        Field::number(finding.role.tolerance()),
        Field::word(finding.reference.map(|_| finding.basis)),
        Field::number(finding.reference),
        Field::number(f64::from(finding.reference_runs)),
        Field::number(finding.now),
        Field::number(finding.change.map(|change| change.estimate)),
        Field::number(finding.change.map(|change| change.low)),
        Field::number(finding.change.map(|change| change.high)),
        Field::word(finding.status),
    ]
}
