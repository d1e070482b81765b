//! A server that is ready, as something to send requests to.

use std::cell::LazyCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hyper::{Method, StatusCode};

use crate::config::{Backend, Cell, Dataset};
use crate::console::{self, Meter};
use crate::http::wait_for;
use crate::load::{self, Job, SendOptions, Sent, Stop, Tokenizer};
use crate::record::{Cause, Ending, Phase, Recorder, Values};
use crate::server::Server;
use crate::workload::{self, PromptContext, RequestPlan};
use crate::{score, secrets};

/// Stopping writes the traces, which can run to gigabytes.
const ROUTE_LIMIT: Duration = Duration::from_secs(30 * 60);

/// What stays the same for all cells of one server start.
pub struct LiveServer<'a> {
    pub server: &'a Server,
    pub model: &'a str,
    /// Fails when the run must stop.
    pub check_stop: &'a dyn Fn() -> Result<()>,
    /// Only a cell that will be judged is worth reading `/metrics` and counting every prompt for.
    pub is_gated: bool,
    /// Without one, no audio is kept.
    pub recorder: Option<Arc<Recorder>>,
}

impl LiveServer<'_> {
    /// With a warning, if the prompts could not all be fitted to their lengths.
    pub fn plan(
        &self,
        cell: &Cell,
        phase: Phase,
        prompt_set: u32,
    ) -> Result<(RequestPlan, Option<String>)> {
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
        let plan = workload::plan(cell, phase, prompt_set, &around)?;
        let warning = tokenizer.problem().map(|problem| {
            format!("has prompts that are sized in words, not tokens, since `/tokenize` failed: {problem}.")
        });
        Ok((plan, warning))
    }

    pub fn send(&self, cell: &Cell, plan: &RequestPlan, options: SendOptions) -> Result<Sent> {
        let label = match plan.phase {
            Phase::Measured => cell.id.clone(),
            phase => format!("{}, {}", cell.id, phase.name()),
        };
        let mut meter = match options.stop {
            Stop::AtEnd => Meter::requests(&label, plan.prompts.len()),
            Stop::After(duration) => Meter::seconds(&label, duration),
        };
        let began = Instant::now();
        self.send_telling(cell, plan, options, &mut |answered| {
            let seconds = began.elapsed().as_secs() as usize;
            meter.set(if options.stop == Stop::AtEnd { answered } else { seconds });
        })
    }

    /// `progress` is told, now and then, how many have been answered.
    pub fn send_telling(
        &self,
        cell: &Cell,
        plan: &RequestPlan,
        options: SendOptions,
        progress: &mut dyn FnMut(usize),
    ) -> Result<Sent> {
        let job = Job {
            target: self.server.target(),
            model: self.model,
            cell,
            plan,
            options,
            is_gated: self.is_gated,
            recorder: self.recorder.clone(),
        };
        let log_start = self.server.log_length();
        let mut sent = load::run(&job, &mut |answered| {
            progress(answered);
            (self.check_stop)()?;
            self.server.check_alive()
        })?;
        score::hold_to_prompts(&cell.workload, &plan.prompts, &mut sent.records);
        let why_dropped = LazyCell::new(|| self.why_dropped(cell, log_start));
        // A server may echo what it was sent, the API key included.
        for response in sent.records.iter_mut().map(|record| &mut record.response) {
            response.text = secrets::redact(&response.text);
            if let Ending::Failed { reason } = &mut response.ending {
                if response.cause == Some(Cause::Dropped) {
                    reason.push_str(&why_dropped);
                }
                *reason = secrets::redact(reason);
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

    pub fn observed(&self, since: Instant) -> Values {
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

    /// `route` starts it, or stops it.
    pub fn ask_profiler(&self, route: &str) -> Result<()> {
        let fetch = self.server.target().fetch(Method::POST, route, None);
        let reply = wait_for(fetch, ROUTE_LIMIT, self.check_stop);
        let status = reply.with_context(|| format!("{route} failed"))?.status;
        ensure!(status != StatusCode::NOT_FOUND, "the server has no {route}");
        ensure!(status.is_success(), "{route} answered {status}");
        Ok(())
    }
}
