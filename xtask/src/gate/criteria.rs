//! What a run is judged by. It is stored with the run, so that any machine can judge it again.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::project::command_line;
use crate::baseline::Baseline;
use crate::config::{Policy, PublishedFigure, Waiver};
use crate::files;
use crate::record::RunFolder;

const FILE_NAME: &str = "criteria.json";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Criteria {
    /// By cell.
    pub policies: BTreeMap<String, Policy>,
    /// By cell. They are only shown.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub references: BTreeMap<String, Vec<PublishedFigure>>,
    #[serde(default)]
    pub waivers: Vec<Waiver>,
    /// The day of judging, against which waivers expire.
    #[serde(default)]
    pub today: Date,
    pub baseline: Option<Baseline>,
    pub max_baseline_age_days: u64,
    pub notes: Vec<String>,
    /// How the gate was called, for the commands that the report suggests.
    pub program: String,
    pub global_flags: Vec<String>,
    pub server_flags: Vec<String>,
    /// Empty when the run was judged by the checkout's newest baseline alone.
    pub judging_flags: Vec<String>,
}

impl Criteria {
    pub fn read(folder: &RunFolder) -> Result<Self> {
        files::read_json(&folder.path().join(FILE_NAME))
    }

    pub fn save(&self, folder: &RunFolder) -> Result<()> {
        files::write_json(&folder.path().join(FILE_NAME), self)
    }

    /// The cell's policy, with the waivers in force applied.
    pub fn policy(&self, cell: &str) -> Policy {
        let mut policy = self.policies.get(cell).cloned().unwrap_or_default();
        let waivers = self
            .waivers
            .iter()
            .filter(|waiver| waiver.cell == cell && waiver.is_in_force(self.today));
        waivers.for_each(|waiver| waiver.relax(&mut policy));
        policy
    }

    /// A command for the user to run: the verb, the suite, and further flags.
    pub fn command(&self, verb: &str, suite: &str, flags: &[&[String]]) -> String {
        command_line(&self.program, &self.global_flags, verb, suite, &flags.concat())
    }
}

pub fn today() -> Date {
    jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).date()
}
