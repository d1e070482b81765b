//! Which suites a run of several is to have. It is saved first, so that none can go missing unseen.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Manifest, Progress, RunKind};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Roster {
    pub kind: RunKind,
    /// Whether it is the whole config, and not a list of names.
    pub all_suites: bool,
    /// The machine's key. A suite's own counts only the devices that it uses.
    pub hardware: String,
    pub started: Timestamp,
    pub run_url: Option<String>,
    pub commit: Option<String>,
    pub dirty: bool,
    pub head: Option<String>,
    pub sources: Option<String>,
    /// Those that chose the cells, the server and what judges them.
    pub flags: Vec<String>,
    /// Which share this is, from 1, and of how many.
    pub shard: Option<(u32, u32)>,
    pub suites: Vec<RosterEntry>,
    /// What keeps the parts of a merged run from being one run.
    pub faults: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RosterEntry {
    pub name: String,
    pub model: String,
    pub hardware: String,
    pub simulated: bool,
    pub left_out: Option<LeftOut>,
    /// Those that measure it, or a part of it. None where there are no shards.
    pub shards: BTreeSet<u32>,
    /// What stopped it, where its own folder cannot tell.
    pub error: Option<String>,
}

/// Why a suite was not measured.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LeftOut {
    /// It would be measured by the config of `--baseline-ref`, but not by this one.
    Dropped,
    Untouched,
    NotInTier,
    /// It has none of the cases that `--case` names.
    NotNamed,
}

impl Roster {
    /// Without suites, and made where and when `run` was.
    pub fn like(run: &Manifest) -> Self {
        Self {
            kind: run.kind,
            all_suites: false,
            hardware: run.hardware.clone(),
            started: run.started,
            run_url: run.run_url.clone(),
            commit: run.commit.clone(),
            dirty: run.dirty,
            head: run.head.clone(),
            sources: run.sources.clone(),
            flags: Vec::new(),
            shard: None,
            suites: Vec::new(),
            faults: Vec::new(),
        }
    }

    /// Those that are to be measured here.
    pub fn own_suites(&self) -> impl Iterator<Item = &RosterEntry> {
        self.suites.iter().filter(|suite| {
            suite.left_out.is_none()
                && self.shard.is_none_or(|(own, _)| suite.shards.contains(&own))
        })
    }

    /// What is measured, and by which shard.
    pub fn split(&self) -> Vec<(&str, Option<LeftOut>, &BTreeSet<u32>)> {
        self.suites.iter().map(|it| (it.name.as_str(), it.left_out, &it.shards)).collect()
    }

    /// The run of a suite that has none of its own.
    pub fn stand_in(&self, suite: &RosterEntry) -> Manifest {
        let unreached = "the run ended before this suite did, or is still going";
        Manifest {
            kind: self.kind,
            suite: suite.name.clone(),
            model: suite.model.clone(),
            hardware: suite.hardware.clone(),
            simulated: suite.simulated,
            started: self.started,
            run_url: self.run_url.clone(),
            commit: self.commit.clone(),
            dirty: self.dirty,
            head: self.head.clone(),
            progress: Progress::Error {
                message: suite.error.clone().unwrap_or(unreached.to_owned()),
            },
            ..Manifest::default()
        }
    }
}
