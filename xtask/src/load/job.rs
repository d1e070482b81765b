//! One phase of a cell, played on a thread that does nothing else.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::{Result, bail};
use tokio::runtime::Builder;
use tokio::sync::oneshot;
use tokio::task::LocalSet;

use super::connection::Connection;
use super::exchange::Reading;
use super::http::Target;
use super::scheduler;
use crate::config::Cell;
use crate::record::{RequestRecord, Strain};
use crate::workload::Script;

const WATCH_EVERY: Duration = Duration::from_millis(50);

pub struct Job<'a> {
    pub target: &'a Target,
    pub model: &'a str,
    pub cell: &'a Cell,
    pub script: &'a Script,
    pub manner: Manner,
    /// Whether to send no more after a time-out: on a hung server each further request costs as much.
    pub ends_at_time_out: bool,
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
    /// After this long, or at a failure that settles the cell. A closed loop goes round
    /// its prompts; an open loop's schedule is already this long.
    After(Duration),
}

pub struct Sent {
    /// In the order sent: all of them, unless a timed phase outgrew its memory.
    pub records: Vec<RequestRecord>,
    /// Streams that were left unfinished. Dropping them is what cancels their requests.
    pub unfinished: Vec<Connection>,
    pub strain: Strain,
}

/// Called often with the number of requests answered. An error abandons the phase.
pub type Watch<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

/// `watch` runs on the caller's thread, so however slow it is, it delays no request.
pub fn run(job: &Job, watch: Watch) -> Result<Sent> {
    let answered = Arc::new(AtomicUsize::new(0));
    std::thread::scope(|scope| {
        let (_wanted, abandoned) = oneshot::channel::<()>();
        let ((done, result), count) = (mpsc::channel(), answered.clone());
        let thread = std::thread::Builder::new().name("load".to_owned());
        thread.spawn_scoped(scope, move || drop(done.send(play(job, count, abandoned))))?;
        loop {
            watch(answered.load(Ordering::Relaxed))?;
            match result.recv_timeout(WATCH_EVERY) {
                Ok(sent) => return sent,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => bail!("the load generator stopped"),
            }
        }
    })
}

/// One thread reads every stream: handing chunks between threads costs more than parsing them.
fn play(job: &Job, answered: Arc<AtomicUsize>, abandoned: oneshot::Receiver<()>) -> Result<Sent> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, async {
        tokio::select! {
            sent = scheduler::play(job, answered) => sent,
            _ = abandoned => bail!("the phase was abandoned"),
        }
    })
}
