//! Sends one phase's requests, each when it is due and has a free slot.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::task::JoinSet;

use super::exchange::{self, Answered, Client, Reading, ms, ms_between};
use super::job::{Job, Sent, Stop};
use super::lag::LagMonitor;
use super::pool::Pool;
use super::prepared::{self, Prepared, Transport};
use super::sampler::RecordSampler;
use super::session::Session;
use super::timer::PreciseTimer;
use super::{conversation, open_files, visual};
use crate::config::Tally;
use crate::http::Connection;
use crate::record::{Phase, RequestRecord};

/// How long before it is due an open loop's request looks for a connection.
const LEAD: Duration = Duration::from_millis(20);
/// How many requests of a warm-up keep their audio.
const RECORDED: u32 = 2;
/// What a timed phase keeps of its records, counted in chunks.
const MAX_KEPT: usize = 2_000_000;

struct Schedule {
    client: Client,
    phase: Phase,
    stop: Stop,
    requests: Vec<Prepared>,
    began: Instant,
    next: Cell<u32>,
    failed: Cell<u32>,
    /// Whether the phase ends with the requests that are in flight.
    is_cut_short: Cell<bool>,
    answered: Arc<AtomicUsize>,
    records: RefCell<RecordSampler>,
    unfinished: RefCell<Vec<Connection>>,
}

/// Needs a `LocalSet`. Dropping the future cancels every request in flight.
pub async fn play(job: &Job<'_>, answered: Arc<AtomicUsize>) -> Result<Sent> {
    let (requests, plan) = (prepared::all(job).await?, job.plan);
    let slots = plan.concurrency.map_or(usize::MAX, |slots| slots as usize);
    let first_wave = if plan.arrivals.is_some() { 1 } else { slots }.min(requests.len());
    let _limit = open_files::raise(first_wave)?;
    let pool = Pool::default();
    let is_stream = |request: &Prepared| matches!(request.transport, Transport::Stream(_));
    if !requests.iter().all(is_stream) || matches!(job.options.reading, Reading::Pausing(_)) {
        pool.close();
    }
    pool.fill(job.target, first_wave).await;

    let schedule = Rc::new(Schedule::begin(job, requests, pool, answered));
    // A task like the lanes, so that it waits its turn as they do.
    let watched = schedule.clone();
    let lag = tokio::task::spawn_local(async move { watched.client.lag.keep().await });
    tokio::select! {
        broken = lag => broken??,
        done = schedule.dispatch(slots) => done?,
    }
    let answered = schedule.answered.load(Ordering::Relaxed);
    ensure!(answered == schedule.next.get() as usize, "the load generator lost requests");
    Ok(Sent {
        client_load: schedule.client.lag.client_load(Instant::now()),
        records: schedule.records.replace(RecordSampler::new(0)).into_records(),
        unfinished: schedule.unfinished.take(),
    })
}

impl Schedule {
    fn begin(job: &Job, requests: Vec<Prepared>, pool: Pool, answered: Arc<AtomicUsize>) -> Self {
        let (target, cell, stop) = (job.target.clone(), job.cell.clone(), job.options.stop);
        let records = RecordSampler::new(if stop == Stop::AtEnd { usize::MAX } else { MAX_KEPT });
        let began = Instant::now();
        let (reading, lag) = (job.options.reading, LagMonitor::new(began));
        Self {
            client: Client {
                target,
                cell,
                reading,
                is_gated: job.is_gated,
                pool,
                lag,
                recorder: job.recorder.clone(),
                stagger: Default::default(),
            },
            phase: job.plan.phase,
            stop,
            requests,
            began,
            next: Cell::new(0),
            failed: Cell::new(0),
            is_cut_short: Cell::new(false),
            answered,
            records: RefCell::new(records),
            unfinished: RefCell::default(),
        }
    }

    /// Starts a lane for each request that no running lane is free to take.
    async fn dispatch(self: &Rc<Self>, slots: usize) -> Result<()> {
        let mut lanes = JoinSet::new();
        while let Some(call) = self.next_call() {
            if lanes.len() < slots
                && let Some(index) = self.claim()
            {
                lanes.spawn_local(self.clone().lane(index));
                continue;
            }
            tokio::select! {
                Some(ended) = lanes.join_next() => ended??,
                () = tokio::time::sleep_until(call.into()), if lanes.len() < slots => {}
            }
        }
        while let Some(ended) = lanes.join_next().await {
            ended??;
        }
        Ok(())
    }

