//! Whole gate runs against a base build, with no baseline, decided by the product's code.

use std::collections::BTreeMap;
use std::ops::Range;

use perf_gate::decision::{
    CellEvidence, Direction, Evidence, Means, Measurement, Metric, Policy, Procedure, Purpose,
    Role, Rule, Step, Verdict,
};

use crate::world::{CELLS, Levels, METRICS, Noise, Server, Slowdown, World};

const TOLERANCE: f64 = 0.03;
const REQUESTS: usize = 24;
/// A start takes as long as two cells.
const START: usize = 2 * REQUESTS;
const PASS: usize = START + CELLS * REQUESTS;
/// As in a real run: the passes over a cell that one pair may make, and `calibrate`'s rounds.
const MAX_PASSES: usize = 4;
const CALIBRATION_ROUNDS: usize = 8;

#[derive(Debug, Clone, Copy)]
pub struct Setting {
    pub interleaves: bool,
    pub is_calibrated: bool,
    pub noise: Noise,
    /// How many of a cell's metrics a slowdown hits.
    pub metrics_hit: usize,
}

/// Percentages of gate runs, and the mean cost in passes over the matrix.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub regressed: f64,
    pub inconclusive: f64,
    pub green: f64,
    /// Green, and claiming to have ruled out the slowdown that was there.
    pub false_claims: f64,
    pub passes: f64,
}

pub fn tally(setting: Setting, size: f64, seeds: Range<u64>) -> Tally {
    let runs = (seeds.end - seeds.start) as f64;
    let (mut tally, percent) = (Tally::default(), |holds: bool| f64::from(holds) * 100.0 / runs);
    for seed in seeds {
        let mut trial = Trial::new(setting, seed);
        let verdict = trial.gate(Slowdown { size, metrics: setting.metrics_hit });
        let ruled_out = trial.procedure.ruled_out(&trial.evidence);
        tally.regressed += percent(verdict == Verdict::Regressed);
        tally.inconclusive += percent(verdict == Verdict::Inconclusive);
        tally.green += percent(verdict == Verdict::Pass);
        tally.false_claims +=
            percent(verdict == Verdict::Pass && ruled_out.is_some_and(|it| it <= size));
        tally.passes += trial.world.elapsed as f64 / PASS as f64 / runs;
    }
    tally
}

struct Trial {
    world: World,
    interleaves: bool,
    procedure: Procedure,
    evidence: Evidence,
    starts: u32,
}

impl Trial {
    fn new(setting: Setting, seed: u64) -> Self {
        let Setting { interleaves, noise, .. } = setting;
        let procedure = if interleaves { Procedure::interleave() } else { Procedure::restart() };
        let world = World::new(seed, noise);
        let mut trial = Self { world, interleaves, procedure, evidence: no_evidence(), starts: 0 };
        if setting.is_calibrated {
            trial.calibrate();
        }
        trial
    }

    /// Its time is not the gate's.
    fn calibrate(&mut self) {
        for _ in 0..CALIBRATION_ROUNDS {
            self.round(&Vec::from_iter(0..CELLS), Slowdown::default(), 1);
        }
        self.procedure = self.procedure.calibrated_on(&self.evidence);
        (self.evidence, self.world.elapsed) = (no_evidence(), 0);
    }

    fn gate(&mut self, slowdown: Slowdown) -> Verdict {
        while let Some(step) = self.procedure.next_step(&self.evidence) {
            let Step::Compare { cells, .. } = step else { unreachable!("there is no baseline") };
            let cells: Vec<usize> = cells.iter().flat_map(|id| id.parse()).collect();
            self.round(&cells, slowdown, MAX_PASSES);
        }
        self.procedure.judge(&self.evidence).verdict
    }

    fn round(&mut self, cells: &[usize], slowdown: Slowdown, passes: usize) {
        let servers = [self.world.start(Slowdown::default()), self.world.start(slowdown)];
        self.starts += 2;
        if self.interleaves {
            self.world.wait(2 * START);
            return cells.iter().for_each(|cell| self.interleave(&servers, *cell, passes));
        }
        for (server, purpose) in servers.iter().zip([Purpose::Base, Purpose::Candidate]) {
            self.world.wait(START);
            for &cell in cells {
                let answers = [(); REQUESTS].map(|()| self.world.request(server, cell));
                self.keep(cell, purpose, &answers);
            }
        }
    }

    fn interleave(&mut self, servers: &[Server; 2], cell: usize, passes: usize) {
        let (mut answers, earlier) =
            ([vec![], vec![]], self.evidence.cells[cell].measurements.len());
        for _ in 0..passes {
            for side in (0..REQUESTS).flat_map(|block| [block % 2, 1 - block % 2]) {
                answers[side].push(self.world.request(&servers[side], cell));
            }
            self.evidence.cells[cell].measurements.truncate(earlier);
            self.keep(cell, Purpose::Base, &answers[0]);
            self.keep(cell, Purpose::Candidate, &answers[1]);
            if !self.procedure.add_blocks(&self.evidence.cells[cell], &differences(&answers)) {
                break;
            }
        }
    }

    fn keep(&mut self, cell: usize, purpose: Purpose, answers: &[Levels]) {
        let median = |(metric, name): (usize, &str)| {
            let mut levels: Vec<f64> = answers.iter().map(|answer| answer[metric]).collect();
            let (_, middle, _) = levels.select_nth_unstable_by(answers.len() / 2, f64::total_cmp);
            (name.to_owned(), 100.0 * middle.exp())
        };
        self.evidence.cells[cell].measurements.push(Measurement {
            purpose,
            start: self.starts - u32::from(purpose == Purpose::Base),
            completed: answers.len() as u32,
            values: METRICS.into_iter().enumerate().map(median).collect(),
            ..Measurement::default()
        });
    }
}

fn differences([base, candidate]: &[Vec<Levels>; 2]) -> BTreeMap<String, Vec<f64>> {
    let of = |(metric, name): (usize, &str)| {
        let blocks = base.iter().zip(candidate).map(|(base, own)| own[metric] - base[metric]);
        (name.to_owned(), blocks.collect())
    };
    METRICS.into_iter().enumerate().map(of).collect()
}

fn no_evidence() -> Evidence {
    let rule = |name: &str| Rule {
        metric: Metric {
            name: name.into(),
            unit: "ms".into(),
            better: Direction::Lower,
            floor: 0.0,
        },
        role: Role::Blocking { tolerance: TOLERANCE },
    };
    let cell = |index: usize| CellEvidence {
        id: index.to_string(),
        policy: Policy { rules: METRICS.map(rule).into(), ..Policy::default() },
        reference: Vec::new(),
        measurements: Vec::new(),
    };
    Evidence { means: Means::BaseBuild, cells: (0..CELLS).map(cell).collect() }
}
