//! What was found, as one run of several suites. A suite that should be there and is not gets a
//! stand-in that cannot pass.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::find::Found;
use super::group::merge_sightings;
use super::merge::{other_commit, shard_faults};
use super::{Criteria, StoredRun};
use crate::record::{LeftOut, Progress, Roster, RosterEntry, RunFolder, UNKNOWN_HARDWARE};
use crate::report::history::Skipped;

/// `--suite`, as often as it is given, or `--all-suites`.
#[derive(Debug, Clone, PartialEq)]
pub enum SuiteChoice {
    Named(Vec<String>),
    All,
}

pub struct Several {
    /// Of all shards together.
    pub roster: Roster,
    /// One for each suite that is not left out.
    pub runs: Vec<StoredRun>,
    /// The folders that hold a roster.
    pub tops: Vec<PathBuf>,
    pub notes: Vec<String>,
}

impl Several {
    /// For when one suite was chosen.
    pub fn into_only_run(mut self) -> Result<StoredRun> {
        let run = self.runs.pop();
        let mut run = run.context("there is no run of that suite")?;
        run.manifest.warnings.extend(self.notes);
        Ok(run)
    }
}

impl SuiteChoice {
    pub fn is_several(&self) -> bool {
        !matches!(self, Self::Named(names) if names.len() < 2)
    }

    /// The first that is named.
    pub fn one(&self) -> Option<&str> {
        if let Self::Named(names) = self { names.first().map(String::as_str) } else { None }
    }
}

impl Found {
    pub fn has_roster(&self) -> bool {
        !self.rosters.is_empty()
    }

    /// One name picks a suite out of several, unless that was left out or is the run's only one.
    pub fn is_several(&self, choice: &SuiteChoice) -> bool {
        let picks_one = |roster: &Roster| {
            let named = roster.suites.iter().find(|suite| Some(&*suite.name) == choice.one());
            roster.suites.len() > 1 && named.is_some_and(|suite| suite.left_out.is_none())
        };
        choice.is_several() || self.rosters.iter().any(|(_, roster)| !picks_one(roster))
    }

    /// `configured` are the suites that `--all-suites` asks for, of a run that did not take all.
    /// Those of `binding`, from `--baseline-ref`, it asks of any run.
    pub fn into_several(
        self,
        choice: &SuiteChoice,
        configured: &[&str],
        binding: &[&str],
    ) -> Result<Several> {
        if let Some(batch) = self.batches.first() {
            let path = batch.results[0].path.display();
            bail!(
                "{path} is a result file, which names no suite; check it alone, with one --suite"
            );
        }
        let mut roster = self.merge_rosters()?;
        let found = self.folders.iter().map(|run| run.suite.as_str());
        let wanted: BTreeSet<&str> = match choice {
            SuiteChoice::Named(names) if !names.is_empty() => {
                let listed = roster.suites.len();
                roster.suites.retain(|suite| names.contains(&suite.name));
                roster.all_suites &= listed == roster.suites.len();
                names.iter().map(String::as_str).collect()
            }
            SuiteChoice::All if !roster.all_suites => {
                roster.all_suites = !configured.is_empty();
                found.chain(configured.iter().copied()).collect()
            }
            _ => found.collect(),
        };
        let is_dropped = |name: &&&str| *choice == SuiteChoice::All && !wanted.contains(**name);
        let dropped = binding.iter().filter(is_dropped).map(|name| (*name, Some(LeftOut::Dropped)));
        for (name, left_out) in wanted.iter().map(|name| (*name, None)).chain(dropped) {
            crate::files::check_folder_name(name)?;
            if roster.suites.iter().all(|suite| suite.name != name) {
                let (name, hardware) = (name.to_owned(), roster.hardware.clone());
                roster.suites.push(RosterEntry {
                    name,
                    hardware,
                    left_out,
                    ..RosterEntry::default()
                });
            }
        }
        let runs = roster.suites.iter().filter_map(|suite| self.run_of(suite, &roster).transpose());
        let runs = runs.collect::<Result<Vec<_>>>()?;
        for suite in &mut roster.suites {
            suite.left_out.take_if(|_| runs.iter().any(|run| run.manifest.suite == suite.name));
            (suite.shards, suite.error) = Default::default();
        }
        let notes = self.passed_over.into_iter().map(|skip| skip.reason).collect();
        let tops = self.rosters.into_iter().map(|(path, _)| path).collect();
        Ok(Several { roster, runs, tops, notes })
    }

    /// The suites that a roster promises in its own folder, and that have no run there.
    pub(super) fn gaps(&self) -> Vec<Skipped> {
        let due = self.rosters.iter().flat_map(|(top, roster)| {
            roster.own_suites().map(|suite| (suite, RunFolder::at(top).of_suite(&suite.name)))
        });
        due.filter(|(_, path)| !RunFolder::is_at(path))
            .map(|(suite, path)| {
                let why = suite.error.as_deref().and_then(|error| error.lines().next());
                let path = path.display().to_string();
                let reason =
                    format!("{path} was never measured: {}", why.unwrap_or("the run ended first"));
                Skipped { path, reason }
            })
            .collect()
    }

