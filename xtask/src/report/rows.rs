//! The table that every renderer shows: one row for a cell and metric.

use super::figures::{self, ABSENT};
use super::model::worsening;
use super::{CellReport, Report, Unsettled};
use crate::config::Role;
use crate::metrics::{self, Aspect};
use crate::verdict::{Basis, CellOutcome, Finding, Status};

pub const HEADINGS: [&str; 8] =
    ["Cell", "Metric", "Baseline", "Now", "Change [95%]", "Tolerance", "Caught from", "Result"];

pub struct Row<'a> {
    pub cell: &'a CellOutcome,
    pub finding: &'a Finding,
    unsettled: Option<Unsettled>,
}

/// Rows that somebody should read, the gravest first.
pub fn notable(report: &Report) -> Vec<Row<'_>> {
    let mut rows: Vec<Row> =
        report.cells.iter().flat_map(of_cell).filter(Row::is_notable).collect();
    rows.sort_by(|a, b| {
        a.rank().cmp(&b.rank()).then(b.finding.size().total_cmp(&a.finding.size()))
    });
    rows
}

pub fn of_cell(cell: &CellReport) -> impl Iterator<Item = Row<'_>> {
    cell.outcome.findings.iter().map(|finding| Row {
        cell: &cell.outcome,
        finding,
        unsettled: cell.unsettled,
    })
}

impl Row<'_> {
    pub fn is_notable(&self) -> bool {
        self.finding.role != Role::Informs
            && !matches!(self.finding.status, Status::Same | Status::New)
    }

    /// Whether a table that is kept short has it.
    pub fn is_chief(&self) -> bool {
        self.finding.role.tolerance().is_some() || self.is_notable()
    }

    pub fn aspect(&self) -> Aspect {
        metrics::aspect_of(&self.finding.metric.name)
    }

    pub fn blocks(&self) -> bool {
        self.is_notable() && matches!(self.finding.status, Status::Regressed | Status::Invalid)
    }

    /// The columns after the cell and the metric.
    pub fn figures(&self) -> [String; 6] {
        let Finding { metric, reference, now, detectable, .. } = self.finding;
        let share = |fraction| figures::share_of(self.finding, fraction);
        let of_base = if self.finding.basis == Basis::BaseBuild && reference.is_some() {
            " (base)"
        } else {
            ""
        };
        [
            figures::optional(*reference, &metric.unit) + of_base,
            figures::optional(*now, &metric.unit),
            figures::change_of(self.finding).unwrap_or(ABSENT.to_owned()),
            match self.finding.role {
                Role::Blocking { tolerance } => share(tolerance),
                Role::Advisory { tolerance } => format!("{} advisory", share(tolerance)),
                Role::Amount | Role::Informs => ABSENT.to_owned(),
            },
            detectable.map_or(ABSENT.to_owned(), |it| share((it * 100.0).round() / 100.0)),
            self.result().to_owned(),
        ]
    }

    fn result(&self) -> &'static str {
        match (self.finding.role, self.finding.status) {
            (Role::Informs, _) => "not gated",
            (_, Status::Same) if self.aspect() == Aspect::Character => "sound unchanged",
            (_, Status::Moved) if self.aspect() == Aspect::Character => "sound changed",
            (Role::Amount, Status::Same) => "amount unchanged",
            (_, Status::Same | Status::Cleared) if self.is_beyond_tolerance() => {
                "worse, but within noise"
            }
            (_, Status::Same) => "ok",
            (_, Status::Improved) => "improved",
            (_, Status::Cleared) => "ok when repeated",
            (_, Status::BaseSlowToo) => "base is slow too",
            (_, Status::Worse) => "worse (advisory)",
            (_, Status::Waived) => "waived",
            (_, Status::Suspect) => match self.unsettled {
                Some(Unsettled::ClientBehind) => "unconfirmed: client fell behind",
                Some(Unsettled::AlreadyBlocked) => "unconfirmed: run already blocked",
                Some(Unsettled::OutOfBudget) => "unconfirmed: budget ran out",
                Some(Unsettled::MeasuredOnce) => "unconfirmed: measured once",
                Some(Unsettled::FewRequests) => "unconfirmed: too few requests",
                Some(Unsettled::Noisy) => "unconfirmed: too noisy",
                None => "unconfirmed",
            },
            (_, Status::Regressed) => "regressed",
            (_, Status::Moved) => "amount changed",
            (_, Status::Invalid) if self.finding.now.is_none() => "missing",
            (_, Status::Invalid) => "invalid",
            (_, Status::New) => "no baseline",
        }
    }

    fn is_beyond_tolerance(&self) -> bool {
        let Some(tolerance) = self.finding.role.tolerance() else { return false };
        worsening(self.finding) > 0.0
            && self.finding.change.is_some_and(|it| it.estimate.abs() > tolerance)
    }

    fn rank(&self) -> u8 {
        match self.finding.status {
            Status::Regressed => 0,
            Status::Invalid => 1,
            Status::Moved => 2,
            Status::Suspect => 3,
            Status::Worse | Status::Waived => 4,
            Status::BaseSlowToo => 5,
            Status::Improved => 6,
            Status::Cleared | Status::Same | Status::New => 7,
        }
    }
}
