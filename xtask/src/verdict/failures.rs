//! What to do about failed requests of a kind that their case allows now and then.

use std::collections::BTreeMap;

use crate::config::{FailureRate, Tally};

/// Measuring again ends once a cell has sent enough for its rate to allow this many failures.
/// So large a cell seldom has a pass without one, and hardly feels one.
const ENOUGH_ALLOWED: f64 = 4.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ruling {
    /// The measurement stands, on the requests that succeeded.
    Keep,
    MeasureAgain,
    /// These are the cell's or its case's requests so far.
    TooMany(Tally),
}

/// One build's requests so far.
#[derive(Default)]
pub struct FailureCount {
    cells: BTreeMap<String, Tally>,
    /// A case's cells are each too small to show a rate of a few percent.
    cases: BTreeMap<String, Tally>,
    /// What each cell has sent since it last had a measurement that stood.
    unsettled: BTreeMap<String, u32>,
}

impl FailureCount {
    pub fn add(&mut self, case: &str, cell: &str, rate: FailureRate, taken: Tally) -> Ruling {
        let add = |tallies: &mut BTreeMap<String, Tally>, name: &str| {
            let tally = tallies.entry(name.to_owned()).or_default();
            *tally += taken;
            *tally
        };
        let tallies = [taken, add(&mut self.cells, cell), add(&mut self.cases, case)];
        let sent = self.unsettled.remove(cell).unwrap_or(0).saturating_add(taken.sent);
        match tallies.into_iter().find(|tally| rate.is_clearly_exceeded_by(*tally)) {
            _ if taken.failed == 0 => Ruling::Keep,
            Some(tally) => Ruling::TooMany(tally),
            None if f64::from(sent) * rate.most >= ENOUGH_ALLOWED => Ruling::Keep,
            None => {
                self.unsettled.insert(cell.to_owned(), sent);
                Ruling::MeasureAgain
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    const RATE: FailureRate = FailureRate { most: 0.01, only_runaways: true };
    const RUNS: u32 = 2000;

    /// The share of runs that fail, where each request does with this chance.
    fn blocked(cells: &[u32], chance: f64) -> f64 {
        let mut random = ChaCha8Rng::seed_from_u64(11);
        let mut is_blocked = || {
            let mut count = FailureCount::default();
            cells.iter().enumerate().any(|(cell, &sent)| {
                loop {
                    let failed = (0..sent).filter(|_| random.random_bool(chance)).count() as u32;
                    match count.add("case", &cell.to_string(), RATE, Tally { failed, sent }) {
                        Ruling::MeasureAgain => {}
                        ruling => return ruling != Ruling::Keep,
                    }
                }
            })
        };
        (0..RUNS).filter(|_| is_blocked()).count() as f64 / f64::from(RUNS)
    }

    #[test]
    fn sound_runs_at_one_in_200_are_blocked_under_one_time_in_100() {
        for cells in [&[22, 48][..], &[24; 11], &[5; 40], &[100; 5], &[1000]] {
            let share = blocked(cells, 0.005);
            assert!(share < 0.01, "{share} of runs with {cells:?}");
        }
    }

    #[test]
    fn a_rate_that_no_cell_can_show_is_caught_by_its_case() {
        let share = blocked(&[24; 11], 0.05);
        assert!(share > 0.9, "{share}");
    }

    #[test]
    fn frequent_failures_and_any_at_a_rate_of_zero_fail_at_once() {
        for (most, failed, sent) in [(0.01, 4, 20), (0.01, 2, 2), (0.0, 1, 10_000)] {
            let (rate, tally) = (FailureRate { most, ..RATE }, Tally { failed, sent });
            assert_eq!(FailureCount::default().add("a", "b", rate, tally), Ruling::TooMany(tally));
        }
    }
}
