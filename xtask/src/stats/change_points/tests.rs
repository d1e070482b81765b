//! Error rates on seeded noise. `--nocapture` prints the figures of `docs/guides/find-a-cause.md`.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::{Exp1, StandardNormal};

use super::{Course, course};

const SERIES: usize = 36;
const ALLOWANCE: f64 = 0.05 / SERIES as f64;

/// Twelve cells of three metrics that vary by 3%. A night, and a cell's run, share part of the
/// noise, and 2% of a cell's runs meet with an accident.
fn suite(random: &mut ChaCha8Rng, nights: usize) -> Vec<Vec<f64>> {
    let normal = |random: &mut ChaCha8Rng, share: f64| {
        share.sqrt() * random.sample::<f64, _>(StandardNormal)
    };
    let mut series = vec![Vec::new(); SERIES];
    for _ in 0..nights {
        let night = normal(random, 0.3);
        for cell in series.chunks_mut(3) {
            let accident = 2.0 + 2.0 * random.sample::<f64, _>(Exp1);
            let run = night + normal(random, 0.45) + accident * f64::from(random.random_bool(0.02));
            cell.iter_mut().for_each(|metric| metric.push(0.03 * (run + normal(random, 0.25))));
        }
    }
    series
}

fn is_flat(course: &Course) -> bool {
    matches!(&course.stretches[..], [only] if only.first == only.last)
}

/// The share of noisy series, with `shape` added, in which `found` holds.
fn share(nights: usize, shape: impl Fn(usize) -> f64, found: impl Fn(&Course) -> bool) -> f64 {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    let all: Vec<_> = (0..5).flat_map(|_| suite(&mut random, nights)).collect();
    let hit = |noise: &&Vec<f64>| {
        let levels: Vec<f64> = noise.iter().enumerate().map(|(run, n)| n + shape(run)).collect();
        found(&course(&levels, ALLOWANCE))
    };
    all.iter().filter(hit).count() as f64 / all.len() as f64
}

#[test]
fn a_quiet_suite_seldom_has_any_finding() {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for nights in [10, 30, 60] {
        let alarms = (0..100).filter(|_| {
            suite(&mut random, nights).iter().any(|levels| !is_flat(&course(levels, ALLOWANCE)))
        });
        let alarms = alarms.count();
        println!("{nights} nights: {alarms} of 100 quiet suites have a finding");
        assert!(alarms <= 7, "{nights} nights: {alarms} of 100");
    }
}

#[test]
fn a_step_is_found_near_its_night() {
    for (size, since, least) in [(0.05, 15, 0.2), (0.1, 15, 0.85), (0.2, 3, 0.85)] {
        let step = |run| if run >= 20 { f64::ln_1p(size) } else { 0.0 };
        let near =
            |course: &Course| course.stretches.iter().any(|s| s.runs.start.abs_diff(20) <= 2);
        let found = share(20 + since, step, near);
        println!("a step of {size}, {since} nights ago: found in {found:.2}");
        assert!(found >= least, "{size}: {found}");
    }
}

#[test]
fn a_ramp_is_drift() {
    let drifts = |course: &Course| matches!(&course.stretches[..], [s] if s.last > s.first);
    let found = share(40, |run| 0.004 * run as f64, drifts);
    println!("0.4% a night for 40 nights: drift in {found:.2}");
    assert!(found >= 0.65, "{found}");
}

#[test]
fn one_or_two_bad_nights_are_spikes_wherever_they_fall() {
    for nights in [vec![0], vec![9], vec![9, 10], vec![19], vec![18, 19]] {
        let spike = |run| f64::from(nights.contains(&run));
        let seen =
            |course: &Course| is_flat(course) && nights.iter().all(|n| course.spikes.contains(n));
        let found = share(20, spike, seen);
        assert!(found >= 0.95, "{nights:?}: {found}");
    }
}

#[test]
fn a_slowdown_and_its_repair_are_two_steps() {
    let levels: Vec<f64> = (0..30).map(|run| 0.2 * f64::from((12..17).contains(&run))).collect();
    let stretches = course(&levels, ALLOWANCE).stretches;
    let starts: Vec<_> = stretches.into_iter().map(|stretch| stretch.plausible_starts).collect();
    assert_eq!(starts, [0..=0, 12..=12, 17..=17]);
}

#[test]
fn short_and_constant_series_are_flat() {
    assert!(course(&[], ALLOWANCE).stretches.is_empty());
    assert!((1..12).all(|length| is_flat(&course(&vec![1.0; length], ALLOWANCE))));
}

#[test]
fn a_long_series_keeps_a_level_that_lasted_only_a_few_runs() {
    let mut random = ChaCha8Rng::seed_from_u64(3);
    let shape = |run| match run {
        300..305 => 0.5,
        700.. => 0.2,
        _ => 0.0,
    };
    let level = |run| shape(run) + 0.02 * random.sample::<f64, _>(StandardNormal);
    let course = course(&Vec::from_iter((0..1000).map(level)), ALLOWANCE);
    let starts = course.stretches.iter().map(|stretch| stretch.runs.start);
    assert_eq!(Vec::from_iter(starts), [0, 300, 305, 700]);
}
