//! Another commit, checked out and made ready to serve beside the candidate.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::Session;
use super::build::{BASE, Build};
use crate::config::{Config, Plan, Selection, Suite};
use crate::console;
use crate::git::{Repository, Worktree};
use crate::project::Project;
use crate::record::BaseBuild;

/// A revision that `--against` names.
#[derive(Clone)]
pub struct Against {
    repository: Repository,
    revision: String,
    pub commit: String,
}

impl Against {
    pub fn resolve(project: &Project, revision: &str) -> Result<Self> {
        let repository = Repository::needed_by("--against", project.root())?;
        let commit = repository.commit(revision).context("--against")?;
        Ok(Self { repository, revision: revision.to_owned(), commit })
    }
}

impl Session {
    /// `None` for a base that is the candidate over again, which could excuse any slowdown.
    pub(super) fn add_base(
        &mut self,
        project: &Project,
        against: Against,
        has_baseline: bool,
    ) -> Result<Option<(Worktree, Build)>> {
        let Against { repository, revision, commit } = against;
        console::tell(&format!("Checking out the base, {revision}"));
        let (worktree, name) = (Worktree::add(&repository, &commit)?, BASE);
        let base = self.build_of(project, &worktree, name, "base").context(name)?;
        let mut setup = base.setup();
        let own = self.manifest.commit.as_ref().filter(|_| !self.manifest.dirty);
        // Without a baseline, two commits of the same files can still be shown to be level.
        let same_code = own.is_some_and(|own| {
            *own == commit || has_baseline && repository.same_files(own, &commit)
        });
        if same_code && setup.stage_config == self.manifest.setup.stage_config {
            self.warn(&format!("`{revision}` has the same code and stage config as this checkout, so the baseline alone judges it."));
            return Ok(None);
        }
        self.prepare(&base).context(name)?;
        if !same_code {
            self.check_apart([&base, &self.candidate.clone()], "base and candidate")?;
        }
        (setup.release, setup.torch) =
            (base.release(&self.folder).ok().flatten(), base.torch(&self.folder));
        self.manifest.base = Some(BaseBuild { revision, commit, setup });
        Ok(Some((worktree, base)))
    }

    /// The worktree's server, under this session's cells. `tag` starts the names of its files.
    pub fn build_of(
        &mut self,
        project: &Project,
        worktree: &Worktree,
        name: &str,
        tag: &str,
    ) -> Result<Build> {
        let (plan, warnings) = plan_of(worktree, project.config()?, &self.candidate.plan)?;
        warnings.iter().for_each(|warning| self.warn(warning));
        Build::of_worktree(plan, name, tag, worktree, self.folder.path())
    }

    pub fn prepare(&self, build: &Build) -> Result<()> {
        build.save_stage_config(&self.folder)?;
        build.prepare(&self.folder, self.budget)
    }

    /// A server that imports an installed package runs the same code from any checkout.
    pub fn check_apart(&mut self, [one, other]: [&Build; 2], both: &str) -> Result<()> {
        let server = &self.candidate.plan.suite.server;
        let answers = server.identify_command().map(|command| -> Result<_> {
            Ok((other.identify(&command, &self.folder)?, one.identify(&command, &self.folder)?))
        });
        let may_fail = server.is_a_guess(server.identify_command.as_ref());
        let Some(answers) = answers.filter(|answers| answers.is_ok() || !may_fail) else {
            self.warn(&format!("Nothing shows that {both} ran different code; give the suite an `identify_command`."));
            return Ok(());
        };
        let (printed, beside) = answers?;
        ensure!(
            beside != printed,
            "{both} would run the same code: the `identify_command` prints `{printed}` for both. \
             Use {{checkout}} in the suite's `command` or `env`, as in PYTHONPATH = \"{{checkout}}\""
        );
        Ok(())
    }
}

/// The server as this commit sets it up, under the cells of `ours`, with warnings about
/// whatever had to be borrowed from `config` because the commit lacks it.
fn plan_of(worktree: &Worktree, config: &Config, ours: &Plan) -> Result<(Plan, Vec<String>)> {
    let root = worktree.top.join(worktree.repository.inside(&config.root)?);
    let current = config.suite(Some(&ours.suite.name))?;
    let mut warnings = Vec::new();
    let mut suite = own_suite(&root, config, current).unwrap_or_else(|error| {
        warnings.push(format!("The other commit runs with this checkout's suite: {error:#}."));
        current.clone()
    });
    suite.cells = ours.suite.cells.clone();
    // Like the cells, the model is part of the workload: two models are not comparable.
    if suite.model != ours.suite.model {
        warnings.push(format!(
            "The other commit names the model `{}`, but runs with this checkout's.",
            std::mem::replace(&mut suite.model, ours.suite.model.clone())
        ));
    }
    let server = &mut suite.server;
    server.prepare_command =
        server.prepare_command.take().or(current.server.prepare_command.clone());
    if let Some(path) = server.stage_config.as_mut().filter(|path| !root.join(path).exists()) {
        warnings.push(format!(
            "The other commit lacks `{}`, so it runs with this checkout's.",
            path.display()
        ));
        *path = config.root.join(&*path);
    }
    let plan = Plan::new(&root, &suite, &Selection::default())?;
    plan.check_command()?;
    Ok((plan, warnings))
}

fn own_suite(root: &Path, config: &Config, current: &Suite) -> Result<Suite> {
    let path = root.join(config.path.file_name().unwrap_or_default());
    let mut theirs = Config::load(&path).ok().context("its config is missing or unreadable")?;
    theirs.suites.remove(&current.name).context("its config has no such suite")
}
