//! What is known of a run before it starts: its suite, cells, commit and CI job.

use jiff::Timestamp;

use super::Project;
use crate::config::{Cell, Plan};
use crate::git::Repository;
use crate::publish::Ci;
use crate::record::{CellInfo, Manifest};

pub fn first_manifest(project: &Project, plan: &Plan) -> Manifest {
    let (suite, ci, started) = (&plan.suite, Ci::detect(), Timestamp::now());
    let repository = Repository::around(&plan.root);
    let info = |cell: &Cell| {
        let mut workload = cell.workload.identity();
        workload.insert("model".to_owned(), suite.model.clone());
        let subtasks =
            cell.workload.dataset.contents().map_or(Vec::new(), |it| it.subtasks.clone());
        CellInfo { id: cell.id.clone(), workload, subtasks, ..CellInfo::default() }
    };
    let local_job = || format!("local {} {}", started.strftime("%FT%T"), std::process::id());
    Manifest {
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
    }
}
