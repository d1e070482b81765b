//! Measuring one cell on a server that is ready: warm-up, requests, values.

use std::cell::LazyCell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::probes::Probing;
use crate::config::{Backend, Cell, Dataset, Load};
use crate::console::{self, Meter};
use crate::load::{self, Job, SendOptions, Sent, Stop, Tokenizer};
use crate::metrics;
use crate::record::{Ending, Failure, Measurement, Phase, RequestRecord, Values};
use crate::secrets::Secrets;
use crate::server::{Server, prometheus};
use crate::workload::{self, PromptContext, RequestPlan};

/// Beyond this, an open loop did not offer the load that it was asked to.
const LATE_MS: f64 = 100.0;
/// How late the load generator may always be, on average. It is a matter of the machine, not of
/// the suite, so it is a variable.
const SLACK_VARIABLE: &str = "PERF_GATE_CLIENT_SLACK";
const DEFAULT_SLACK: Duration = Duration::from_millis(5);

/// What stays the same for all cells of one server start.
pub struct LiveServer<'a> {
    pub server: &'a Server,
    pub model: &'a str,
    pub secrets: &'a Secrets,
    /// Fails when the run must stop.
    pub check_stop: &'a dyn Fn() -> Result<()>,
    /// Only a cell that will be judged is worth reading `/metrics` and counting every prompt for.
    pub is_gated: bool,
}

pub struct Measured {
    pub measurement: Measurement,
    pub requests: Vec<RequestRecord>,
    pub warnings: Vec<String>,
}

