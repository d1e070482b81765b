//! What a build's earlier answers mean for its later ones.

use std::collections::BTreeMap;

use anyhow::Result;

use super::cell::measure;
use super::excuses::{self, Excuse};
use super::strict::Concession;
use super::{LiveServer, Measured, probes};
use crate::config::Cell;
use crate::verdict::FailureCount;

#[derive(Default)]
pub struct Experience {
    failures: FailureCount,
    /// By cell, as is the next.
    concessions: BTreeMap<String, Concession>,
    times_measured: BTreeMap<String, u32>,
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
        let times = self.times_measured.entry(cell.id.clone()).or_default();
        // A fresh server gets the same prompts every time, and a used one new ones.
        let prompt_set = if live.server.startup_s().is_some() { 0 } else { *times };
        *times += 1;
        if !self.concessions.contains_key(&cell.id) {
            let measured = measure(live, cell, prompt_set, profile)?;
            let Some(concession) = Concession::find(live, cell, &measured.requests)? else {
                return Ok(Some(measured));
            };
            self.concessions.insert(cell.id.clone(), concession);
            if probes::is_cold(cell) {
                return Ok(None);
            }
        }
        let concession = &self.concessions[&cell.id];
        let mut measured = measure(live, &concession.apply(cell), prompt_set, profile)?;
        measured.warnings.push(concession.note());
        Ok(Some(measured))
    }

    /// Takes from the measurement the failures that its case allows. `place` says which server it was.
    pub fn excuse(&mut self, cell: &Cell, measured: &mut Measured, place: &str) -> Option<Excuse> {
        excuses::review(&mut self.failures, cell, measured, place)
    }
}
