//! A run of several suites, before it starts: which are measured, and by which shard.

mod concern;
mod split;

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use crate::baseline::{Baseline, Store};
use crate::config::{Config, Selection, Suite, unknown};
use crate::console;
use crate::git::{Changes, Repository};
use crate::judge::{BaselineChoice, Reference};
use crate::project::{Project, flag, hardware};
use crate::record::{LeftOut, Roster, RosterEntry, RunKind, SIM, UNKNOWN_HARDWARE};
use crate::report::forecast::Forecast;
use crate::runs::SuiteChoice;
use crate::session::{self, RunOptions, ShardChoice};

/// Each gets a commit status, and GitHub limits how fast those can be set.
pub const MAX_SUITES: usize = 200;

pub struct Request<'a> {
    pub choice: &'a SuiteChoice,
    pub options: &'a RunOptions,
    pub baseline: &'a BaselineChoice,
    pub changed_since: Option<&'a str>,
    /// The base's commit.
    pub against: Option<&'a str>,
    pub kind: RunKind,
}

/// A suite, or a part of one, that this job is to measure.
pub struct Share {
    /// With only the cells that are chosen.
    pub suite: Suite,
    pub options: RunOptions,
    /// The one that its times are taken from.
    pub timed_by: Option<Baseline>,
}

pub fn draw_up(project: &Project, request: &Request) -> Result<(Roster, Vec<Share>)> {
    let (config, options) = (project.config()?, request.options);
    let reference = request.baseline.read_reference(project)?;
    let binding = reference.as_ref().map_or(Some(config), |it| it.config.as_ref());
    let store = reference.as_ref().map_or_else(|| project.store(), Reference::store);
    let changes = changes(project, request)?;
    let (mut entries, mut shares) = (Vec::new(), Vec::new());
    for name in names(config, binding, request)? {
        let (ours, theirs) = (config.suites.get(name), binding.and_then(|it| it.suites.get(name)));
        let Some(known) = ours.or(theirs) else { continue };
        let chosen = ours.and_then(|ours| choose(ours, options));
        let is_touched = |ours| {
            changes
                .as_ref()
                .is_none_or(|changes| concern::is_touched(changes, config, ours, theirs))
        };
        let left_out = match chosen {
            Some((suite, options)) if is_touched(known) => {
                let timed_by = timing_baseline(project, &store, name);
                shares.push(Share { suite, options, timed_by });
                None
            }
            Some(_) => Some(LeftOut::Untouched),
            None if !options.selection.cases.is_empty() => Some(LeftOut::NotNamed),
            None if theirs.and_then(|it| choose(it, options)).is_some() => Some(LeftOut::Dropped),
            None => Some(LeftOut::NotInTier),
        };
        entries.push(RosterEntry { left_out, ..entry(project, known) });
    }
    let has_cells = |it: &RosterEntry| matches!(it.left_out, None | Some(LeftOut::Untouched));
    ensure!(entries.iter().any(has_cells), "no suite has such a cell in that tier; see `plan`");
    if let Some(shard) = options.shard.filter(|shard| shard.count > 1) {
        shares = keep_shard(shares, shard, &mut entries)?;
    }
    Ok((roster(project, request, entries)?, shares))
}

/// Of all suites, also those that only `binding` has, so that a change drops none unseen.
fn names<'a>(
    config: &'a Config,
    binding: Option<&'a Config>,
    request: &Request<'a>,
) -> Result<BTreeSet<&'a str>> {
    let own: Vec<&Suite> = match request.choice {
        SuiteChoice::All if !config.suites.is_empty() => config.suites.values().collect(),
        SuiteChoice::Named(names) if !names.is_empty() => {
            names.iter().map(|name| config.suite(Some(name))).collect::<Result<_>>()?
        }
        _ => vec![config.suite(None)?],
    };
    let cells = || own.iter().flat_map(|suite| &suite.cells);
    for name in &request.options.selection.cases {
        if !cells().any(|cell| cell.is_named(name)) {
            let valid = cells().flat_map(|cell| [cell.case.as_str(), cell.id.as_str()]);
            bail!(unknown("case or cell", name, valid));
        }
    }
    let theirs = binding.filter(|_| *request.choice == SuiteChoice::All);
    let all = own.iter().copied().chain(theirs.into_iter().flat_map(|it| it.suites.values()));
    let names = BTreeSet::from_iter(all.map(|suite| suite.name.as_str()));
    ensure!(names.len() <= MAX_SUITES, "a run takes at most {MAX_SUITES} suites; name fewer");
    Ok(names)
}

