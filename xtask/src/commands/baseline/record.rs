//! `baseline record`: whole passes on fresh servers, written as a baseline.

use anyhow::{Context, Result, anyhow};
use semver::Version;

use super::admitted::Admitted;
use super::update;
use crate::baseline::BaselineUpdate;
use crate::commands::Exit;
use crate::interrupt::CannotMeasure;
use crate::judge::{BaselineChoice, CriteriaSource, ReadyRun};
use crate::project::{Project, hardware};
use crate::record::{Progress, RunKind};
use crate::runs::Criteria;
use crate::session::{RunOptions, Session};
use crate::verdict::Verdict;
use crate::{console, files, output};

/// When a pass cannot enter a baseline, nothing is written.
pub fn record(
    project: &Project,
    options: &RunOptions,
    passes: u32,
    mut update: BaselineUpdate,
) -> Result<Exit> {
    let plan = options.plan(project)?;
    let source = CriteriaSource::read(project, &plan.suite.name, &BaselineChoice::default())?;
    let mut session = Session::open(project, options, plan, RunKind::Recording)?;
    session.detect_setup(project).context(CannotMeasure)?;
    update.version = Some(check_destination(project, &mut session, &update)?);
    let (baseline, notes, server_flags) = (None, Vec::new(), options.server_flags());
    let criteria =
        Criteria { baseline, notes, server_flags, ..source.criteria(&session.manifest)? };
    output::save_unfinished(&session.folder, &session.manifest, &criteria)
        .context(CannotMeasure)?;

    let work = session.record_passes(&criteria, passes);
    session.close(work)?;
    let run = ReadyRun::new(&session.manifest, &criteria);
    let (report, path) = (run.report(), files::near(session.folder.path()));
    output::save(&session.folder, &run, &report).context(CannotMeasure)?;
    if let Progress::Error { message } = &session.manifest.progress {
        return Err(anyhow!("{message}").context(CannotMeasure));
    }
    if let Some(flaw) = run.flaws().first() {
        output::show(&report, &path);
        console::tell(&format!("error: no baseline was written: {flaw}"));
        return Ok(Exit::Judged(Verdict::Failed));
    }
    session.manifest.warnings.iter().for_each(|warning| console::warn(warning));
    console::tell(&format!("Saved in {}\n", path.display()));
    let is_written =
        update::write(project, &mut Admitted::only(project, path, session.manifest), &update)?;
    Ok(if is_written { Exit::Done } else { Exit::Judged(Verdict::Regressed) })
}

/// Finds whatever would stop the writing, before the first model loads. Returns the version.
fn check_destination(
    project: &Project,
    session: &mut Session,
    update: &BaselineUpdate,
) -> Result<Version> {
    hardware::check_named(&session.manifest.hardware)?;
    if update.version.is_none() && !session.manifest.attached {
        let release = session.candidate.release(&session.folder);
        session.manifest.setup.release =
            release.context("cannot tell the version; give it with --version")?;
    }
    let manifest = &session.manifest;
    let folder = project.store().folder(&manifest.suite, &manifest.hardware)?;
    let version = update.version_for(&folder, manifest)?;
    update.check_fits(folder.find(&version)?.as_ref(), manifest)?;
    folder.check_writable()?;
    Ok(version)
}
