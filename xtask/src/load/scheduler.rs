//! Sends one phase's requests, each when it is due and has a free slot.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use super::exchange::{self, Connection, Reading, elapsed_ms};
use super::http::{Target, block_on};
use super::kept::Kept;
use crate::config::Cell;
use crate::protocol::{self, Body};
use crate::record::{Phase, RequestRecord};
use crate::workload::Script;

const WATCH_EVERY: Duration = Duration::from_millis(50);
/// How many requests of a warm-up keep their audio.
const RECORDED: u32 = 2;
/// What a timed phase keeps of its records, counted in chunks.
const MOST_KEPT: usize = 2_000_000;

pub struct Job<'a> {
    pub target: &'a Target,
    pub model: &'a str,
    pub cell: &'a Cell,
    pub script: &'a Script,
    pub manner: Manner,
}

/// How a script is played.
#[derive(Debug, Clone, Copy, Default)]
pub struct Manner {
    pub stop: Stop,
    pub reading: Reading,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stop {
    /// When each prompt has been sent once.
    #[default]
    AtEnd,
    /// After this long, or at the first failure, which settles the cell. A closed loop goes round
    /// its prompts; an open loop's schedule is already this long.
    After(Duration),
}

pub struct Sent {
    /// In the order sent: all of them, unless a timed phase outgrew its memory.
    pub records: Vec<RequestRecord>,
    /// Streams that were left unfinished. Dropping them is what cancels their requests.
    pub unfinished: Vec<Connection>,
}

/// Called often with the number of requests answered. An error abandons the phase.
pub type Watch<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

pub fn run(job: &Job, watch: Watch) -> Result<Sent> {
    allow_many_connections();
    let body = |prompt| protocol::body(job.model, &job.cell.workload, prompt);
    let bodies: Vec<Body> = job.script.prompts.iter().map(body).collect();
    block_on(async {
        let (done, mut answers) = mpsc::unbounded_channel();
        // On a worker of its own, so that a slow `watch` never delays a request. Dropping the set
        // cancels the dispatcher and with it every request in flight.
        let mut dispatcher = JoinSet::new();
        let shared = Arc::new((job.target.clone(), job.cell.clone()));
        dispatcher.spawn(dispatch(shared, job.script.clone(), job.manner, bodies, done));
        let is_timed = job.manner.stop != Stop::AtEnd;
        let mut kept = Kept::new(if is_timed { MOST_KEPT } else { usize::MAX });
        let (mut answered, mut unfinished) = (0, Vec::new());
        let mut ticks = tokio::time::interval(WATCH_EVERY);
        loop {
            tokio::select! {
                _ = ticks.tick() => watch(answered)?,
                answer = answers.recv() => {
                    let Some((record, connection)) = answer else { break };
                    answered += 1;
                    kept.push(record);
                    unfinished.extend(connection);
                }
            }
        }
        let sent = dispatcher.join_next().await.context("the load generator never started")??;
        ensure!(answered == sent, "the load generator lost requests");
        Ok(Sent { records: kept.into_records(), unfinished })
    })
}

/// Returns how many requests it sent.
async fn dispatch(
    shared: Arc<(Target, Cell)>,
    script: Script,
    Manner { stop, reading }: Manner,
    bodies: Vec<Body>,
    done: mpsc::UnboundedSender<(RequestRecord, Option<Connection>)>,
) -> usize {
    let slots = Arc::new(Semaphore::new(script.concurrency.map_or(bodies.len(), |n| n as usize)));
    let (most, limit) = match (stop, &script.arrivals) {
        (Stop::After(limit), None) => (u32::MAX, limit),
        _ => (bodies.len() as u32, Duration::MAX),
    };
    let (mut in_flight, mut count) = (JoinSet::new(), 0);
    let began = Instant::now();
    for (index, body) in (0..most).zip(bodies.iter().cycle().cloned()) {
        let due = script.arrivals.as_ref().map(|arrivals| arrivals[index as usize]);
        if let Some(due) = due {
            tokio::time::sleep_until((began + due).into()).await;
        }
        let slot = slots.clone().acquire_owned().await;
        let Some(slot) = slot.ok().filter(|_| began.elapsed() < limit) else { break };
        let (shared, done, phase) = (shared.clone(), done.clone(), script.phase);
        let keeps_audio = matches!(phase, Phase::Warmup | Phase::Cold) && index < RECORDED;
        count += 1;
        let prompt = &script.prompts[index as usize % script.prompts.len()];
        let (subtask, prompt_tokens) = (prompt.subtask.clone(), prompt.tokens);
        in_flight.spawn(async move {
            // As upstream does, the clock starts once the slot is won, and before connecting.
            let (sent_ms, sent) = (elapsed_ms(began), Instant::now());
            let (response, connection) =
                exchange::send(&shared.0, &shared.1, body, sent, reading, keeps_audio).await;
            let scheduled_ms = due.map(|due| due.as_micros() as f64 / 1000.0);
            let record = RequestRecord {
                phase,
                index,
                subtask,
                prompt_tokens,
                scheduled_ms,
                sent_ms,
                stands_for: None,
                response,
            };
            if stop != Stop::AtEnd && record.failure().is_some() {
                slot.semaphore().close();
            }
            drop(slot);
            let _ = done.send((record, connection));
        });
        while in_flight.try_join_next().is_some() {}
    }
    while in_flight.join_next().await.is_some() {}
    count
}

/// The usual soft limit of 1,024 open files would fail requests and blame the server.
fn allow_many_connections() {
    const WANTED: u64 = 65_536;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        let current = Some(limit.maximum.map_or(WANTED, |maximum| maximum.min(WANTED)));
        let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}
