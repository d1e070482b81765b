//! One streamed request, from the moment it is due to its last byte.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use hyper::Method;
use hyper::body::{Body as _, Incoming};
use hyper::header::TRANSFER_ENCODING;

use super::connection::Connection;
use super::http::Target;
use super::open_files;
use super::pool::Pool;
use super::pulse::Pulse;
use crate::config::Cell;
use crate::protocol::{Body, Decoder, Head};
use crate::record::{Ending, Response};

/// How long a server's reset may trail its closing of the connection.
const RESET_PATIENCE: Duration = Duration::from_millis(500);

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
    pub pool: Pool,
    pub pulse: Pulse,
}

pub struct Answered {
    pub sent: Instant,
    /// When its slot became free.
    pub ended: Instant,
    pub response: Response,
    /// How much earlier its first output may truly have come.
    pub doubt: Duration,
    /// Its stream, if that was left unfinished. Dropping it hangs up.
    pub unfinished: Option<Unfinished>,
}

pub struct Unfinished {
    _connection: Connection,
    _body: Incoming,
}

struct Exchange<'a> {
    client: &'a Client,
    decoder: Decoder,
    sent: Instant,
    /// When the bytes read last arrived.
    arrival: Instant,
    /// Until the next read: when the first output arrived, and how far behind the client then was.
    first: Option<(Instant, Duration)>,
    doubt: Duration,
}

/// An error is the client's own; what the server does wrong is in the response.
pub async fn send(client: &Client, body: &Body, keeps_audio: bool) -> Result<Answered> {
    let mut decoder = Decoder::new(&client.cell.workload);
    if keeps_audio {
        decoder.keep_audio();
    }
    let (sent, doubt) = (Instant::now(), Duration::ZERO);
    let mut exchange = Exchange { client, decoder, sent, arrival: sent, first: None, doubt };
    let (ending, unfinished) = match limited(&client.cell, exchange.run(body)).await? {
        Ok(None) => (Ending::Completed, None),
        Ok(unfinished) => (Ending::Cancelled { released_ms: None }, unfinished),
        Err(broken) => (broken, None),
    };
    let Exchange { decoder, sent, arrival, doubt, .. } = exchange;
    let ended = if ending == Ending::Completed { arrival } else { Instant::now() };
    let response = decoder.finish(ms_between(sent, ended), ending);
    Ok(Answered { sent, ended, response, doubt, unfinished })
}

/// Holds a request to its cell's time-out, and says how it ended if not well.
pub async fn limited<T>(
    cell: &Cell,
    request: impl Future<Output = Result<T>>,
) -> Result<Result<T, Ending>> {
    Ok(match tokio::time::timeout(cell.timeout, request).await {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(error)) if open_files::ran_out(&error) => {
            return Err(error.context("the load generator ran out of files; raise `ulimit -Hn`"));
        }
        Ok(Err(error)) => Err(Ending::Failed { reason: format!("{error:#}") }),
        Err(_) => {
            let reason = format!("timed out after {}", humantime::format_duration(cell.timeout));
            Err(Ending::TimedOut { reason })
        }
    })
}

