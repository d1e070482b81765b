//! `plan`: what a run would do, with every check that needs no server.

use std::path::Path;

use anyhow::Result;

use super::Exit;
use super::flags::SuiteFlags;
use crate::baseline::Baseline;
use crate::config::{Plan, Selection};
use crate::project::Project;
use crate::session::Build;
use crate::{console, judge, report, score, workload};

/// Validates every suite, and describes the chosen one. Starts nothing.
pub fn run(project: &Project, flags: SuiteFlags) -> Result<Exit> {
    let (suite, selection) = (flags.suite.as_deref(), &flags.selection(project)?);
    let config = project.config()?;
    let only_one = suite.is_some() || config.default_suite.is_some();
    let chosen = only_one.then(|| config.suite(suite)).transpose()?;
    let mut others = Vec::new();
    for each in config.suites.values() {
        if chosen.is_none_or(|chosen| chosen.name == each.name) {
            let mut plan = Plan::new(&config.root, each, selection)?;
            plan.check_command()?;
            plan.check_fits_beside(&plan)?;
            score::check_url(config, &plan.suite)?;
            match workload::open(&plan.root, &mut plan.suite.cells, &plan.suite.server.env) {
                Ok(warnings) => plan.warnings.extend(warnings),
                // Among several suites none was selected, and this machine may never run this one.
                Err(error) if chosen.is_none() && config.suites.len() > 1 => {
                    plan.warnings.push(format!("suite `{}`: {error:#}", each.name));
                }
                Err(error) => return Err(error),
            }
            let baselines = newest_baselines(project, &each.name)?;
            plan.warnings.extend(judge::on_stray_waivers(
                project,
                each,
                project.hardware.as_deref(),
            )?);
            let build = Build::candidate(plan, Path::new("RUN_FOLDER"))?;
            build.plan.warnings.iter().for_each(|warning| console::warn(warning));
            console::show(&(report::plan::render(&build.plan, &build.command_line()) + "\n"));
            let cells = &build.plan.suite.cells;
            console::show(&(report::plan::durations(cells, selection.tier, &baselines) + "\n"));
        } else if suite.is_none() {
            let plan = Plan::new(&config.root, each, &Selection::default())?;
            plan.check_command()?;
            plan.check_fits_beside(&plan)?;
            others.push(each.name.as_str());
        }
    }
    if !others.is_empty() {
        console::show(&format!("Also valid, shown with --suite: {}", others.join(", ")));
    }
    config.suites.is_empty().then(|| config.suite(None)).transpose().map(|_| Exit::Done)
}

/// One for each hardware, unless `--hardware` names one: planning looks at no GPU.
fn newest_baselines(project: &Project, suite: &str) -> Result<Vec<Baseline>> {
    let mut folders = project.store().folders(suite)?;
    folders.retain(|folder| project.hardware.as_ref().is_none_or(|key| *key == folder.hardware));
    folders.iter().filter_map(|folder| folder.select(None).transpose()).collect()
}
