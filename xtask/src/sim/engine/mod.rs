//! What all requests share: the stages' slots, the noise, the counters and the request log.

mod generation;

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::Instant;

use super::audio::Voice;
use super::faults::Faults;
use super::kind::StageKind;
use super::pipeline::Pipeline;
use super::prometheus::Registry;
use super::timing::Work;
use super::trace::StageTrace;
use super::{Options, accounts};
use crate::console;
use generation::Generation;

const LARGEST_LEAK: usize = 1 << 30;

pub struct Engine {
    pub options: Options,
    pub faults: Faults,
    pub pipeline: Pipeline,
    /// The free slots of duplex mode.
    pub sessions: Arc<Semaphore>,
    voice: Voice,
    slots: BTreeMap<StageKind, Semaphore>,
    /// The noise of this start.
    slowness: f64,
    state: Mutex<State>,
}

struct State {
    random: ChaCha8Rng,
    log: Option<File>,
    registry: Registry,
    received: u64,
    first_arrival: Option<Instant>,
    /// The unfinished requests by number.
    open: BTreeMap<u64, Place>,
    warm_batches: HashSet<usize>,
    warm_sizes: HashSet<(u32, u32)>,
    leaked: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Running,
    /// For a slot of this stage.
    Queued(usize),
    /// Running, but shown as waiting: on the real speech route, this stage puts a stream back in
    /// its queue after each chunk.
    BetweenChunks(usize),
}

/// An HTTP request. A form's fields are held as JSON too.
pub struct Call {
    pub route: String,
    pub body: Value,
    pub arrived: Instant,
}

/// A request under way. Dropping it cancels the request.
pub struct Job {
    pub number: u64,
    pub events: UnboundedReceiver<Event>,
}

/// `Done`, `Failed` and `Cut` are each the last.
pub enum Event {
    Admitted,
    /// Comes just before the stage's last output.
    StageDone(StageTrace),
    Token {
        text: &'static str,
        last: bool,
    },
    Audio {
        pcm: Vec<u8>,
        last: bool,
        made: Instant,
    },
    Done,
    Failed(&'static str),
    Cut,
}

impl Engine {
    pub fn new(options: Options) -> Result<Arc<Self>> {
        let faults = Faults::parse(&options.fault)?;
        let pipeline = Pipeline::new(&options)?;
        let log = options.request_log.as_ref().map(|path| {
            let file = File::options().create(true).append(true).open(path);
            file.with_context(|| format!("cannot open the request log {}", path.display()))
        });
        let mut random = ChaCha8Rng::seed_from_u64(options.seed.unwrap_or_else(rand::random));
        let slowness = jitter(&mut random, options.noise);
        let state = Mutex::new(State {
            random,
            log: log.transpose()?,
            registry: Registry::default(),
            received: 0,
            first_arrival: None,
            open: BTreeMap::new(),
            warm_batches: HashSet::new(),
            warm_sizes: HashSet::new(),
            leaked: Vec::new(),
        });
        let semaphore = |slots: usize| Semaphore::new(slots.min(Semaphore::MAX_PERMITS));
        let slots = pipeline.stages.iter().map(|s| (s.kind, semaphore(s.slots))).collect();
        let sessions = Arc::new(semaphore(pipeline.max_sessions));
        let voice = Voice::new(options.sample_rate);
        Ok(Arc::new(Self { options, faults, pipeline, sessions, voice, slots, slowness, state }))
    }

    /// Starts a request, unless a fault makes it fail at once.
    pub fn submit(self: &Arc<Self>, call: &Call, work: &Work) -> Option<Job> {
        let mut state = self.state();
        let running = state.open.len() + 1;
        state.log(&call.route, &call.body, running);
        self.admit(state, call.arrived, work)
    }

    /// The same for a request that messages on a WebSocket have made, and which `log` has recorded.
    pub fn start(self: &Arc<Self>, work: &Work) -> Option<Job> {
        self.admit(self.state(), Instant::now(), work)
    }

    pub fn log(&self, route: &str, message: &Value) {
        let mut state = self.state();
        let running = state.open.len();
        state.log(route, message, running);
    }

