//! `compare`: stored runs side by side, the first as the reference. It gives no verdict.

mod cells;
mod entrant;
mod flags;
mod labels;
mod notes;
mod ranking;
mod settings;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::config::{check_cases, metrics_named, unknown};
use crate::metrics::Metric;
use crate::record::{Manifest, is_cell_of};
use crate::report::compare::{Comparison, Flag, Run};
use entrant::Entrant;

pub struct CompareOptions {
    /// Two or more.
    pub paths: Vec<PathBuf>,
    pub suite: Option<String>,
    /// That of result files, which name none.
    pub hardware: Option<String>,
    pub cases: Vec<String>,
    pub metrics: Vec<String>,
}

pub fn compare(options: &CompareOptions) -> Result<Comparison> {
    let named = metrics_named(&options.metrics)?;
    let entrants = read(options)?;
    check_measured(&entrants, &named)?;

    let mut lineups = cells::line_up(&entrants, &named);
    let labels = labels::of(&entrants);
    let run =
        |(index, (entrant, label))| describe(entrant, label, flags::of(index, &entrants, &lineups));
    let mut runs: Vec<Run> = entrants.iter().zip(labels).enumerate().map(run).collect();
    flags::add_worse_output(&mut runs, &lineups);
    let left_out = ranking::rank(&mut runs, &mut lineups, &named);
    let cells = Vec::from_iter(lineups.iter().map(|lineup| lineup.cell(&runs, &named)));
    Ok(Comparison {
        notes: notes::notes(&entrants, &runs, &cells, &left_out),
        settings: settings::differing(&entrants),
        runs,
        cells,
    })
}

fn read(options: &CompareOptions) -> Result<Vec<Entrant>> {
    let read =
        |path: &PathBuf| Entrant::read(path, options.suite.as_deref(), options.hardware.as_deref());
    let mut entrants = options.paths.iter().map(read).collect::<Result<Vec<_>>>()?;
    if let Some((first, others)) = entrants.split_first_mut() {
        others.iter_mut().for_each(|other| other.match_tests_with(first));
    }
    if let Some(name) = options.suite.as_deref() {
        let known = || entrants.iter().map(|entrant| entrant.manifest.suite.as_str());
        ensure!(known().any(|it| it == name), "--suite: {}", unknown("suite", name, known()));
    }
    let cells = entrants.iter().flat_map(|entrant| &entrant.cells);
    check_cases(&options.cases, &Vec::from_iter(cells.map(|cell| cell.id.as_str())))?;
    for entrant in entrants.iter_mut().filter(|_| !options.cases.is_empty()) {
        entrant.cells.retain(|cell| options.cases.iter().any(|name| is_cell_of(&cell.id, name)));
    }
    Ok(entrants)
}

fn check_measured(entrants: &[Entrant], named: &[Metric]) -> Result<()> {
    let cells = entrants.iter().flat_map(|entrant| &entrant.cells);
    let passes = cells.flat_map(|cell| &cell.passes);
    for metric in named {
        ensure!(
            passes.clone().any(|pass| metric.valid_in(&pass.values).is_some()),
            "--metric: none of these runs has a value of `{}` in the chosen cells",
            metric.name
        );
    }
    Ok(())
}

/// As yet without a rank.
fn describe(entrant: &Entrant, label: String, flags: Vec<Flag>) -> Run {
    let Manifest { suite, hardware, simulated, started, commit, setup, .. } = &entrant.manifest;
    Run {
        label,
        path: entrant.path.display().to_string(),
        suite: suite.clone(),
        hardware: hardware.clone(),
        simulated: *simulated,
        started: *started,
        commit: commit.clone(),
        has_stage_config: setup.stage_config.is_some(),
        rank: None,
        gain: None,
        tied_with: Vec::new(),
        flags,
    }
}
