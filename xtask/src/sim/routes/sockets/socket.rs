//! One WebSocket. Sending only queues, and waiting sends, so that the protocols need not await.

use std::convert::Infallible;
use std::future::pending;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::{Buf, BytesMut};
use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep_until, timeout};
use tungstenite::protocol::frame::coding::CloseCode;
use tungstenite::protocol::{CloseFrame, Role, WebSocketConfig};
use tungstenite::{Message, WebSocket};

use crate::sim::engine::{Engine, Event, Job};

const READ_BYTES: usize = 16 << 10;
/// How long the client has to answer a close.
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);

/// A protocol returns only when its socket is to end.
pub type Served = Result<Infallible, Ended>;

pub enum Ended {
    Close(CloseCode),
    /// The client has left, or is to be left without a close frame.
    Dropped,
}

pub enum Input {
    /// Null if it was not JSON.
    Message(Value),
    Event(Event),
    Deadline,
}

pub struct Socket {
    pub engine: Arc<Engine>,
    route: String,
    stream: TokioIo<Upgraded>,
    frames: WebSocket<Buffers>,
}

impl Socket {
    pub fn new(engine: Arc<Engine>, stream: Upgraded, route: String) -> Self {
        let config = WebSocketConfig::default().read_buffer_size(READ_BYTES);
        let frames = WebSocket::from_raw_socket(Buffers::default(), Role::Server, Some(config));
        Self { engine, route, stream: TokioIo::new(stream), frames }
    }

    pub fn send(&mut self, message: Value) {
        self.queue(Message::text(message.to_string()));
    }

    pub fn send_bytes(&mut self, bytes: Vec<u8>) {
        self.queue(Message::binary(bytes));
    }

    /// Whichever comes first. The faults that end a socket strike here, for every protocol.
    pub async fn next(
        &mut self,
        job: Option<&mut Job>,
        deadline: Option<Instant>,
    ) -> Result<Input, Ended> {
        self.flush().await?;
        let engine = self.engine.clone();
        tokio::select! {
            message = self.receive() => message.map(Input::Message),
            event = or_never(job.map(|job| next_event(&engine, job))) => event.map(Input::Event),
            () = or_never(deadline.map(sleep_until)) => Ok(Input::Deadline),
        }
    }

    /// The next message, unless the client is silent for too long.
    pub async fn message(&mut self, patience: Duration) -> Result<Option<Value>, Ended> {
        timeout(patience, self.receive()).await.ok().transpose()
    }

    pub async fn end(mut self, ended: Ended) {
        let farewell = async {
            if let Ended::Close(code) = ended {
                self.queue(Message::Close(Some(CloseFrame { code, reason: "".into() })));
                // Leaving input unread would reset the connection, and lose what was just sent.
                while self.receive().await.is_ok() {}
            }
            self.flush().await
        };
        let _ = timeout(CLOSE_PATIENCE, farewell).await;
    }

    /// Fails only once the socket is closing, which the next wait reports.
    fn queue(&mut self, message: Message) {
        let _ = self.frames.write(message);
    }

    /// May be cancelled at any point, since all progress is kept in the buffers.
    async fn receive(&mut self) -> Result<Value, Ended> {
        loop {
            match self.frames.read() {
                Ok(Message::Text(text)) => return Ok(self.logged(&text)),
                Ok(Message::Binary(_)) => return Ok(Value::Null),
                Ok(Message::Ping(_) | Message::Pong(_)) => {}
                Err(tungstenite::Error::Io(_)) => self.fill().await?,
                _ => return Err(Ended::Dropped),
            }
        }
    }

    async fn fill(&mut self) -> Result<(), Ended> {
        self.flush().await?;
        let received = &mut self.frames.get_mut().received;
        received.reserve(READ_BYTES);
        match self.stream.read_buf(received).await {
            Ok(1..) => Ok(()),
            _ => Err(Ended::Dropped),
        }
    }

    async fn flush(&mut self) -> Result<(), Ended> {
        let _ = self.frames.flush();
        let unsent = &mut self.frames.get_mut().unsent;
        self.stream.write_all_buf(unsent).await.map_err(|_| Ended::Dropped)
    }

    fn logged(&self, text: &str) -> Value {
        let message: Value = text.parse().unwrap_or_default();
        if self.engine.options.request_log.is_some() {
            let mut short = message.clone();
            if let Some(pcm) = audio_of(&message) {
                short["audio"] = json!(pcm.len());
            }
            self.engine.log(&self.route, &short);
        }
        message
    }
}

/// The whole 16-bit samples that a message appends.
pub fn audio_of(message: &Value) -> Option<Vec<u8>> {
    let pcm = BASE64_STANDARD.decode(message["audio"].as_str()?).ok();
    pcm.filter(|pcm| pcm.len().is_multiple_of(2))
}

async fn next_event(engine: &Engine, job: &mut Job) -> Result<Event, Ended> {
    let faults = &engine.faults;
    let is_stale = |made: Instant| faults.reader_patience.is_some_and(|it| made.elapsed() > it);
    loop {
        return match job.events.recv().await {
            Some(Event::Audio { made, .. }) if is_stale(made) => continue,
            Some(Event::Done) if faults.close_early.hits(job.number) => {
                Err(Ended::Close(CloseCode::Normal))
            }
            Some(Event::Cut) | None => Err(Ended::Dropped),
            Some(event) => Ok(event),
        };
    }
}

async fn or_never<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}

/// What the framing, which blocks, takes for the connection.
#[derive(Default)]
struct Buffers {
    received: BytesMut,
    unsent: BytesMut,
}

impl Read for Buffers {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.received.is_empty() {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        (&mut self.received).reader().read(into)
    }
}

impl Write for Buffers {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unsent.extend_from_slice(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
