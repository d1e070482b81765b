//! `plan`: what a run would do and cost, with every check that needs no server.

use std::path::Path;

use anyhow::Result;
use clap::Args;

use super::Exit;
use super::flags::{BaselineFlags, CellFlags, ScopeFlags, SuiteFlags};
use crate::baseline::Store;
use crate::config::{Plan, Selection, Suite, Tier};
use crate::judge::Reference;
use crate::project::Project;
use crate::record::RunKind;
use crate::report::forecast::{self, Row};
use crate::report::{self, Combined};
use crate::session::{self, Against, Build, RunOptions, ShardChoice};
use crate::suites::{self, Request, Share};
use crate::{console, judge, score, workload};

#[derive(Args)]
pub struct PlanFlags {
    #[command(flatten)]
    suites: SuiteFlags,
    #[command(flatten)]
    cells: CellFlags,
    #[command(flatten)]
    baseline: BaselineFlags,
    #[command(flatten)]
    scope: ScopeFlags,
    /// Of several suites, only those of this share
    #[arg(long, value_name = "I/N")]
    shard: Option<ShardChoice>,
}

/// Starts nothing.
pub fn run(project: &Project, flags: PlanFlags) -> Result<Exit> {
    flags.scope.against.iter().try_for_each(|it| Against::resolve(project, it).map(drop))?;
    let is_several = flags.suites.choice().is_several() || flags.scope.changed_since.is_some();
    if is_several || flags.shard.is_some() {
        several(project, &flags)
    } else {
        one(project, &flags)
    }
}

/// Validates every suite, and describes the chosen one.
fn one(project: &Project, flags: &PlanFlags) -> Result<Exit> {
    let (choice, selection) = (flags.suites.choice(), &flags.cells.selection(project)?);
    let (config, suite) = (project.config()?, choice.one());
    let reference = flags.baseline.choice().read_reference(project)?;
    let store = reference.as_ref().map_or_else(|| project.store(), Reference::store);
    let only_one = suite.is_some() || config.default_suite.is_some();
    let chosen = only_one.then(|| config.suite(suite)).transpose()?;
    let mut others = Vec::new();
    for each in config.suites.values() {
        if chosen.is_none_or(|chosen| chosen.name == each.name) {
            // Among several suites none was selected, and this machine may never run this one.
            let needs_data = chosen.is_some() || config.suites.len() == 1;
            let planned = describe(project, each, selection, needs_data)?;
            let rows = by_tier(project, flags, &store, &planned, selection.tier)?;
            console::show(&(forecast::render("Tier", &rows, flags.scope.against.is_some()) + "\n"));
        } else if suite.is_none() {
            validate(project, each, &Selection::default())?;
            others.push(each.name.as_str());
        }
    }
    if !others.is_empty() {
        console::show(&format!("Also valid, shown with --suite: {}", others.join(", ")));
    }
    config.suites.is_empty().then(|| config.suite(None)).transpose().map(|_| Exit::Done)
}

/// Describes each that a run would measure, and goes on past one that has a mistake.
fn several(project: &Project, flags: &PlanFlags) -> Result<Exit> {
    let (selection, has_base) = (flags.cells.selection(project)?, flags.scope.against.is_some());
    let request = Request {
        choice: &flags.suites.choice(),
        options: &RunOptions { selection, shard: flags.shard, ..RunOptions::default() },
        baseline: &flags.baseline.choice(),
        changed_since: flags.scope.changed_since.as_deref(),
        against: flags.scope.against.as_deref(),
        kind: RunKind::Gate,
    };
    let (roster, shares) = suites::draw_up(project, &request)?;
    let (mut rows, mut mistakes) = (Vec::new(), Vec::new());
    for share @ Share { suite, options, .. } in &shares {
        let whole = project.config()?.suite(Some(&suite.name))?;
        match describe(project, whole, &options.selection.for_run_of(suite), true) {
            Ok(_) => {
                rows.push(Row { name: suite.name.clone(), forecast: share.forecast(has_base) })
            }
            Err(error) => mistakes.push(format!("error: {}: {error:#}", suite.name)),
        }
    }
    let estimate = (!rows.is_empty()).then(|| forecast::render("Suite", &rows, has_base));
    let left_out = Combined::new(&roster, Vec::new(), Vec::new()).caveats();
    let lines = estimate.into_iter().chain(forecast::total(&rows)).chain(left_out);
    lines.for_each(|line| console::show(&line));
    mistakes.iter().for_each(|mistake| console::tell(mistake));
    Ok(if mistakes.is_empty() { Exit::Done } else { Exit::BadInput })
}

fn validate(project: &Project, suite: &Suite, selection: &Selection) -> Result<Plan> {
    let plan = Plan::new(project.root(), suite, selection)?;
    plan.check_command()?;
    plan.check_fits_beside(&plan).map(|()| plan)
}

/// Returns the suite with only its chosen cells.
fn describe(
    project: &Project,
    suite: &Suite,
    selection: &Selection,
    needs_data: bool,
) -> Result<Suite> {
    let mut plan = validate(project, suite, selection)?;
    score::check_url(project.config()?, &plan.suite)?;
    match workload::open(&plan.root, &mut plan.suite.cells, &plan.suite.server.env) {
        Ok(warnings) => plan.warnings.extend(warnings),
        Err(error) if needs_data => return Err(error),
        Err(error) => plan.warnings.push(format!("suite `{}`: {error:#}", suite.name)),
    }
    plan.warnings.extend(judge::on_stray_waivers(project, suite, project.hardware.as_deref())?);
    let build = Build::candidate(plan, Path::new("RUN_FOLDER"))?;
    build.plan.warnings.iter().for_each(|warning| console::warn(warning));
    console::show(&(report::plan::render(&build.plan, &build.command_line()) + "\n"));
    Ok(build.plan.suite)
}

/// For each hardware that has a baseline, unless `--hardware` names one: this looks at no GPU.
fn by_tier(
    project: &Project,
    flags: &PlanFlags,
    store: &Store,
    suite: &Suite,
    chosen: Option<Tier>,
) -> Result<Vec<Row>> {
    let mut folders = store.folders(&suite.name)?;
    folders.retain(|folder| project.hardware.as_ref().is_none_or(|key| *key == folder.hardware));
    let (mut rows, requirement) = (Vec::new(), flags.baseline.choice().requirement);
    for folder in folders {
        let Some(baseline) = folder.select(requirement.as_ref())? else { continue };
        for tier in chosen.map_or(Tier::ALL.to_vec(), |tier| vec![tier]) {
            let mut part = suite.clone();
            part.cells.retain(|cell| cell.tiers.contains(&tier));
            let forecast = || session::forecast(&part, &baseline, flags.scope.against.is_some());
            let row = || Row { name: tier.name().to_owned(), forecast: Some(forecast()) };
            rows.extend((!part.cells.is_empty()).then(row));
        }
    }
    Ok(rows)
}
