//! Sends one phase's requests, each when it is due and has a free slot.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinSet;

use super::exchange::{self, elapsed_ms};
use super::http::{Target, block_on};
use crate::config::Cell;
use crate::protocol::{self, Body};
use crate::record::RequestRecord;
use crate::workload::Script;

const WATCH_EVERY: Duration = Duration::from_millis(50);

pub struct Job<'a> {
    pub target: &'a Target,
    pub model: &'a str,
    pub cell: &'a Cell,
    pub script: &'a Script,
}

/// Called often with the number of requests answered. An error abandons the phase.
pub type Watch<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

/// One record for every request of the script, in its order.
pub fn run(job: &Job, watch: Watch) -> Result<Vec<RequestRecord>> {
    allow_many_connections();
    let body = |prompt| protocol::body(job.model, &job.cell.workload, prompt);
    let bodies: Vec<Body> = job.script.prompts.iter().map(body).collect();
    block_on(async {
        let (done, mut answered) = mpsc::unbounded_channel();
        // On a worker of its own, so that a slow `watch` never delays a request. Dropping the set
        // cancels the dispatcher and with it every request in flight.
        let mut dispatcher = JoinSet::new();
        let shared = Arc::new((job.target.clone(), job.cell.clone()));
        dispatcher.spawn(dispatch(shared, job.script.clone(), bodies, done));
        let mut records: Vec<RequestRecord> = Vec::new();
        let mut ticks = tokio::time::interval(WATCH_EVERY);
        loop {
            tokio::select! {
                _ = ticks.tick() => watch(records.len())?,
                record = answered.recv() => match record {
                    Some(record) => records.push(record),
                    None => break,
                },
            }
        }
        anyhow::ensure!(
            records.len() == job.script.prompts.len(),
            "the load generator lost requests"
        );
        records.sort_by_key(|record| record.index);
        Ok(records)
    })
}

async fn dispatch(
    shared: Arc<(Target, Cell)>,
    script: Script,
    bodies: Vec<Body>,
    done: mpsc::UnboundedSender<RequestRecord>,
) {
    let slots = Arc::new(Semaphore::new(script.concurrency.map_or(bodies.len(), |n| n as usize)));
    let mut in_flight = JoinSet::new();
    let began = Instant::now();
    for (index, body) in (0u32..).zip(bodies) {
        let due = script.arrivals.as_ref().map(|arrivals| arrivals[index as usize]);
        if let Some(due) = due {
            tokio::time::sleep_until((began + due).into()).await;
        }
        let slot = slots.clone().acquire_owned().await;
        let (shared, done, phase) = (shared.clone(), done.clone(), script.phase);
        in_flight.spawn(async move {
            // As upstream does, the clock starts once the slot is won, and before connecting.
            let (sent_ms, sent) = (elapsed_ms(began), Instant::now());
            let response = exchange::send(&shared.0, &shared.1, body, sent).await;
            drop(slot);
            let scheduled_ms = due.map(|due| due.as_micros() as f64 / 1000.0);
            let _ = done.send(RequestRecord { phase, index, scheduled_ms, sent_ms, response });
        });
    }
    while in_flight.join_next().await.is_some() {}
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
