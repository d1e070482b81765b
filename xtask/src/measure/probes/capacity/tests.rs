//! The search, on servers that are formulas.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::search::{Boundary, Next, Search};
use crate::config::{Comparison, Objective};
use crate::metrics;
use crate::record::{LoadStep, StepOutcome, Values};

const METRIC: &str = "p95_e2el_ms";
const LIMIT_MS: f64 = 500.0;

/// `latency` is given the load and the step's number. Without one, the client fell behind.
fn search(is_rate: bool, mut latency: impl FnMut(f64, usize) -> Option<f64>) -> (Boundary, usize) {
    let metric = metrics::look_up(METRIC).unwrap().metric;
    let bounds = &[Objective { metric, comparison: Comparison::Below, limit: LIMIT_MS }];
    let mut search = Search { low: 1.0, high: 256.0, is_rate, bounds, steps: Vec::new() };
    loop {
        assert!(search.steps.len() < super::MAX_STEPS, "{:?}", search.steps);
        let load = match search.next() {
            Next::Try(load) => load,
            Next::Done(boundary) => return (boundary, search.steps.len()),
        };
        let ms = latency(load, search.steps.len());
        let outcome = match ms {
            Some(ms) if ms < LIMIT_MS => StepOutcome::Held,
            Some(_) => StepOutcome::Missed,
            None => StepOutcome::Distorted,
        };
        let values = Values::from_iter(ms.map(|ms| (METRIC.to_owned(), ms)));
        search.steps.push(LoadStep { load, outcome, values });
    }
}

fn is_at(boundary: Boundary, knee: f64) -> bool {
    let allowed = (0.05 * knee).max(1.0);
    matches!(boundary, Boundary::Within { capacity, .. } if (capacity - knee).abs() <= allowed)
}

fn slope(knee: f64, load: f64) -> f64 {
    LIMIT_MS * load / knee
}

fn cliff(knee: f64, load: f64) -> f64 {
    if load <= knee { 100.0 } else { 2000.0 }
}

/// Interpolating puts this one near the load that missed, and a cliff near the one that held.
fn ledge(knee: f64, load: f64) -> f64 {
    if load <= knee { 100.0 } else { 510.0 }
}

#[test]
fn every_knee_is_found_in_twelve_steps() {
    for (knee, is_rate) in (2..256).flat_map(|knee| [false, true].map(|it| (f64::from(knee), it))) {
        for shape in [slope, cliff, ledge] {
            let (boundary, steps) = search(is_rate, |load, _| Some(shape(knee, load)));
            assert!(is_at(boundary, knee) && steps <= 12, "{knee}: {boundary:?} in {steps}");
        }
    }
}

#[test]
fn a_noisy_knee_is_found_in_nineteen_seeds_of_twenty() {
    let is_found = |seed: &u64| {
        let mut rng = ChaCha8Rng::seed_from_u64(*seed);
        let knee = rng.random_range(1.0..7.9_f64).exp2();
        let noisy = |load, _| Some(slope(knee, load) * rng.random_range(0.95..1.05));
        let (boundary, steps) = search(seed.is_multiple_of(2), noisy);
        is_at(boundary, knee) && steps <= 12
    };
    let found = (1000..2000).filter(is_found).count();
    println!("{found} of 1000");
    assert!(found >= 950, "{found} of 1000");
}

#[test]
fn no_one_step_decides() {
    for (accident, odd) in (0..12).flat_map(|at| [Some(1.0), Some(9e3), None].map(|ms| (at, ms))) {
        let latency = |load, at| if at == accident { odd } else { Some(slope(40.5, load)) };
        let (boundary, _) = search(false, latency);
        assert!(is_at(boundary, 40.5), "{odd:?} at step {accident}: {boundary:?}");
    }
}

#[test]
fn one_lucky_step_does_not_save_a_server_that_just_misses_at_every_load() {
    let latency = |_, at| Some(if at == 0 { 498.0 } else { 505.0 });
    assert_eq!(search(false, latency).0, Boundary::Below);
}

#[test]
fn a_loss_of_less_than_a_stream_shows() {
    for knee in [8.2, 8.7] {
        let (boundary, _) = search(false, |load, _| Some(slope(knee, load)));
        let Boundary::Within { capacity, .. } = boundary else { panic!("{boundary:?}") };
        assert!((capacity - knee).abs() < 1e-9);
    }
}

#[test]
fn a_boundary_outside_the_range_is_not_taken_for_its_end() {
    assert_eq!(search(false, |load, _| Some(slope(0.5, load))).0, Boundary::Below);
    assert_eq!(search(true, |load, _| Some(slope(300.0, load))).0, Boundary::Above);
}

#[test]
fn a_client_that_falls_behind_beyond_the_boundary_does_not_move_it() {
    let (boundary, _) = search(false, |load, _| (load < 50.0).then(|| slope(40.5, load)));
    assert!(is_at(boundary, 40.5), "{boundary:?}");
}
