//! What the user asked to measure, and the plan that it comes to.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::build::learn_secrets;
use super::shard::ShardChoice;
use crate::config::{Plan, Selection, Tier};
use crate::http::Target;
use crate::project::{Project, flag};
use crate::{measure, score, workload};

/// What to measure, and where.
#[derive(Debug, Clone, Default)]
pub struct RunOptions {
    pub suite: Option<String>,
    pub selection: Selection,
    pub url: Option<String>,
    pub budget: Option<Duration>,
    pub shard: Option<ShardChoice>,
    pub out: Option<PathBuf>,
    pub resume: bool,
}

impl RunOptions {
    /// For the mistakes that are no suite's own.
    pub fn check(&self) -> Result<()> {
        measure::client_slack_ms()?;
        self.url.iter().try_for_each(|url| Target::parse(url).map(drop).context("--url"))
    }

    /// Finds every mistake that can be found without a server.
    pub fn plan(&self, project: &Project) -> Result<Plan> {
        let config = project.config()?;
        let suite = config.suite(self.suite.as_deref())?;
        let mut plan = Plan::new(&config.root, suite, &self.selection.for_run_of(suite))?;
        learn_secrets(&plan);
        self.check()?;
        if self.url.is_none() {
            plan.check_command()?;
        }
        score::check_url(config, &plan.suite)?;
        plan.warnings.extend(workload::open(
            &plan.root,
            &mut plan.suite.cells,
            &plan.suite.server.env,
        )?);
        Ok(plan)
    }

    /// The flags that choose this tier and server again.
    pub fn server_flags(&self) -> Vec<String> {
        let stage_config = self.selection.stage_config.as_ref().map(|path| path.display());
        let tier = self.selection.tier.map(Tier::name);
        [
            flag("--tier", tier),
            flag("--stage-config", stage_config),
            flag("--url", self.url.as_ref()),
        ]
        .concat()
    }
}