impl LiveServer<'_> {
    pub fn measure(&self, cell: &Cell, prompt_set: u32) -> Result<Measured> {
        let began = Instant::now();
        let mut probing = Probing::new(self, cell, prompt_set);
        let mut requests = probing.warm_up()?;
        // A server that answers nothing would cost a whole time-out for every further request.
        let answers = requests.is_empty() || !requests.iter().all(RequestRecord::timed_out);
        let mut work = || if answers { probing.measure(&requests) } else { Ok(Vec::new()) };
        let (measured, activity) = match self.is_gated {
            true => prometheus::watch(self.server.target(), work),
            false => (work(), Default::default()),
        };
        requests.extend(measured?);
        if self.is_gated {
            super::excuses::mark(&mut requests, cell.failure_rate);
        }
        let mut values = metrics::values(&requests, &cell.metric_names());
        values.extend(metrics::goodput(&requests, &cell.workload.goodput));
        values.extend(self.observed(began));
        values.extend(metrics::client_values(probing.client_load()));
        let completed =
            requests.iter().filter(|r| r.phase == Phase::Measured && r.failure().is_none());
        let mut measurement = Measurement {
            cell: cell.id.clone(),
            completed: completed.map(RequestRecord::count).sum(),
            failures: failures(&requests),
            distortion: metrics::distortion(&requests, probing.client_load(), client_slack_ms()?),
            values,
            ..Measurement::default()
        };
        let mut warnings = probing.conclude(&mut measurement);
        warnings.extend(lateness(cell, &measurement));
        warnings.extend(uncounted(&measurement.values));
        let mut measured =
            Measured { warnings, measurement, requests }.with_activity(cell, &activity);
        cell.policy.derive(&mut measured.measurement.values);
        Ok(measured)
    }

    pub(super) fn plan(&self, cell: &Cell, phase: Phase, prompt_set: u32) -> Result<RequestPlan> {
        let takes_time =
            matches!(cell.workload.dataset, Dataset::RandomMedia(..) | Dataset::Local(_));
        let _meter = (takes_time && console::has_person())
            .then(|| Meter::waiting(&format!("{}, encoding media", cell.id)));
        let tokenizer = Tokenizer::new(self.server.target(), self.model);
        let tokenizer = if self.is_gated { tokenizer } else { tokenizer.for_a_sample() };
        let is_fresh = self.server.startup_s().is_some();
        let around = PromptContext {
            count_tokens: &|text| tokenizer.count(text),
            salt: if is_fresh { 0 } else { rand::random() },
            check_stop: self.check_stop,
        };
        workload::plan(cell, phase, prompt_set, &around)
    }

    pub(super) fn send(
        &self,
        cell: &Cell,
        plan: &RequestPlan,
        options: SendOptions,
    ) -> Result<Sent> {
        let label = match plan.phase {
            Phase::Measured => cell.id.clone(),
            phase => format!("{}, {}", cell.id, phase.name()),
        };
        let mut meter = match options.stop {
            Stop::AtEnd => Meter::requests(&label, plan.prompts.len()),
            Stop::After(duration) => Meter::seconds(&label, duration),
        };
        let job = Job {
            target: self.server.target(),
            model: self.model,
            cell,
            plan,
            options,
            ends_at_time_out: self.is_gated,
        };
        let (began, log_start) = (Instant::now(), self.server.log_length());
        let mut sent = load::run(&job, &mut |answered| {
            let seconds = began.elapsed().as_secs() as usize;
            meter.set(if options.stop == Stop::AtEnd { answered } else { seconds });
            (self.check_stop)()?;
            self.server.check_alive()
        })?;
        let why_dropped = LazyCell::new(|| self.why_dropped(cell, log_start));
        // A server may echo what it was sent, the API key included.
        for response in sent.records.iter_mut().map(|record| &mut record.response) {
            response.text = self.secrets.redact(&response.text);
            if let Ending::Failed { reason } = &mut response.ending {
                if reason == crate::http::DROPPED {
                    reason.push_str(&why_dropped);
                }
                *reason = self.secrets.redact(reason);
            }
        }
        Ok(sent)
    }

    /// A raw stream has no way to carry an error, so the server just hangs up.
    fn why_dropped(&self, cell: &Cell, log_start: u64) -> String {
        let is_raw = cell.workload.backend == Backend::Speech
            && cell.workload.extra_body.get("stream_format").is_none_or(|format| format == "audio");
        match self.server.error_logged_since(log_start) {
            Some(error) => format!("; the server logged {error}"),
            None if is_raw => "; a raw stream cannot say why, but the event stream would: send `stream_format` as \"sse\"".to_owned(),
            None => String::new(),
        }
    }

    fn observed(&self, since: Instant) -> Values {
        let memory = self.server.memory_between(since, Instant::now());
        let loaded = self.server.memory_after_load();
        let figures = [
            ("startup_s", self.server.startup_s()),
            ("loaded_gpu_memory_mb", loaded.gpu_mb),
            ("loaded_host_memory_mb", loaded.host_mb),
            ("peak_gpu_memory_mb", memory.gpu_mb),
            ("peak_host_memory_mb", memory.host_mb),
        ];
        figures.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

/// Warm-up and a probe's side requests are not timed, but one that fails has still failed.
pub(super) fn failures(requests: &[RequestRecord]) -> Vec<Failure> {
    let phases = [
        (Phase::Measured, ""),
        (Phase::Cancelled, "before the cancel: "),
        (Phase::Reference, "when read normally: "),
        (Phase::Cold, "the cold request: "),
        (Phase::Warmup, "in warm-up: "),
    ];
    let in_phase = |(phase, prefix)| -> Vec<Failure> {
        let named =
            |failure: Failure| Failure { reason: format!("{prefix}{}", failure.reason), ..failure };
        metrics::failures(requests, phase).into_iter().map(named).collect()
    };
    phases.into_iter().map(in_phase).find(|failures| !failures.is_empty()).unwrap_or_default()
}

pub fn client_slack_ms() -> Result<f64> {
    let read = |text: String| {
        crate::config::parse_duration(&text).ok().with_context(|| {
            format!("{SLACK_VARIABLE} is `{text}`; write a duration, such as 20ms")
        })
    };
    let given = std::env::var(SLACK_VARIABLE).ok().filter(|text| !text.is_empty());
    Ok(given.map_or(Ok(DEFAULT_SLACK), read)?.as_secs_f64() * 1000.0)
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