impl Exchange<'_> {
    async fn run(&mut self, body: &Body) -> Result<Option<Unfinished>> {
        let (mut connection, response) = match self.ask_on_open_connection(body).await? {
            Some(asked) => asked,
            None => self.ask_on_new_connection(body).await?,
        };
        let (mut body, is_framed) = self.begin(response)?;
        self.note_arrival(&connection);
        while let Some(bytes) = self.read(&mut connection, &mut body).await? {
            let before = self.decoder.pieces();
            self.decoder.feed(ms_between(self.sent, self.arrival), &bytes)?;
            drop(bytes);
            let new = self.decoder.pieces() - before;
            if before == 0 && new > 0 {
                self.note_first_output(
                    new == 1 && is_framed && connection.socket.seen().is_stamped,
                );
            }
            match (self.client.reading, new) {
                (Reading::Quickly, _) | (_, 0) => {}
                (Reading::Pausing(pause), new) => tokio::time::sleep(pause * new as u32).await,
                (Reading::FirstOutput, _) => {
                    return Ok(Some(Unfinished { _connection: connection, _body: body }));
                }
            }
        }
        if !is_framed {
            // The close that ends such a body has no time of its own.
            self.arrival = Instant::now();
        }
        self.client.pool.put(connection);
        Ok(None)
    }

    /// `None` when there is none, or when the server had closed it and so never read the request.
    /// A request that the server read is never sent again.
    async fn ask_on_open_connection(&mut self, body: &Body) -> Result<Option<Asked>> {
        let Some(mut connection) = self.client.pool.take().await else { return Ok(None) };
        let (request, before) = (self.request(body)?, connection.socket.seen().bytes);
        self.sent = Instant::now();
        let error = match connection.send(request).await {
            Ok(response) => return Ok(Some((connection, response))),
            Err(error) => error,
        };
        let socket = &connection.socket;
        let never_left = error.downcast_ref().is_some_and(hyper::Error::is_canceled);
        if never_left || socket.seen().bytes == before && socket.was_reset(RESET_PATIENCE).await {
            self.client.pool.close();
            return Ok(None);
        }
        Err(error)
    }

    /// Connecting is on the clock, since a server that is slow to accept is slow.
    async fn ask_on_new_connection(&mut self, body: &Body) -> Result<Asked> {
        let (Client { target, reading, pulse, .. }, request) = (self.client, self.request(body)?);
        self.sent = Instant::now();
        let mut connection = match reading {
            Reading::Pausing(_) => Box::pin(Connection::open_narrow(target)).await?,
            _ => Box::pin(Connection::open(target)).await?,
        };
        self.doubt = pulse.behind_at(Instant::now()).min(self.sent.elapsed());
        let response = connection.send(request).await?;
        Ok((connection, response))
    }

    fn request(&self, body: &Body) -> Result<hyper::Request<super::upload::Upload>> {
        let Client { target, cell, .. } = self.client;
        target.request(Method::POST, &cell.workload.endpoint, Some(body.clone()))
    }

    /// Returns the body, and whether it marks its own end rather than running to the close.
    fn begin(&mut self, response: hyper::Response<Incoming>) -> Result<(Incoming, bool)> {
        let (head, body) = response.into_parts();
        self.decoder.begin(&Head { status: head.status, headers: &head.headers })?;
        let is_framed =
            head.headers.contains_key(TRANSFER_ENCODING) || body.size_hint().exact().is_some();
        Ok((body, is_framed))
    }

    async fn read(
        &mut self,
        connection: &mut Connection,
        body: &mut Incoming,
    ) -> Result<Option<bytes::Bytes>> {
        let bytes = connection.read(body).await.ok();
        self.note_arrival(connection);
        bytes.context("the connection dropped before the stream ended")
    }

    fn note_arrival(&mut self, connection: &Connection) {
        self.arrival = match self.client.reading {
            // A slow consumer has its audio when it reads it.
            Reading::Pausing(_) => Instant::now(),
            _ => connection.socket.seen().arrival.max(self.sent),
        };
        if let Some((_, behind)) = self.first.take().filter(|(first, _)| *first == self.arrival) {
            self.doubt += behind;
        }
    }

    /// The kernel keeps one time for all the bytes that are waiting, that of the last. So a first
    /// output that is read late, and together with what follows it, may have come at any time while
    /// the client was not looking.
    fn note_first_output(&mut self, has_own_time: bool) {
        let behind = self.client.pulse.behind_at(self.arrival).min(self.arrival - self.sent);
        if has_own_time {
            self.first = Some((self.arrival, behind));
        } else {
            self.doubt += behind;
        }
    }
}

type Asked = (Connection, hyper::Response<Incoming>);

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
