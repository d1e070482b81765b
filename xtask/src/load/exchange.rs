//! One streamed request, from the moment it is due to its last byte.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use hyper::Method;

use super::lag::LagMonitor;
use super::open_files;
use super::pool::Pool;
use super::stagger::Stagger;
use crate::config::Cell;
use crate::http::{Connection, Request, Seen, Target};
use crate::protocol::{Body, Decoder, Part};
use crate::record::{Cause, Ending, Recorder, Response};

/// How long a server's reset may trail its closing of the connection.
const RESET_PATIENCE: Duration = Duration::from_millis(500);
/// How long the end of a body may trail its stream's end marker.
const END_PATIENCE: Duration = Duration::from_millis(100);
/// The clock's resolution.
const TICK: Duration = Duration::from_micros(1);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reading {
    #[default]
    Quickly,
    /// Nothing is read for this long after each piece of audio, and little can be buffered.
    Pausing(Duration),
    /// Up to the first audio, or the first token where there is no audio.
    FirstOutput,
}

/// What the requests of one phase share.
pub struct Client {
    pub target: Target,
    pub cell: Cell,
    pub reading: Reading,
    pub is_gated: bool,
    pub pool: Pool,
    pub lag: LagMonitor,
    pub recorder: Option<Arc<Recorder>>,
    pub stagger: Stagger,
}

pub struct Answered {
    pub sent: Instant,
    /// When its slot became free.
    pub ended: Instant,
    pub response: Response,
    /// How much earlier its first output may truly have come.
    pub doubt: Duration,
    /// Its stream, if that was left unfinished. Dropping it hangs up.
    pub unfinished: Option<Connection>,
}

struct Exchange<'a> {
    client: &'a Client,
    decoder: Decoder,
    sent: Instant,
    /// When the bytes read last arrived.
    arrival: Instant,
    doubt: Duration,
}

/// An error is the client's own; what the server does wrong is in the response.
pub async fn send(client: &Client, body: &Body, keeps_audio: bool) -> Result<Answered> {
    let mut decoder = Decoder::new(&client.cell.workload);
    if !client.is_gated {
        decoder.forgo_hashes();
    }
    let recorder = client.recorder.as_ref().filter(|recorder| keeps_audio && recorder.admit());
    *decoder.recording() = recorder.map(|_| Box::default());
    let (sent, doubt) = (Instant::now(), Duration::ZERO);
    let mut exchange = Exchange { client, decoder, sent, arrival: sent, doubt };
    let ((ending, cause), unfinished) = match limited(&client.cell, exchange.run(body)).await? {
        Ok(None) => ((Ending::Completed, None), None),
        Ok(unfinished) => ((Ending::Cancelled { released_ms: None }, None), unfinished),
        Err(broken) => (broken, None),
    };
    let Exchange { decoder, sent, arrival, doubt, .. } = exchange;
    let ended = if ending == Ending::Completed { arrival } else { Instant::now() };
    let mut response = decoder.finish(ms_between(sent, ended), ending);
    response.cause = response.cause.or(cause);
    recorder.into_iter().for_each(|recorder| recorder.save(&mut response.recording));
    Ok(Answered { sent, ended, response, doubt, unfinished })
}

/// Holds a request to its cell's time-out, and says how it ended if not well.
pub async fn limited<T>(
    cell: &Cell,
    request: impl Future<Output = Result<T>>,
) -> Result<Result<T, (Ending, Option<Cause>)>> {
    Ok(match tokio::time::timeout(cell.timeout, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(error)) if open_files::ran_out(&error) => {
            return Err(error.context("the load generator ran out of files; raise `ulimit -Hn`"));
        }
        Ok(Err(error)) => Err((Ending::Failed { reason: format!("{error:#}") }, Cause::of(&error))),
        Err(_) => {
            let reason = format!("timed out after {}", humantime::format_duration(cell.timeout));
            Err((Ending::TimedOut { reason }, None))
        }
    })
}

