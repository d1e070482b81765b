//! `baseline record`: whole passes on fresh servers, written as a baseline.

use anyhow::{Context, Result, anyhow, ensure};

use super::accept::BaselineUpdate;
use super::criteria::Criteria;
use super::options::RunOptions;
use super::project::SIM;
use super::session::Session;
use super::standards::{BaselineChoice, CriteriaSource};
use super::stored::Stored;
use super::{CannotMeasure, Project, admission, assess, hardware, output};
use crate::record::{Progress, Purpose, RunKind};
use crate::verdict::Verdict;
use crate::{console, files};

pub const DEFAULT_RUNS: u32 = 5;

/// `Failed` when a pass could not enter a baseline; then nothing is written.
pub fn record(
    project: &Project,
    options: &RunOptions,
    runs: u32,
    acceptance: &BaselineUpdate,
) -> Result<Verdict> {
    let plan = options.plan(project)?;
    let standards = CriteriaSource::read(project, &plan.suite.name, &BaselineChoice::default())?;
    let mut session = Session::open(project, options, plan, RunKind::Recording)?;
    session.survey(project).context(CannotMeasure)?;
    hardware::check_named(&session.manifest.hardware)?;
    if acceptance.version.is_none() && !session.is_attached() {
        let release = session.candidate.release(&session.folder);
        session.manifest.setup.release =
            release.context("cannot tell the version; give it with --version")?;
    }
    // Whatever would stop the writing is found before the first model loads.
    let folder = project.store().folder(&session.manifest.suite, &session.manifest.hardware)?;
    let version = acceptance.version_for(&folder, &session.manifest)?;
    acceptance.check_fits(folder.find(&version)?.as_ref(), &session.manifest)?;
    let criteria = standards.criteria(project, &session.manifest)?;
    let criteria = Criteria {
        baseline: None,
        notes: Vec::new(),
        server_flags: options.server_flags(),
        ..criteria
    };

    // Until the passes end the folder says `error`, so that a killed gate leaves no doubt.
    let unfinished = assess::report(&session.manifest, &criteria);
    output::save(&session.folder, &session.manifest, &criteria, &unfinished)
        .context(CannotMeasure)?;

    let work = passes(&mut session, &criteria, runs);
    session.close(work)?;
    let report = assess::report(&session.manifest, &criteria);
    output::save(&session.folder, &session.manifest, &criteria, &report).context(CannotMeasure)?;
    let path = files::near(session.folder.path());
    if let Progress::Error { message } = &session.manifest.progress {
        return Err(anyhow!("{message}").context(CannotMeasure));
    }
    if let Some(flaw) = admission::flaw(&session.manifest, &criteria) {
        output::show(&report, &path);
        console::tell(&format!("error: no baseline was written: {flaw}"));
        return Ok(Verdict::Failed);
    }
    session.manifest.warnings.iter().for_each(|warning| console::warn(warning));
    console::tell(&format!("Saved in {}\n", path.display()));
    let acceptance = BaselineUpdate { version: Some(version), ..acceptance.clone() };
    acceptance.write(
        project,
        vec![Stored { path, folders: vec![session.folder], manifest: session.manifest, criteria }],
    )?;
    Ok(Verdict::Pass)
}

fn passes(session: &mut Session, criteria: &Criteria, runs: u32) -> Result<()> {
    let cells: Vec<String> = session.manifest.cells.iter().map(|cell| cell.id.clone()).collect();
    for pass in 1..=runs {
        console::tell(&format!("Run {pass} of {runs}"));
        session.measure(&cells, Purpose::Screen)?;
        let manifest = &session.manifest;
        ensure!(
            !manifest.simulated || manifest.hardware == SIM,
            "the server is the simulator; give the suite `simulated = true`"
        );
        // One distorted pass may be an accident, and costs its cell only that run.
        let is_hopeless = pass > 1 && admission::distorted_cell(manifest).is_some();
        if is_hopeless || admission::failed_cell(manifest, criteria).is_some() {
            break;
        }
    }
    Ok(())
}
