//! One quantity across the baseline's runs and the fresh measurements, and how far it has moved.
//!
//! A level is the logarithm of a value, signed so that higher is worse.

use std::f64::consts::SQRT_2;

use super::evidence::CellEvidence;
use super::noise::{AMOUNT, History, Nature, Noise, SPEED, mean};
use super::outcome::Basis;
use super::pairs::Pairs;
use super::sampling::{luck_of_rows, sampling_error};
use super::terms::Terms;
use crate::config::Rule;
use crate::metrics::{self, Aspect, Direction, Metric};
use crate::record::{Purpose, Values};
use crate::stats::{Estimate, high_fence, paired};

/// A base build this many standard deviations above the baseline is slow.
const BASE_BAR: f64 = 2.0;
/// One this many below it shows that the baseline is stale.
const STALE_BAR: f64 = 3.0;
/// A slowdown is obvious when it is beyond this many times its tolerance, this many standard errors
/// of one measurement, and this difference of levels, in each of two measurements or more.
const OBVIOUS: (f64, f64, f64) = (1.5, 8.0, 0.2);
/// A ratio of 10^43. One that overflowed could not be stored in the verdict.
const WIDEST_DIFFERENCE: f64 = 100.0;

#[derive(Debug, Clone)]
pub struct Series {
    /// The tolerance, as a difference of levels.
    pub tolerance: f64,
    pub history: Option<History>,
    /// The screen and its repeats.
    pub starts: Vec<f64>,
    /// The base build's level and the candidate's.
    pub rounds: Vec<(f64, f64)>,
    /// The standard error that a handful of requests adds to one measurement; 0 with enough.
    pub sampling: f64,
    /// For a score: the error that the choice of rows leaves in any comparison, and its freedom.
    rows: Option<(f64, f64)>,
    /// What the blocks of each round showed, if every round was interleaved.
    pub paired: Option<Pairs>,
    /// Between starts in turn, if `calibrate` measured it.
    calibrated: Option<Noise>,
    /// Whether the candidate's half of the first round is also the first of `starts`.
    first_round_screens: bool,
    nature: Nature,
}

/// The candidate set against one reference.
#[derive(Debug, Clone, Copy)]
pub struct Contrast {
    pub basis: Basis,
    /// The reference's level, and how many server starts it rests on.
    pub reference: f64,
    pub reference_runs: usize,
    /// How many of the candidate's starts count.
    pub runs: usize,
    pub estimate: Estimate,
}

impl Contrast {
    /// The change in standard errors. Rounds are few and may be the only source of their error, so
    /// their score allows for its being underestimated.
    pub fn score(self) -> f64 {
        match self.basis {
            Basis::Baseline => self.estimate.score(),
            Basis::BaseBuild => self.estimate.surprise(),
        }
    }
}

impl Series {
    pub fn of_rule(cell: &CellEvidence, rule: &Rule, terms: &Terms) -> Self {
        let metric = &rule.metric;
        let tolerance = rule.role.tolerance().map_or(0.0, |tolerance| match metric.better {
            Direction::Higher => -(1.0 - tolerance).max(f64::MIN_POSITIVE).ln(),
            Direction::Lower | Direction::Neither => tolerance.ln_1p(),
        });
        if metrics::aspect_of(&metric.name) == Aspect::Score {
            let series = Self::read(cell, AMOUNT, tolerance, 0.0, |values| level(metric, values));
            return Self { rows: luck_of_rows(metric, cell), ..series };
        }
        let nature = if metric.better == Direction::Neither { AMOUNT } else { SPEED };
        let sampling = cell.of_candidate().next().and_then(|first| sampling_error(metric, first));
        let series = Self::read(cell, nature, tolerance, sampling.unwrap_or(0.0), |values| {
            level(metric, values)
        });
        let calibrated = terms.noise.get(&metric.name).map(Noise::calibrated);
        match Pairs::read(cell, metric, terms)
            .filter(|paired| paired.pairs.len() == series.rounds.len())
        {
            // The blocks' own error covers the luck of few requests.
            Some(paired) => Self { paired: Some(paired), sampling: 0.0, ..series },
            None => Self { calibrated, ..series },
        }
    }

