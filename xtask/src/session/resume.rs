//! `--resume`: going on with what an earlier attempt at the same run measured.
//!
//! The decision is a function of the measurements, so it goes on as if it had never stopped.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Session;
use super::build::{BASE, CANDIDATE};
use crate::git::Repository;
use crate::judge::ReadyRun;
use crate::project::Project;
use crate::record::{
    Identity, Manifest, Measurement, Progress, Purpose, Roster, RunFolder, RunKind,
};
use crate::report::figures::{count, short_commit};
use crate::runs::Criteria;
use crate::verdict::Verdict;
use crate::{console, files};

const OTHER_COMMAND: &str = "another command made it";
const OTHER_SHARD: &str = "it is another shard";
const OTHER_SOURCES: &str = "the config or the uncommitted changes are not what they were";

#[derive(Debug)]
pub struct Refused(String);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}. Run it as it was begun, or drop --resume to start again", self.0)
    }
}

/// The run in `path`, if it has anything to keep.
pub fn earlier_attempt(path: &Path) -> Result<Option<Manifest>> {
    match has_work(path)? {
        true if RunFolder::has_suites(path) => Err(refusal(path, "it is a run of several suites")),
        true => RunFolder::at(path).manifest().map(Some),
        false => Ok(None),
    }
}

/// Starting afresh would delete a run that a command with a mistake only moved aside.
fn has_work(path: &Path) -> Result<bool> {
    let folder = RunFolder::at(path);
    let sources = match RunFolder::has_suites(path) {
        true => folder.roster()?.sources,
        false if RunFolder::is_at(path) => folder.manifest()?.sources,
        false => return Ok(false),
    };
    if sources.is_none() && folder.earlier().has_measurements() && !folder.has_measurements() {
        let earlier = files::near(folder.earlier().path());
        let why = format!(
            "a command without --resume moved it to {}; give that as --out",
            earlier.display()
        );
        return Err(refusal(path, &why));
    }
    Ok(folder.has_measurements())
}

/// The same for a run of several suites, each of which is then resumed in its own folder.
pub fn earlier_roster(path: &Path, now: &Roster) -> Result<Option<Roster>> {
    let then = match has_work(path)? {
        true if RunFolder::has_suites(path) => RunFolder::at(path).roster()?,
        true => return Err(refusal(path, "it is a run of one suite")),
        false => return Ok(None),
    };
    let reasons = [
        plain(then.kind != now.kind, OTHER_COMMAND),
        other_commit(&then.commit, &now.commit),
        named("hardware", &then.hardware, &now.hardware),
        plain(then.shard != now.shard, OTHER_SHARD),
        plain(then.flags != now.flags, "it had other flags, or another base"),
        plain(then.sources != now.sources, OTHER_SOURCES),
        plain(then.split() != now.split(), "it has other suites"),
    ];
    reasons.into_iter().flatten().next().map_or(Ok(Some(then)), |why| Err(refusal(path, &why)))
}

fn refusal(path: &Path, why: &str) -> anyhow::Error {
    anyhow!(Refused(format!("cannot resume the run in {}: {why}", files::near(path).display())))
}

/// Why a run that was begun on `then` cannot go on with `now`, if they differ.
fn other_commit(then: &Option<String>, now: &Option<String>) -> Option<String> {
    let [a, b] = [then, now].map(|it| it.as_deref().map_or("none".to_owned(), short_commit));
    (then != now).then(|| format!("it is of the commit `{a}`, and this is `{b}`"))
}

fn named(what: &str, then: &str, now: &str) -> Option<String> {
    (then != now).then(|| format!("its {what} is `{then}`, and this one's is `{now}`"))
}

fn plain(differs: bool, why: &str) -> Option<String> {
    differs.then(|| why.to_owned())
}

impl Session {
    /// Whether the folder still belongs to an earlier attempt, and so must not be written to.
    pub fn is_resuming(&self) -> bool {
        self.earlier.is_some()
    }

    /// Makes the earlier attempt this run, or refuses and leaves it as it is.
    pub fn take_over(&mut self, project: &Project, criteria: &Criteria) -> Result<()> {
        let Some(earlier) = &self.earlier else { return Ok(()) };
        if earlier.setup.release.is_some() {
            self.manifest.setup.release = self.candidate.release(&self.folder).ok().flatten();
        }
        self.manifest.hide_secrets();
        let stored = Criteria::read(&self.folder)?;
        let other_purpose = RunFolder::other_purpose(self.folder.path());
        let why = (other_purpose.map(|kind| format!("it is {kind}")))
            .or(other_run(earlier, &self.manifest))
            .or(other_criteria(&stored, criteria));
        if let Some(why) = why {
            return Err(refusal(self.folder.path(), &why));
        }
        let fresh = std::mem::take(&mut self.manifest);
        self.manifest = self.earlier.take().unwrap_or_default();
        self.manifest.run_url = fresh.run_url;
        self.warned = self.manifest.warnings.iter().cloned().collect();
        on_untracked(project, self.manifest.started).iter().for_each(|note| self.warn(note));
        if self.manifest.progress == Progress::Finished && self.manifest.kind == RunKind::Gate {
            console::tell("The run had finished, so nothing is measured again.");
            return Ok(());
        }
        if self.manifest.setup.driver != fresh.setup.driver {
            self.warn("The run was resumed under another driver than it began with.");
        }
        self.reopen(criteria)
    }

