//! What a cell sends, when its case is a probe or is not, and what a probe makes of the answers.

mod cancel;
mod capacity;
mod cold;
mod slow_consumer;
mod sustained;

use std::cell::RefCell;

use anyhow::{Result, ensure};

use super::LiveServer;
use crate::config::{Cell, Plan, Probe};
use crate::load::{SendOptions, Sent};
use crate::metrics;
use crate::record::{ClientLoad, Curve, Failure, Measurement, Phase, RequestRecord, Values};
use crate::workload::RequestPlan;

/// One cell being measured.
pub struct Probing<'a> {
    live: &'a LiveServer<'a>,
    cell: &'a Cell,
    prompt_set: u32,
    warm_up: RequestPlan,
    measured: RequestPlan,
    values: Values,
    /// Why the probe could not answer its question, which fails the cell.
    fault: Option<String>,
    warnings: Vec<String>,
    /// How the load generator limited the answer, beyond the requests that are kept.
    distortion: Option<String>,
    curve: Option<Curve>,
    /// That of the measured requests.
    client_load: RefCell<ClientLoad>,
}

impl<'a> Probing<'a> {
    /// Makes all the prompts, so that the server does not idle between its warm-up and the clock.
    pub fn prepare(live: &'a LiveServer<'a>, cell: &'a Cell, prompt_set: u32) -> Result<Self> {
        let with_cold = Cell { warmup: cell.warmup + u32::from(is_cold(cell)), ..cell.clone() };
        let (warm_up, _) = live.plan(&with_cold, Phase::Warmup, prompt_set)?;
        let (measured, warning) = live.plan(cell, Phase::Measured, prompt_set)?;
        let (values, fault, distortion, curve, client_load) = Default::default();
        Ok(Self {
            live,
            cell,
            prompt_set,
            warm_up,
            measured,
            values,
            fault,
            distortion,
            curve,
            warnings: Vec::from_iter(warning),
            client_load,
        })
    }

    pub fn warm_up(&mut self) -> Result<Vec<RequestRecord>> {
        match self.cell.workload.probe {
            Some(Probe::Cold) => cold::warm_up(self),
            _ => self.play(&self.warm_up),
        }
    }

    /// `warm_up` is what that step returned.
    pub fn measure(&mut self, warm_up: &[RequestRecord]) -> Result<Vec<RequestRecord>> {
        let plan = self.measured.clone();
        match self.cell.workload.probe {
            // The turns of a barge-in interrupt their own answers.
            None | Some(Probe::BargeIn) => self.play(&plan),
            Some(Probe::Sustained { duration }) => sustained::measure(self, &plan, duration),
            Some(Probe::SlowConsumer { pause }) => slow_consumer::measure(self, &plan, pause),
            Some(Probe::Cancel) => cancel::measure(self, &plan),
            Some(Probe::Cold) => cold::measure(self, &plan, warm_up),
            Some(Probe::Capacity { high }) => capacity::measure(self, high, warm_up),
        }
    }

    pub fn client_load(&self) -> ClientLoad {
        *self.client_load.borrow()
    }

    /// Adds what the probe found to the measurement, and returns its warnings and its curve.
    pub fn conclude(self, measurement: &mut Measurement) -> (Vec<String>, Option<Curve>) {
        let outputs = self.cell.workload.outputs();
        measurement.values.extend(self.values);
        if outputs.probe.is_some() {
            let applies =
                |name: &str| metrics::look_up(name).is_none_or(|e| e.is_produced_by(outputs));
            measurement.values.retain(|name, _| applies(name));
        }
        measurement.failures.extend(self.fault.map(|reason| Failure { reason, requests: 0 }));
        measurement.distortion = self.distortion.or(measurement.distortion.take());
        let named = |warning| format!("`{}` {warning}", self.cell.id);
        (self.warnings.iter().map(named).collect(), self.curve)
    }

    fn play(&self, plan: &RequestPlan) -> Result<Vec<RequestRecord>> {
        Ok(self.send(plan, SendOptions::default())?.records)
    }

    fn send(&self, plan: &RequestPlan, options: SendOptions) -> Result<Sent> {
        let sent = self.live.send(self.cell, plan, options)?;
        if plan.phase == Phase::Measured {
            self.client_load.replace(sent.client_load);
        }
        Ok(sent)
    }

    fn note(&mut self, name: &str, value: Option<f64>) {
        let value = value.filter(|value| value.is_finite());
        self.values.extend(value.map(|value| (name.to_owned(), value)));
    }
}

/// The cells that each server start measures, in order. Only one cell can be first on a server.
pub fn by_server(cells: Vec<Cell>) -> Vec<Vec<Cell>> {
    let (cold, warm): (Vec<Cell>, Vec<Cell>) = cells.into_iter().partition(is_cold);
    let mut servers: Vec<Vec<Cell>> = cold.into_iter().map(|cell| vec![cell]).collect();
    match servers.first_mut() {
        Some(first) => first.extend(warm),
        None => servers.push(warm),
    }
    servers
}

/// Takes out the cells that need a fresh server, and says what else a running one cannot show.
pub fn fit_to_running_server(plan: &mut Plan, named: &[String]) -> Result<Vec<String>> {
    const WHY: &str = "cannot be cold with `--url`, on a server that is already running";
    let cold: Vec<Cell> = plan.suite.cells.extract_if(.., |cell| is_cold(cell)).collect();
    let mut notes = Vec::new();
    for Cell { id, case, .. } in &cold {
        let is_wanted = plan.suite.cells.is_empty() || named.contains(id) || named.contains(case);
        ensure!(!is_wanted, "`{id}` {WHY}; let the gate start the server");
        notes.push(format!("`{id}` was left out: it {WHY}."));
    }
    notes.extend(plan.suite.cells.iter().filter(|cell| is_sustained(cell)).map(|cell| {
        format!("`{}` checks no drift in memory, which cannot be seen with `--url`.", cell.id)
    }));
    Ok(notes)
}

/// What of a cell belongs in a profiler's trace: a cold one's first request, and only a few waves
/// of a sustained one.
pub fn to_profile(cell: &Cell) -> Cell {
    let mut cell = cell.clone();
    match cell.workload.probe {
        Some(Probe::Cold) => cell.warmup = 0,
        Some(Probe::Sustained { .. }) => {
            cell.workload.requests = cell.workload.requests.min(5 * cell.workload.width());
        }
        _ => {}
    }
    cell.workload.probe = None;
    cell
}

/// Whether it takes too long to repeat for one request.
pub fn is_long(cell: &Cell) -> bool {
    is_sustained(cell) || matches!(cell.workload.probe, Some(Probe::Capacity { .. }))
}

fn is_sustained(cell: &Cell) -> bool {
    matches!(cell.workload.probe, Some(Probe::Sustained { .. }))
}

pub fn is_cold(cell: &Cell) -> bool {
    cell.workload.probe == Some(Probe::Cold)
}

/// The same prompts, for another purpose.
fn recast(plan: &RequestPlan, phase: Phase) -> RequestPlan {
    RequestPlan { phase, ..plan.clone() }
}

fn any_failed(records: &[RequestRecord]) -> bool {
    records.iter().any(|record| record.failure().is_some())
}
