//! `bench`: one cell against a running server, with no baseline and no verdict on its speed.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::CannotMeasure;
use super::cell::{Bench, Measured};
use crate::config::{Cell, Config, Plan, Selection};
use crate::load::http::Target;
use crate::report::{console, figures};
use crate::server::{Secrets, Server};
use crate::upstream::{Benchmark, Saving};
use crate::verdict::Verdict;
use crate::{interrupt, metrics, workload};

pub struct BenchOptions {
    pub url: String,
    /// How long the server may take to come up.
    pub wait: Duration,
    pub model: Option<String>,
    pub served_model: Option<String>,
    pub seed: u32,
    /// With the keys of a case in `perf-gate.toml`.
    pub case: toml::Table,
    pub save: bool,
    pub saving: Saving,
}

/// `Failed` if any request did.
pub fn bench(options: &BenchOptions) -> Result<Verdict> {
    let (cell, saving) = (cell(options)?, &options.saving);
    for name in saving.unknown_series() {
        console::warn(&format!("--percentile-metrics: `{name}` is not measured, and is left out"));
    }
    let key = std::env::var("OPENAI_API_KEY").ok().filter(|key| !key.trim().is_empty());
    let target = key.iter().try_fold(Target::parse(&options.url)?, |t, key| t.with_api_key(key))?;
    interrupt::listen()?;
    let server = Server::reach(target, options.wait).context(CannotMeasure)?;
    let model = match options.model.as_ref().or(options.served_model.as_ref()) {
        Some(model) => model.clone(),
        None => server.first_model().context("cannot tell the model; give it with --model")?,
    };
    let run = Benchmark {
        model: &model,
        workload: &cell.workload,
        date: Timestamp::now(),
        simulated: server.is_simulated(),
        requests: &[],
    };
    let path = options.save.then(|| saving.path(&run));
    path.iter().try_for_each(|path| saving.prepare(path))?;

    let bench = Bench {
        server: &server,
        model: options.served_model.as_ref().unwrap_or(&model),
        secrets: &Secrets::new(&Default::default(), key.as_deref()),
        go_on: &interrupt::check,
    };
    let measured = bench.measure(&cell, 0).context(CannotMeasure)?;
    let run = Benchmark { requests: &measured.requests, ..run };
    console::show(&summary(saving, &run, &measured));
    measured.warnings.iter().for_each(|warning| console::warn(warning));
    if let Some(path) = path {
        saving.save(&path, &saving.result(&run)).context(CannotMeasure)?;
        console::tell(&format!("Saved {}", path.display()));
    }
    Ok(if measured.measurement.failures.is_empty() { Verdict::Pass } else { Verdict::Failed })
}

/// The flags are checked as the config file that they amount to.
fn cell(options: &BenchOptions) -> Result<Cell> {
    let (seed, case) = (options.seed, options.case.clone());
    let file = toml::toml! {
        format = 1
        [suite.bench]
        model = "any"
        seed = seed
        case = [case]
    };
    let config = Config::parse(Path::new("the flags, as a case"), &toml::to_string(&file)?)?;
    let mut plan = Plan::new(Path::new("."), config.suite(None)?, &Selection::default())?;
    workload::open(&plan.root, &mut plan.suite.cells)?
        .iter()
        .for_each(|warning| console::warn(warning));
    plan.suite.cells.into_iter().next().context("the flags describe no cell")
}

fn summary(saving: &Saving, run: &Benchmark, measured: &Measured) -> String {
    let values = saving.values(run);
    let shown = |name: &str| {
        let unit = metrics::look_up(name)?.metric.unit;
        Some(figures::value(*values.get(name)?, &unit))
    };
    let Benchmark { model, workload, .. } = run;
    let mut parts = vec![format!(
        "{model}{}: {}, {}, {}\n{} of {} completed",
        if run.simulated { " (simulated)" } else { "" },
        saving.backend,
        workload.dataset,
        workload.load,
        measured.measurement.completed,
        figures::count(workload.requests, "request"),
    )];
    for failure in &measured.measurement.failures {
        parts[0] += &format!("\n  {} failed: {}", failure.requests, failure.reason);
    }
    if !values.is_empty() {
        let totals = values.keys().filter(|name| metrics::Statistic::split(name).is_none());
        let rows = totals.filter_map(|name| Some(vec![name.clone(), shown(name)?]));
        parts.push(console::table(&["Total", "Value"], rows, 1..2));
        let statistics: Vec<String> = saving.statistics().iter().map(ToString::to_string).collect();
        let row = |series: &str| {
            let figures =
                statistics.iter().map(|statistic| shown(&format!("{statistic}_{series}")));
            [Some(series.to_owned())].into_iter().chain(figures).collect::<Option<Vec<_>>>()
        };
        let headings: Vec<&str> =
            ["Metric"].into_iter().chain(statistics.iter().map(String::as_str)).collect();
        parts.push(console::table(&headings, saving.series().filter_map(row), 1..headings.len()));
    }
    parts.join("\n\n")
}