impl Exchange<'_> {
    /// Returns the connection if its stream was left unfinished.
    async fn run(&mut self, body: &Body) -> Result<Option<Connection>> {
        let mut connection = match self.ask_on_open_connection(body).await? {
            Some(connection) => connection,
            None => Box::pin(self.ask_on_new_connection(body)).await?,
        };
        let mut paused_for = 0;
        loop {
            let pieces = self.decoder.pieces();
            match self.client.reading {
                Reading::FirstOutput if pieces > 0 => return Ok(Some(connection)),
                Reading::Pausing(pause) if pieces > paused_for => {
                    Box::pin(tokio::time::sleep(pause * (pieces - paused_for) as u32)).await;
                    (paused_for, self.arrival) = (pieces, Instant::now());
                }
                _ => {}
            }
            if connection.framer.is_done() {
                break;
            }
            if self.decoder.has_end_marker() {
                // The answer is whole. Only the connection depends on how the body ends.
                let ending = tokio::time::timeout(END_PATIENCE, self.read_to_end(&mut connection));
                if !matches!(Box::pin(ending).await, Ok(Ok(()))) {
                    return Ok(None);
                }
                break;
            }
            self.read(&mut connection).await?;
        }
        if connection.is_reusable() {
            self.client.pool.put(connection);
        }
        Ok(None)
    }

    async fn read_to_end(&mut self, connection: &mut Connection) -> Result<()> {
        while !connection.framer.is_done() {
            self.read(connection).await?;
        }
        Ok(())
    }

    /// `None` when there is none, or when the server had closed it and so never read the request.
    /// A request that the server read is never sent again.
    async fn ask_on_open_connection(&mut self, body: &Body) -> Result<Option<Connection>> {
        let Some(mut connection) = self.client.pool.take() else { return Ok(None) };
        let request = self.request(body)?;
        self.sent = Instant::now();
        connection.send(request).await?;
        let Err(error) = self.read(&mut connection).await else { return Ok(Some(connection)) };
        let is_unanswered = !connection.framer.has_head();
        if is_unanswered && Box::pin(connection.socket().was_reset(RESET_PATIENCE)).await {
            self.client.pool.close();
            return Ok(None);
        }
        Err(error)
    }

    /// Connecting is on the clock, since a server that is slow to accept is slow.
    async fn ask_on_new_connection(&mut self, body: &Body) -> Result<Connection> {
        let (Client { target, reading, lag, .. }, request) = (self.client, self.request(body)?);
        self.sent = Instant::now();
        let mut connection = match reading {
            Reading::Pausing(_) => Connection::open_narrow(target).await?,
            _ => Connection::open(target).await?,
        };
        self.doubt = lag.behind_at(Instant::now()).min(self.sent.elapsed());
        connection.send(request).await?;
        Ok(connection)
    }

    fn request(&self, body: &Body) -> Result<Request> {
        let Client { target, cell, .. } = self.client;
        target.request(Method::POST, &target.route(&cell.workload.endpoint), Some(body.clone()))
    }

    async fn read(&mut self, connection: &mut Connection) -> Result<()> {
        let (is_waiting, ran_to_close) =
            (self.decoder.pieces() == 0, connection.framer.runs_to_close());
        let mut parts_since_first = 0;
        let take = |part: Part, seen: Seen| {
            self.arrive(seen.arrival);
            match part {
                Part::Head(head) => self.decoder.begin(&head)?,
                Part::Data(bytes) => {
                    self.decoder.feed(ms_between(self.sent, self.arrival), bytes)?
                }
            }
            parts_since_first += usize::from(is_waiting && self.decoder.pieces() > 0);
            Ok(())
        };
        connection.read(take).await?;
        if let Some(recorder) = &self.client.recorder {
            recorder.save(self.decoder.recording());
        }
        let (framer, seen) = (&connection.framer, connection.socket().seen);
        if framer.is_done() {
            // A close has no time of its own.
            self.arrive(if ran_to_close { Instant::now() } else { seen.arrival });
        }
        // The kernel keeps one time for all the bytes that are waiting, that of the last. So a first
        // output that is read late, and together with what follows it, may have come at any time
        // while the client was not looking.
        let came_alone = parts_since_first == 1 && self.decoder.pieces() == 1 && !framer.is_done();
        if parts_since_first > 0 && !(came_alone && seen.is_stamped && !framer.runs_to_close()) {
            self.doubt += self.client.lag.behind_at(seen.arrival).min(self.arrival - self.sent);
        }
        Ok(())
    }

    /// Chunks that came together keep their order, so that a reply of several always has a pace.
    fn arrive(&mut self, stamp: Instant) {
        // A slow consumer has its audio when it reads it.
        let is_slow = matches!(self.client.reading, Reading::Pausing(_));
        let at = if is_slow { Instant::now() } else { stamp };
        self.arrival = at.max(self.arrival.max(self.sent) + TICK);
    }
}

/// To the microsecond, which keeps stored records short.
pub fn ms(duration: Duration) -> f64 {
    duration.as_micros() as f64 / 1000.0
}

pub fn ms_between(from: Instant, to: Instant) -> f64 {
    ms(to.saturating_duration_since(from))
}

pub fn elapsed_ms(since: Instant) -> f64 {
    ms(since.elapsed())
}
