//! The verdict that a cell's questions add up to, and its reason.

use super::cell::{Cell, CheckState, MetricCheck};
use super::claim;
use super::finding::finding;
use super::series::Contrast;
use super::validity::{self, ObjectiveTest};
use super::{Basis, CellOutcome, Confirmation, Finding, Status, Verdict};
use crate::config::Role;
use crate::metrics::{self, Aspect};

/// A worsening beyond this difference of levels and this many standard errors is too little to
/// block, but enough to withhold praise.
const HEARD: (f64, f64) = (0.05, 1.0);
/// The share of words or answers that is wrong in a reference that means nothing.
const HOPELESS: f64 = 0.9;

impl Cell<'_> {
    /// `settled` says that a regression, in this cell or another, ended the measuring.
    pub fn outcome(&self, settled: bool) -> CellOutcome {
        let first = self.evidence.of_candidate().next();
        let mut findings: Vec<Finding> =
            self.checks.iter().filter_map(|check| finding(self, check)).collect();
        // Less output, or only the requests that survived, can make anything look fast.
        let moved = findings.iter().any(|found| found.status == Status::Moved || is_lost(found));
        let is_unsound = self.evidence.distortion().is_some();
        let sounds_worse = self.checks.iter().any(MetricCheck::sounds_worse);
        if moved || is_unsound || sounds_worse || validity::candidate_fault(self.evidence).is_some()
        {
            let improved = findings.iter_mut().filter(|found| found.status == Status::Improved);
            improved.for_each(|finding| finding.status = Status::Same);
        }
        let (verdict, reason) = self.verdict(&findings, settled);
        let objectives = self.objectives.iter().filter(|_| first.is_some());
        CellOutcome {
            id: self.evidence.id.clone(),
            verdict,
            reason,
            requests: first.map_or(0, |first| first.completed),
            measurements: self.evidence.of_candidate().count() as u32,
            failures: validity::failures(self.evidence),
            findings,
            objectives: objectives.map(|test| test.check.clone()).collect(),
        }
    }

    fn verdict(&self, findings: &[Finding], settled: bool) -> (Verdict, String) {
        if let Some(fault) = self.fault() {
            (Verdict::Failed, fault)
        } else if let Some(worst) = largest(findings, Status::Regressed) {
            (Verdict::Regressed, format!("{} is {}", worst.metric.name, how_much_worse(worst)))
        } else if let Some(doubt) = self.doubt(findings, settled) {
            (Verdict::Inconclusive, doubt)
        } else if let Some(gap) = self.gap_in_baseline() {
            (Verdict::NoBaseline, gap)
        } else if largest(findings, Status::BaseSlowToo).is_some() {
            (Verdict::Pass, "slower than the baseline, but so is the base build".into())
        } else {
            (Verdict::Pass, String::new())
        }
    }

    fn doubt(&self, findings: &[Finding], settled: bool) -> Option<String> {
        let Some(first) = self.evidence.of_candidate().next() else {
            return Some("not measured".into());
        };
        if let Some(fault) = validity::base_fault(self.evidence) {
            return Some(format!("the base build failed: {fault}"));
        }
        if let Some(how) = self.evidence.distortion() {
            return Some(format!("the load generator {how}"));
        }
        if let Some(moved) = largest(findings, Status::Moved) {
            let percent = 100.0 * moved.change.map_or(0.0, |change| change.estimate);
            let name = &moved.metric.name;
            return Some(match (metrics::aspect_of(name), moved.reference.zip(moved.now)) {
                (Aspect::Character, Some((before, now))) => {
                    format!(
                        "{name} went from {before:.3} to {now:.3}, so the sound is no longer the same"
                    )
                }
                _ => format!("{name} moved by {percent:+.0}%, so speeds are not comparable"),
            });
        }
        if let Some(lost) = findings.iter().find(|found| is_lost(found)) {
            return Some(format!("{} is missing, so speeds are not comparable", lost.metric.name));
        }
        if let Some(saturation) = findings.iter().find_map(saturation) {
            return Some(saturation);
        }
        if has_capped_reference(findings) {
            return Some(
                "the reference's capacity is above the range, so a loss could be hidden".into(),
            );
        }
        let suspect = largest(findings, Status::Suspect)
            .map(|suspect| format!("{} looks {}", suspect.metric.name, how_much_worse(suspect)));
        let shortfall = self.shortfall();
        if self.open_question().is_some() && self.means != Confirmation::SinglePass {
            let test =
                || self.objectives.iter().find(|test| test.open).map(ObjectiveTest::describe);
            let question = shortfall.or(suspect).or_else(test).unwrap_or("not settled".into());
            let why = if settled { "at another cell's regression" } else { "early" };
            return Some(format!("{question}; measuring stopped {why}"));
        }
        let is_coarse =
            |check: &MetricCheck| check.state != CheckState::Clear && check.series.is_coarse();
        let why = if self.blocking().any(is_coarse) {
            format!("{} requests are too few to tell", first.completed)
        } else if self.means == Confirmation::SinglePass {
            "one pass cannot confirm it".into()
        } else {
            "the runs are too noisy to confirm it".into()
        };
        shortfall.or(suspect.map(|suspect| format!("{suspect}, but {why}")))
    }

    /// For a cell in which nothing looks worse, but too little is ruled out.
    fn shortfall(&self) -> Option<String> {
        let unsettled = || self.blocking().filter(|check| check.state != CheckState::Clear);
        let looks_worse = |check: &MetricCheck| {
            check.series.contrast().is_some_and(|it| check.series.exceeds(it, 1.0))
        };
        let short = unsettled()
            .filter_map(|check| Some((claim::shortfall(check)?, &check.rule.metric.name)));
        let ((bound, sought), name) = short.max_by(|a, b| a.0.0.total_cmp(&b.0.0))?;
        let (bound, sought) = (100.0 * bound, 100.0 * sought);
        (!unsettled().any(looks_worse)).then(|| {
            format!(
                "{name} could be up to {bound:.1}% slower, and a pass must rule out {sought:.1}%"
            )
        })
    }

    fn gap_in_baseline(&self) -> Option<String> {
        if self.means == Confirmation::BaseBuild {
            return None;
        }
        if self.evidence.reference.is_empty() {
            return Some("no comparable baseline".into());
        }
        let new = self.blocking().find(|check| check.series.history.is_none())?;
        Some(format!("the baseline has no {}", new.rule.metric.name))
    }
}

