//! What is known of a run before it starts: its suite, cells, commit and CI job.

use std::collections::BTreeSet;

use anyhow::Result;
use jiff::Timestamp;

use super::RunOptions;
use crate::config::{Cell, Plan};
use crate::git::Repository;
use crate::measure;
use crate::project::Project;
use crate::publish::Ci;
use crate::record::{CellInfo, Departure, Manifest, Method};

pub fn first_manifest(project: &Project, options: &RunOptions, plan: &Plan) -> Result<Manifest> {
    let (suite, ci, started) = (&plan.suite, Ci::detect(), Timestamp::now());
    let repository = Repository::around(&plan.root);
    let info = |cell: &Cell| {
        let mut workload = cell.workload.identity();
        workload.insert("model".to_owned(), suite.model.clone());
        let subtasks =
            cell.workload.dataset.contents().map_or(Vec::new(), |it| it.subtasks.clone());
        let subtasks = [subtasks, cell.workload.session.turn_names()].concat();
        CellInfo { id: cell.id.clone(), workload, subtasks, ..CellInfo::default() }
    };
    let local_job = || format!("local {} {}", started.strftime("%FT%T"), std::process::id());
    Ok(Manifest {
        procedure: Method::Restart,
        attached: options.url.is_some(),
        shard: options.shard.and_then(|shard| shard.describe(&suite.cells)),
        departures: departures(project, options, plan),
        client_slack_ms: measure::client_slack_ms()?,
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        suite: suite.name.clone(),
        model: suite.model.clone(),
        hardware: project.hardware.clone().unwrap_or_else(|| "unknown".to_owned()),
        simulated: suite.server.simulated,
        started,
        job: ci.as_ref().and_then(|ci| ci.job.clone()).unwrap_or_else(local_job),
        run_url: ci.as_ref().and_then(|ci| ci.run_url.clone()),
        commit: repository.as_ref().and_then(|repository| repository.commit("HEAD").ok()),
        dirty: repository.is_some_and(|repository| repository.is_dirty()),
        head: ci.and_then(|ci| ci.head),
        cells: suite.cells.iter().map(info).collect(),
        ..Manifest::default()
    })
}

/// A tier is the suite's own choice of cells, so it is none.
fn departures(project: &Project, options: &RunOptions, plan: &Plan) -> BTreeSet<Departure> {
    let (suite, chosen) = (&plan.suite, plan.suite.cells_by_id());
    let tier = options.selection.tier.or(suite.default_tier);
    let all = project.known_suite(&suite.name).into_iter().flat_map(|own| &own.cells);
    let mut expected = all.filter(|cell| tier.is_none_or(|tier| cell.tiers.contains(&tier)));
    let has_stage_config = suite.server.stage_config.is_some() || suite.server.is_tuned();
    let signs = [
        (expected.any(|cell| !chosen.contains_key(cell.id.as_str())), Departure::SomeCells),
        (options.selection.stage_config.is_some(), Departure::OtherStageConfig),
        (options.url.is_some() && has_stage_config, Departure::UnknownStageConfig),
        (project.bypasses_own_config(&suite.name), Departure::OtherConfig),
    ];
    signs.into_iter().filter_map(|(shows, departure)| shows.then_some(departure)).collect()
}
