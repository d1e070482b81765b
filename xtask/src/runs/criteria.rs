//! What a run is judged by. It is stored with the run, so that any machine can judge it again.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::baseline::{Baseline, Calibration};
use crate::config::{Policy, PublishedFigure, Waiver};
use crate::files;
use crate::record::RunFolder;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Criteria {
    /// By cell.
    pub policies: BTreeMap<String, Policy>,
    /// By cell, the slowdown that a pass must rule out.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub must_detect: BTreeMap<String, f64>,
    /// By cell. They are only shown.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub references: BTreeMap<String, Vec<PublishedFigure>>,
    #[serde(default)]
    pub waivers: Vec<Waiver>,
    /// The day of judging, against which waivers expire.
    #[serde(default)]
    pub today: Date,
    pub baseline: Option<Baseline>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub calibration: Option<Calibration>,
    pub max_baseline_age_days: u64,
    pub notes: Vec<String>,
    /// Whether a flag chose the baseline, so that a later `check` keeps it.
    #[serde(default)]
    pub has_chosen_baseline: bool,
    /// Whether all this is another revision's, which the change under test cannot alter.
    #[serde(default)]
    pub is_from_revision: bool,
    /// How the gate was called, for the commands that the report suggests.
    pub program: String,
    pub global_flags: Vec<String>,
    pub server_flags: Vec<String>,
    pub judging_flags: Vec<String>,
}

impl Criteria {
    pub fn read(folder: &RunFolder) -> Result<Self> {
        let mut criteria: Self = files::read_json(&folder.path().join(RunFolder::CRITERIA))?;
        criteria.baseline.iter_mut().for_each(Baseline::hide_secrets);
        Ok(criteria)
    }

    pub fn save(&self, folder: &RunFolder) -> Result<()> {
        files::write_json(&folder.path().join(RunFolder::CRITERIA), self)
    }

    /// By cell.
    pub fn waivers_in_force(&self) -> BTreeMap<&str, Vec<&Waiver>> {
        let mut by_cell: BTreeMap<&str, Vec<&Waiver>> = BTreeMap::new();
        for waiver in self.waivers.iter().filter(|waiver| waiver.is_in_force(self.today)) {
            waiver.cell_ids().iter().for_each(|id| by_cell.entry(id).or_default().push(waiver));
        }
        by_cell
    }
}

pub fn today() -> Date {
    jiff::tz::TimeZone::UTC.to_datetime(jiff::Timestamp::now()).date()
}
