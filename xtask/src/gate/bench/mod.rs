//! `bench`: one cell against a running server, with no baseline and no verdict on its speed.

mod case;
mod summary;

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::ZonedDateTime;

use super::cell::{LiveServer, Measured};
use super::strict::Concession;
use super::{CannotMeasure, profile};
use crate::config::Cell;
use crate::http::Target;
use crate::load::SendOptions;
use crate::record::Phase;
use crate::secrets::Secrets;
use crate::server::Server;
use crate::upstream::{Benchmark, Saving};
use crate::verdict::Verdict;
use crate::{console, interrupt};

pub use case::{Case, Setting};

pub struct BenchOptions {
    pub url: String,
    pub headers: Vec<(String, String)>,
    /// How long the server may take to come up.
    pub wait: Duration,
    pub model: Option<String>,
    pub served_model: Option<String>,
    pub case: Case,
    pub profile: bool,
    pub save: bool,
    pub saving: Saving,
}

/// `Failed` if any request did.
pub fn bench(options: &BenchOptions) -> Result<Verdict> {
    let (cell, saving) = (options.case.cell()?, &options.saving);
    for name in saving.unknown_series() {
        console::warn(&format!("--percentile-metrics: `{name}` is not measured, and is left out"));
    }
    super::cell::client_slack_ms()?;
    let (target, secrets) = target(options)?;
    interrupt::listen()?;
    let server = Server::reach(target, options.wait).context(CannotMeasure)?;
    let model = match options.model.as_ref().or(options.served_model.as_ref()) {
        Some(model) => model.clone(),
        None => server.first_model().context("cannot tell the model; give it with --model")?,
    };
    let run = Benchmark {
        model: &model,
        workload: &cell.workload,
        date: ZonedDateTime::now().datetime(),
        simulated: server.is_simulated(),
        requests: &[],
        values: &Default::default(),
        distortion: None,
    };
    if options.save {
        saving.prepare(&saving.path(&run))?;
    }

    let bench = LiveServer {
        server: &server,
        model: options.served_model.as_ref().unwrap_or(&model),
        secrets: &secrets,
        check_stop: &interrupt::check,
        is_gated: false,
    };
    let measured = accepted(&bench, &cell, options.profile);
    let Measured { measurement, requests, warnings } = measured.context(CannotMeasure)?;
    let (date, values) = (ZonedDateTime::now().datetime(), &measurement.values);
    let distortion = measurement.distortion.as_deref();
    let run = Benchmark { date, requests: &requests, values, distortion, ..run };
    let result = saving.result(&run);
    console::show(&summary::text(saving, &run, &measurement, &result));
    warnings.iter().for_each(|warning| console::warn(&options.case.in_flags(warning)));
    if options.save {
        let path = saving.path(&run);
        saving.save(&path, &result).context(CannotMeasure)?;
        console::tell(&format!("Saved {}", path.display()));
    }
    Ok(if measurement.failures.is_empty() { Verdict::Pass } else { Verdict::Failed })
}

/// With what must be hidden if the server echoes it.
fn target(options: &BenchOptions) -> Result<(Target, Secrets)> {
    let key = std::env::var("OPENAI_API_KEY").ok().filter(|key| !key.trim().is_empty());
    let mut target =
        key.iter().try_fold(Target::parse(&options.url)?, |t, key| t.with_api_key(key))?;
    let mut hidden = Vec::from_iter(key.as_deref());
    for (number, (name, value)) in (1..).zip(&options.headers) {
        // Not the cause, which quotes the name: written as for curl, that holds the value too.
        target = target.with_header(name, value).ok().with_context(|| {
            format!("--header: number {number} is not a valid header; write it as KEY=VALUE")
        })?;
        // A token may come back without the `Bearer` before it.
        hidden.extend([value.as_str()].into_iter().chain(value.rsplit(' ').next()));
    }
    Ok((target, Secrets::new(&Default::default(), Some(&hidden.join("\n")))))
}

/// Measures the cell again without any field of our own that the server refused.
fn accepted(bench: &LiveServer, cell: &Cell, profile: bool) -> Result<Measured> {
    let measure =
        |cell: &Cell| if profile { profiled(bench, cell) } else { bench.measure(cell, 0) };
    let measured = measure(cell)?;
    let Some(concession) = Concession::find(bench, cell, &measured.requests)? else {
        return Ok(measured);
    };
    console::warn(&concession.note());
    measure(&concession.apply(cell))
}

/// The warm-up stays out of the trace. As upstream does, it measures even without a profiler.
fn profiled(bench: &LiveServer, cell: &Cell) -> Result<Measured> {
    let warm_up = bench.send(cell, &bench.plan(cell, Phase::Warmup, 0)?, SendOptions::default())?;
    let post = |route| {
        let problem = profile::post(bench, route).err();
        problem.inspect(|error| console::warn(&format!("--profile: {error:#}"))).is_none()
    };
    let is_profiling = post("/start_profile");
    let mut measured = bench.measure(&Cell { warmup: 0, ..cell.clone() }, 0)?;
    if is_profiling {
        post("/stop_profile");
    }
    measured.measurement.failures.extend(super::cell::failures(&warm_up.records));
    Ok(measured)
}
