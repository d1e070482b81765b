//! `history`: stored runs, lined up into series and searched for changes.

mod findings;
mod nights;
mod series;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use crate::config::{check_cases, metrics_named, unknown};
use crate::console;
use crate::project::Project;
use crate::record::is_cell_of;
use crate::report::history::{History, Suite};

pub use series::analyse;

pub struct HistoryOptions {
    pub paths: Vec<PathBuf>,
    pub suite: Option<String>,
    pub cases: Vec<String>,
    pub metrics: Vec<String>,
}

pub fn history(project: &Project, options: &HistoryOptions) -> Result<History> {
    let metrics = metrics_named(&options.metrics)?;
    let (mut stored, skipped) = nights::read(project, &options.paths, options.suite.as_deref())?;
    skipped.iter().for_each(|skip| console::warn(&format!("skipped: {}", skip.reason)));
    ensure!(
        !stored.is_empty(),
        "found no runs; give folders that hold run folders or upstream's result files"
    );
    if let Some(name) = &options.suite {
        let known: Vec<String> = stored.iter().map(|run| run.manifest.suite.clone()).collect();
        ensure!(
            known.contains(name),
            "--suite: {}",
            unknown("suite", name, known.iter().map(String::as_str))
        );
        stored.retain(|run| run.manifest.suite == *name);
    }
    let cells = stored.iter().flat_map(|run| &run.manifest.cells);
    check_cases(&options.cases, &Vec::from_iter(cells.map(|cell| cell.id.as_str())))?;

    let mut suites: Vec<Suite> = Vec::new();
    for runs in stored.chunk_by(|a, b| a.target() == b.target()) {
        let mut suite = series::suite(runs, &metrics);
        // After the analysis, so that looking closer does not change what was found.
        suite.series.retain(|series| {
            (options.cases.is_empty()
                || options.cases.iter().any(|name| is_cell_of(&series.cell, name)))
                && (metrics.is_empty() || metrics.contains(&series.metric))
        });
        suite.changes = findings::changes(project, &suite);
        suites.push(suite);
    }
    let is_measured = |name: &&String| {
        suites.iter().flat_map(|suite| &suite.series).any(|series| series.metric.name == **name)
    };
    if let Some(name) = options.metrics.iter().find(|name| !is_measured(name)) {
        bail!("--metric: none of these runs has a value of `{name}` in the chosen cells");
    }
    suites
        .retain(|suite| options.cases.is_empty() && metrics.is_empty() || !suite.series.is_empty());
    Ok(History { suites, skipped })
}
