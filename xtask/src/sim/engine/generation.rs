//! One request's way through the stages: its plan, played against the clock.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::SemaphorePermit;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::{Instant, sleep, sleep_until};

use super::{Engine, Event};
use crate::sim::pipeline::Role;
use crate::sim::timing::{self, Step, Work};
use crate::sim::trace::StageTrace;
use crate::sim::{accounts, tokenizer};

/// Lets the output before a failure reach the client first.
const FAILURE_DELAY: Duration = Duration::from_millis(30);
const TRICKLE_PAUSE: Duration = Duration::from_millis(50);

pub struct Generation {
    pub engine: Arc<Engine>,
    pub number: u64,
    pub work: Work,
    pub arrived: Instant,
    /// This request's noise and drift.
    pub slowness: f64,
    pub client: UnboundedSender<Event>,
}

impl Generation {
    /// Settles the counters before the last event, so a scrape after a response includes it.
    pub async fn run(self) {
        let outcome = tokio::select! {
            outcome = self.generate() => Some(outcome),
            () = self.client.closed(), if !self.engine.faults.ignore_cancel => None,
        };
        let mut state = self.engine.state();
        state.open.remove(&self.number);
        let registry = &mut state.registry;
        match outcome {
            None => accounts::abort(registry),
            Some(Err(failure)) => {
                accounts::failure(registry);
                self.send(failure);
            }
            Some(Ok(stages)) => {
                accounts::success(registry, &self.work, &stages);
                if let Some(stage) = stages.iter().find(|stage| stage.role == Role::Code2Wav) {
                    if stage.units() == 0 || self.engine.faults.skipped_audio.hits(self.number) {
                        accounts::skipped_audio(registry, stage);
                    } else {
                        accounts::audio(registry, stage, self.engine.options.sample_rate);
                    }
                }
                self.send(Event::Done);
            }
        }
    }

    async fn generate(&self) -> Result<Vec<StageTrace>, Event> {
        let faults = &self.engine.faults;
        let steps = timing::plan(&self.engine.pipeline, &self.work);
        let (mut stages, _slots) = self.queue(&steps).await;
        let cold = self.engine.admit(self.number, &self.work);
        self.send(Event::Admitted);
        if faults.hang.hits(self.number) || faults.hang_after.is_some_and(|n| self.number > n) {
            std::future::pending::<()>().await;
        }

        // Each step is due a set time after the last was due, however late that one really left.
        let mut due_ms = stages.iter().map(|stage| stage.queued_ms).sum::<f64>() + ms(cold);
        let mut planned_ms = 0.0;
        let mut units_done = [0; Role::ALL.len()];
        let first_audio = steps.iter().position(|step| step.role == Role::Code2Wav);
        let midway = first_audio.unwrap_or((steps.len() - 1) / 2);
        for (index, step) in steps.iter().enumerate() {
            let batching = timing::batch_slowness(self.engine.state().running());
            due_ms += (step.at_ms - planned_ms) * self.slowness * batching;
            planned_ms = step.at_ms;
            // Nobody sees the talker's frames, so there is no need to wake for them.
            if step.role != Role::Talker || step.ends_stage {
                self.wait_until(due_ms).await;
            }
            self.note(step, due_ms, &mut stages);
            while index == midway && faults.trickle.hits(self.number) {
                self.emit(&Step { units: 1, ends_stage: false, ..*step }, 0);
                sleep(TRICKLE_PAUSE).await;
            }
            self.emit(step, units_done[step.role as usize]);
            units_done[step.role as usize] += step.units;
            if index == midway {
                due_ms += ms(self.misbehave().await?);
            }
        }
        self.wait_until(due_ms).await;
        Ok(stages)
    }

    /// Takes a slot in each stage that the request needs, first come first served.
    async fn queue(&self, steps: &[Step]) -> (Vec<StageTrace>, Vec<SemaphorePermit<'_>>) {
        let (mut traces, mut slots) = (Vec::new(), Vec::new());
        let mut since = self.arrived;
        let stages = self.engine.pipeline.stages.iter();
        for stage in stages.filter(|stage| steps.iter().any(|step| step.role == stage.role)) {
            let (id, role) = (stage.id, stage.role);
            let semaphore = &self.engine.slots[&role];
            let mut queued_ms = 0.0;
            if let Ok(slot) = semaphore.try_acquire() {
                slots.push(slot);
            } else {
                self.engine.state().open.insert(self.number, Some(id));
                slots.extend(semaphore.acquire().await);
                let now = Instant::now();
                queued_ms = ms(now - std::mem::replace(&mut since, now));
            }
            traces.push(StageTrace { id, role, queued_ms, submitted_ms: 0.0, outputs: Vec::new() });
        }
        (traces, slots)
    }

    fn note(&self, step: &Step, due_ms: f64, stages: &mut [StageTrace]) {
        let mut stages = stages.iter_mut().skip_while(|stage| stage.role != step.role);
        let Some(stage) = stages.next() else { return };
        let units = match step.role {
            Role::Code2Wav if self.engine.faults.no_audio.hits(self.number) => 0,
            Role::Code2Wav => step.units * self.engine.voice.samples_per_frame(),
            _ => step.units,
        };
        stage.outputs.push((due_ms, units));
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
        match step.role {
            Role::Thinker if step.units > 0 => {
                self.send(Event::Token { text: tokenizer::reply_token(units_done), last });
            }
            Role::Code2Wav if !faults.no_audio.hits(self.number) => {
                let mut pcm = self.engine.voice.pcm(units_done..units_done + step.units);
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
            Event::Failed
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