    /// The mean of several metrics, each weighted by its precision. Most slowdowns move them all,
    /// and show sooner in the mean; its noise is learnt like any other, correlations and all.
    pub fn pooled(cell: &CellEvidence, members: &[(&Metric, &Self)]) -> Self {
        let weight = |series: &Self| series.noise().start().powi(-2);
        let total: f64 = members.iter().map(|(_, series)| weight(series)).sum();
        let shares: Vec<f64> = members.iter().map(|(_, series)| weight(series) / total).collect();
        let weighted = || members.iter().zip(&shares);
        let tolerance = weighted().map(|((_, series), share)| share * series.tolerance).sum();
        let sampling = weighted().map(|((_, series), share)| share * series.sampling).sum();
        let calibrated: Option<Vec<Noise>> =
            members.iter().map(|(_, series)| series.calibrated).collect();
        let noisiest =
            calibrated.into_iter().flatten().max_by(|a, b| a.start().total_cmp(&b.start()));
        let series = Self::read(cell, SPEED, tolerance, sampling, |values| {
            weighted().map(|((metric, _), share)| Some(share * level(metric, values)?)).sum()
        });
        Self { calibrated: noisiest, ..series }
    }

    fn read(
        cell: &CellEvidence,
        nature: Nature,
        tolerance: f64,
        sampling: f64,
        level: impl Fn(&Values) -> Option<f64>,
    ) -> Self {
        let stored = cell.reference.iter();
        let stored: Vec<_> =
            stored.filter_map(|run| Some((run.job.as_str(), level(&run.values)?))).collect();
        let starts = cell.taken_for(Purpose::Screen).chain(cell.taken_for(Purpose::Repeat));
        let rounds = cell.taken_for(Purpose::Base).zip(cell.taken_for(Purpose::Candidate));
        let rounds = rounds
            .filter(|(base, _)| base.failures.is_empty())
            .filter_map(|(base, candidate)| level(&base.values).zip(level(&candidate.values)));
        Self {
            tolerance,
            history: History::new(&stored, nature),
            starts: starts.filter_map(|start| level(&start.values)).collect(),
            rounds: rounds.collect(),
            sampling,
            rows: None,
            paired: None,
            calibrated: None,
            first_round_screens: false,
            nature,
        }
    }

    pub fn screen_by_first_round(&mut self) {
        if let Some((_, candidate)) = self.rounds.first() {
            self.starts.insert(0, *candidate);
            self.first_round_screens = true;
        }
    }

    /// With only the round that was its screen, and with only the others.
    pub fn split_at_screen(&self) -> Option<(Self, Self)> {
        let part = |rounds: &[(f64, f64)]| Self {
            rounds: rounds.to_vec(),
            first_round_screens: false,
            ..self.clone()
        };
        self.first_round_screens.then(|| (part(&self.rounds[..1]), part(&self.rounds[1..])))
    }

    pub fn noise(&self) -> Noise {
        self.history.as_ref().map_or(Noise::assumed(self.nature), |history| history.noise)
    }

    /// The best comparison there is.
    pub fn contrast(&self) -> Option<Contrast> {
        self.against_base().or_else(|| self.against_baseline())
    }

    pub fn against_baseline(&self) -> Option<Contrast> {
        self.starts_against_baseline(&self.starts)
    }

    /// As things stood before any repeat.
    pub fn at_screen(&self) -> Option<Contrast> {
        self.starts_against_baseline(self.starts.get(..1)?)
    }

    fn starts_against_baseline(&self, starts: &[f64]) -> Option<Contrast> {
        let history = self.history.as_ref().filter(|_| !starts.is_empty())?;
        let fence = self.fence(starts);
        let levels: Vec<f64> = starts.iter().copied().filter(|level| *level <= fence).collect();
        let start = history.noise.start_given(&levels);
        let of_starts = 1.0 / levels.len() as f64 + 1.0 / history.runs as f64;
        let of_jobs = 1.0 + 1.0 / history.jobs as f64;
        let error =
            (start.deviation() * of_starts.sqrt()).hypot(history.noise.job * of_jobs.sqrt());
        let change = mean(&levels) - history.level;
        Some(Contrast {
            basis: Basis::Baseline,
            reference: history.level,
            reference_runs: history.runs,
            runs: levels.len(),
            estimate: self.no_surer_than_rows(Estimate { change, error, freedom: start.freedom }),
        })
    }