impl MetricCheck<'_> {
    /// Whether it is something that a listener hears and it looks worse, gated or not, or has
    /// nothing to be compared with.
    fn sounds_worse(&self) -> bool {
        let is_worse = |it: Contrast| it.estimate.change > HEARD.0 && it.estimate.score() > HEARD.1;
        let (contrast, is_measured) = (self.series.contrast(), !self.series.starts.is_empty());
        match self.aspect {
            Aspect::Plain => false,
            Aspect::Character => contrast.is_none() && is_measured,
            Aspect::Onset | Aspect::Stutter | Aspect::Score => contrast.is_some_and(is_worse),
        }
    }
}

/// An amount of output that the reference has, and the candidate does not show.
fn is_lost(found: &Finding) -> bool {
    (found.role, found.status) == (Role::Amount, Status::Invalid) && found.reference.is_some()
}

/// A reference that held at the top of its range may have held far more than the candidate does.
pub fn has_capped_reference(findings: &[Finding]) -> bool {
    let named = |name: &str| findings.iter().find(|finding| finding.metric.name == name);
    named(metrics::CAPACITY).is_some_and(|it| it.role.can_block())
        && named(metrics::CAPACITY_CAPPED).is_some_and(|it| it.reference > Some(0.0))
}

/// A score that could hardly get worse checks nothing, as when the transcriber is deaf.
fn saturation(finding: &Finding) -> Option<String> {
    let (name, before) = (finding.metric.name.as_str(), finding.reference?);
    let check = match name {
        "capped_wer" if before >= HOPELESS => "the transcriber and its `language`",
        "accuracy" if before <= 1.0 - HOPELESS => {
            "that the replies name a letter, and the rows' answers"
        }
        _ => return None,
    };
    finding.role.can_block().then(|| {
        format!("{name} is {before:.2} even in the reference, so it could not show a loss; check {check}")
    })
}

/// On a log scale, as a report ranks its rows, so that both lead with the same metric.
fn largest(findings: &[Finding], status: Status) -> Option<&Finding> {
    let found = findings.iter().filter(|finding| finding.status == status);
    found.rev().max_by(|a, b| a.size().total_cmp(&b.size()))
}

fn how_much_worse(finding: &Finding) -> String {
    let percent = 100.0 * finding.change.map_or(0.0, |change| change.estimate.abs());
    let reference = match finding.basis {
        Basis::Baseline => "the baseline",
        Basis::BaseBuild => "the base build",
    };
    let Finding { metric, .. } = finding;
    match finding.reference.zip(finding.now).filter(|(before, _)| !metric.suits_percent(*before)) {
        Some((before, now)) if metric.unit == "ms" => {
            format!(
                "{:.0} ms worse than {reference}, at {now:.0} against {before:.0}",
                now - before
            )
        }
        Some((before, now)) => format!("worse than {reference}, at {now:.3} against {before:.3}"),
        None => format!("{percent:.0}% worse than {reference}"),
    }
}
