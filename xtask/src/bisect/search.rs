//! Which commit to measure next. It is worked out afresh from all the values each time, so a later
//! measurement can overturn an earlier one.

use crate::report::bisect::{Bisection, Comparison, Mark};
use crate::stats::{Scatter, median};

/// As a share of the way from good to bad: nearer to the midpoint than this, one value is no answer.
const MARGIN: f64 = 0.2;
/// A commit must also be this many standard errors from the midpoint.
const BAR: f64 = 2.0;
/// After this many measurements, the side that a commit leans to has to do.
const MAX_MEASUREMENTS: usize = 5;

#[derive(Debug, PartialEq)]
pub enum Next {
    Measure(usize),
    /// Nothing that can be measured is left between the bounds.
    Confirm,
}

pub struct Search {
    /// By commit, its values as shares of the way from the good end to the bad; `None` if skipped.
    shares: Vec<Option<Vec<f64>>>,
}

impl Search {
    pub fn new(record: &Bisection, whole: &Comparison) -> Self {
        let level = |value: f64| (value + whole.metric.floor).ln();
        let share =
            |value| (level(value) - level(whole.good)) / (level(whole.bad) - level(whole.good));
        let shares = record.commits.iter().map(|commit| {
            let values = record.values(&commit.commit, whole);
            commit.skipped.is_none().then(|| values.into_iter().map(share).collect())
        });
        Self { shares: shares.collect() }
    }

    /// The first bad commit, and the last good one before it.
    pub fn bounds(&self) -> (usize, usize) {
        let is = |mark| move |commit: &usize| self.side(*commit) == Some(mark);
        let bad = (0..self.shares.len()).find(is(Mark::Bad)).unwrap_or(self.shares.len() - 1);
        ((0..bad).rfind(is(Mark::Good)).unwrap_or(0), bad)
    }

    pub fn next(&self) -> Next {
        let (good, bad) = self.bounds();
        if let Some(unsure) = (good + 1..bad).find(|commit| self.middle(*commit).is_some()) {
            return Next::Measure(unsure);
        }
        // Broken commits come in rows, so the middle of the longest untried row is the best bet.
        let tried: Vec<usize> = (good..=bad)
            .filter(|&at| at == good || at == bad || self.shares[at].is_none())
            .collect();
        let widest = tried.windows(2).max_by_key(|pair| pair[1] - pair[0]);
        widest
            .filter(|pair| pair[1] - pair[0] > 1)
            .map_or(Next::Confirm, |pair| Next::Measure(pair[0].midpoint(pair[1])))
    }

    pub fn mark(&self, record: &mut Bisection) {
        let (good, bad) = self.bounds();
        record.suspects = record.commits[good + 1..=bad].iter().map(|c| c.commit.clone()).collect();
        for (index, commit) in record.commits.iter_mut().enumerate() {
            commit.mark = self.side(index);
        }
    }

    /// `None` until its values are clearly on one side.
    fn side(&self, commit: usize) -> Option<Mark> {
        if commit == 0 || commit == self.shares.len() - 1 {
            return Some(if commit == 0 { Mark::Good } else { Mark::Bad });
        }
        let (middle, count) = (self.middle(commit)?, self.shares[commit].as_ref()?.len());
        let margin = MARGIN.max(BAR * self.noise() / (count as f64).sqrt());
        let is_clear = (middle - 0.5).abs() > margin || count >= MAX_MEASUREMENTS;
        is_clear.then_some(if middle > 0.5 { Mark::Bad } else { Mark::Good })
    }

    fn middle(&self, commit: usize) -> Option<f64> {
        median(self.shares[commit].as_ref()?.iter().copied())
    }

    /// As the ends show it, which have each been measured several times.
    fn noise(&self) -> f64 {
        let ends = [self.shares.first(), self.shares.last()].into_iter().flatten().flatten();
        ends.fold(Scatter::default(), |sum, shares| sum + Scatter::of(shares)).deviation()
    }
}

#[cfg(test)]
mod tests {
    use super::{Next, Search};

    /// Nine commits, with these values beside those of the ends. An empty list is a skip.
    fn search(known: &[(usize, &[f64])]) -> Search {
        let mut shares = vec![Some(Vec::new()); 9];
        (shares[0], shares[8]) = (Some(vec![-0.01, 0.01]), Some(vec![0.99, 1.01]));
        for (commit, values) in known {
            shares[*commit] = (!values.is_empty()).then(|| values.to_vec());
        }
        Search { shares }
    }

    #[test]
    fn a_value_near_the_midpoint_is_measured_again() {
        assert_eq!(search(&[]).next(), Next::Measure(4));
        assert_eq!(search(&[(4, &[0.6])]).next(), Next::Measure(4));
        assert_eq!(search(&[(4, &[0.6, 0.0, 0.1])]).next(), Next::Measure(6));
        assert_eq!(search(&[(4, &[0.6; 5])]).next(), Next::Measure(2));
    }

    #[test]
    fn later_values_overturn_an_accident() {
        assert_eq!(search(&[(3, &[0.0]), (4, &[1.0])]).next(), Next::Confirm);
        assert_eq!(search(&[(3, &[0.0]), (4, &[1.0, 0.0, 0.0])]).next(), Next::Measure(6));
    }

    #[test]
    fn skips_are_stepped_around_until_only_they_are_left() {
        assert_eq!(search(&[(4, &[])]).next(), Next::Measure(6));
        let stuck = search(&[(3, &[0.0]), (4, &[]), (5, &[1.0])]);
        assert_eq!((stuck.next(), stuck.bounds()), (Next::Confirm, (3, 5)));
    }
}
