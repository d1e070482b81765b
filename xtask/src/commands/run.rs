//! `run`, the default command: start the server, measure, and judge.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use super::Exit;
use super::flags::{BaselineFlags, MeasureFlags, PostFlags, ScopeFlags};
use super::several;
use crate::config::Plan;
use crate::interrupt::CannotMeasure;
use crate::judge::{CriteriaSource, ReadyRun};
use crate::project::{Project, flag, hardware};
use crate::record::RunKind;
use crate::report::{Judged, Report};
use crate::runs::Criteria;
use crate::session::{Against, RunOptions, Session, ShardChoice};
use crate::suites::Request;
use crate::verdict::Verdict;
use crate::{console, files, output};

#[derive(Args, Default, PartialEq)]
#[command(mut_arg("against", |flag| flag.conflicts_with("url")))]
pub struct RunFlags {
    #[command(flatten)]
    measure: MeasureFlags,
    #[command(flatten)]
    baseline: BaselineFlags,
    #[command(flatten)]
    scope: ScopeFlags,
    /// After a confirmed regression, run the worst cell under the server's profiler
    #[arg(long, conflicts_with = "url")]
    profile: bool,
    /// Stop after this long, such as 45m; cells still undecided are inconclusive
    #[arg(long, value_name = "TIME", value_parser = crate::config::parse_duration)]
    budget: Option<Duration>,
    /// Measure one share of the suites or cells, for `check` to merge [default: Buildkite's parallel job]
    #[arg(long, value_name = "I/N")]
    shard: Option<ShardChoice>,
    #[command(flatten)]
    post: PostFlags,
}

pub fn run(project: &Project, flags: RunFlags) -> Result<Exit> {
    let shard = flags.shard.map_or_else(ShardChoice::of_buildkite, |shard| Ok(Some(shard)))?;
    let options = RunOptions { budget: flags.budget, shard, ..flags.measure.options(project)? };
    let (choice, ScopeFlags { against, changed_since }) =
        (flags.measure.suites.choice(), &flags.scope);
    let against = against.as_deref().map(|it| Against::resolve(project, it)).transpose()?;
    let gate = |options: &RunOptions, plan| gate(project, &flags, options, plan, against.clone());
    let (judged, folder) = if choice.is_several() || changed_since.is_some() {
        let request = Request {
            choice: &choice,
            options: &options,
            baseline: &flags.baseline.choice(),
            changed_since: changed_since.as_deref(),
            against: against.as_ref().map(|it| it.commit.as_str()),
            kind: RunKind::Gate,
        };
        let measure = |options: &RunOptions, plan| Ok(gate(options, plan)?.0);
        let (combined, folder) = several::each_suite(project, &request, measure)?;
        (Judged::Several(combined.into()), folder)
    } else {
        let (report, folder) = gate(&options, options.plan(project)?)?;
        (Judged::One(report.into()), folder)
    };
    output::show(&judged, &folder);
    Ok(flags.post.conclude(&judged))
}

/// One suite, and where it is saved. Fails only before anything was measured, or when the result
/// cannot be saved. Whatever else goes wrong is the report's `error`.
fn gate(
    project: &Project,
    flags: &RunFlags,
    options: &RunOptions,
    mut plan: Plan,
    against: Option<Against>,
) -> Result<(Report, PathBuf)> {
    let source = CriteriaSource::read(project, &plan.suite.name, &flags.baseline.choice())?;
    source.bind(&mut plan.suite);
    plan.suite.interleaves |= source.demands_interleaving();
    if against.is_some() {
        plan.check_fits_beside(&plan)?;
    }

    let mut session = Session::open(project, options, plan, RunKind::Gate)?;
    // Two builds can be compared on a machine without a name.
    let mut detected = session.detect_setup(project).and_then(|()| match against {
        Some(_) => Ok(()),
        None => hardware::check_named(&session.manifest.hardware),
    });
    let mut criteria =
        Criteria { server_flags: options.server_flags(), ..source.criteria(&session.manifest)? };
    criteria.judging_flags.extend(flag("--against", against.as_ref().map(|it| &it.commit)));
    options.shard.into_iter().for_each(|it| session.keep_shard(it, criteria.baseline.as_ref()));
    if session.is_resuming() {
        // This machine's trouble must not be written over what another one measured.
        detected = Ok(detected.context(CannotMeasure)?);
        session.take_over(project, &criteria)?;
    }
    output::save_unfinished(&session.folder, &session.manifest, &criteria)
        .context(CannotMeasure)?;

    let work = detected.and_then(|()| session.gate(project, &criteria, against));
    let closed = session.close(work);
    let run = ReadyRun::new(&session.manifest, &criteria);
    let mut report = run.report();
    if let Err(error) =
        closed.and_then(|()| output::save(&session.folder, &run, &report).context(CannotMeasure))
    {
        // The log is now the only place for what was measured. CI hears of the error alone.
        output::show_unsaved(&report);
        return Err(error);
    }
    // After the verdict is safe on disk, since a profiler can fill it or outlast the job.
    if flags.profile && session.manifest.profile.is_none() {
        profile(&mut session, &run, &mut report);
    }
    Ok((report, files::near(session.folder.path())))
}

/// Does nothing unless a cell regressed.
fn profile(session: &mut Session, run: &ReadyRun, report: &mut Report) {
    let mut cells = report.troubled_cells().into_iter().map(|cell| &cell.outcome);
    let worst = cells
        .find(|cell| cell.verdict == Verdict::Regressed)
        .filter(|_| report.verdict != Verdict::Error);
    let Some(cell) = worst else { return };
    let saved = session.profile(&cell.id);
    report.profile.clone_from(&session.manifest.profile);
    if let Err(error) = saved.and_then(|()| output::save(&session.folder, run, report)) {
        console::warn(&format!("the saved report does not name the profile: {error:#}"));
    }
}
