//! Judging stored results.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::criteria::{Criteria, today};
use super::standards::{BaselineChoice, CriteriaSource};
use super::stored::Stored;
use super::{CannotMeasure, Project, assess, captures, output};
use crate::console;
use crate::record::RunFolder;
use crate::report::Report;

pub struct CheckOptions {
    pub paths: Vec<PathBuf>,
    pub suite: Option<String>,
    pub choice: BaselineChoice,
    pub out: Option<PathBuf>,
}

pub fn check(project: &Project, options: &CheckOptions) -> Result<Report> {
    let mut stored = Stored::read_together(&options.paths, options.suite.as_deref())?;
    Stored::file_under(std::slice::from_mut(&mut stored), project, options.suite.as_deref())?;
    let criteria = criteria(project, &stored, &options.choice)?;
    stored.fill_in(&criteria);
    let report = assess::report(&stored.manifest, &criteria);

    let out = options.out.clone().unwrap_or_else(|| project.default_out(&stored.manifest.suite));
    let folder = result_folder(&out, &options.paths, &stored)?;
    output::save(&folder, &stored.manifest, &criteria, &report).context(CannotMeasure)?;
    // After the verdict is safe on disk, since traces can fill it.
    if let Err(error) = captures::gather(&stored, &folder) {
        console::warn(&format!("{} lacks some logs, audio or traces: {error:#}", out.display()));
    }
    output::show(&report, &out);
    Ok(report)
}

/// Today's baseline and tolerances where this machine has them, else the run's own. A run that
/// chose its baseline by flag keeps it, unless this check chooses another.
fn criteria(project: &Project, stored: &Stored, choice: &BaselineChoice) -> Result<Criteria> {
    let then = Criteria { today: today(), ..stored.criteria.clone() };
    let chooses = !choice.flags().is_empty();
    if !chooses && then.judging_flags.iter().any(|flag| flag.starts_with("--baseline")) {
        return Ok(then);
    }
    let now = CriteriaSource::read(project, &stored.manifest.suite, choice)?
        .criteria(project, &stored.manifest)?;
    let policies = then.policies.clone().into_iter().chain(now.policies.clone()).collect();
    let is_known = chooses || project.known_suite(&stored.manifest.suite).is_some();
    let waivers = if is_known { now.waivers.clone() } else { then.waivers.clone() };
    if now.baseline.is_none() && then.baseline.is_some() && !chooses {
        return Ok(Criteria { policies, waivers, ..then });
    }
    let judging_flags = if chooses { now.judging_flags.clone() } else { then.judging_flags };
    let references = then.references.into_iter().chain(now.references).collect();
    Ok(Criteria {
        policies,
        references,
        waivers,
        server_flags: then.server_flags,
        judging_flags,
        ..now
    })
}

/// Judging a run into its own folder must not clear it.
fn result_folder(out: &Path, paths: &[PathBuf], stored: &Stored) -> Result<RunFolder> {
    let is_out = |path: &Path| {
        out.canonicalize().is_ok_and(|out| path.canonicalize().is_ok_and(|path| path == out))
    };
    let read = stored.folders.iter().map(RunFolder::path).chain(paths.iter().map(PathBuf::as_path));
    if read.into_iter().any(is_out) {
        // A manifest there would be read in place of the results from then on.
        let is_whole = stored.folders.len() == 1 && stored.manifest.faults.is_empty();
        ensure!(
            is_whole && RunFolder::is_at(out),
            "{} holds the results; give another --out",
            out.display()
        );
        return RunFolder::open(out)?.locked().context(CannotMeasure);
    }
    let folder = RunFolder::create(out).context(CannotMeasure)?;
    stored.copy_to(&folder).context(CannotMeasure)?;
    Ok(folder)
}

impl Stored {
    /// A run folder knows its own suite and hardware, and no flag can relabel it.
    pub fn check_is_of(&self, suite: Option<&str>, hardware: Option<&str>) -> Result<()> {
        let (path, manifest) = (self.path.display(), &self.manifest);
        for (what, asked, actual) in
            [("suite", suite, &manifest.suite), ("hardware", hardware, &manifest.hardware)]
        {
            let asked = asked.unwrap_or(actual);
            ensure!(
                asked == actual,
                "{path} has the {what} `{actual}`, not `{asked}`; drop --{what}, or give another run"
            );
        }
        Ok(())
    }
}
