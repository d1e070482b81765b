//! Scoring speech between server starts, when the transcriber can disturb no measurement.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::Session;
use crate::config::{Cell, TranscriberSpec};
use crate::console::{self, Meter};
use crate::http::Target;
use crate::metrics::{CELL_TIME, Score};
use crate::record::{Measurement, Phase, Purpose, Recorder, RequestRecord, Spool};
use crate::report::figures;
use crate::score::Transcriber;
use crate::secrets;
use crate::server::Server;

/// What one measurement may keep on disk: all its requests if it is scored, and else enough to
/// find some for listening.
const SCORED_BYTES: u64 = 1 << 30;
const UNSCORED: (u32, u64) = (34, 64 << 20);

/// A measurement that joins the run only once it has its score, so that none can pass without.
pub struct Unscored {
    pub cell: Cell,
    pub measurement: Measurement,
    pub requests: Vec<RequestRecord>,
}

pub fn recorder(spool: &Arc<Spool>, cell: &Cell) -> Option<Arc<Recorder>> {
    let (requests, bytes) = if is_transcribed(cell) { (u32::MAX, SCORED_BYTES) } else { UNSCORED };
    cell.workload.outputs().audio.then(|| Recorder::new(spool, requests, bytes))
}

pub fn is_transcribed(cell: &Cell) -> bool {
    cell.workload.score == Some(Score::Wer)
}

/// Fails if a cell that is scored has lost some of its audio.
pub fn check_kept(cell: &Cell, recorder: Option<&Recorder>) -> Result<()> {
    match recorder.filter(|_| is_transcribed(cell)).and_then(Recorder::problem) {
        Some(problem) => bail!("cannot keep the audio of `{}` for scoring: {problem}", cell.id),
        None => Ok(()),
    }
}

impl Session {
    /// A transcriber that is missing is better found before the model has loaded.
    pub(super) fn check_transcriber(&self) -> Result<()> {
        let spec = self.candidate.plan.suite.transcriber_in_use().filter(|spec| spec.url.is_some());
        spec.map_or(Ok(()), |spec| self.open_transcriber(spec).map(drop)).context("the transcriber")
    }

    /// For when no server of the gate's is running.
    pub(super) fn score_speech(&mut self) -> Result<()> {
        let (waiting, candidate, budget) =
            (std::mem::take(&mut self.unscored), self.candidate.clone(), self.budget);
        if waiting.is_empty() {
            return Ok(());
        }
        let spec =
            candidate.plan.suite.transcriber.as_ref().context("there is no `transcriber`")?;
        let began = Instant::now();
        let server = self.open_transcriber(spec).context("the transcriber")?;
        self.add_overhead(began);
        let is_real = !self.manifest.simulated;
        ensure!(
            !(is_real && server.is_simulated()),
            "the transcriber is the simulator, which cannot hear real speech"
        );
        let transcriber = Transcriber { server: &server, spec, check_stop: &|| budget.check() };
        let work = waiting.into_iter().try_for_each(|unscored| self.score(&transcriber, unscored));
        let began = Instant::now();
        server.stop().iter().for_each(|warning| self.warn(warning));
        self.add_overhead(began);
        work
    }

    fn open_transcriber(&self, spec: &TranscriberSpec) -> Result<Server> {
        let variable = |name: &String| spec.env.get(name).cloned().or(std::env::var(name).ok());
        let key = spec.api_key_env.as_ref().and_then(variable).filter(|key| !key.trim().is_empty());
        key.iter().for_each(|key| secrets::learn(key));
        if let Some(url) = &spec.url {
            let target =
                key.iter().try_fold(Target::parse(url)?, |it, key| it.with_api_key(key))?;
            return Server::reach(target, Duration::ZERO);
        }
        let _meter = Meter::waiting("Transcriber: starting");
        let log = self.folder.log(&format!("transcriber-{:02}", self.manifest.starts.len()));
        let launch = self.candidate.launch(log, &self.gpus, self.budget);
        Server::start(&self.candidate.as_transcriber(launch, spec, key))
    }

    fn score(&mut self, transcriber: &Transcriber, unscored: Unscored) -> Result<()> {
        let Unscored { cell, mut measurement, mut requests } = unscored;
        let began = Instant::now();
        let side = if measurement.purpose == Purpose::Base { ", base" } else { "" };
        let mut meter = Meter::requests(
            &format!("{}{side}, transcribing", cell.id),
            measurement.completed as usize,
        );
        let timed =
            requests.iter_mut().filter(|it| it.phase == Phase::Measured && it.failure().is_none());
        for (done, RequestRecord { index, response, .. }) in timed.enumerate() {
            meter.set(done);
            let scored = transcriber.score(response);
            let scored = scored
                .with_context(|| format!("cannot transcribe request {index} of `{}`", cell.id))?;
            response.score = Some(Box::new(scored));
        }
        drop(meter);
        let whole_time = measurement.values.entry(CELL_TIME.to_owned());
        whole_time.and_modify(|seconds| *seconds += began.elapsed().as_secs_f64());
        measurement.values.extend(Score::Wer.values(&requests));
        cell.policy.derive(&mut measurement.values);
        let rate = figures::optional(measurement.values.get(Score::Wer.name()).copied(), "");
        console::tell(&format!("  {}{side}: wer {rate}", console::one_line(&cell.id)));
        self.folder.save_requests(&measurement, &requests)?;
        self.admit(measurement, requests)?;
        self.folder.save_progress(&self.manifest, &mut self.saved)
    }
}
