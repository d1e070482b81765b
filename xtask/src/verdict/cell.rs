//! One cell's questions, and the verdict that they add up to.

use super::evidence::{CellEvidence, Means};
use super::finding::finding;
use super::outcome::{Basis, CellOutcome, Finding, Status, Verdict};
use super::series::Series;
use super::stages::{MOST_MEASUREMENTS, Need, Standing};
use super::validity::{self, Trial};
use crate::config::{Role, Rule};
use crate::record::Purpose;

pub struct Cell<'a> {
    pub evidence: &'a CellEvidence,
    pub means: Means,
    /// One for each rule of the policy.
    pub gauges: Vec<Gauge<'a>>,
    /// The blocking metrics taken together, where there are several.
    pub pooled: Option<(Series, Standing)>,
    trials: Vec<Trial>,
}

pub struct Gauge<'a> {
    pub rule: &'a Rule,
    pub series: Series,
    pub standing: Standing,
}

impl<'a> Cell<'a> {
    /// Reads the evidence. Every question stands clear until a decision rule says otherwise.
    pub fn new(evidence: &'a CellEvidence, means: Means) -> Self {
        let policy = &evidence.policy;
        let gauge = |rule| Gauge {
            rule,
            series: Series::of_rule(evidence, rule),
            standing: Standing::Clear,
        };
        let gauges = policy.rules.iter().map(gauge).collect();
        let trials =
            policy.objectives.iter().map(|goal| Trial::new(goal, evidence, means)).collect();
        let mut cell = Self { evidence, means, gauges, pooled: None, trials };
        let members: Vec<_> = cell
            .blocking()
            .filter(|gauge| gauge.series.history.is_some() || evidence.reference.is_empty())
            .map(|gauge| (&gauge.rule.metric, &gauge.series))
            .collect();
        cell.pooled =
            (members.len() > 1).then(|| (Series::pooled(evidence, &members), Standing::Clear));
        cell
    }

