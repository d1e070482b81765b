//! Making another commit's worktree ready to serve.

use std::path::Path;

use anyhow::{Context, Result};

use super::Project;
use super::session::Session;
use super::side::Build;
use crate::config::{Config, Plan, Selection, Suite};
use crate::git::Worktree;

impl Worktree {
    /// Makes it ready to serve the session's cells. `tag` starts the names of its files.
    pub fn prepare(
        &self,
        project: &Project,
        session: &mut Session,
        name: &str,
        tag: &str,
    ) -> Result<Build> {
        let (plan, warnings) = self.plan(project.config()?, &session.candidate.plan)?;
        warnings.iter().for_each(|warning| session.warn(warning));
        let side = Build::base(plan, name, tag, &self.top, session.folder.path())?;
        side.save_stage_config(&session.folder)?;
        side.prepare(&session.folder, session.budget)?;
        Ok(side)
    }

    /// The server as this commit sets it up, under the cells of `ours`, with warnings about
    /// whatever had to be borrowed from `config` because the commit lacks it.
    fn plan(&self, config: &Config, ours: &Plan) -> Result<(Plan, Vec<String>)> {
        let root = self.top.join(self.repository.inside(&config.root)?);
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
}

fn own_suite(root: &Path, config: &Config, current: &Suite) -> Result<Suite> {
    let path = root.join(config.path.file_name().unwrap_or_default());
    let mut theirs = Config::load(&path).ok().context("its config is missing or unreadable")?;
    theirs.suites.remove(&current.name).context("its config has no such suite")
}
