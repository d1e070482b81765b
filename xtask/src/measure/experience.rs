//! What a build's earlier answers mean for its later ones.

use std::collections::BTreeMap;

use anyhow::Result;

use super::cell::measure;
use super::excuses::{self, Excuse};
use super::strict::Concession;
use super::{LiveServer, Measured, probes};
use crate::config::Cell;
use crate::record::{Curve, RequestRecord};
use crate::verdict::FailureCount;

#[derive(Default)]
pub struct Experience {
    failures: FailureCount,
    /// By cell, as are the next.
    concessions: BTreeMap<String, Concession>,
    prompt_sets: BTreeMap<String, u32>,
    curves: BTreeMap<String, Curve>,
}

impl Experience {
    /// Measures the cell in a form that the server accepts. `None` if finding that form warmed a
    /// cold cell's server.
    pub fn measure(
        &mut self,
        live: &LiveServer,
        cell: &Cell,
        profile: bool,
    ) -> Result<Option<Measured>> {
        // A fresh server gets the same prompts every time, and a used one new ones.
        let prompt_set =
            if live.server.startup_s().is_some() { 0 } else { self.new_prompt_set(cell) };
        loop {
            let form = self.accepted_form(cell);
            let (mut measured, curve) = measure(live, &form, prompt_set, profile)?;
            self.curves.extend(curve.map(|curve| (cell.id.clone(), curve)));
            if !self.learns_from(live, cell, &mut measured)? {
                return Ok(Some(measured));
            }
            if probes::is_cold(cell) {
                return Ok(None);
            }
        }
    }

    /// Counts what an earlier attempt at the run sent, so that resuming forgives no failure.
    pub fn recall(&mut self, cell: &Cell, requests: &[RequestRecord]) {
        if let Some(taken) = excuses::tally(requests).filter(|taken| taken.sent > 0) {
            self.failures.add(&cell.case, &cell.id, cell.failure_rate, taken);
            self.new_prompt_set(cell);
        }
    }

    /// The steps of the cell's last search for capacity.
    pub fn curve(&self, cell: &Cell) -> Option<Curve> {
        self.curves.get(&cell.id).cloned()
    }

    /// The first is that of a fresh server.
    pub(super) fn new_prompt_set(&mut self, cell: &Cell) -> u32 {
        let used = self.prompt_sets.entry(cell.id.clone()).or_default();
        std::mem::replace(used, *used + 1)
    }

    pub(super) fn accepted_form(&self, cell: &Cell) -> Cell {
        self.concessions.get(&cell.id).map_or_else(|| cell.clone(), |it| it.apply(cell))
    }

    /// Whether the cell was refused, and now has a form in which to measure it again.
    pub(super) fn learns_from(
        &mut self,
        live: &LiveServer,
        cell: &Cell,
        measured: &mut Measured,
    ) -> Result<bool> {
        if let Some(known) = self.concessions.get(&cell.id) {
            measured.warnings.push(known.note());
            return Ok(false);
        }
        let found = Concession::find(live, cell, &measured.requests)?;
        Ok(found.map(|found| self.concessions.insert(cell.id.clone(), found)).is_some())
    }

    /// Takes from the measurement the failures that its case allows. `place` says which server it was.
    pub fn excuse(
        &mut self,
        cell: &Cell,
        measured: &mut Measured,
        place: &str,
        can_repeat: bool,
    ) -> Option<Excuse> {
        excuses::review(&mut self.failures, cell, measured, place, can_repeat)
    }
}
