//! `sign-off`: the release decision, from stored runs, with a record that can be audited.

mod entry;
mod promotion;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use semver::Version;

use crate::baseline::Requirement;
use crate::files::{self, Kind};
use crate::git::Repository;
use crate::interrupt::CannotMeasure;
use crate::project::Project;
use crate::record::{RunFolder, SIM, set_aside};
use crate::report::figures::short_commit;
use crate::report::sign_off::{self, Decision, Digest, Entry, SignOff};
use crate::runs::{self, Wanted};
use crate::verdict::Verdict;

const MARKDOWN: &str = "sign-off.md";
const JSON: &str = "sign-off.json";

pub struct SignOffOptions {
    pub paths: Vec<PathBuf>,
    pub version: Version,
    /// Chooses the baseline in place of the previous release's.
    pub baseline: Option<Requirement>,
    pub promote: bool,
    pub out: Option<PathBuf>,
}

/// A suite and a hardware key.
type Target = (String, String);

/// Returns the record, and the folder that it is saved in.
pub fn sign_off(project: &Project, options: &SignOffOptions) -> Result<(SignOff, PathBuf)> {
    let config = project.config()?;
    let out = options.out.clone().unwrap_or_else(|| project.default_out("sign-off"));
    files::check_writable(&out).context(CannotMeasure)?;
    let found = runs::find(&options.paths, Wanted::RunFolders)?.all_usable()?;
    let runs = found.run_of_each_target()?;
    let promised = found.promised().into_iter().filter(|it| runs.keys().all(|run| run.0 != it.0));
    let required = BTreeSet::from_iter(required(project)?.into_iter().chain(promised));
    let absent = required.into_iter().filter(|target| !runs.contains_key(target));
    let mut entries: Vec<Entry> = absent.map(entry::missing).collect();
    let mut judged = Vec::new();
    for run in runs.into_values() {
        let (entry, run) = entry::judge(project, options, run)?;
        entries.push(entry);
        judged.push(run);
    }
    let commits: BTreeSet<&str> =
        judged.iter().filter_map(|run| run.manifest.commit.as_deref()).collect();
    let refusals = (commits.len() > 1).then(|| {
        format!(
            "The runs are from several commits: `{}`.",
            commits.iter().copied().collect::<Vec<_>>().join("`, `")
        )
    });
    let verdict =
        entries.iter().map(Entry::verdict).chain(refusals.iter().map(|_| Verdict::Failed)).max();
    let verdict = verdict.unwrap_or(Verdict::Failed);
    let commit = commits.first().copied().filter(|_| commits.len() == 1);
    let mut record = SignOff {
        decision: if verdict == Verdict::Pass { Decision::Approved } else { Decision::Refused },
        verdict,
        version: options.version.to_string(),
        commit: commit.map(str::to_owned),
        decided: Timestamp::now(),
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        config: digest(&config.path)?,
        refusals: refusals.into_iter().collect(),
        notes: Vec::from_iter(commit.and_then(|commit| checkout_note(project, commit))),
        entries,
        promoted: Vec::new(),
    };
    record.notes.extend(found.passed_over.into_iter().map(|skip| skip.reason));
    if options.promote && record.decision == Decision::Approved {
        record.promoted = promotion::promote(project, &options.version, judged).context(
            "the release would be approved, but --promote failed, so no record was written",
        )?;
    }
    save(&record, &out).context(CannotMeasure)?;
    Ok((record, out))
}

/// What the config's `[release]` lists; without it, whatever has a baseline and a release tier.
fn required(project: &Project) -> Result<Vec<Target>> {
    let config = project.config()?;
    let mut targets = Vec::new();
    for (suite, hardware) in config.release.iter().flatten() {
        targets.extend(hardware.iter().map(|key| (suite.clone(), key.clone())));
    }
    let unlisted = config.suites.values().filter(|_| config.release.is_none());
    for suite in unlisted
        .filter(|suite| !suite.server.simulated && entry::release_cells(suite).next().is_some())
    {
        let folders = project.store().folders(&suite.name)?;
        let real = folders.into_iter().filter(|folder| folder.hardware != SIM);
        targets.extend(real.map(|folder| (folder.suite, folder.hardware)));
    }
    Ok(targets)
}

/// The config decides, so a reader must know when it is not the released commit's own.
fn checkout_note(project: &Project, commit: &str) -> Option<String> {
    let repository = Repository::around(project.root());
    let head = repository.as_ref().and_then(|repository| repository.commit("HEAD").ok());
    let checkout = match repository.zip(head) {
        None => "outside git".to_owned(),
        Some((_, head)) if head != commit => format!("at commit `{}`", short_commit(&head)),
        Some((repository, _)) if repository.is_dirty() => "with uncommitted changes".to_owned(),
        Some(_) => return None,
    };
    Some(format!(
        "The config and baselines are those of a checkout {checkout}, and may not be the measured commit's."
    ))
}

/// Whatever stops a decision, an earlier approval must not be left to pass for it.
pub fn withdraw_decision(out: &Path) -> Result<()> {
    set_aside(out, &[MARKDOWN, JSON])
}

fn save(record: &SignOff, out: &Path) -> Result<()> {
    files::write(&out.join(MARKDOWN), sign_off::markdown(record))?;
    files::write_json(&out.join(JSON), record)?;
    RunFolder::at(out).drop_earlier();
    Ok(())
}

/// Of the text, so that every checkout of a commit gives the same, whatever its line ends.
fn digest(path: &Path) -> Result<Digest> {
    let content = files::text(path, Kind::Results)?;
    Ok(Digest { path: files::near(path).display().to_string(), sha256: files::digest(content) })
}
