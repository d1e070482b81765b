//! The whole gate: measure what the decision asks for, until it asks for nothing more.

use anyhow::{Context, Result};

use super::assess::{self, evidence};
use super::criteria::Criteria;
use super::options::RunOptions;
use super::project::flag;
use super::session::Session;
use super::standards::{BaselineChoice, CriteriaSource};
use super::{CannotMeasure, Project, hardware, output};
use crate::config::Cell;
use crate::git::{Repository, Worktree};
use crate::record::{BaseBuild, Purpose, RunKind};
use crate::report::Report;
use crate::verdict::{self, Step};
use crate::{console, files};

/// A revision that `--against` names.
struct Against {
    repository: Repository,
    revision: String,
    commit: String,
}

/// Fails only before anything was measured, or when the result cannot be saved. Whatever else
/// goes wrong is the report's `error`.
pub fn run(
    project: &Project,
    options: &RunOptions,
    choice: &BaselineChoice,
    against: Option<&str>,
) -> Result<Report> {
    let plan = options.plan(project)?;
    let standards = CriteriaSource::read(project, &plan.suite.name, choice)?;
    let against = against.map(|revision| Against::resolve(project, revision)).transpose()?;
    let mut session = Session::open(project, options, plan, RunKind::Gate)?;
    if !options.selection.cases.is_empty() {
        session
            .warn("`--case` chose these cells, so this says nothing about the rest of the suite.");
    }
    // Two builds can be compared on a machine without a name.
    let surveyed = session.survey(project).and_then(|()| match against {
        Some(_) => Ok(()),
        None => hardware::check_named(&session.manifest.hardware),
    });

    let mut criteria = standards.criteria(project, &session.manifest)?;
    criteria.server_flags = options.server_flags();
    criteria
        .judging_flags
        .extend(flag("--against", against.as_ref().map(|against| &against.commit)));
    // The base branch may name a percentile that this checkout does not, so its policy says what is worked out.
    for cell in session.candidate.plan.suite.cells.iter_mut().filter(|_| choice.reference.is_some())
    {
        cell.policy = criteria.policy(&cell.id);
        cell.failure_rate = standards.failure_rate(&cell.id).unwrap_or(cell.failure_rate);
    }
    if let Some(share) = options.shard {
        let expected_s =
            |cell: &Cell| Some(criteria.baseline.as_ref()?.time_for(cell)?.as_secs_f64());
        let mine = share.take(&session.candidate.plan.suite.cells, expected_s);
        session.manifest.cells.retain(|cell| mine.contains(&cell.id));
    }
    // Until the run ends its folder says `error`, so that a killed gate leaves no doubt.
    output::save(
        &session.folder,
        &session.manifest,
        &criteria,
        &assess::report(&session.manifest, &criteria),
    )
    .context(CannotMeasure)?;

    let work = surveyed.and_then(|()| measure(project, &mut session, &criteria, against));
    let closed = session.close(work);
    let mut report = assess::report(&session.manifest, &criteria);
    let save = || output::save(&session.folder, &session.manifest, &criteria, &report);
    if let Err(error) = closed.and_then(|()| save().context(CannotMeasure)) {
        // The log is now the only place for what was measured. CI hears of the error alone.
        output::show_unsaved(&report);
        return Err(error);
    }
    // After the verdict is safe on disk, since a profiler can fill it or outlast the job.
    if options.profile {
        super::profile::add(&mut session, &criteria, &mut report);
    }
    output::show(&report, &files::near(session.folder.path()));
    Ok(report)
}

fn measure(
    project: &Project,
    session: &mut Session,
    criteria: &Criteria,
    against: Option<Against>,
) -> Result<()> {
    if session.manifest.cells.is_empty() {
        return Ok(());
    }
    if session.is_attached() {
        session.warn("With `--url` every repeat is on the same server, so a bad start of it cannot be told from a slowdown.");
    } else {
        // Only a label here; recording a baseline is what insists on it.
        session.manifest.setup.release = session.candidate.release(&session.folder).ok().flatten();
    }
    let _worktree = against.map(|against| against.check_out(project, session)).transpose()?;
    while let Some(step) = verdict::next_step(&evidence(&session.manifest, criteria)) {
        match step {
            Step::Screen { cells } => session.measure(&cells, Purpose::Screen)?,
            Step::Repeat { cells } => session.measure(&cells, Purpose::Repeat)?,
            Step::Compare { cells, base_first } => {
                let mut order = [Purpose::Candidate, Purpose::Base];
                order.rotate_left(usize::from(base_first));
                order.into_iter().try_for_each(|purpose| session.measure(&cells, purpose))?;
            }
        }
    }
    Ok(())
}

impl Against {
    fn resolve(project: &Project, revision: &str) -> Result<Self> {
        let repository = Repository::needed_by("--against", project.root())?;
        let commit = repository.commit(revision).context("--against")?;
        Ok(Self { repository, revision: revision.to_owned(), commit })
    }

    /// Before the first server starts, since two sides that are the same make all of it useless.
    fn check_out(self, project: &Project, session: &mut Session) -> Result<Worktree> {
        console::tell(&format!("Checking out the base, {}", self.revision));
        let worktree = Worktree::add(&self.repository, &self.commit)?;
        let name = "the base build";
        let base = worktree.prepare(project, session, name, "base").context(name)?;

        let mut setup = base.setup();
        setup.release = base.release(&session.folder).ok().flatten();
        setup.torch = base.torch(&session.folder);
        let manifest = &session.manifest;
        let same_code = manifest.commit.as_ref() == Some(&self.commit) && !manifest.dirty;
        if !(same_code && setup.stage_config != manifest.setup.stage_config) {
            session.check_apart([&base, &session.candidate.clone()], "base and candidate")?;
        }
        session.manifest.base =
            Some(BaseBuild { revision: self.revision, commit: self.commit, setup });
        session.base = Some(base);
        Ok(worktree)
    }
}