    /// Rests on the rounds alone: the starts that raised the suspicion were picked for being slow.
    pub fn against_base(&self) -> Option<Contrast> {
        let (bases, candidates): (Vec<f64>, Vec<f64>) = self.rounds.iter().copied().unzip();
        if let Some(Pairs { pairs, luck, balanced }) = &self.paired {
            let pairs = if balanced.is_empty() { pairs } else { balanced };
            return Some(Contrast {
                basis: Basis::BaseBuild,
                reference: mean(&bases),
                reference_runs: pairs.len(),
                runs: pairs.len(),
                estimate: paired::combined(pairs, *luck)?,
            });
        }
        let fences = (self.fence(&bases), self.fence(&candidates));
        let steady = self.rounds.iter().filter(|round| round.0 <= fences.0 && round.1 <= fences.1);
        let (bases, changes): (Vec<f64>, Vec<f64>) =
            steady.map(|(base, candidate)| (*base, candidate - base)).unzip();
        if changes.is_empty() {
            return None;
        }
        // A round's difference carries the noise of two starts.
        let per_start: Vec<f64> = changes.iter().map(|change| change / SQRT_2).collect();
        let start = self.calibrated.unwrap_or(self.noise()).start_given(&per_start);
        let error = start.deviation() * SQRT_2 / (changes.len() as f64).sqrt();
        Some(Contrast {
            basis: Basis::BaseBuild,
            reference: mean(&bases),
            reference_runs: bases.len(),
            runs: changes.len(),
            estimate: self.no_surer_than_rows(Estimate {
                change: mean(&changes),
                error,
                freedom: start.freedom,
            }),
        })
    }

    fn no_surer_than_rows(&self, estimate: Estimate) -> Estimate {
        let wider = self.rows.filter(|(error, _)| *error > estimate.error);
        wider.map_or(estimate, |(error, freedom)| Estimate { error, freedom, ..estimate })
    }

    /// Whether the base build is worse than the baseline by more than the tolerance, and either
    /// beyond its noise or by more than the candidate adds.
    pub fn is_base_slow(&self) -> bool {
        self.against_base().zip(self.history.as_ref()).is_some_and(|(base, history)| {
            let noise = BASE_BAR * history.noise.start();
            base.reference - history.level > self.tolerance.max(noise.min(base.estimate.change))
        })
    }

    pub fn has_base_outrun_baseline(&self) -> bool {
        self.against_base().zip(self.history.as_ref()).is_some_and(|(base, history)| {
            history.level - base.reference > self.tolerance.max(STALE_BAR * history.noise.start())
        })
    }

    /// Fresh starts above this met with an accident. An amount has no accidents: all of them count.
    fn fence(&self, levels: &[f64]) -> f64 {
        if self.nature == AMOUNT {
            return f64::INFINITY;
        }
        high_fence(levels, Some(self.noise().start()))
    }

    /// Whether it is worse by more than both the tolerance and `bar` standard errors.
    pub fn exceeds(&self, contrast: Contrast, bar: f64) -> bool {
        contrast.estimate.change > self.tolerance && contrast.score() > bar
    }

    /// The same, and not by the luck of a handful of requests either.
    pub fn surely_exceeds(&self, contrast: Contrast, bar: f64) -> bool {
        self.exceeds(self.with_sampling(contrast), bar)
    }

    pub fn with_sampling(&self, mut contrast: Contrast) -> Contrast {
        let sampling = self.sampling / (contrast.runs as f64).sqrt();
        contrast.estimate.error = contrast.estimate.error.hypot(sampling);
        contrast
    }

    /// Whether no accident could explain it: against the base if there are rounds, else the baseline.
    pub fn is_obvious(&self) -> bool {
        let alone =
            |round: &(f64, f64)| Self { rounds: vec![*round], ..self.clone() }.against_base();
        let each: Vec<Option<Estimate>> = match &self.paired {
            Some(Pairs { pairs, luck, .. }) => {
                pairs.iter().map(|pair| paired::combined(&[*pair], *luck)).collect()
            }
            None if self.rounds.is_empty() => self
                .starts
                .iter()
                .map(|start| Some(self.starts_against_baseline(&[*start])?.estimate))
                .collect(),
            None => self.rounds.iter().map(|round| Some(alone(round)?.estimate)).collect(),
        };
        let (tolerances, errors, least) = OBVIOUS;
        let is_far = |it: Estimate| {
            it.change
                > least.max(tolerances * self.tolerance).max(errors * it.error.hypot(self.sampling))
        };
        each.len() > 1 && each.into_iter().all(|estimate| estimate.is_some_and(is_far))
    }

    /// Whether the requests are too few and too unlike each other to resolve the tolerance.
    pub fn is_coarse(&self) -> bool {
        2.0 * self.sampling > self.tolerance
    }
}

/// `None` when the value is absent or invalid.
pub fn level(metric: &Metric, values: &Values) -> Option<f64> {
    metric.valid_in(values).map(|value| metric.sign() * (value + metric.floor).ln())
}

/// Rounded, so that the trip through logarithms leaves a zero at zero.
pub fn value_at(metric: &Metric, level: f64) -> f64 {
    ((ratio(metric, level) - metric.floor).abs() * 1e9).round() / 1e9
}

/// The ratio of values that a difference of levels stands for.
pub fn ratio(metric: &Metric, difference: f64) -> f64 {
    (metric.sign() * difference).min(WIDEST_DIFFERENCE).exp()
}
