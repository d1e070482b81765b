//! One cell's turn on a server: what is measured, what of it stands, and what is saved.

use std::collections::BTreeMap;

use anyhow::Result;

use super::cell::{LiveServer, Measured};
use super::session::Session;
use super::silence::HangDetector;
use super::strict::Concession;
use super::{excuses, probes, progress};
use crate::config::Cell;
use crate::console;
use crate::record::Purpose;
use crate::server::Server;
use crate::verdict::FailureCount;

/// One start of a server.
pub struct Turn<'a> {
    pub server: &'a Server,
    pub number: u32,
    pub purpose: Purpose,
    pub silence: HangDetector,
}

/// What a build's earlier answers mean for its later ones.
#[derive(Default)]
pub struct Lessons {
    failures: FailureCount,
    /// By cell, as are the next.
    concessions: BTreeMap<String, Concession>,
    takes: BTreeMap<String, u32>,
}

impl Session {
    /// `false` when the cell is due again. That is for a fresh server, on which it gets the same
    /// prompts and finds none of them cached.
    pub fn take(&mut self, turn: &mut Turn, cell: &Cell) -> Result<bool> {
        let name = self.side(turn.purpose).name.clone();
        let mut lessons = self.lessons.remove(&name).unwrap_or_default();
        let measured = self.measure_accepted(turn, cell, &mut lessons);
        let stands = measured.and_then(|measured| match measured {
            Some(measured) => self.keep(turn, cell, measured, &mut lessons.failures),
            None => Ok(false),
        });
        self.lessons.insert(name, lessons);
        let stands = stands?;
        self.folder.save_manifest(&self.manifest)?;
        turn.server.check_healthy().map(|()| stands)
    }

    /// In a form that the server accepts. `None` if finding that form warmed a cold cell's server.
    fn measure_accepted(
        &self,
        turn: &mut Turn,
        cell: &Cell,
        lessons: &mut Lessons,
    ) -> Result<Option<Measured>> {
        let side = self.side(turn.purpose);
        let bench = LiveServer {
            server: turn.server,
            model: &side.plan.suite.model,
            secrets: &side.secrets(),
            check_stop: &|| self.check_stop(),
            is_gated: true,
        };
        let takes = lessons.takes.entry(cell.id.clone()).or_default();
        let prompt_set = if self.is_attached() { *takes } else { 0 };
        *takes += 1;
        if !lessons.concessions.contains_key(&cell.id) {
            let measured = turn.silence.unless_hung(cell, || bench.measure(cell, prompt_set))?;
            let Some(concession) = Concession::find(&bench, cell, &measured.requests)? else {
                return Ok(Some(measured));
            };
            lessons.concessions.insert(cell.id.clone(), concession);
            if probes::is_cold(cell) {
                return Ok(None);
            }
        }
        let concession = &lessons.concessions[&cell.id];
        let mut measured = turn
            .silence
            .unless_hung(cell, || bench.measure(&concession.apply(cell), prompt_set))?;
        measured.warnings.push(concession.note());
        Ok(Some(measured))
    }

    /// Saves the requests in any case, and the measurement if it stands.
    fn keep(
        &mut self,
        turn: &Turn,
        cell: &Cell,
        mut measured: Measured,
        failures: &mut FailureCount,
    ) -> Result<bool> {
        (measured.measurement.start, measured.measurement.purpose) = (turn.number, turn.purpose);
        console::tell(&progress::summary(cell, &measured.measurement));
        let place = format!("server {}, of {}", turn.number, self.side(turn.purpose).name);
        let excuse = excuses::review(failures, cell, &mut measured, &place);
        let Measured { measurement, requests, warnings } = measured;
        self.folder.save_requests(&measurement, &requests)?;
        excuse.iter().for_each(|excuse| self.warn(&excuse.note));
        if excuse.is_some_and(|excuse| excuse.again) {
            return Ok(false);
        }
        if let Some(info) = self.manifest.cells.iter_mut().find(|info| info.id == cell.id) {
            info.audio_format =
                info.audio_format.or(requests.iter().find_map(|r| r.response.audio_format));
        }
        self.manifest.measurements.push(measurement);
        warnings.iter().for_each(|warning| self.warn(warning));
        Ok(true)
    }
}
