//! One step of the search: the cell at one load, with prompts that the server has not seen.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::config::{Cell, Load, Objective, Tally};
use crate::load::{SendOptions, Sent};
use crate::measure::{LiveServer, cell, excuses, slack};
use crate::record::{ClientLoad, LoadStep, Phase, RequestRecord, StepOutcome, Values};
use crate::workload::RequestPlan;

/// With fewer requests for each slot, a closed loop would be mostly its start and its end.
const WAVES: u32 = 4;
/// Keeps apart the prompts of several searches on one server.
const SETS_A_SEARCH: u32 = 100_000;
/// Before each try of a server that has failed requests.
const RECOVERY_PAUSES_S: [u64; 3] = [0, 1, 4];
const POLL: Duration = Duration::from_millis(50);

pub struct Stepper<'a> {
    live: &'a LiveServer<'a>,
    cell: &'a Cell,
    next_set: u32,
    pub prompts_sent: usize,
}

pub struct Taken {
    pub step: LoadStep,
    pub records: Vec<RequestRecord>,
    pub client_load: ClientLoad,
    pub distortion: Option<String>,
    /// Why requests failed, if more did than the case allows.
    pub failure: Option<String>,
}

impl<'a> Stepper<'a> {
    pub fn new(live: &'a LiveServer<'a>, cell: &'a Cell, prompt_set: u32) -> Self {
        Self { live, cell, next_set: prompt_set.wrapping_mul(SETS_A_SEARCH), prompts_sent: 0 }
    }

    pub fn take(&mut self, load: f64) -> Result<Taken> {
        let cell = self.at(load);
        let plan = self.plan(&cell)?;
        let Sent { mut records, client_load, .. } = self.send(&cell, &plan)?;
        excuses::mark(&mut Vec::from_iter(&mut records), cell.failure_rate);
        let distortion = slack::distortion(&records, client_load)?;
        let values = bounded_values(&cell, &records);
        let failure = failure(&cell, &records);
        let is_met = |bound: &Objective| {
            bound.metric.valid_in(&values).is_some_and(|value| bound.is_met_by(value))
        };
        let outcome = match (&distortion, &failure) {
            (Some(_), _) => StepOutcome::Distorted,
            (_, Some(_)) => StepOutcome::Failed,
            _ if cell.workload.bounds.iter().all(is_met) => StepOutcome::Held,
            _ => StepOutcome::Missed,
        };
        Ok(Taken {
            step: LoadStep { load, outcome, values },
            records,
            client_load,
            distortion,
            failure,
        })
    }

    /// Why the server does not answer even a lone request, if it does not.
    pub fn why_down(&mut self) -> Result<Option<String>> {
        let (cell, mut reason) = (Cell { warmup: 1, ..self.cell.clone() }, None);
        for pause in RECOVERY_PAUSES_S {
            self.wait(Duration::from_secs(pause))?;
            let (plan, _) = self.live.plan(&cell, Phase::Warmup, self.new_set())?;
            let records = self.live.send(&cell, &plan, SendOptions::default())?.records;
            reason = records.iter().find_map(RequestRecord::failure).map(str::to_owned);
            if reason.is_none() {
                break;
            }
        }
        Ok(reason)
    }

    fn wait(&self, pause: Duration) -> Result<()> {
        let since = Instant::now();
        while since.elapsed() < pause {
            (self.live.check_stop)()?;
            sleep(POLL);
        }
        Ok(())
    }

    fn at(&self, load: f64) -> Cell {
        let mut cell = self.cell.clone();
        cell.workload.load = match cell.workload.load {
            Load::Closed { .. } => Load::Closed { concurrency: load as u32 },
            Load::Open { burstiness, concurrency, .. } => {
                Load::Open { rate: load, burstiness, concurrency }
            }
        };
        cell
    }

    /// Whole sets of prompts, so that a dataset's rows are taken in turn and keep their mix.
    fn plan(&mut self, cell: &Cell) -> Result<RequestPlan> {
        let wanted = WAVES * cell.workload.load.concurrency().unwrap_or(0);
        let (mut plan, _) = self.live.plan(cell, Phase::Measured, self.new_set())?;
        while plan.prompts.len() < wanted as usize {
            plan.prompts.extend(self.live.plan(cell, Phase::Measured, self.new_set())?.0.prompts);
        }
        self.prompts_sent += plan.prompts.len();
        Ok(plan)
    }

    /// The progress line names the load.
    fn send(&self, cell: &Cell, plan: &RequestPlan) -> Result<Sent> {
        let id = format!("{} at {}", cell.id, cell.workload.load.label());
        self.live.send(&Cell { id, ..cell.clone() }, plan, SendOptions::default())
    }

    fn new_set(&mut self) -> u32 {
        let set = self.next_set;
        self.next_set = set.wrapping_add(1);
        set
    }
}

fn bounded_values(cell: &Cell, records: &[RequestRecord]) -> Values {
    let mut values = cell::values(cell, records);
    cell.policy.derive(&mut values);
    values.retain(|name, _| cell.workload.bounds.iter().any(|bound| bound.metric.name == *name));
    values
}

fn failure(cell: &Cell, records: &[RequestRecord]) -> Option<String> {
    let failed = Vec::from_iter(records.iter().filter(|record| record.failure().is_some()));
    let tally = Tally { failed: failed.len() as u32, sent: records.len() as u32 };
    let is_too_many = cell.failure_rate.is_clearly_exceeded_by(tally);
    failed.iter().find(|it| is_too_many || !it.excusable)?.failure().map(str::to_owned)
}
