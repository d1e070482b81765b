//! Adding runs to a baseline.

use std::collections::BTreeSet;

use jiff::Timestamp;
use semver::Version;

use super::{Baseline, BaselinePass, CellRuns};
use crate::files;
use crate::record::{Identity, Manifest, Measurement, Purpose, Values};

/// Enough to know the noise, and few enough to follow a machine pool that changes.
const MAX_RUNS: usize = 20;
const SIGNIFICANT_DIGITS: usize = 5;

/// One pass of a stored run, ready to enter a baseline.
#[derive(Debug, Clone)]
pub struct Addition {
    pub run: BaselinePass,
    pub cells: Vec<(String, Identity, Values)>,
}

impl Addition {
    /// The manifest's whole passes. Repeats are left out, since only suspect cells get them.
    /// A cell that had nothing to be screened against has its first round instead. What the load
    /// generator distorted never enters.
    pub fn all_of(manifest: &Manifest, keep: impl Fn(&str, &str) -> bool) -> Vec<Self> {
        let by_cell = manifest.measurements_by_cell();
        let is_first = |taken: &Measurement| {
            let mut all = by_cell[taken.cell.as_str()].iter();
            all.all(|other| other.purpose == Purpose::Base || other.start >= taken.start)
        };
        let is_pass = |taken: &&Measurement| match taken.purpose {
            _ if taken.distortion.is_some() => false,
            Purpose::Screen => true,
            Purpose::Candidate => is_first(taken),
            Purpose::Repeat | Purpose::Base => false,
        };
        let passes = manifest.measurements.iter().filter(is_pass);
        let starts: BTreeSet<u32> = passes.map(|measurement| measurement.start).collect();
        let pass = |number: u32| {
            let cells = manifest.cells.iter().filter_map(|cell| {
                let taken = by_cell.get(cell.id.as_str())?.iter().copied();
                let measurement = taken.filter(is_pass).find(|taken| taken.start == number)?;
                let kept = measurement.values.iter().filter(|(name, _)| keep(&cell.id, name));
                let kept = kept.filter(|(_, value)| value.is_finite() && **value >= 0.0);
                let values = kept.map(|(name, &value)| (name.clone(), rounded(value))).collect();
                Some((cell.id.clone(), cell.workload.clone(), values))
            });
            Self { run: run(manifest, number), cells: cells.collect() }
        };
        starts.into_iter().map(pass).collect()
    }
}

impl Baseline {
    /// One without runs, for those like `manifest`.
    pub fn empty(manifest: &Manifest, version: &Version) -> Self {
        Self {
            suite: manifest.suite.clone(),
            hardware: manifest.hardware.clone(),
            version: version.clone(),
            simulated: manifest.simulated,
            reason: String::new(),
            setup: manifest.setup.clone(),
            runs: Vec::new(),
            cells: Default::default(),
        }
    }

    /// Returns what the user should know about it.
    pub fn add(&mut self, addition: Addition) -> Vec<String> {
        let Addition { run, cells } = addition;
        if self.runs.iter().any(|known| known.id == run.id) {
            return vec![format!("The run of {} is in the baseline already.", run.date)];
        }
        self.runs.push(run.clone());
        self.runs.sort_by_key(|run| run.date);
        let mut notices = Vec::new();
        for (id, workload, values) in cells {
            let mut cell = self.cells.remove(&id).unwrap_or_default();
            if cell.run_count() > 0 && cell.workload != workload {
                if self.runs_of(&cell).any(|(known, _)| known.date > run.date) {
                    notices.push(format!(
                        "`{id}` of the run of {} is left out: later runs have another workload.",
                        run.date
                    ));
                    self.cells.insert(id, cell);
                    continue;
                }
                notices
                    .push(format!("`{id}` has a new workload, so its earlier runs were dropped."));
                cell = CellRuns::default();
            }
            let earlier = self.runs.iter().take_while(|known| known.id != run.id);
            let column = earlier.filter(|known| cell.runs.contains(&known.id)).count();
            cell.workload = workload;
            cell.insert(column, &run.id, &values);
            while cell.run_count() > MAX_RUNS {
                cell.remove(0);
            }
            self.cells.insert(id, cell);
        }
        self.drop_unused_runs();
        notices
    }

    /// Forgets the runs of these cells.
    pub fn forget<'a>(&mut self, cells: impl IntoIterator<Item = &'a str>) {
        for cell in cells {
            self.cells.remove(cell);
        }
        self.drop_unused_runs();
    }

    /// The ids of the passes that were taken from this very run.
    pub fn passes_from(&self, manifest: &Manifest) -> BTreeSet<String> {
        let numbers: BTreeSet<u32> =
            manifest.measurements.iter().map(|taken| taken.start).collect();
        let ids: BTreeSet<String> =
            numbers.iter().map(|number| pass_id(manifest, *number)).collect();
        // Shards enter a baseline one by one, and their merge has the starts of them all.
        let is_merged = manifest.starts.iter().filter(|start| start.number == 1).count() > 1;
        let dates: BTreeSet<Timestamp> =
            manifest.starts.iter().map(|start| to_second(start.started)).collect();
        let of_a_shard = |pass: &BaselinePass| {
            is_merged && pass.commit == manifest.commit && dates.contains(&pass.date)
        };
        let own = self.runs.iter().filter(|pass| ids.contains(&pass.id) || of_a_shard(pass));
        own.map(|pass| pass.id.clone()).collect()
    }

    /// Takes these passes out of each cell that has others. Returns whether that was every cell.
    pub fn leave_out(&mut self, passes: &BTreeSet<String>) -> bool {
        let mut is_rid = true;
        for cell in self.cells.values_mut() {
            if cell.runs.iter().all(|id| passes.contains(id)) {
                is_rid &= cell.runs.is_empty();
                continue;
            }
            while let Some(column) = cell.runs.iter().position(|id| passes.contains(id)) {
                cell.remove(column);
            }
        }
        self.drop_unused_runs();
        is_rid
    }

    fn drop_unused_runs(&mut self) {
        let used: BTreeSet<&String> = self.cells.values().flat_map(|cell| &cell.runs).collect();
        self.runs.retain(|run| used.contains(&run.id));
    }
}

fn run(manifest: &Manifest, number: u32) -> BaselinePass {
    let start = manifest.starts.iter().find(|start| start.number == number);
    let date = start.map_or(manifest.started, |start| start.started);
    let setup = &manifest.setup;
    let overhead_s = start.and_then(|start| start.overhead_s);
    let first = manifest.starts.first().filter(|_| overhead_s.is_some() && manifest.base.is_none());
    let setup_s = first.map(|first| first.started.duration_since(manifest.started).as_secs_f64());
    BaselinePass {
        setup_s: setup_s.map(rounded),
        overhead_s: overhead_s.map(rounded),
        id: pass_id(manifest, number),
        date: to_second(date),
        job: manifest.job.clone(),
        commit: manifest.commit.clone(),
        server_version: setup.release.clone().or(setup.server_version.clone()),
        driver: setup.driver.clone(),
    }
}

fn rounded(value: f64) -> f64 {
    format!("{value:.*e}", SIGNIFICANT_DIGITS - 1).parse().unwrap_or(value)
}

fn pass_id(manifest: &Manifest, number: u32) -> String {
    files::digest(format!("{} {} {number}", manifest.job, manifest.started))[..8].to_owned()
}

fn to_second(time: Timestamp) -> Timestamp {
    time.round(jiff::Unit::Second).unwrap_or(time)
}