    fn reopen(&mut self, criteria: &Criteria) -> Result<()> {
        drop_unfinished(&mut self.manifest, criteria);
        let kept = count(self.manifest.measurements.len(), "measurement");
        console::tell(&format!("Resuming, with {kept}"));
        let ending = match std::mem::take(&mut self.manifest.progress) {
            Progress::Finished => None,
            Progress::Running => Some("the gate was killed".to_owned()),
            Progress::OutOfBudget => Some("the budget ran out".to_owned()),
            Progress::Error { message } => message.lines().next().map(str::to_owned),
        };
        let note = |ending| format!("The run was resumed with {kept}, after this: {ending}.");
        self.manifest.warnings.extend(ending.map(note));
        self.recall()?;
        self.candidate.save_stage_config(&self.folder)?;
        self.save()
    }

    fn recall(&mut self) -> Result<()> {
        for start in &self.manifest.starts {
            let build = if start.base { BASE } else { CANDIDATE };
            let experience = self.experience.entry(build.to_owned()).or_default();
            for cell in &self.candidate.plan.suite.cells {
                experience.recall(cell, &self.folder.requests_sent(start.number, &cell.id)?);
            }
        }
        Ok(())
    }
}

/// The plainest difference first.
fn other_run(then: &Manifest, now: &Manifest) -> Option<String> {
    let known = |what: &str, then: &Option<String>, now: &Option<String>| {
        named(what, then.as_ref()?, now.as_ref()?)
    };
    let (old, new) = (&then.setup, &now.setup);
    let reasons = [
        plain(then.sources.is_none(), "an earlier release of perf-gate made it"),
        named("perf-gate", &then.tool_version, &now.tool_version),
        plain(then.kind != now.kind, OTHER_COMMAND),
        named("suite", &then.suite, &now.suite),
        other_commit(&then.commit, &now.commit),
        named("hardware", &then.hardware, &now.hardware),
        plain(then.shard != now.shard, OTHER_SHARD),
        plain(old.stage_config != new.stage_config, "it ran under another stage config"),
        plain(old.command != new.command, "it had another server command or `--url`"),
        plain(cells(then) != cells(now) || old.answers != new.answers, "it has other cells"),
        plain(then.sources != now.sources, OTHER_SOURCES),
        known("server release", &old.release, &new.release),
        known("server version", &old.server_version, &new.server_version),
        known("torch", &old.torch, &new.torch),
        plain(then.client_slack_ms != now.client_slack_ms, "it had another client slack"),
    ];
    reasons.into_iter().flatten().next()
}

/// No refusal, since a log or a download cannot be told from code.
fn on_untracked(project: &Project, began: Timestamp) -> Option<String> {
    let baselines = project.root().join(project.baselines()).canonicalize().ok();
    let began = UNIX_EPOCH + began.as_duration().unsigned_abs();
    let is_ours = |folder: &Path| {
        RunFolder::is_at(folder)
            || RunFolder::has_suites(folder)
            || baselines.as_deref() == Some(folder)
    };
    let has_changed = |file: &PathBuf| {
        file.metadata().and_then(|it| it.modified()).is_ok_and(|at| at > began)
            && !file.ancestors().any(is_ours)
    };
    let changed = Vec::from_iter(
        Repository::around(project.root())?.untracked().into_iter().filter(has_changed),
    );
    Some(format!(
        "Since the run began, {} changed that git does not track, such as `{}`. If the server uses any, \
         drop `--resume`.",
        count(changed.len(), "file"),
        files::near(changed.first()?).display()
    ))
}

/// Without what only a server can tell.
fn cells(run: &Manifest) -> Vec<(&String, Identity)> {
    let asked = |workload: &Identity| {
        workload.clone().into_iter().filter(|(key, _)| key != "protocol").collect()
    };
    run.cells.iter().map(|cell| (&cell.id, asked(&cell.workload))).collect()
}

/// Other criteria would have asked for other measurements, and could be tried until one set passes.
fn other_criteria(then: &Criteria, now: &Criteria) -> Option<String> {
    let parts = |it: &Criteria| -> [(&str, Value); 3] {
        let against = it.judging_flags.iter().skip_while(|flag| *flag != "--against").nth(1);
        [
            ("another `--against`", json!(against)),
            ("another baseline", json!([json!(it.baseline), json!(it.calibration)])),
            ("other tolerances or waivers", json!((&it.policies, &it.must_detect, &it.waivers))),
        ]
    };
    let differing = parts(then).into_iter().zip(parts(now)).find(|(then, now)| then != now);
    differing.map(|((what, _), _)| format!("it was judged by {what}"))
}

/// Takes out what must be measured again, unless its cell is red.
fn drop_unfinished(manifest: &mut Manifest, criteria: &Criteria) {
    let outcome = ReadyRun::new(manifest, criteria).outcome();
    let Manifest { pairs, measurements, starts, .. } = manifest;
    // A server that dies after so many requests would outlive what is left of its cells.
    let broken = Vec::from_iter(starts.iter().filter(|it| it.broke).map(|it| it.number));
    for cell in outcome.cells.iter().filter(|cell| cell.verdict < Verdict::Regressed) {
        measurements.retain(|taken| taken.cell != cell.id || !broken.contains(&taken.start));
        drop_half_round(measurements, &cell.id);
    }
    pairs.retain(|pair| {
        measurements.iter().any(|it| it.start == pair.start && it.cell == pair.cell)
    });
}

/// The two halves of a round must share a machine and an hour.
fn drop_half_round(measurements: &mut Vec<Measurement>, cell: &str) {
    let places = |purpose: Purpose| {
        let all = measurements.iter().enumerate();
        let own = all.filter(|(_, taken)| taken.cell == cell && taken.purpose == purpose);
        Vec::from_iter(own.map(|(place, _)| place))
    };
    let (base, candidate) = (places(Purpose::Base), places(Purpose::Candidate));
    if let Some(lone) = base.get(candidate.len()).or(candidate.get(base.len())) {
        measurements.remove(*lone);
    }
}
