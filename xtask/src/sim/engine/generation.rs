//! One request's way through the stages: its plan, played against the clock.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::SemaphorePermit;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Engine, Event, Place};
use crate::console;
use crate::sim::accounts::{self, End};
use crate::sim::faults::{FAILURE, RUNAWAY};
use crate::sim::kind::StageKind;
use crate::sim::timing::{self, Step, Work};
use crate::sim::tokenizer;
use crate::sim::trace::StageTrace;

/// Lets the output before a failure reach the client first.
const FAILURE_DELAY: Duration = Duration::from_millis(30);
const TRICKLE_PAUSE: Duration = Duration::from_millis(50);

pub struct Generation {
    pub engine: Arc<Engine>,
    pub number: u64,
    pub work: Work,
    pub runs_away: bool,
    pub arrived: Instant,
    /// This request's noise and drift.
    pub slowness: f64,
    pub client: UnboundedSender<Event>,
}

impl Generation {
    /// Settles the counters before the last event, so a scrape after a response includes it.
    pub async fn run(self) {
        let steps = timing::plan(&self.engine.pipeline, &self.work);
        let all = self.engine.pipeline.stages.iter();
        let needed = all.filter(|stage| steps.iter().any(|step| step.kind == stage.kind));
        let mut stages: Vec<_> =
            needed.map(|stage| StageTrace::new(stage.id, stage.kind)).collect();
        let (end, last) = tokio::select! {
            outcome = self.generate(&steps, &mut stages) => match outcome {
                Ok(()) if self.runs_away => (End::Runaway, Event::Failed(RUNAWAY)),
                Ok(()) => (End::Success, Event::Done),
                Err(failure) => (End::StageFailed, failure),
            },
            () = self.client.closed(), if !self.engine.faults.ignore_cancel => (End::ClientLeft, Event::Cut),
        };
        self.settle(&stages, end);
        if let Event::Failed(why) = last {
            // As Python ends a traceback, which is all that the real server says of a raw stream.
            console::tell(&format!("RuntimeError: {why}"));
        }
        self.send(last);
    }

    fn settle(&self, stages: &[StageTrace], end: End) {
        let mut state = self.engine.state();
        state.open.remove(&self.number);
        let registry = &mut state.registry;
        accounts::request(registry, &self.work, stages, end);
        let Some(stage) = stages.last().filter(|s| s.kind == StageKind::Code2Wav && s.has_ended)
        else {
            return;
        };
        if stage.units() == 0 || self.engine.faults.skipped_audio.hits(self.number) {
            accounts::skipped_audio(registry, stage);
        } else {
            accounts::audio(registry, &self.work, stage, self.engine.options.sample_rate);
        }
    }

    async fn generate(&self, steps: &[Step], stages: &mut [StageTrace]) -> Result<(), Event> {
        let faults = &self.engine.faults;
        // Each step is due a set time after the last was due, however late that one really left.
        let mut due_ms = 0.0;
        let mut slots = vec![self.enter(&mut stages[0], &mut due_ms).await];
        due_ms += ms(self.engine.cold_stall(self.number, &self.work));
        self.send(Event::Admitted);
        if faults.hang.hits(self.number) || faults.hang_after.is_some_and(|n| self.number > n) {
            for stage in &mut stages[1..] {
                slots.push(self.enter(stage, &mut due_ms).await);
            }
            std::future::pending::<()>().await;
        }

        let mut planned_ms = 0.0;
        let mut units_done = [0; StageKind::ALL.len()];
        let first_audio = steps.iter().position(|step| step.kind == StageKind::Code2Wav);
        let midway = first_audio.unwrap_or((steps.len() - 1) / 2);
        for (index, step) in steps.iter().enumerate() {
            if let Some(next) = stages.get_mut(slots.len()).filter(|next| next.kind == step.kind) {
                slots.push(self.enter(next, &mut due_ms).await);
            }
            let batching = timing::batch_slowness(self.engine.state().running());
            due_ms += (step.at_ms - planned_ms) * self.slowness * batching;
            planned_ms = step.at_ms;
            // Nobody sees the talker's frames, so there is no need to wake for them.
            if step.kind != StageKind::Talker || step.ends_stage {
                self.wait_until(due_ms).await;
            }
            self.note(step, due_ms, stages);
            while index == midway && faults.trickle.hits(self.number) {
                self.emit(&Step { units: 1, ends_stage: false, ..*step }, 0);
                sleep(TRICKLE_PAUSE).await;
            }
            self.emit(step, units_done[step.kind as usize]);
            units_done[step.kind as usize] += step.units;
            if index == midway {
                due_ms += ms(self.misbehave().await?);
            }
        }
        self.wait_until(due_ms).await;
        if self.runs_away {
            sleep(FAILURE_DELAY).await;
        }
        Ok(())
    }

