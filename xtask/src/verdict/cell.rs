//! One cell's questions, and where each stands.

use super::evidence::{CellEvidence, Confirmation};
use super::series::Series;
use super::terms::Terms;
use super::validity::{self, ObjectiveTest};
use crate::config::{Role, Rule};
use crate::metrics::{self, Aspect};
use crate::record::{Method, Purpose};

/// The most that is spent on one question, without interleaving.
pub const MAX_STARTS: usize = 6;
pub const MAX_ROUNDS: usize = 12;

pub struct Cell<'a> {
    pub evidence: &'a CellEvidence,
    pub means: Confirmation,
    pub method: Method,
    pub must_detect: Option<f64>,
    /// One for each rule of the policy.
    pub checks: Vec<MetricCheck<'a>>,
    /// The blocking metrics taken together, where there are several.
    pub pooled: Option<(Series, CheckState)>,
    pub objectives: Vec<ObjectiveTest>,
}

pub struct MetricCheck<'a> {
    pub rule: &'a Rule,
    pub aspect: Aspect,
    pub series: Series,
    pub state: CheckState,
    pub is_waived: bool,
    /// Whether a waiver keeps it from being judged together with the cell's other metrics.
    pub stands_alone: bool,
    /// The slowdown that must be ruled out before it stands clear, as a difference of levels.
    pub sought: Option<f64>,
}

impl<'a> Cell<'a> {
    /// Reads the evidence. Every question stands clear until a decision rule says otherwise.
    pub fn new(
        evidence: &'a CellEvidence,
        means: Confirmation,
        method: Method,
        terms: &Terms,
    ) -> Self {
        let policy = &evidence.policy;
        let check = |rule: &'a Rule| MetricCheck {
            is_waived: terms.waived.contains(&rule.metric.name),
            stands_alone: terms.waived.contains(&rule.metric.name)
                && !terms.waived_together.contains(&rule.metric.name),
            sought: None,
            aspect: metrics::aspect_of(&rule.metric.name),
            rule,
            series: Series::of_rule(evidence, rule, terms),
            state: CheckState::Clear,
        };
        let checks = policy.rules.iter().map(check).collect();
        let objectives = policy
            .objectives
            .iter()
            .map(|goal| ObjectiveTest::new(goal, evidence, means))
            .collect();
        let mut cell = Self {
            evidence,
            means,
            method,
            must_detect: terms.must_detect,
            checks,
            pooled: None,
            objectives,
        };
        let members: Vec<_> = cell
            .poolable()
            .filter(|check| !check.stands_alone)
            .filter(|check| check.series.history.is_some() || evidence.reference.is_empty())
            .map(|check| (&check.rule.metric, &check.series))
            .collect();
        // Interleaved, each metric is quiet enough alone.
        cell.pooled = (members.len() > 1 && !cell.is_interleaved())
            .then(|| (Series::pooled(evidence, &members), CheckState::Clear));
        if method != Method::ScreenFirst && evidence.taken_for(Purpose::Screen).next().is_none() {
            let own = cell.checks.iter_mut().map(|check| &mut check.series);
            own.chain(cell.pooled.as_mut().map(|(series, _)| series))
                .for_each(Series::screen_by_first_round);
        }
        cell
    }

    pub fn is_interleaved(&self) -> bool {
        self.method == Method::Interleave && self.means == Confirmation::BaseBuild
    }

    pub fn blocking(&self) -> impl Iterator<Item = &MetricCheck<'a>> {
        self.checks.iter().filter(|check| check.rule.role.can_block())
    }

    /// What a listener hears is judged alone: it repeats another metric, or stays put in a slowdown.
    pub fn poolable(&self) -> impl Iterator<Item = &MetricCheck<'a>> {
        self.blocking().filter(|check| check.aspect == Aspect::Plain)
    }

    /// A blocking time shares the standing of the pool when it is beyond its own tolerance.
    pub fn state_of(&self, check: &MetricCheck) -> CheckState {
        let series = &check.series;
        let beyond = check.aspect != Aspect::Score
            && series.contrast().is_some_and(|contrast| series.exceeds(contrast, 0.0));
        let state = match (&self.pooled, check.rule.role) {
            (Some((_, pooled)), Role::Blocking { .. }) if beyond => check.state.max(*pooled),
            _ => check.state,
        };
        let is_unsure = state == CheckState::Confirmed && self.evidence.distortion().is_some();
        if is_unsure { CheckState::Doubtful } else { state }
    }

    pub fn has_regressed(&self) -> bool {
        self.blocking().any(|check| self.state_of(check) == CheckState::Confirmed)
            && self.fault().is_none()
    }

    pub fn rounds_begun(&self) -> usize {
        let taken = |purpose| self.evidence.taken_for(purpose).count();
        taken(Purpose::Base).max(taken(Purpose::Candidate))
    }

    pub fn open_question(&self) -> Option<Need> {
        if self.evidence.measurements.is_empty() {
            let first_round_screens =
                self.method != Method::ScreenFirst || self.evidence.reference.is_empty();
            let has_base = self.means == Confirmation::BaseBuild;
            return Some(if has_base && first_round_screens { Need::Round } else { Need::Screen });
        }
        if self.fault().is_some() || self.has_regressed() || self.evidence.distortion().is_some() {
            return None;
        }
        let own = self.checks.iter().map(|check| check.state);
        let states = own.chain(self.pooled.as_ref().map(|(_, state)| *state));
        let needs = states.filter_map(|state| match state {
            CheckState::Open(need) => Some(need),
            _ => None,
        });
        let retest = self.objectives.iter().any(|test| test.open).then_some(Need::Repeat);
        // Once one question is ready for the base build, its rounds answer the others too.
        retest.or(needs.max()).map(|need| if self.is_interleaved() { Need::Round } else { need })
    }

    pub fn fault(&self) -> Option<String> {
        self.evidence.of_candidate().next()?;
        let objectives = || self.objectives.iter().filter(|_| self.evidence.distortion().is_none());
        let broken = || objectives().find(|test| test.is_broken()).map(ObjectiveTest::describe);
        validity::candidate_fault(self.evidence).or_else(broken)
    }
}

/// Ordered as the steps are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Screen,
    Repeat,
    Round,
}

/// Where one question stands. Ordered so that the gravest of several wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CheckState {
    Clear,
    /// Looks worse, and nothing that is left to measure would settle it.
    Doubtful,
    Open(Need),
    Confirmed,
}
