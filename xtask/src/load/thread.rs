//! Playing a job on a thread that does nothing else.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::{Result, bail};
use mpsc::RecvTimeoutError;
use tokio::runtime::Builder;
use tokio::sync::oneshot;
use tokio::task::LocalSet;

use super::{Job, Sent, scheduler};

const WATCH_EVERY: Duration = Duration::from_millis(50);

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
