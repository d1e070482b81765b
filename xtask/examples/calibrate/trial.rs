//! Whole gate runs in the simulated world, decided by the product's code or by a flat rule.

use std::ops::Range;

use perf_gate::decision::{
    CellEvidence, Direction, Evidence, Means, Measurement, Procedure, Purpose, ReferenceRun, Step,
    Verdict,
};

use crate::world::{CELLS, Slowdown, World, direction, policy};

const MINUTES_PER_START: f64 = 4.0;
const MINUTES_PER_CELL: f64 = 2.0;
const MINUTES_PER_PASS: f64 = MINUTES_PER_START + MINUTES_PER_CELL * CELLS as f64;
/// A flat rule compares with the mean of a week of nightlies.
const FLAT_RUNS: usize = 7;

#[derive(Debug, Clone, Copy)]
pub struct Setting {
    pub decider: Decider,
    pub baseline_runs: usize,
    pub one_job: bool,
    /// Multiplies the noise.
    pub noise: f64,
    /// How much slower the runner is than the baseline's, for base and candidate alike.
    pub drift: f64,
}

#[derive(Debug, Clone, Copy)]
pub enum Decider {
    Gate(Means),
    Flat { threshold: f64, retries: usize },
}

impl Setting {
    pub const fn new(decider: Decider) -> Self {
        Self { decider, baseline_runs: 20, one_job: false, noise: 1.0, drift: 0.0 }
    }
}

/// Percentages of gate runs, and the mean cost in passes over the matrix.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub regressed: f64,
    pub inconclusive: f64,
    pub passes: f64,
}

/// One gate run for each seed, each with a baseline of its own.
pub fn tally(setting: Setting, slowdown: Slowdown, seeds: Range<u64>) -> Tally {
    let runs = (seeds.end - seeds.start) as f64;
    let mut tally = Tally::default();
    for seed in seeds {
        let mut trial = Trial::new(setting, slowdown, seed);
        let verdict = match setting.decider {
            Decider::Gate(means) => trial.gate(means),
            Decider::Flat { threshold, retries } => trial.flat(threshold, retries),
        };
        tally.regressed += f64::from(verdict == Verdict::Regressed) * 100.0 / runs;
        tally.inconclusive += f64::from(verdict == Verdict::Inconclusive) * 100.0 / runs;
        tally.passes += trial.minutes / MINUTES_PER_PASS / runs;
    }
    tally
}

struct Trial {
    world: World,
    slowdown: Slowdown,
    drift: f64,
    evidence: Evidence,
    minutes: f64,
}

impl Trial {
    fn new(setting: Setting, slowdown: Slowdown, seed: u64) -> Self {
        let mut world = World::new(seed, setting.noise);
        let cell = |index: usize| CellEvidence {
            id: index.to_string(),
            policy: policy(),
            reference: Vec::new(),
            measurements: Vec::new(),
        };
        let mut cells: Vec<CellEvidence> = (0..CELLS).map(cell).collect();
        for run in 0..setting.baseline_runs {
            let job = if setting.one_job { 0 } else { run };
            if job == run {
                world.change_machine();
            }
            world.restart();
            for (index, cell) in cells.iter_mut().enumerate() {
                let values = world.measure(index, Slowdown::None, 0.0);
                cell.reference.push(ReferenceRun { job: job.to_string(), values });
            }
        }
        world.change_machine();
        let evidence = Evidence { means: Means::SinglePass, cells };
        Self { world, slowdown, drift: setting.drift, evidence, minutes: 0.0 }
    }

    fn gate(&mut self, means: Means) -> Verdict {
        self.evidence.means = means;
        if means == Means::SinglePass {
            self.start(&self.ids_where(|_| true), Purpose::Screen);
        }
        let procedure = Procedure::restart();
        while let Some(step) = procedure.next_step(&self.evidence) {
            match step {
                Step::Screen { cells } => self.start(&cells, Purpose::Screen),
                Step::Repeat { cells } => self.start(&cells, Purpose::Repeat),
                // Starts are independent here, so their order makes no difference.
                Step::Compare { cells, .. } => {
                    self.start(&cells, Purpose::Base);
                    self.start(&cells, Purpose::Candidate);
                }
            }
        }
        procedure.judge(&self.evidence).verdict
    }

    fn flat(&mut self, threshold: f64, retries: usize) -> Verdict {
        for _ in 0..=retries {
            self.start(&self.ids_where(|cell| is_over(cell, threshold)), Purpose::Screen);
            if !self.evidence.cells.iter().any(|cell| is_over(cell, threshold)) {
                return Verdict::Pass;
            }
        }
        Verdict::Regressed
    }

    fn ids_where(&self, wanted: impl Fn(&CellEvidence) -> bool) -> Vec<String> {
        let cells = self.evidence.cells.iter().filter(|cell| wanted(cell));
        cells.map(|cell| cell.id.clone()).collect()
    }

    fn start(&mut self, ids: &[String], purpose: Purpose) {
        self.world.restart();
        self.minutes += MINUTES_PER_START + MINUTES_PER_CELL * ids.len() as f64;
        let slowdown = if purpose == Purpose::Base { Slowdown::None } else { self.slowdown };
        let cells = self.evidence.cells.iter_mut().enumerate();
        for (index, cell) in cells.filter(|(_, cell)| ids.contains(&cell.id)) {
            let values = self.world.measure(index, slowdown, self.drift);
            let measurement = Measurement { purpose, completed: 40, values, ..Default::default() };
            cell.measurements.push(measurement);
        }
    }
}

/// Whether some metric has been over the threshold in every measurement so far.
fn is_over(cell: &CellEvidence, threshold: f64) -> bool {
    cell.policy.rules.iter().any(|rule| {
        let name = &rule.metric.name;
        let week = cell.reference.iter().take(FLAT_RUNS);
        let mean = week.map(|run| run.values[name]).sum::<f64>() / FLAT_RUNS as f64;
        let sign = if direction(name) == Direction::Higher { -1.0 } else { 1.0 };
        cell.measurements.iter().all(|taken| sign * (taken.values[name] / mean - 1.0) > threshold)
    })
}