    /// The suite and hardware of all that any shard was to measure.
    pub fn promised(&self) -> BTreeSet<(String, String)> {
        let suites = self.rosters.iter().flat_map(|(_, roster)| &roster.suites);
        let due = suites.filter(|suite| suite.left_out.is_none());
        due.map(|suite| (suite.name.clone(), suite.hardware.clone())).collect()
    }

    /// Runs of one suite each have none, and get one from the first of them.
    fn merge_rosters(&self) -> Result<Roster> {
        let Some((first_path, first)) = self.rosters.first() else {
            let first = self.folders.iter().min_by_key(|run| run.started);
            let first = first.context("there is no run folder")?;
            return Ok(Roster::like(&RunFolder::at(&first.path).manifest()?));
        };
        let shards = Vec::from_iter(self.rosters.iter().filter_map(|(_, it)| it.shard));
        let mut whole = Roster { shard: None, ..first.clone() };
        whole.faults.extend(shard_faults(&shards));
        for (path, part) in &self.rosters[1..] {
            let [a, b] = [first_path, path].map(|path| path.display());
            ensure!(
                !shards.is_empty(),
                "{a} and {b} are separate runs, not shards; give one at a time, or use `history`"
            );
            let fault =
                mismatch(first, part).map(|why| format!("`{b}` does not fit `{a}`: {why}."));
            whole.faults.extend(fault);
            whole.started = whole.started.min(part.started);
            whole.dirty |= part.dirty;
            whole.head = whole.head.or(part.head.clone());
            for theirs in &part.suites {
                match whole.suites.iter_mut().find(|suite| suite.name == theirs.name) {
                    Some(ours) => ours.error = ours.error.take().or(theirs.error.clone()),
                    None => whole.suites.push(theirs.clone()),
                }
            }
        }
        Ok(whole)
    }

    /// `None` for one that was left out.
    fn run_of(&self, suite: &RosterEntry, roster: &Roster) -> Result<Option<StoredRun>> {
        let parts = Vec::from_iter(self.folders.iter().filter(|run| run.suite == suite.name));
        if parts.is_empty() {
            return Ok(suite.left_out.is_none().then(|| self.stand_in(suite, roster)));
        }
        let are_shards = self.rosters.iter().any(|(_, part)| part.shard.is_some());
        let mut run = merge_sightings(&parts, are_shards)?;
        let manifest = &mut run.manifest;
        let (whole, own) = ([&roster.commit, &roster.head], [&manifest.commit, &manifest.head]);
        let fault = other_commit(whole, own)
            .map(|[whole, own]| format!("It is from the commit `{own}`, not `{whole}`."));
        manifest.faults.extend(fault.filter(|fault| !manifest.faults.contains(fault)));
        if let Some(message) = suite.error.clone() {
            manifest.progress = Progress::Error { message };
        }
        Ok(Some(run))
    }

    fn stand_in(&self, suite: &RosterEntry, roster: &Roster) -> StoredRun {
        let mut manifest = roster.stand_in(suite);
        let was_due =
            |(_, part): &(PathBuf, Roster)| part.own_suites().any(|it| it.name == suite.name);
        if !self.rosters.iter().any(was_due) {
            manifest.progress = Progress::Finished;
            manifest.faults.push("No folder holds a run of this suite.".to_owned());
        }
        let (path, folders) = Default::default();
        StoredRun { path, folders, manifest, criteria: Criteria::default() }
    }
}

fn mismatch(first: &Roster, other: &Roster) -> Option<String> {
    // A job that could not probe its GPU has only errors to add.
    let has_moved = |(ours, theirs): &(&RosterEntry, &RosterEntry)| {
        let keys = [&*ours.hardware, &theirs.hardware];
        ours.name == theirs.name && keys[0] != keys[1] && !keys.contains(&UNKNOWN_HARDWARE)
    };
    let count = |it: &Roster| it.shard.map(|(_, count)| count);
    if let Some([ours, theirs]) =
        other_commit([&first.commit, &first.head], [&other.commit, &other.head])
    {
        Some(format!("it is from another commit, `{theirs}` rather than `{ours}`"))
    } else if let Some((ours, theirs)) = first.suites.iter().zip(&other.suites).find(has_moved) {
        Some(format!("it ran on `{}` rather than `{}`", theirs.hardware, ours.hardware))
    } else if first.flags != other.flags {
        Some("it ran with other flags".to_owned())
    } else {
        ((count(first), first.split()) != (count(other), other.split()))
            .then(|| "it is from another split of the suites".to_owned())
    }
}
