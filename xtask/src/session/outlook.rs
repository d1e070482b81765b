//! How far a run has come, and how long the rest should take. Only what is already known to be due
//! counts, so the total grows when a cell must be measured again.

use std::collections::BTreeMap;

use super::Session;
use crate::baseline::{Baseline, Times};
use crate::console;
use crate::measure::probes;
use crate::report::figures::{self, count};

#[derive(Default)]
pub struct Outlook {
    /// The baseline's, until the run has its own.
    times: Times,
    done: usize,
    /// How often each cell is still to be measured.
    due: BTreeMap<String, usize>,
    starts_due: usize,
}

impl Session {
    pub fn go_by(&mut self, baseline: Option<&Baseline>) {
        let cells = &self.candidate.plan.suite.cells;
        self.outlook.times = baseline.map(|baseline| baseline.times(cells)).unwrap_or_default();
    }

    /// Each of `passes` names the cells for fresh servers.
    pub(super) fn expect(&mut self, passes: &[Vec<String>]) {
        let servers = |cells: &Vec<String>| probes::by_server(self.cells_named(cells)).len();
        let starts_due = passes.iter().filter(|cells| !cells.is_empty()).map(servers).sum();
        let mut due = BTreeMap::new();
        passes.iter().flatten().for_each(|cell| *due.entry(cell.clone()).or_default() += 1);
        let (times, done) = (self.outlook.times.clone(), self.manifest.measurements.len());
        self.outlook = Outlook { times, done, due, starts_due };
        let steps = count(self.outlook.steps_due(), "step");
        console::tell(&format!("Due: {steps}, {}", self.outlook.time_left()));
    }
}

impl Outlook {
    pub fn started(&mut self, seconds: f64) {
        // The baseline's figure includes the stop, which this run has yet to see.
        self.times.start = self.times.start.max(seconds);
        self.starts_due = self.starts_due.saturating_sub(1);
    }

    pub fn timed(&mut self, cell: &str, seconds: f64) {
        self.times.cells.insert(cell.to_owned(), seconds);
    }

    /// Returns where that leaves the run, in words.
    pub fn measured(&mut self, cell: &str) -> String {
        self.due.entry(cell.to_owned()).and_modify(|times| *times = times.saturating_sub(1));
        self.done += 1;
        let step = format!("step {} of {}", self.done, self.done + self.steps_due());
        if self.steps_due() == 0 { step } else { format!("{step}, {}", self.time_left()) }
    }

    fn steps_due(&self) -> usize {
        self.due.values().sum()
    }

    fn time_left(&self) -> String {
        let due = self.due.iter().filter(|(_, times)| **times > 0);
        let each = due.map(|(cell, times)| Some(self.times.cells.get(cell)? * *times as f64));
        let starts = self.starts_due as f64 * self.times.start;
        figures::time_left(each.sum::<Option<f64>>().map(|cells| cells + starts))
    }
}
