//! `check`: judging stored results.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::Exit;
use super::flags::{BaselineFlags, PostFlags};
use crate::interrupt::CannotMeasure;
use crate::judge::{self, Filing, ReadyRun};
use crate::project::Project;
use crate::record::RunFolder;
use crate::runs::{self, StoredRun, Wanted};
use crate::{console, output};

#[derive(Args)]
pub struct CheckFlags {
    /// Run folders, or result files of `vllm bench serve` and folders of them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The suite that the results belong to [default for result files: upstream]
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    #[command(flatten)]
    baseline: BaselineFlags,
    /// Where the verdict and reports go [default: a new folder under target/perf-gate]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    post: PostFlags,
}

pub fn run(project: &Project, flags: CheckFlags) -> Result<Exit> {
    let suite = flags.suite.as_deref();
    let found = runs::find(&flags.paths, Wanted::Anything)?.all_usable()?;
    let mut stored = Filing::new(project, suite).file(found.into_one_run(suite)?)?;
    let criteria = judge::latest_criteria(project, &stored, &flags.baseline.choice())?;
    stored.fill_in(&criteria);
    let run = ReadyRun::new(&stored.manifest, &criteria);
    let report = run.report();

    let out = flags.out.clone().unwrap_or_else(|| project.default_out(&stored.manifest.suite));
    let folder = result_folder(&out, &flags.paths, &stored)?;
    criteria
        .save(&folder)
        .and_then(|()| output::save(&folder, &run, &report))
        .context(CannotMeasure)?;
    folder.drop_earlier();
    // After the verdict is safe on disk, since traces can fill it.
    if let Err(error) = stored.copy_artifacts_to(&folder) {
        console::warn(&format!("{} lacks some logs, audio or traces: {error:#}", out.display()));
    }
    output::show(&report, &out);
    Ok(flags.post.conclude(&report))
}

/// Judging a run into its own folder must not clear it.
fn result_folder(out: &Path, paths: &[PathBuf], stored: &StoredRun) -> Result<RunFolder> {
    let is_out = |path: &Path| {
        out.canonicalize().is_ok_and(|out| path.canonicalize().is_ok_and(|path| path == out))
    };
    let read = stored.folders.iter().map(RunFolder::path).chain(paths.iter().map(PathBuf::as_path));
    if read.into_iter().any(is_out) {
        // A manifest there would be read in place of the results from then on.
        let is_whole = stored.folders.len() == 1 && stored.manifest.faults.is_empty();
        ensure!(
            is_whole && is_out(&stored.path),
            "{} holds the results; give another --out",
            out.display()
        );
        return RunFolder::at(out).locked().context(CannotMeasure);
    }
    let folder = RunFolder::create(out).context(CannotMeasure)?;
    stored.copy_to(&folder).context(CannotMeasure)?;
    Ok(folder)
}
