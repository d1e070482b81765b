//! `baseline record`: whole passes on fresh servers, written as a baseline.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use semver::Version;

use super::admitted::Admitted;
use super::update;
use crate::baseline::BaselineUpdate;
use crate::commands::flags::MeasureFlags;
use crate::commands::{Exit, several};
use crate::config::Plan;
use crate::interrupt::CannotMeasure;
use crate::judge::{BaselineChoice, CriteriaSource, Flaw, ReadyRun};
use crate::project::{Project, hardware};
use crate::record::RunKind;
use crate::report::figures::count;
use crate::report::{Judged, Report};
use crate::runs::Criteria;
use crate::session::{RunOptions, Session};
use crate::suites::Request;
use crate::verdict::Verdict;
use crate::{console, files, output};

struct Recorded {
    report: Report,
    folder: PathBuf,
    ending: Ending,
}

enum Ending {
    Written,
    /// With `--extend`, of a baseline that it is a regression from.
    Slower,
    Flawed(Flaw),
}

pub fn run(
    project: &Project,
    flags: &MeasureFlags,
    passes: u32,
    update: &BaselineUpdate,
) -> Result<Exit> {
    let (options, choice) = (flags.options(project)?, flags.suites.choice());
    let record =
        |options: &RunOptions, plan| record(project, options, plan, passes, update.clone());
    if choice.is_several() {
        let (baseline, kind) = (&BaselineChoice::default(), RunKind::Recording);
        let request = Request {
            choice: &choice,
            options: &options,
            baseline,
            changed_since: None,
            against: None,
            kind,
        };
        return record_several(project, &request, record);
    }
    let Recorded { report, folder, ending } = record(&options, options.plan(project)?)?;
    if let Some(error) = &report.error {
        return Err(anyhow!("{error}").context(CannotMeasure));
    }
    Ok(match ending {
        Ending::Written => Exit::Done,
        Ending::Slower => Exit::Judged(Verdict::Regressed),
        Ending::Flawed(flaw) => {
            output::show(&Judged::One(report.into()), &folder);
            console::tell(&format!("error: no baseline was written: {flaw}"));
            Exit::Judged(Verdict::Failed)
        }
    })
}

/// Each suite's baseline is written as soon as it is measured, whatever becomes of the others.
fn record_several(
    project: &Project,
    request: &Request,
    record: impl Fn(&RunOptions, Plan) -> Result<Recorded>,
) -> Result<Exit> {
    let mut endings = BTreeMap::new();
    let (combined, folder) = several::each_suite(project, request, |options, plan| {
        let Recorded { report, ending, .. } = record(options, plan)?;
        endings.insert(report.suite.clone(), ending);
        Ok(report)
    })?;
    let problem = |report: &Report| {
        let why = match (&report.error, endings.get(&report.suite)) {
            (Some(error), _) => error.lines().next().unwrap_or_default().to_owned(),
            (None, Some(Ending::Flawed(flaw))) => flaw.to_string(),
            (None, Some(Ending::Slower)) => "it is a regression from its baseline".to_owned(),
            (None, _) => return None,
        };
        Some(format!("error: no baseline was written for `{}`: {why}", report.suite))
    };
    let (problems, all) =
        (Vec::from_iter(combined.suites.iter().filter_map(problem)), combined.suites.len());
    console::tell(&format!("\nSaved in {}", folder.display()));
    combined.caveats().iter().chain(&problems).for_each(|line| console::tell(line));
    console::show(&format!(
        "Wrote the baselines of {} of {}.",
        all - problems.len(),
        count(all, "suite")
    ));
    Ok(match combined.verdict {
        Verdict::Error => Exit::CouldNot,
        _ if problems.is_empty() => Exit::Done,
        _ => Exit::Judged(Verdict::Failed),
    })
}

/// When a pass cannot enter a baseline, nothing is written.
fn record(
    project: &Project,
    options: &RunOptions,
    plan: Plan,
    passes: u32,
    mut update: BaselineUpdate,
) -> Result<Recorded> {
    let source = CriteriaSource::read(project, &plan.suite.name, &BaselineChoice::default())?;
    let mut session = Session::open(project, options, plan, RunKind::Recording)?;
    session.detect_setup(project).context(CannotMeasure)?;
    update.version = Some(check_destination(project, &mut session, &update)?);
    let current = source.criteria(&session.manifest)?;
    session.go_by(current.baseline.as_ref());
    let (baseline, notes, server_flags) = (None, Vec::new(), options.server_flags());
    let criteria = Criteria { baseline, notes, server_flags, ..current };
    session.take_over(project, &criteria)?;
    output::save_unfinished(&session.folder, &session.manifest, &criteria)
        .context(CannotMeasure)?;

    let work = session.record_passes(&criteria, passes);
    session.close(work)?;
    let run = ReadyRun::new(&session.manifest, &criteria);
    let (report, folder) = (run.report(), files::near(session.folder.path()));
    output::save(&session.folder, &run, &report).context(CannotMeasure)?;
    if let Some(flaw) = run.flaws().into_iter().next() {
        return Ok(Recorded { report, folder, ending: Ending::Flawed(flaw) });
    }
    session.manifest.warnings.iter().for_each(|warning| console::warn(warning));
    console::tell(&format!("Saved in {}\n", folder.display()));
    let mut admitted = Admitted::only(project, folder.clone(), session.manifest);
    let is_written = update::write(project, &mut admitted, &update)?;
    Ok(Recorded {
        report,
        folder,
        ending: if is_written { Ending::Written } else { Ending::Slower },
    })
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
