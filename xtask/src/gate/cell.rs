//! Measuring one cell on a server that is ready: warm-up, requests, values.

use std::time::Instant;

use anyhow::Result;

use super::progress::Meter;
use crate::config::{Cell, Load};
use crate::load::{self, Job};
use crate::record::{Ending, Failure, Measurement, Phase, RequestRecord, Values};
use crate::server::{Secrets, Server, prometheus};
use crate::{metrics, workload};

/// Beyond this, an open loop did not offer the load that it was asked to.
const LATE_MS: f64 = 100.0;

/// What stays the same for all cells of one server start.
pub struct Bench<'a> {
    pub server: &'a Server,
    pub model: &'a str,
    pub secrets: &'a Secrets,
    /// Fails when the run must stop.
    pub go_on: &'a dyn Fn() -> Result<()>,
}

pub struct Measured {
    pub measurement: Measurement,
    pub requests: Vec<RequestRecord>,
    pub warnings: Vec<String>,
}

impl Bench<'_> {
    pub fn measure(&self, cell: &Cell, draw: u32) -> Result<Measured> {
        let began = Instant::now();
        let mut requests = self.phase(cell, Phase::Warmup, draw)?;
        let timed_out = |r: &RequestRecord| matches!(r.response.ending, Ending::TimedOut { .. });
        // A server that answers nothing would cost a whole time-out for every further request.
        let answers = requests.is_empty() || !requests.iter().all(timed_out);
        let (measured, activity) = prometheus::watch(self.server.target(), || {
            if answers { self.phase(cell, Phase::Measured, draw) } else { Ok(Vec::new()) }
        });
        requests.extend(measured?);
        let mut values = metrics::values(&requests, &cell.metric_names());
        values.extend(self.observed(began));
        let completed =
            requests.iter().filter(|r| r.phase == Phase::Measured && r.failure().is_none());
        let measurement = Measurement {
            cell: cell.id.clone(),
            completed: completed.count() as u32,
            failures: failures(&requests),
            values,
            ..Measurement::default()
        };
        let warnings = lateness(cell, &measurement.values).into_iter().collect();
        Ok(Measured { warnings, measurement, requests }.with_activity(cell, &activity))
    }

    fn phase(&self, cell: &Cell, phase: Phase, draw: u32) -> Result<Vec<RequestRecord>> {
        let script = workload::script(cell, phase, draw);
        let label =
            if phase == Phase::Warmup { format!("{}, warm-up", cell.id) } else { cell.id.clone() };
        let mut meter = Meter::requests(&label, script.prompts.len());
        let job = Job { target: self.server.target(), model: self.model, cell, script: &script };
        let mut records = load::run(&job, &mut |answered| {
            meter.set(answered);
            (self.go_on)()?;
            self.server.check_alive()
        })?;
        // A server may echo what it was sent, the API key included.
        for response in records.iter_mut().map(|record| &mut record.response) {
            response.text = self.secrets.redact(&response.text);
            if let Ending::Failed { reason } = &mut response.ending {
                *reason = self.secrets.redact(reason);
            }
        }
        Ok(records)
    }

    fn observed(&self, since: Instant) -> Values {
        let memory = self.server.memory_between(since, Instant::now());
        let figures = [
            ("startup_s", self.server.startup_s()),
            ("peak_gpu_memory_mb", memory.gpu_mb),
            ("peak_host_memory_mb", memory.host_mb),
        ];
        figures.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

/// Warm-up is not timed, but a request that fails there has still failed.
fn failures(requests: &[RequestRecord]) -> Vec<Failure> {
    let measured = metrics::failures(requests, Phase::Measured);
    if !measured.is_empty() {
        return measured;
    }
    let in_warmup =
        |failure: Failure| Failure { reason: format!("in warm-up: {}", failure.reason), ..failure };
    metrics::failures(requests, Phase::Warmup).into_iter().map(in_warmup).collect()
}

fn lateness(cell: &Cell, values: &Values) -> Option<String> {
    let lag = values.get("max_send_lag_ms").filter(|lag| **lag > LATE_MS)?;
    let cause = match cell.workload.load {
        Load::Open { concurrency: Some(_), .. } => {
            "its `concurrency` held them back, and that wait is in no latency"
        }
        _ => "the load generator was short of CPU",
    };
    Some(format!("`{}` sent requests up to {lag:.0} ms late: {cause}.", cell.id))
}
