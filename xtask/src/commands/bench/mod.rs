//! `bench`: one cell against a running server, with no baseline and no verdict on its speed.

mod case;
mod flags;
mod summary;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::ZonedDateTime;

use super::Exit;
use crate::http::Target;
use crate::interrupt::{self, CannotMeasure};
use crate::measure::{self, Experience, LiveServer, Measured};
use crate::server::Server;
use crate::upstream::{Benchmark, Saving};
use crate::verdict::Verdict;
use crate::{console, secrets};
use case::Case;

pub use flags::BenchFlags;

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
pub fn run(config: Option<&Path>, flags: BenchFlags) -> Result<Exit> {
    let options = &flags.options(config)?;
    let (cell, saving) = (options.case.cell()?, &options.saving);
    for name in saving.unknown_series() {
        console::warn(&format!("--percentile-metrics: `{name}` is not measured, and is left out"));
    }
    let client_slack_ms = measure::client_slack_ms()?;
    let target = target(options)?;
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
        client_slack_ms,
    };
    if options.save {
        saving.prepare(&saving.path(&run))?;
    }

    let live = LiveServer {
        server: &server,
        model: options.served_model.as_ref().unwrap_or(&model),
        check_stop: &interrupt::check,
        is_gated: false,
        recorder: None,
    };
    let measured =
        Experience::default().measure(&live, &cell, options.profile).context(CannotMeasure)?;
    let Measured { measurement, requests, warnings, profiler_error } = measured.unwrap_or_default();
    // As upstream does, it measures even without a profiler.
    profiler_error.iter().for_each(|error| console::warn(&format!("--profile: {error:#}")));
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
    Ok(Exit::Judged(if measurement.failures.is_empty() { Verdict::Pass } else { Verdict::Failed }))
}

/// The server may echo its key and headers, so those become secrets.
fn target(options: &BenchOptions) -> Result<Target> {
    let key = std::env::var("OPENAI_API_KEY").ok().filter(|key| !key.trim().is_empty());
    let mut target =
        key.iter().try_fold(Target::parse(&options.url)?, |t, key| t.with_api_key(key))?;
    for (number, (name, value)) in (1..).zip(&options.headers) {
        // Not the cause, which quotes the name: written as for curl, that holds the value too.
        target = target.with_header(name, value).ok().with_context(|| {
            format!("--header: number {number} is not a valid header; write it as KEY=VALUE")
        })?;
        // A token may come back without the `Bearer` before it.
        [value.as_str()].into_iter().chain(value.rsplit(' ').next()).for_each(secrets::learn);
    }
    Ok(target)
}