    fn admit(
        self: &Arc<Self>,
        mut state: MutexGuard<State>,
        arrived: Instant,
        work: &Work,
    ) -> Option<Job> {
        state.received += 1;
        let number = state.received;
        if self.faults.die_after.is_some_and(|limit| number > limit) {
            console::tell("Simulated fault: the engine died");
            // The real server also exits with status 0 after its engine has died.
            std::process::exit(0);
        }
        let is_broken = self.faults.unhealthy_after.is_some_and(|limit| number > limit);
        if is_broken || self.faults.http_500.hits(number) {
            accounts::failure(&mut state.registry, "stage_error");
            return None;
        }
        state.leak(self.faults.leak_bytes);
        state.open.insert(number, Place::Running);
        let age = arrived - *state.first_arrival.get_or_insert(arrived);
        let drift = 1.0 + self.faults.drift_per_second * age.as_secs_f64();
        let slowness = self.slowness * drift * jitter(&mut state.random, self.options.noise);
        drop(state);

        let (client, events) = unbounded_channel();
        let (engine, mut work) = (self.clone(), work.clone());
        let runs_away = work.is_speech() && self.faults.runaway.hits(number);
        if runs_away {
            work.audio_frames = work.most_frames;
        }
        tokio::spawn(
            Generation { engine, number, work, runs_away, arrived, slowness, client }.run(),
        );
        Some(Job { number, events })
    }

    pub fn is_healthy(&self) -> bool {
        self.faults.unhealthy_after.is_none_or(|limit| self.state().received < limit)
    }

    pub fn received(&self) -> u64 {
        self.state().received
    }

    pub fn model(&self) -> &str {
        self.options.model.as_deref().unwrap_or("sim")
    }

    /// Why a request for this model is refused, if it is.
    pub fn unknown_model(&self, asked: Option<&str>) -> Option<String> {
        let (served, asked) = (self.options.model.as_deref()?, asked?);
        (served != asked).then(|| format!("The model `{asked}` does not exist."))
    }

    pub fn metrics(&self) -> String {
        let mut state = self.state();
        let State { registry, open, .. } = &mut *state;
        let count =
            |places: &[Place]| open.values().filter(|at| places.contains(at)).count() as f64;
        let running = count(&[Place::Running]);
        registry.set("num_requests_running", "", running);
        registry.set("num_requests_waiting", "", open.len() as f64 - running);
        for id in self.pipeline.stages.iter().map(|stage| stage.id) {
            let waiting = count(&[Place::Queued(id), Place::BetweenChunks(id)]);
            registry.set("stage_waiting_requests", &format!(r#",stage="{id}""#), waiting);
        }
        registry.render(self.model(), self.options.old_metrics_prefix)
    }

    /// How long a request stalls because something is cold.
    fn cold_stall(&self, number: u64, work: &Work) -> Duration {
        let mut state = self.state();
        // Counted in order of arrival, so that requests which arrive together skip no size.
        let batch = state.open.range(..=number).count();
        let is_new_batch = state.warm_batches.insert(batch);
        let is_new_size = work.canvas.is_some_and(|c| state.warm_sizes.insert((c.width, c.height)));
        self.faults.cold_shape * u32::from(is_new_batch || is_new_size)
            + self.faults.cold_start * u32::from(number == 1)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn running(&self) -> usize {
        self.open.values().filter(|place| !matches!(place, Place::Queued(_))).count()
    }

    fn log(&mut self, route: &str, body: &Value, running: usize) {
        let Some(file) = &mut self.log else { return };
        let line = json!({"route": route, "body": body, "running": running});
        // One write, so that servers which share a log do not mix their lines.
        if let Err(error) = file.write_all(format!("{line}\n").as_bytes()) {
            console::tell(&format!("cannot write the request log: {error}"));
        }
    }

    fn leak(&mut self, bytes: usize) {
        if bytes > 0 && (self.leaked.len() + 1) * bytes <= LARGEST_LEAK {
            // Pages of zeros would not count as resident.
            self.leaked.push(vec![1; bytes]);
        }
    }
}

fn jitter(random: &mut ChaCha8Rng, noise: f64) -> f64 {
    1.0 + noise * random.random_range(-1.0..=1.0)
}