/// `None` where they cannot say what is being tested, so that no suite is left out.
fn changes(project: &Project, request: &Request) -> Result<Option<Changes>> {
    let Some(since) = request.changed_since else { return Ok(None) };
    let repository = Repository::needed_by("--changed-since", project.root())?;
    let changes = Changes::since(repository, since, project.root()).context("--changed-since")?;
    let why = match request.options.selection.stage_config {
        Some(_) => "--stage-config concerns every suite".to_owned(),
        None if changes.are_none() => format!("this commit is already part of `{since}`"),
        None => return Ok(Some(changes)),
    };
    console::warn(&format!("{why}, so --changed-since leaves nothing out"));
    Ok(None)
}

/// The suite's chosen cells, and the options that choose them. `None` if there are none.
fn choose(suite: &Suite, options: &RunOptions) -> Option<(Suite, RunOptions)> {
    let taken = options.selection.for_run_of(suite);
    let cells = Vec::from_iter(suite.cells.iter().filter(|cell| taken.takes(cell)).cloned());
    let is_own = |name: &&String| cells.iter().any(|cell| cell.is_named(name));
    let cases = options.selection.cases.iter().filter(is_own).cloned().collect();
    let selection = Selection { cases, ..options.selection.clone() };
    let options =
        RunOptions { suite: Some(suite.name.clone()), selection, shard: None, ..options.clone() };
    (!cells.is_empty()).then(|| (Suite { cells, ..suite.clone() }, options))
}

/// Every job must come to the same split, so this looks at no GPU. A damaged baseline is for the
/// suite's own run to report.
fn timing_baseline(project: &Project, store: &Store, suite: &str) -> Option<Baseline> {
    let folders = store.folders(suite).ok()?;
    let newest = folders.iter().filter_map(|folder| folder.select(None).ok()?);
    newest.max_by_key(|baseline| {
        let is_named = project.hardware.as_ref() == Some(&baseline.hardware);
        (is_named, baseline.newest_run().map(|run| run.date))
    })
}

fn entry(project: &Project, suite: &Suite) -> RosterEntry {
    RosterEntry {
        name: suite.name.clone(),
        model: suite.model.clone(),
        hardware: key(project, &suite.name, suite.server.simulated),
        simulated: suite.server.simulated,
        ..RosterEntry::default()
    }
}

/// Without a name, of the whole machine. What keeps it unknown is for the suite's own run to report.
fn key(project: &Project, suite: &str, is_simulated: bool) -> String {
    let found = || hardware::key(project, suite).unwrap_or(UNKNOWN_HARDWARE.to_owned());
    if is_simulated { SIM.to_owned() } else { found() }
}

/// Notes each suite's shards in its entry, and returns this shard's part.
fn keep_shard(
    shares: Vec<Share>,
    own: ShardChoice,
    entries: &mut [RosterEntry],
) -> Result<Vec<Share>> {
    let owners = split::spread(&split::costs(&shares), own.count);
    let measured = entries.iter_mut().filter(|entry| entry.left_out.is_none());
    let mut kept = Vec::new();
    for ((mut share, shards), entry) in shares.into_iter().zip(owners).zip(measured) {
        if let Some(place) = shards.iter().position(|shard| *shard == own.index) {
            share.options.shard = Some(ShardChoice::new(place as u32 + 1, shards.len() as u32)?);
            kept.push(share);
        }
        entry.shards = shards;
    }
    Ok(kept)
}

fn roster(project: &Project, request: &Request, suites: Vec<RosterEntry>) -> Result<Roster> {
    let options = request.options;
    let hardware = key(project, "", suites.iter().all(|suite| suite.simulated));
    let cases = options.selection.cases.iter().flat_map(|case| flag("--case", Some(case)));
    let flags = options.server_flags().into_iter().chain(cases).chain(request.baseline.flags());
    let flags = flags.chain(flag("--against", request.against));
    Ok(Roster {
        all_suites: *request.choice == SuiteChoice::All,
        hardware,
        flags: flags.map(|flag| crate::secrets::redact(&flag)).collect(),
        shard: options.shard.filter(|it| it.count > 1).map(|it| (it.index, it.count)),
        suites,
        ..Roster::like(&session::origin(project, request.kind)?)
    })
}

impl Share {
    pub fn forecast(&self, has_base: bool) -> Option<Forecast> {
        let (baseline, mut suite) = (self.timed_by.as_ref()?, self.suite.clone());
        if let Some(shard) = self.options.shard {
            let own = shard.take(&suite.cells, |cell| baseline.seconds_for(cell));
            suite.cells.retain(|cell| own.contains(&cell.id));
        }
        Some(session::forecast(&suite, baseline, has_base))
    }
}
