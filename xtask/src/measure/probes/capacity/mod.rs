//! The highest load at which a case's objectives hold.

mod search;
mod step;
#[cfg(test)]
mod tests;

use std::time::Instant;

use anyhow::Result;

use self::search::{Boundary, Next, Search};
use self::step::{Stepper, Taken};
use super::{Probing, any_failed};
use crate::config::{Load, Objective};
use crate::metrics::{CAPACITY, CAPACITY_CAPPED};
use crate::record::{Curve, CurveLimit, RequestRecord, StepOutcome};
use crate::report::figures;

/// Far more than a search takes, even after an accident or two.
const MAX_STEPS: usize = 40;

/// Returns the requests of the highest load that held.
pub fn measure(
    probing: &mut Probing,
    high: f64,
    warm_up: &[RequestRecord],
) -> Result<Vec<RequestRecord>> {
    let (cell, began) = (probing.cell, Instant::now());
    // The warm-up is at the lowest load, where a failure is no sign of a limit.
    if !warm_up.is_empty() && warm_up.iter().all(|record| record.failure().is_some()) {
        return Ok(Vec::new());
    }
    let (low, is_rate) = match cell.workload.load {
        Load::Closed { concurrency } => (f64::from(concurrency), false),
        Load::Open { rate, .. } => (rate, true),
    };
    let search = Search { low, high, is_rate, bounds: &cell.workload.bounds, steps: Vec::new() };
    let stepper = Stepper::new(probing.live, cell, probing.prompt_set);
    let mut finder = Finder { search, stepper, taken: Vec::new() };
    let shown = match finder.find()? {
        Ok(boundary) => finder.conclude(probing, boundary),
        Err(fault) => {
            probing.fault = Some(fault);
            None
        }
    };
    probing.note("duration", Some(began.elapsed().as_secs_f64()));
    probing.warnings.extend(finder.repetition(probing));
    probing.curve = Some(finder.curve(probing.values.get(CAPACITY).copied()));
    let Some(shown) = shown.map(|at| finder.taken.swap_remove(at)) else { return Ok(Vec::new()) };
    probing.client_load.replace(shown.client_load);
    Ok(shown.records)
}

struct Finder<'a> {
    search: Search<'a>,
    stepper: Stepper<'a>,
    taken: Vec<Taken>,
}

impl Finder<'_> {
    /// The inner error is the cell's fault.
    fn find(&mut self) -> Result<Result<Boundary, String>> {
        while self.taken.len() < MAX_STEPS {
            let load = match self.search.next() {
                Next::Try(load) => load,
                Next::Done(boundary) => return Ok(Ok(boundary)),
            };
            let taken = self.stepper.take(load)?;
            let down = if any_failed(&taken.records) { self.stepper.why_down()? } else { None };
            self.search.steps.push(taken.step.clone());
            self.taken.push(taken);
            if let Some(reason) = down {
                let load = self.name(load);
                return Ok(Err(format!("the server did not recover from {load}: {reason}")));
            }
        }
        Ok(Err(format!("{MAX_STEPS} steps contradict each other; raise `requests`")))
    }

    /// Notes what the boundary means, and returns which step stands for the cell.
    fn conclude(&self, probing: &mut Probing, boundary: Boundary) -> Option<usize> {
        let Search { low, high, .. } = self.search;
        let (held, missed, capacity) = match boundary {
            Boundary::Below if self.search.is_beyond_client(low) => (low, Some(low), low),
            Boundary::Below => return self.fail_at_lowest(probing),
            Boundary::Within { held, missed, capacity } => (held, Some(missed), capacity),
            Boundary::Above => (high, None, high),
        };
        probing.fault = self.failure_within(held);
        probing.note(CAPACITY, Some(capacity));
        probing.note(CAPACITY_CAPPED, Some(f64::from(missed.is_none())));
        match missed {
            None => probing.warnings.push(format!(
                "still met its objective at {}, the top of its range, so its capacity is higher \
                 than is shown; raise the range.",
                self.name(high)
            )),
            Some(load) if self.search.is_beyond_client(load) => {
                probing.distortion = self.distortion_at(load);
            }
            Some(load) => probing.warnings.extend(self.failures_at(load)),
        }
        self.last(held, StepOutcome::Held)
    }

    fn fail_at_lowest(&self, probing: &mut Probing) -> Option<usize> {
        let low = self.search.low;
        let Some(at) = self.last(low, StepOutcome::Missed) else {
            probing.fault = Some(format!("requests failed even at {}", self.name(low)));
            return self.last(low, StepOutcome::Failed);
        };
        let miss = |bound: &Objective, value: Option<f64>| {
            let value = figures::optional(value, &bound.metric.unit);
            format!("the objective {bound} was missed, at {value}")
        };
        let why = self.search.bounds.iter().find_map(|bound| {
            let value = bound.metric.valid_in(&self.taken[at].step.values);
            value.is_none_or(|value| !bound.is_met_by(value)).then(|| miss(bound, value))
        });
        let load = self.name(low);
        probing.fault = why.map(|why| format!("the capacity is below its range: at {load} {why}"));
        Some(at)
    }

    fn distortion_at(&self, load: f64) -> Option<String> {
        let how = self.taken[self.last(load, StepOutcome::Distorted)?].distortion.as_ref()?;
        Some(format!("{how}, at {}", self.name(load)))
    }

    /// Later steps can outvote a slow one, but not a failed request.
    fn failure_within(&self, held: f64) -> Option<String> {
        self.taken.iter().filter(|taken| taken.step.load <= held).find_map(|taken| {
            let (load, reason) = (self.name(taken.step.load), taken.failure.as_ref()?);
            Some(format!("requests failed at {load}, which is within the capacity: {reason}"))
        })
    }

    fn failures_at(&self, load: f64) -> Option<String> {
        let reason = self.taken[self.last(load, StepOutcome::Failed)?].failure.as_ref()?;
        let load = self.name(load);
        Some(format!(
            "had failed requests at {load}, beyond its capacity, and the server recovered: {reason}."
        ))
    }

    fn repetition(&self, probing: &Probing) -> Option<String> {
        let rows = probing.cell.workload.dataset.contents()?.rows.len();
        let sent = self.stepper.prompts_sent;
        (sent > rows).then(|| {
            format!(
                "sent {sent} requests from {rows} rows, so the server's caches could add to its \
                 capacity; add rows."
            )
        })
    }

    fn curve(&self, capacity: Option<f64>) -> Curve {
        let limit = |Objective { metric, limit, .. }: &Objective| CurveLimit {
            metric: metric.name.clone(),
            unit: metric.unit.clone(),
            limit: *limit,
        };
        let Search { is_rate, bounds, steps, .. } = &self.search;
        let limits = bounds.iter().map(limit).collect();
        Curve { is_rate: *is_rate, limits, steps: steps.clone(), capacity }
    }

    fn last(&self, load: f64, outcome: StepOutcome) -> Option<usize> {
        self.search.steps.iter().rposition(|step| (step.load, step.outcome) == (load, outcome))
    }

    fn name(&self, load: f64) -> String {
        if self.search.is_rate {
            format!("{load} requests/s")
        } else {
            format!("concurrency {load}")
        }
    }
}
