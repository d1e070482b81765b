//! One start of a server: the cells that it measures, what of them stands, and what is saved.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Error, Result};
use jiff::Timestamp;

use super::Session;
use super::build::Build;
use super::scoring::{self, Unscored};
use crate::config::Cell;
use crate::console::{self, Meter};
use crate::interrupt::{self, OutOfBudget};
use crate::measure::{HangDetector, LiveServer, Measured, probes};
use crate::metrics::{CELL_TIME, Metric};
use crate::publish::job::Group;
use crate::record::{Measurement, Method, Purpose, RequestRecord, Spool, Start};
use crate::report::figures;
use crate::server::{Launch, Server};

pub struct Running<'a> {
    pub build: &'a Build,
    pub server: Server,
    pub number: u32,
    pub purpose: Purpose,
    pub hang: HangDetector,
    pub spool: Arc<Spool>,
}

impl Session {
    /// Measures the cells on as few fresh servers as they allow, or on the one attached to.
    pub fn measure(&mut self, build: &Build, cells: &[String], purpose: Purpose) -> Result<()> {
        let mut due = self.cells_named(cells);
        while !due.is_empty() {
            for cells in probes::by_server(std::mem::take(&mut due)) {
                due.extend(self.measure_on_one_server(build, cells, purpose)?);
            }
        }
        Ok(())
    }

    pub(super) fn cells_named(&self, ids: &[String]) -> Vec<Cell> {
        let (wanted, all) = (BTreeSet::from_iter(ids), &self.candidate.plan.suite.cells);
        all.iter().filter(|cell| wanted.contains(&cell.id)).cloned().collect()
    }

    /// Returns the cells that are due again.
    fn measure_on_one_server(
        &mut self,
        build: &Build,
        cells: Vec<Cell>,
        purpose: Purpose,
    ) -> Result<Vec<Cell>> {
        self.budget.check()?;
        let number = self.manifest.starts.len() as u32 + 1;
        let why = match purpose {
            _ if build.commit.is_some() => &build.name,
            Purpose::Candidate | Purpose::Base => &build.name,
            Purpose::Screen if cells.len() < self.manifest.cells.len() => "some cells",
            Purpose::Screen => "all cells",
            Purpose::Repeat => "suspect cells again",
        };
        let _group = Group::open(&format!("Server {number}, {why}"));
        let mut running = self.start(build, purpose, why, |_| {})?;
        let mut take = |cell: Cell| Ok((!self.take(&mut running, &cell)?).then_some(cell));
        let again: Result<_> =
            cells.into_iter().filter_map(|cell| take(cell).transpose()).collect();
        self.stop([running], again.as_ref().err());
        again.and_then(|again| self.score_speech().map(|()| again))
    }

