//! `calibrate`: one build against itself, to learn what this machine can resolve.

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use clap::Args;

use super::Exit;
use super::flags::CellFlags;
use crate::baseline::{BaselineFolder, Calibration};
use crate::interrupt::CannotMeasure;
use crate::judge::{BaselineChoice, CriteriaSource, Flaw, ReadyRun};
use crate::project::{Project, hardware};
use crate::record::{Progress, RunFolder, RunKind};
use crate::runs::Criteria;
use crate::session::{RunOptions, Session};
use crate::verdict::Verdict;
use crate::{console, files, report};

#[derive(Args)]
pub struct CalibrateFlags {
    /// The suite [default: the config's default_suite]
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    #[command(flatten)]
    cells: CellFlags,
    /// How many times to start the build twice and measure both
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = clap::value_parser!(u32).range(3..=50))]
    rounds: u32,
    /// Store the result beside this hardware's baselines, where the gate finds it
    #[arg(long)]
    save: bool,
    /// Where the measurements and logs go [default: a new folder under target/perf-gate]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(project: &Project, flags: CalibrateFlags) -> Result<Exit> {
    let selection = flags.cells.selection(project)?;
    let options =
        RunOptions { suite: flags.suite, selection, out: flags.out, ..RunOptions::default() };
    let plan = options.plan(project)?;
    plan.check_fits_beside(&plan)?;
    let source = CriteriaSource::read(project, &plan.suite.name, &BaselineChoice::default())?;
    let mut session = Session::open(project, &options, plan, RunKind::Gate)?;
    let criteria = Criteria { policies: source.policies(&session.manifest), ..Criteria::default() };
    // From the start, so that the folder is never taken for a run with a verdict.
    let own_copy = session.folder.path().join(RunFolder::CALIBRATION);
    files::write_json(&own_copy, &ReadyRun::new(&session.manifest, &criteria).calibration(0.0))
        .context(CannotMeasure)?;
    session.detect_setup(project).context(CannotMeasure)?;
    let destination = flags.save.then(|| destination(project, &session)).transpose()?;

    let began = Instant::now();
    let work = session.compare_with_itself(&criteria, flags.rounds);
    session.close(work)?;
    if let Progress::Error { message } = &session.manifest.progress {
        return Err(anyhow!("{message}").context(CannotMeasure));
    }
    let run = ReadyRun::new(&session.manifest, &criteria);
    session.manifest.warnings.iter().for_each(|warning| console::warn(warning));
    if let Some(flaw) = run.flaws().iter().find(|it| matches!(it, Flaw::Failed { .. })) {
        console::tell(&format!("error: nothing was calibrated: {flaw}"));
        return Ok(Exit::Judged(Verdict::Failed));
    }
    let calibration =
        run.calibration(began.elapsed().as_secs_f64() / 60.0 / f64::from(flags.rounds));
    files::write_json(&own_copy, &calibration).context(CannotMeasure)?;
    console::tell(&format!("Saved in {}\n", files::near(session.folder.path()).display()));
    console::show(&report::calibration::render(&calibration));
    store(calibration, destination).context(CannotMeasure).map(|()| Exit::Done)
}

fn destination(project: &Project, session: &Session) -> Result<BaselineFolder> {
    hardware::check_named(&session.manifest.hardware)?;
    let folder = project.store().folder(&session.manifest.suite, &session.manifest.hardware)?;
    folder.check_writable().map(|()| folder)
}

/// Cells that were not measured now keep what is stored for them.
fn store(mut calibration: Calibration, destination: Option<BaselineFolder>) -> Result<()> {
    let Some(folder) = destination else {
        console::show("\nWith --save, the gate would use this noise in place of what it assumes.");
        return Ok(());
    };
    let stored =
        folder.calibration().ok().flatten().filter(|it| it.comparison == calibration.comparison);
    for (id, cell) in stored.into_iter().flat_map(|stored| stored.cells) {
        calibration.cells.entry(id).or_insert(cell);
    }
    let path = folder.calibration_path();
    files::write_json(&path, &calibration)?;
    console::show(&format!(
        "\nWrote {}. Commit it, and the gate uses this noise.",
        files::near(&path).display()
    ));
    Ok(())
}