    /// One slot. It goes straight on to a request that is waiting, with no other task in between.
    async fn lane(self: Rc<Self>, first: u32) -> Result<()> {
        let (mut next, mut free_since, mut session) = (Some(first), self.began, None);
        while let Some(index) = next {
            free_since = self.send(index, free_since, &mut session).await?;
            next = self.claim();
        }
        if let Some(unfinished) = session {
            Box::pin(unfinished.close()).await;
        }
        Ok(())
    }

    /// When the next request wants a lane; `None` when there is no next.
    fn next_call(&self) -> Option<Instant> {
        let (index, first) = (self.next.get(), self.requests.first()?);
        let goes_on = match self.stop {
            _ if self.is_cut_short.get() => false,
            Stop::After(limit) if first.due.is_none() => self.began.elapsed() < limit,
            _ => (index as usize) < self.requests.len(),
        };
        let due = self.request(index).due.unwrap_or_default();
        goes_on.then(|| self.began + due.saturating_sub(LEAD))
    }

    fn claim(&self) -> Option<u32> {
        self.next_call().filter(|call| *call <= Instant::now())?;
        Some(self.next.replace(self.next.get() + 1))
    }

    fn request(&self, index: u32) -> &Prepared {
        &self.requests[index as usize % self.requests.len()]
    }

    /// Returns when the slot became free again.
    async fn send(
        &self,
        index: u32,
        free_since: Instant,
        session: &mut Option<Box<Session>>,
    ) -> Result<Instant> {
        let (request, client) = (self.request(index), &self.client);
        let due = self.began + request.due.unwrap_or_default();
        if due > Instant::now() {
            Box::pin(self.wait_until(due)).await?;
        }
        let keeps_audio = match self.phase {
            Phase::Warmup | Phase::Cold => index < RECORDED,
            phase => phase == Phase::Measured,
        };
        let answered = match &request.transport {
            Transport::Stream(body) => exchange::send(client, body, keeps_audio).await?,
            Transport::Visual(body) => Box::pin(visual::send(client, body)).await?,
            Transport::Session(part) => {
                Box::pin(conversation::send(client, session, part, keeps_audio)).await?
            }
        };
        let ended = answered.ended;
        self.keep(index, due.max(free_since), answered);
        Ok(ended)
    }

    /// Uses the wait to have a connection ready.
    async fn wait_until(&self, due: Instant) -> Result<()> {
        let Client { pool, target, .. } = &self.client;
        let ready = async {
            match pool.take() {
                None if pool.is_open() => Connection::open(target).await.ok(),
                taken => taken,
            }
        };
        let connection = tokio::time::timeout_at(due.into(), ready).await.ok().flatten();
        PreciseTimer::default().until(due).await?;
        connection.into_iter().for_each(|connection| pool.put(connection));
        Ok(())
    }

    /// Whether the request failed in a way, or once more often, than its case allows.
    fn settles_timed_phase(&self, record: &RequestRecord) -> bool {
        if self.stop == Stop::AtEnd || record.failure().is_none() {
            return false;
        }
        self.failed.set(self.failed.get() + 1);
        let rate = self.client.cell.failure_rate;
        (rate.only_runaways && record.response.audio_chunks.is_empty())
            || rate
                .is_clearly_exceeded_by(Tally { failed: self.failed.get(), sent: self.next.get() })
    }

    fn keep(&self, index: u32, ready: Instant, answered: Answered) {
        let (request, turn) = (self.request(index), answered.response.session.as_ref());
        let record = RequestRecord {
            phase: self.phase,
            index,
            subtask: turn
                .and_then(|it| self.client.cell.workload.session.turn_name(it.turn))
                .or(request.subtask.clone()),
            prompt_tokens: request.prompt_tokens,
            scheduled_ms: request.due.map(ms),
            sent_ms: ms_between(self.began, answered.sent),
            held_ms: ms_between(ready, answered.sent),
            doubt_ms: ms(answered.doubt),
            stands_for: None,
            excusable: false,
            response: answered.response,
        };

        if (record.timed_out() && self.client.is_gated) || self.settles_timed_phase(&record) {
            self.is_cut_short.set(true);
        }
        self.records.borrow_mut().push(record);
        self.unfinished.borrow_mut().extend(answered.unfinished);
        self.answered.fetch_add(1, Ordering::Relaxed);
    }
}