    /// `place` may change where the server runs.
    pub(super) fn start<'a>(
        &mut self,
        build: &'a Build,
        purpose: Purpose,
        why: &str,
        place: impl FnOnce(&mut Launch),
    ) -> Result<Running<'a>> {
        let (number, started) = (self.manifest.starts.len() as u32 + 1, Timestamp::now());
        let (began, spool) = (Instant::now(), Spool::in_folder(self.folder.path())?);
        let server = self.launch(build, number, why, place)?;
        let start = Start { number, started, base: purpose == Purpose::Base, ..Start::default() };
        self.note_start(build, &server, start);
        self.add_overhead(began);
        self.outlook.started(began.elapsed().as_secs_f64());
        Ok(Running { build, server, number, purpose, hang: HangDetector::default(), spool })
    }

    /// `error` is what ended their work early.
    pub(super) fn stop<const N: usize>(&mut self, all: [Running; N], error: Option<&Error>) {
        let began = Instant::now();
        let broke = error.is_some_and(|it| !it.is::<OutOfBudget>()) && interrupt::check().is_ok();
        let servers = all.map(|Running { server, number, .. }| {
            let (peak, start) =
                (server.peak_memory(), &mut self.manifest.starts[number as usize - 1]);
            (start.peak_gpu_memory_mb, start.peak_host_memory_mb) = (peak.gpu_mb, peak.host_mb);
            start.broke = broke;
            server
        });
        // Together, since a cancelled job has only seconds.
        let warnings = std::thread::scope(|scope| {
            let stopping = servers.map(|server| scope.spawn(|| server.stop()));
            stopping.map(|thread| thread.join().expect("stopping does not panic"))
        });
        warnings.concat().iter().for_each(|warning| self.warn(warning));
        self.add_overhead(began);
    }

    /// Charges the latest start with the time since then.
    pub(super) fn add_overhead(&mut self, since: Instant) {
        if let Some(start) = self.manifest.starts.last_mut() {
            *start.overhead_s.get_or_insert(0.0) += since.elapsed().as_secs_f64();
        }
    }

    fn launch(
        &self,
        build: &Build,
        number: u32,
        why: &str,
        place: impl FnOnce(&mut Launch),
    ) -> Result<Server> {
        if let Some(target) = &self.attached {
            console::tell(&format!("Pass {number}, {why}, on {}", target.url()));
            return Server::attach(target.clone(), &build.plan.suite.model);
        }
        let log = self.folder.log(&format!("server-{number:02}"));
        let meter = Meter::waiting(&format!("Server {number}, {why}: starting"));
        let mut launch = build.launch(log, &self.gpus, self.budget);
        place(&mut launch);
        let server = Server::start(&launch);
        drop(meter);
        let server = server.map_err(|error| build.blame(error))?;
        let ready_in = figures::optional(server.startup_s(), "s");
        console::tell(&format!("Server {number}, {why}: ready in {ready_in}"));
        Ok(server)
    }

    fn note_start(&mut self, build: &Build, server: &Server, start: Start) {
        let (loaded, manifest) = (server.memory_after_load(), &mut self.manifest);
        let setup = manifest
            .base
            .as_mut()
            .filter(|_| start.base)
            .map_or(&mut manifest.setup, |base| &mut base.setup);
        setup.server_version = server.version();
        manifest.simulated |= server.is_simulated();
        manifest.starts.push(Start {
            commit: build.commit.clone(),
            startup_s: server.startup_s(),
            loaded_gpu_memory_mb: loaded.gpu_mb,
            loaded_host_memory_mb: loaded.host_mb,
            ..start
        });
    }

    /// `false` when the cell is due again. That is for a fresh server, on which it gets the same
    /// prompts and finds none of them cached.
    pub(super) fn take(&mut self, running: &mut Running, cell: &Cell) -> Result<bool> {
        let (build, budget, began) = (running.build, self.budget, Instant::now());
        let live = LiveServer {
            server: &running.server,
            model: &build.plan.suite.model,
            check_stop: &|| budget.check(),
            is_gated: true,
            recorder: scoring::recorder(&running.spool, cell),
        };
        let mut measured = match running.hang.failure_of(cell) {
            None => self
                .experience
                .entry(build.name.clone())
                .or_default()
                .measure(&live, cell, false)
                .map_err(|error| build.blame(error))?,
            not_sent => not_sent,
        };
        scoring::check_kept(cell, live.recorder.as_deref())?;
        if let Some(measured) = &mut measured {
            running.hang.observe(measured);
            let seconds = began.elapsed().as_secs_f64();
            measured.measurement.values.insert(CELL_TIME.to_owned(), seconds);
            self.outlook.timed(&cell.id, seconds);
        }
        let stands =
            measured.map_or(Ok(false), |measured| self.keep(running, cell, measured, true))?;
        self.folder.save_progress(&self.manifest, &mut self.saved)?;
        running.server.check_healthy().map(|()| stands).map_err(|error| build.blame(error))
    }

    /// Saves the requests in any case, and keeps the measurement if it stands.
    pub(super) fn keep(
        &mut self,
        running: &Running,
        cell: &Cell,
        mut measured: Measured,
        can_repeat: bool,
    ) -> Result<bool> {
        let Running { build, number, purpose, .. } = *running;
        (measured.measurement.start, measured.measurement.purpose) = (number, purpose);
        let summary = summary(cell, &measured.measurement, self.manifest.procedure);
        console::tell(&format!("{summary}  [{}]", self.outlook.measured(&cell.id)));
        let place = format!("server {number}, of {}", build.name);
        let excuse = self.experience.entry(build.name.clone()).or_default().excuse(
            cell,
            &mut measured,
            &place,
            can_repeat,
        );
        let Measured { mut measurement, requests, warnings, .. } = measured;
        self.folder.save_requests(&measurement, &requests)?;
        self.folder.save_warm_up_audio(&measurement, &requests)?;
        excuse.iter().for_each(|excuse| self.warn(&excuse.note));
        if excuse.is_some_and(|excuse| excuse.again) {
            return Ok(false);
        }
        if let Some(info) = self.manifest.cells.iter_mut().find(|info| info.id == cell.id) {
            info.audio_format =
                info.audio_format.or(requests.iter().find_map(|r| r.response.audio_format));
            let spoken = requests.iter().find_map(|r| Some(r.response.session.as_ref()?.protocol));
            let mismatch = spoken.and_then(|spoken| info.note_protocol(spoken));
            measurement.distortion = mismatch.or(measurement.distortion);
            let curve = self.experience[&build.name].curve(cell);
            *(if purpose == Purpose::Base { &mut info.base_curve } else { &mut info.curve }) =
                curve;
        }
        warnings.iter().for_each(|warning| self.warn(warning));
        match scoring::is_transcribed(cell) && measurement.failures.is_empty() {
            true => self.unscored.push(Unscored { cell: cell.clone(), measurement, requests }),
            false => self.admit(measurement, requests)?,
        }
        Ok(true)
    }

    /// Makes a whole measurement part of the run.
    pub(super) fn admit(
        &mut self,
        measurement: Measurement,
        requests: Vec<RequestRecord>,
    ) -> Result<()> {
        let excerpts = self.excerpts.entry(measurement.cell.clone()).or_default();
        let saved = excerpts.renew(&self.folder, &measurement, requests);
        self.manifest.measurements.push(measurement);
        saved
    }
}

/// The line that stays once a cell is measured.
fn summary(cell: &Cell, measurement: &Measurement, method: Method) -> String {
    let failed: u32 = measurement.failures.iter().map(|failure| failure.requests).sum();
    let mut parts = vec![format!("{} ok", measurement.completed)];
    parts.extend((failed > 0).then(|| format!("{failed} failed")));
    let figure = |metric: &Metric| {
        let value = measurement.values.get(&metric.name)?;
        Some(format!("{} {}", metric.name, figures::value(*value, &metric.unit)))
    };
    let of_probe = crate::metrics::of_probe(cell.workload.outputs());
    let metrics = of_probe.iter().chain(cell.policy.rules.iter().map(|rule| &rule.metric));
    parts.extend(metrics.filter_map(figure).take(2));
    let side = match (method, measurement.purpose) {
        (Method::Interleave, Purpose::Base) => ", base",
        (Method::Interleave, Purpose::Candidate) => ", candidate",
        _ => "",
    };
    format!("  {}{side}: {}", console::one_line(&cell.id), parts.join(", "))
}