    /// Takes a slot in a stage, first come first served. A wait for it moves `due_ms`.
    async fn enter(&self, stage: &mut StageTrace, due_ms: &mut f64) -> Option<SemaphorePermit<'_>> {
        let semaphore = &self.engine.slots[&stage.kind];
        if let Ok(slot) = semaphore.try_acquire() {
            return Some(slot);
        }
        self.move_to(Place::Queued(stage.id));
        let slot = semaphore.acquire().await.ok();
        self.move_to(Place::Running);
        stage.queued_ms = (ms(self.arrived.elapsed()) - *due_ms).max(0.0);
        *due_ms += stage.queued_ms;
        slot
    }

    fn move_to(&self, place: Place) {
        self.engine.state().open.insert(self.number, place);
    }

    fn note(&self, step: &Step, due_ms: f64, stages: &mut [StageTrace]) {
        let mut stages = stages.iter_mut().skip_while(|stage| stage.kind != step.kind);
        let Some(stage) = stages.next() else { return };
        let units = match step.kind {
            StageKind::Code2Wav if self.engine.faults.no_audio.hits(self.number) => 0,
            StageKind::Code2Wav => step.units * self.engine.voice.samples_per_frame(),
            _ => step.units,
        };
        stage.outputs.push((due_ms, units));
        stage.has_ended = step.ends_stage;
        if step.kind == StageKind::Code2Wav && self.work.is_speech() {
            self.move_to(Place::BetweenChunks(stage.id));
        }
        if step.ends_stage {
            self.send(Event::StageDone(stage.clone()));
            // With chunking, every stage is handed the request as it arrives.
            if let Some(next) = stages.next().filter(|_| !self.engine.pipeline.async_chunk) {
                next.submitted_ms = due_ms;
            }
        }
    }

    fn emit(&self, step: &Step, units_done: usize) {
        let (faults, last) = (&self.engine.faults, step.ends_stage);
        match step.kind {
            StageKind::Thinker if step.units > 0 => {
                self.send(Event::Token { text: tokenizer::reply_token(units_done), last });
            }
            StageKind::Code2Wav if !faults.no_audio.hits(self.number) => {
                let mut pcm =
                    self.engine.voice.pcm(&self.work.spoken, units_done..units_done + step.units);
                if faults.silent_audio.hits(self.number) {
                    pcm = vec![0; pcm.len()];
                }
                if last && faults.torn_frame.hits(self.number) {
                    pcm.pop();
                }
                self.send(Event::Audio { pcm, last, made: Instant::now() });
            }
            _ => {}
        }
    }

    /// The faults that strike in mid-stream: a failure, or else the length of a stall.
    async fn misbehave(&self) -> Result<Duration, Event> {
        let faults = &self.engine.faults;
        let failure = if faults.error_event.hits(self.number) {
            Event::Failed(FAILURE)
        } else if faults.cut_stream.hits(self.number) {
            Event::Cut
        } else {
            return Ok(faults.stall_length * u32::from(faults.stall.hits(self.number)));
        };
        sleep(FAILURE_DELAY).await;
        Err(failure)
    }

    async fn wait_until(&self, due_ms: f64) {
        // Extreme factors multiplied together must not overflow the clock.
        let due = self.arrived + Duration::from_secs_f64((due_ms / 1e3).min(1e9));
        if due > Instant::now() {
            sleep_until(due).await;
        }
    }

    /// Whether a client that has left stops the request is for `run` to decide.
    fn send(&self, event: Event) {
        let _ = self.client.send(event);
    }
}

fn ms(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1e3
}
