//! What is known of a run before it starts: its suite, cells, commit and CI job.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;

use super::RunOptions;
use crate::config::{Cell, Plan};
use crate::git::Repository;
use crate::project::Project;
use crate::publish::Ci;
use crate::record::{CellInfo, Departure, Manifest, Method, RunKind, UNKNOWN_HARDWARE};
use crate::{files, measure};

pub fn first_manifest(
    project: &Project,
    options: &RunOptions,
    plan: &Plan,
    kind: RunKind,
) -> Result<Manifest> {
    let suite = &plan.suite;
    let info = |cell: &Cell| {
        let mut workload = cell.workload.identity();
        workload.insert("model".to_owned(), suite.model.clone());
        let subtasks =
            cell.workload.dataset.contents().map_or(Vec::new(), |it| it.subtasks.clone());
        let subtasks = [subtasks, cell.workload.session.turn_names()].concat();
        CellInfo { id: cell.id.clone(), workload, subtasks, ..CellInfo::default() }
    };
    Ok(Manifest {
        procedure: Method::Restart,
        attached: options.url.is_some(),
        shard: options.shard.and_then(|shard| shard.describe(&suite.cells)),
        departures: departures(project, options, plan),
        client_slack_ms: measure::client_slack_ms()?,
        suite: suite.name.clone(),
        model: suite.model.clone(),
        simulated: suite.server.simulated,
        cells: suite.cells.iter().map(info).collect(),
        ..origin(project, kind)?
    })
}

/// What all suites of a run share: its time, its job and its code.
pub fn origin(project: &Project, kind: RunKind) -> Result<Manifest> {
    let (ci, started) = (Ci::detect(), Timestamp::now());
    let local_job = || format!("local {} {}", started.strftime("%FT%T"), std::process::id());
    let (repository, baselines) =
        (Repository::around(project.root()), project.root().join(project.baselines()));
    // A recording writes baselines, which are no part of what it measures.
    let changes = repository.as_ref().and_then(|it| it.uncommitted_changes(&baselines).ok());
    let dirty = match &changes {
        Some(changes) if kind == RunKind::Recording => !changes.is_empty(),
        _ => repository.as_ref().is_some_and(Repository::is_dirty),
    };
    let config = project.config()?.digest.clone().into_bytes();
    Ok(Manifest {
        kind,
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        hardware: project.hardware.clone().unwrap_or_else(|| UNKNOWN_HARDWARE.to_owned()),
        started,
        job: ci.as_ref().and_then(|ci| ci.job.clone()).unwrap_or_else(local_job),
        run_url: ci.as_ref().and_then(|ci| ci.run_url.clone()),
        commit: repository.and_then(|repository| repository.commit("HEAD").ok()),
        dirty,
        head: ci.and_then(|ci| ci.head),
        sources: Some(files::digest([config, changes.unwrap_or_default()].concat())),
        ..Manifest::default()
    })
}

/// A tier is the suite's own choice of cells, so it is none.
fn departures(project: &Project, options: &RunOptions, plan: &Plan) -> BTreeSet<Departure> {
    let (suite, chosen) = (&plan.suite, plan.suite.cells_by_id());
    let tier = options.selection.tier.or(suite.default_tier);
    let all = project.known_suite(&suite.name).into_iter().flat_map(|own| &own.cells);
    let mut expected = all.filter(|cell| tier.is_none_or(|tier| cell.tiers.contains(&tier)));
    let signs = [
        (expected.any(|cell| !chosen.contains_key(cell.id.as_str())), Departure::SomeCells),
        (options.selection.stage_config.is_some(), Departure::OtherStageConfig),
        (options.url.is_some() && suite.server.has_stage_config(), Departure::UnknownStageConfig),
        (project.bypasses_own_config(&suite.name), Departure::OtherConfig),
    ];
    signs.into_iter().filter_map(|(shows, departure)| shows.then_some(departure)).collect()
}
