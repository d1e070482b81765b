//! Measuring one cell on a server that is ready: warm-up, requests, values.

use std::time::Instant;

use anyhow::Result;

use super::machine::Conditions;
use super::probes::Probing;
use super::{LiveServer, Measured, excuses, slack};
use crate::config::{Cell, Load};
use crate::metrics;
use crate::record::{
    Activity, ClientLoad, Curve, Failure, Measurement, Phase, RequestRecord, Values,
};
use crate::server::prometheus;

/// Beyond this, an open loop did not offer the load that it was asked to.
const LATE_MS: f64 = 100.0;

/// `prompt_set` counts how often this server has already seen the cell. With `profile`, the
/// server's profiler runs while the measured requests do.
pub fn measure(
    server: &LiveServer,
    cell: &Cell,
    prompt_set: u32,
    profile: bool,
) -> Result<(Measured, Option<Curve>)> {
    let began = Instant::now();
    let mut probing = Probing::prepare(server, cell, prompt_set)?;
    let mut requests = probing.warm_up()?;
    let work = || if answers(&requests) { probing.measure(&requests) } else { Ok(Vec::new()) };
    let work = || Conditions::during(server.server, None, work);
    let profiler = profile.then(|| server.ask_profiler("/start_profile"));
    let ((measured, conditions), activity) = match server.is_gated {
        true => prometheus::watch(server.server.target(), work),
        false => (work(), Default::default()),
    };
    requests.extend(measured?);
    let profiler_error = profiler
        .and_then(|started| started.and_then(|()| server.ask_profiler("/stop_profile")).err());
    if server.is_gated {
        excuses::mark(&mut Vec::from_iter(&mut requests), cell.failure_rate);
    }
    let mut measurement = sum_up(cell, &requests, probing.client_load())?;
    measurement.values.extend(server.observed(began));
    measurement.values.extend(conditions.values(server.server));
    let (warnings, curve) = probing.conclude(&mut measurement);
    let measured = Measured { warnings, measurement, requests, profiler_error };
    Ok((measured.finish(cell, &activity), curve))
}

/// A server that answers nothing would cost a whole time-out for every further request.
pub fn answers(warm_up: &[RequestRecord]) -> bool {
    warm_up.is_empty() || !warm_up.iter().all(RequestRecord::timed_out)
}

impl Measured {
    /// With its warnings, the server's own figures, and what is derived from its values.
    pub(super) fn finish(mut self, cell: &Cell, activity: &Activity) -> Self {
        self.warnings.extend(lateness(cell, &self.measurement));
        self.warnings.extend(
            uncounted(&self.measurement.values).filter(|_| !cell.workload.backend.is_realtime()),
        );
        let mut measured = self.with_activity(cell, activity);
        cell.policy.derive(&mut measured.measurement.values);
        measured
    }
}

/// Those that the requests alone show.
pub fn values(cell: &Cell, requests: &[RequestRecord]) -> Values {
    let mut values = metrics::values(requests, &cell.metric_names());
    values.extend(metrics::goodput(requests, &cell.workload.goodput));
    values.extend(cell.workload.score.into_iter().flat_map(|score| score.values(requests)));
    values
}

pub fn sum_up(
    cell: &Cell,
    requests: &[RequestRecord],
    client_load: ClientLoad,
) -> Result<Measurement> {
    let mut values = values(cell, requests);
    values.extend(metrics::client_values(client_load));
    Ok(Measurement {
        cell: cell.id.clone(),
        completed: RequestRecord::completed(requests),
        failures: failures(requests),
        distortion: slack::distortion(requests, client_load)?,
        values,
        ..Measurement::default()
    })
}

/// Warm-up and a probe's side requests are not timed, but one that fails has still failed.
fn failures(requests: &[RequestRecord]) -> Vec<Failure> {
    let phases = [
        (Phase::Measured, ""),
        (Phase::Cancelled, "before the cancel: "),
        (Phase::Reference, "when read normally: "),
        (Phase::Cold, "the cold request: "),
        (Phase::Warmup, "in warm-up: "),
        (Phase::Padding, "around a block: "),
        (Phase::Disturbed, "in a disturbed block: "),
    ];
    let in_phase = |(phase, prefix)| -> Vec<Failure> {
        let named =
            |failure: Failure| Failure { reason: format!("{prefix}{}", failure.reason), ..failure };
        metrics::failures(requests, phase).into_iter().map(named).collect()
    };
    phases.into_iter().map(in_phase).find(|failures| !failures.is_empty()).unwrap_or_default()
}

fn lateness(cell: &Cell, measurement: &Measurement) -> Option<String> {
    let id = &cell.id;
    if let Some(how) = &measurement.distortion {
        return Some(format!("A measurement of `{id}` is distorted: the load generator {how}."));
    }
    let lag = measurement.values.get("max_send_lag_ms").filter(|lag| **lag > LATE_MS)?;
    let cause = match cell.workload.load {
        Load::Open { concurrency: Some(_), .. } => {
            "its `concurrency` held them back, and that wait is in no latency"
        }
        _ => "the load generator was short of CPU",
    };
    Some(format!("`{id}` sent requests up to {lag:.0} ms late: {cause}."))
}

fn uncounted(values: &Values) -> Option<String> {
    let has = |name| values.contains_key(name);
    (has("mean_ttft_ms") && !has("mean_output_tokens")).then(|| {
        "The server sent no `usage`, so TPOT and token throughput are unknown. Have it honour \
         `stream_options.include_usage`, or set those tolerances to \"off\"."
            .to_owned()
    })
}