    pub fn blocking(&self) -> impl Iterator<Item = &Gauge<'a>> {
        self.gauges.iter().filter(|gauge| matches!(gauge.rule.role, Role::Blocking { .. }))
    }

    /// A blocking metric shares the standing of the pool when it is beyond its own tolerance.
    pub fn standing_of(&self, gauge: &Gauge) -> Standing {
        let series = &gauge.series;
        let beyond = series.contrast().is_some_and(|contrast| series.exceeds(contrast, 0.0));
        let standing = match (&self.pooled, gauge.rule.role) {
            (Some((_, pooled)), Role::Blocking { .. }) if beyond => gauge.standing.max(*pooled),
            _ => gauge.standing,
        };
        let is_unsure = standing == Standing::Confirmed && self.evidence.distortion().is_some();
        if is_unsure { Standing::Doubtful } else { standing }
    }

    pub fn has_regressed(&self) -> bool {
        self.blocking().any(|gauge| self.standing_of(gauge) == Standing::Confirmed)
            && self.fault().is_none()
    }

    pub fn rounds_begun(&self) -> usize {
        let taken = |purpose| self.evidence.taken_for(purpose).count();
        taken(Purpose::Base).max(taken(Purpose::Candidate))
    }

    pub fn need(&self) -> Option<Need> {
        self.open_question().filter(|need| self.could_settle(*need))
    }

    fn open_question(&self) -> Option<Need> {
        if self.evidence.measurements.is_empty() {
            // With nothing to screen against, the first round is the screen.
            let only_base = self.means == Means::BaseBuild && self.evidence.reference.is_empty();
            return Some(if only_base { Need::Round } else { Need::Screen });
        }
        if self.fault().is_some() || self.has_regressed() || self.evidence.distortion().is_some() {
            return None;
        }
        let own = self.gauges.iter().map(|gauge| gauge.standing);
        let standings = own.chain(self.pooled.as_ref().map(|(_, standing)| *standing));
        let needs = standings.filter_map(|standing| match standing {
            Standing::Open(need) => Some(need),
            _ => None,
        });
        let retrial = self.trials.iter().any(|trial| trial.open).then_some(Need::Repeat);
        // Once one question is ready for the base build, its rounds answer the others too.
        retrial.or(needs.max())
    }

    /// A measurement that adds nothing to the series that asked for it must not be asked for
    /// without end.
    fn could_settle(&self, need: Need) -> bool {
        let base_is_sound = validity::base_fault(self.evidence).is_none();
        let taken = self.evidence.of_candidate().count().max(self.rounds_begun());
        taken < MOST_MEASUREMENTS && (need != Need::Round || base_is_sound)
    }

    fn fault(&self) -> Option<String> {
        self.evidence.of_candidate().next()?;
        let trials = || self.trials.iter().filter(|_| self.evidence.distortion().is_none());
        let broken = || trials().find(|trial| trial.is_broken()).map(Trial::describe);
        validity::candidate_fault(self.evidence).or_else(broken)
    }

    /// `settled` says that a regression, in this cell or another, ended the measuring.
    pub fn outcome(&self, settled: bool) -> CellOutcome {
        let first = self.evidence.of_candidate().next();
        let mut findings: Vec<Finding> =
            self.gauges.iter().filter_map(|gauge| finding(self, gauge)).collect();
        // Less output, or only the requests that survived, can make anything look fast.
        let moved = findings.iter().any(|finding| finding.status == Status::Moved);
        let is_unsound = self.evidence.distortion().is_some();
        if moved || is_unsound || validity::candidate_fault(self.evidence).is_some() {
            let improved = findings.iter_mut().filter(|found| found.status == Status::Improved);
            improved.for_each(|finding| finding.status = Status::Same);
        }
        let (verdict, reason) = self.verdict(&findings, settled);
        let trials = self.trials.iter().filter(|_| first.is_some());
        CellOutcome {
            id: self.evidence.id.clone(),
            verdict,
            reason,
            requests: first.map_or(0, |first| first.completed),
            measurements: self.evidence.of_candidate().count() as u32,
            failures: validity::failures(self.evidence),
            findings,
            objectives: trials.map(|trial| trial.check.clone()).collect(),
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
            return Some(format!("{name} moved by {percent:+.0}%, so speeds are not comparable"));
        }
        let is_lost = |found: &&Finding| {
            (found.role, found.status) == (Role::Amount, Status::Invalid)
                && found.reference.is_some()
        };
        if let Some(lost) = findings.iter().find(is_lost) {
            return Some(format!("{} is missing, so speeds are not comparable", lost.metric.name));
        }
        let suspect = largest(findings, Status::Suspect)
            .map(|suspect| format!("{} looks {}", suspect.metric.name, how_much_worse(suspect)));
        if self.open_question().is_some() && self.means != Means::SinglePass {
            let trial = || self.trials.iter().find(|trial| trial.open).map(Trial::describe);
            let question = suspect.or_else(trial).unwrap_or("not settled".into());
            let why = if settled { "at another cell's regression" } else { "early" };
            return Some(format!("{question}; measuring stopped {why}"));
        }
        let is_coarse =
            |gauge: &Gauge| gauge.standing != Standing::Clear && gauge.series.is_coarse();
        let why = if self.blocking().any(is_coarse) {
            format!("{} requests are too few to tell", first.completed)
        } else if self.means == Means::SinglePass {
            "one pass cannot confirm it".into()
        } else {
            "the runs are too noisy to confirm it".into()
        };
        suspect.map(|suspect| format!("{suspect}, but {why}"))
    }

    fn gap_in_baseline(&self) -> Option<String> {
        if self.means == Means::BaseBuild {
            return None;
        }
        if self.evidence.reference.is_empty() {
            return Some("no comparable baseline".into());
        }
        let new = self.blocking().find(|gauge| gauge.series.history.is_none())?;
        Some(format!("the baseline has no {}", new.rule.metric.name))
    }
}

/// On a log scale, as a report ranks its rows, so that both lead with the same metric.
fn largest(findings: &[Finding], status: Status) -> Option<&Finding> {
    let size = |found: &Finding| found.change.map_or(0.0, |change| change.estimate.ln_1p().abs());
    let found = findings.iter().filter(|finding| finding.status == status);
    found.max_by(|a, b| size(a).total_cmp(&size(b)))
}

fn how_much_worse(finding: &Finding) -> String {
    let percent = 100.0 * finding.change.map_or(0.0, |change| change.estimate.abs());
    let reference = match finding.basis {
        Basis::Baseline => "the baseline",
        Basis::BaseBuild => "the base build",
    };
    format!("{percent:.0}% worse than {reference}")
}
