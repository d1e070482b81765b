//! The config and the baselines of another revision, which the change under test cannot alter.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::notes;
use crate::baseline::Store;
use crate::config::Config;
use crate::git::{Repository, Revision};
use crate::project::Project;

/// The revision that `--baseline-ref` names.
pub struct Reference {
    revision: Revision,
    pub config: Option<Config>,
    /// From the repository's top.
    baselines: PathBuf,
}

impl Reference {
    pub fn read(project: &Project, name: &str) -> Result<Self> {
        let repository = Repository::needed_by("--baseline-ref", project.root())?;
        let commit = repository.commit(name).context("--baseline-ref")?;
        let revision = Revision { repository, commit };
        let config = config_at(project, &revision, name)?;
        let folder = config.as_ref().map_or(project.baselines(), |config| &config.baselines);
        let baselines = revision.repository.inside(&project.root().join(folder))?;
        Ok(Self { revision, config, baselines })
    }

    pub fn store(&self) -> Store {
        Store::in_revision(self.revision.clone(), self.baselines.clone())
    }

    /// How the checkout differs from it, in what judges a suite.
    pub(super) fn changes(&self, project: &Project, suite: &str) -> Vec<String> {
        let Self { revision, config, baselines } = self;
        let own = revision.repository.inside(&project.root().join(project.baselines())).ok();
        let baselines_differ = own.as_ref() != Some(baselines)
            || revision.differs_from_checkout(&baselines.join(suite));
        let mut changes = Vec::from_iter(baselines_differ.then(|| "the baselines".to_owned()));
        let theirs = config.as_ref().and_then(|config| config.suites.get(suite));
        if let Some((ours, theirs)) = project.known_suite(suite).zip(theirs) {
            changes.extend(notes::changes_to_suite(ours, theirs));
        }
        changes
    }
}

fn config_at(project: &Project, revision: &Revision, reference: &str) -> Result<Option<Config>> {
    let Some(name) = project.config.as_ref().and_then(|config| config.path.file_name()) else {
        return Ok(None);
    };
    let path = revision.repository.inside(project.root())?.join(name);
    let shown = format!("{reference}:{}", name.display());
    revision
        .has(&path)
        .then(|| Config::parse(Path::new(&shown), &revision.text(&path)?))
        .transpose()
}
