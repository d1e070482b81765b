//! `sign-off`: the release decision, from stored runs, with a record that can be audited.

mod entry;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use semver::Version;

use super::accept::Acceptance;
use super::stored::Stored;
use super::{CannotMeasure, Project, merge};
use crate::baseline::Requirement;
use crate::record::{RunFolder, file};
use crate::report::console;
use crate::report::sign_off::{self, Decision, Digest, Entry, SignOff};
use crate::verdict::Verdict;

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

pub fn sign_off(project: &Project, options: &SignOffOptions) -> Result<SignOff> {
    let config = project.config()?;
    let runs = gather(&options.paths)?;
    let mut entries = Vec::new();
    let mut judged = Vec::new();
    for target in required(project)?.iter().filter(|target| !runs.contains_key(target)) {
        entries.push(entry::missing(target));
    }
    for parts in runs.into_values() {
        let (entry, run) = entry::judge(project, options, merge::merge(parts)?)?;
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
    let mut record = SignOff {
        decision: if verdict == Verdict::Pass { Decision::Approved } else { Decision::Refused },
        verdict,
        version: options.version.to_string(),
        commit: commits.first().filter(|_| commits.len() == 1).map(|commit| (*commit).to_owned()),
        decided: Timestamp::now(),
        tool_version: env!("CARGO_PKG_VERSION").to_owned(),
        config: digest(&config.path)?,
        refusals: refusals.into_iter().collect(),
        entries,
        promoted: Vec::new(),
    };
    if options.promote && record.decision == Decision::Approved {
        record.promoted = promote(project, &options.version, judged)?;
    }
    let out = options.out.clone().unwrap_or_else(|| project.default_out("sign-off"));
    save(&record, &out).context(CannotMeasure)?;
    console::tell(&format!("Saved in {}\n", out.display()));
    console::show(&sign_off::terminal(&record));
    super::announce::decision(&record, &out);
    Ok(record)
}

fn gather(paths: &[PathBuf]) -> Result<BTreeMap<Target, Vec<Stored>>> {
    let mut runs: BTreeMap<Target, Vec<Stored>> = BTreeMap::new();
    for path in paths {
        let folders = RunFolder::find(path);
        ensure!(
            !folders.is_empty(),
            "{} holds no run folder; give what `run --tier release --out` wrote",
            path.display()
        );
        for folder in folders {
            let run = Stored::read(&folder)?;
            runs.entry((run.manifest.suite.clone(), run.manifest.hardware.clone()))
                .or_default()
                .push(run);
        }
    }
    Ok(runs)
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
        let shelves = project.store().shelves(&suite.name)?;
        targets.extend(shelves.into_iter().map(|shelf| (shelf.suite, shelf.hardware)));
    }
    Ok(targets)
}

fn promote(project: &Project, version: &Version, runs: Vec<Stored>) -> Result<Vec<Digest>> {
    let reason = Some(format!("Signed off as {version}"));
    let acceptance = Acceptance { version: Some(version.clone()), reason, replace: false };
    let runs: Vec<[Stored; 1]> = runs.into_iter().map(|run| [run]).collect();
    // All or nothing: half a release's baselines would leave the next one judged by two releases.
    for run in &runs {
        let (shelf, _) = acceptance.destination(project, run)?;
        acceptance.apply(shelf.find(version)?, version, run)?;
    }
    let write = |run: &[Stored; 1]| {
        let (shelf, _) = acceptance.destination(project, run)?;
        shelf.change(version, |existing| acceptance.apply(existing, version, run))?;
        digest(&shelf.path(version))
    };
    runs.iter().map(write).collect()
}

fn save(record: &SignOff, out: &Path) -> Result<()> {
    file::write(&out.join("sign-off.md"), sign_off::markdown(record))?;
    file::write_json(&out.join("sign-off.json"), record)
}

fn digest(path: &Path) -> Result<Digest> {
    let content = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(Digest { path: file::near(path).display().to_string(), sha256: file::digest(content) })
}
