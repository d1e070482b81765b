//! The runs that a history is made of. One that cannot be read is named, and stops nothing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;

use crate::config::Policy;
use crate::judge::{self, Flaw, ReadyRun};
use crate::project::Project;
use crate::record::Manifest;
use crate::report::history::Skipped;
use crate::runs::{self, Criteria, StoredRun, Wanted};

pub struct Night {
    pub path: PathBuf,
    pub manifest: Manifest,
    /// By cell.
    pub policies: BTreeMap<String, Policy>,
    pub flaws: Vec<Flaw>,
}

impl Night {
    /// Runs are comparable only within this.
    pub fn target(&self) -> (&str, &str, bool) {
        (&self.manifest.suite, &self.manifest.hardware, self.manifest.simulated)
    }
}

/// By target, then oldest first. Upstream's files take `suite` as their name.
pub fn read(
    project: &Project,
    paths: &[PathBuf],
    suite: Option<&str>,
) -> Result<(Vec<Night>, Vec<Skipped>)> {
    let mut found = runs::find(paths, Wanted::Anything)?;
    let mut nights = Vec::new();
    for source in found.each_night() {
        match source.read() {
            Ok(run) => nights.push(night(project, run, suite)),
            Err(error) => {
                let path = source.path().display().to_string();
                found.unusable.push(Skipped { path, reason: format!("{error:#}") });
            }
        }
    }
    nights.retain(|night| {
        project.hardware.as_ref().is_none_or(|key| *key == night.manifest.hardware)
    });
    nights.sort_by(|a, b| a.target().cmp(&b.target()));
    Ok((nights, found.unusable.into_iter().chain(found.passed_over).collect()))
}

fn night(project: &Project, mut run: StoredRun, suite: Option<&str>) -> Night {
    judge::file_as_given(project, &mut run, suite, project.hardware.as_deref());
    let ready = ReadyRun::new(&run.manifest, &Criteria { baseline: None, ..run.criteria });
    Night {
        path: run.path,
        flaws: ready.flaws(),
        manifest: ready.manifest,
        policies: ready.criteria.policies,
    }
}
