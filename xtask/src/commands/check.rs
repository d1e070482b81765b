//! `check`: judging stored results.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Exit;
use super::flags::{BaselineFlags, PostFlags, SuiteFlags};
use crate::config::Config;
use crate::interrupt::CannotMeasure;
use crate::judge::{self, Filing, ReadyRun};
use crate::project::Project;
use crate::record::RunFolder;
use crate::report::{Combined, Judged, Report};
use crate::runs::{self, Several, StoredRun, Wanted};
use crate::{console, output};

const SUITE_HELP: &str =
    "The suite that the results belong to; may be repeated [default for result files: upstream]";

#[derive(Args)]
#[command(mut_arg("suites", |flag| flag.help(SUITE_HELP)))]
pub struct CheckFlags {
    /// Run folders, or result files of `vllm bench serve` and folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    suites: SuiteFlags,
    #[command(flatten)]
    baseline: BaselineFlags,
    /// Where the verdict and reports go [default: a new folder under target/perf-gate]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    post: PostFlags,
}

pub fn run(project: &Project, flags: CheckFlags) -> Result<Exit> {
    let choice = flags.suites.choice();
    let found = runs::find(&flags.paths, Wanted::Anything)?.all_usable()?;
    let out = |name: &str| flags.out.clone().unwrap_or_else(|| project.default_out(name));
    let (judged, out) = if found.is_several(&choice) {
        let reference = flags.baseline.choice().read_reference(project)?;
        let binding = reference.and_then(|it| it.config);
        let several = found.into_several(&choice, &names(&project.config), &names(&binding))?;
        let out = out("suites");
        (Judged::Several(check_several(project, &flags, several, &out)?.into()), out)
    } else {
        let stored = match found.has_roster() {
            true => found.into_several(&choice, &[], &[])?.into_only_run()?,
            false => found.into_one_run(choice.one())?,
        };
        let stored = Filing::new(project, choice.one()).file(stored)?;
        let out = out(&stored.manifest.suite);
        (Judged::One(check(project, &flags, stored, &out)?.into()), out)
    };
    output::show(&judged, &out);
    Ok(flags.post.conclude(&judged))
}

fn check_several(
    project: &Project,
    flags: &CheckFlags,
    several: Several,
    out: &Path,
) -> Result<Combined> {
    let Several { roster, runs, tops, notes } = several;
    let (asked, actual) = (project.hardware.as_ref().unwrap_or(&roster.hardware), &roster.hardware);
    ensure!(asked == actual, "the run has the hardware `{actual}`, not `{asked}`; drop --hardware");
    let folder = RunFolder::claim(out).context(CannotMeasure)?;
    let is_in_place = matches!(&tops[..], [top] if is_same(top, out))
        && folder.roster().is_ok_and(|own| own.split() == roster.split() && own.shard.is_none());
    if !is_in_place {
        let mut read = tops.iter().chain(&flags.paths).chain(runs.iter().map(|run| &run.path));
        ensure!(!read.any(|path| is_within(path, out)), holds_results(out));
        folder.begin_suites(&roster).context(CannotMeasure)?;
    }
    let report = |run: StoredRun| {
        let out = folder.of_suite(&run.manifest.suite);
        check(project, flags, run, &out)
    };
    let reports = runs.into_iter().map(report).collect::<Result<_>>()?;
    let combined = Combined::new(&roster, reports, notes);
    output::save_several(&folder, &combined).context(CannotMeasure)?;
    folder.drop_earlier();
    Ok(combined)
}

fn check(
    project: &Project,
    flags: &CheckFlags,
    mut stored: StoredRun,
    out: &Path,
) -> Result<Report> {
    let criteria = judge::latest_criteria(project, &stored, &flags.baseline.choice())?;
    stored.fill_in(&criteria);
    let run = ReadyRun::new(&stored.manifest, &criteria);
    let report = run.report();

    let folder = result_folder(out, &flags.paths, &stored)?;
    criteria
        .save(&folder)
        .and_then(|()| output::save(&folder, &run, &report))
        .context(CannotMeasure)?;
    folder.drop_earlier();
    // After the verdict is safe on disk, since traces can fill it.
    if let Err(error) = stored.copy_artifacts_to(&folder) {
        console::warn(&format!("{} lacks some logs, audio or traces: {error:#}", out.display()));
    }
    Ok(report)
}

/// Judging a run into its own folder must not clear it.
fn result_folder(out: &Path, paths: &[PathBuf], stored: &StoredRun) -> Result<RunFolder> {
    let read = stored.folders.iter().map(RunFolder::path).chain(paths.iter().map(PathBuf::as_path));
    if read.into_iter().any(|path| is_within(path, out)) {
        // A manifest there would be read in place of the results from then on.
        let is_whole = stored.folders.len() == 1 && stored.manifest.faults.is_empty();
        ensure!(is_whole && is_same(&stored.path, out), holds_results(out));
        return RunFolder::at(out).locked().context(CannotMeasure);
    }
    let folder = RunFolder::create(out).context(CannotMeasure)?;
    stored.copy_to(&folder).context(CannotMeasure)?;
    Ok(folder)
}

fn is_within(path: &Path, out: &Path) -> bool {
    is_same(path, out) || RunFolder::at(out).holds_in_suites(path)
}

fn is_same(one: &Path, other: &Path) -> bool {
    one.canonicalize().is_ok_and(|one| other.canonicalize().is_ok_and(|other| one == other))
}

fn holds_results(out: &Path) -> String {
    format!("{} holds the results; give another --out", out.display())
}

fn names(config: &Option<Config>) -> Vec<&str> {
    config.iter().flat_map(|config| config.suites.keys()).map(String::as_str).collect()
}
