//! Responses: whole ones, streams and refusals.

use std::fmt::Display;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::{Either, Full};
use hyper::body::{Body, Frame};
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use serde_json::{Value, json};

use crate::sim::engine::{Engine, Event, Job};
use crate::sim::faults::FAILURE;
use crate::sim::trace::StageTrace;

pub const EVENT_STREAM: &str = "text/event-stream; charset=utf-8";

pub type Reply = Response<Either<Full<Bytes>, Stream>>;
pub type Answer = Result<Reply, Refusal>;

pub fn whole(content_type: &'static str, content: impl Into<Bytes>) -> Reply {
    typed(content_type, Either::Left(Full::new(content.into())))
}

pub fn json(status: u16, value: &Value) -> Reply {
    let mut reply = whole("application/json", value.to_string());
    *reply.status_mut() = StatusCode::from_u16(status).expect("callers pass a literal status");
    reply
}

/// Sends what `encode` makes of each event, and drops the connection when it gives `None`.
pub fn stream(
    engine: &Engine,
    content_type: &'static str,
    job: Job,
    encode: impl FnMut(Event) -> Option<Vec<u8>> + Send + 'static,
) -> Reply {
    let (encode, patience) = (Box::new(encode), engine.faults.reader_patience);
    typed(content_type, Either::Right(Stream { job, encode, patience }))
}

fn typed<B>(content_type: &'static str, body: B) -> Response<B> {
    let mut reply = Response::new(body);
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    reply
}

pub struct Stream {
    job: Job,
    encode: Box<dyn FnMut(Event) -> Option<Vec<u8>> + Send>,
    patience: Option<Duration>,
}

impl Body for Stream {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        while let Some(event) = ready!(self.job.events.poll_recv(context)) {
            // The connection asks for more only once the client has made room for it.
            if let (Event::Audio { made, .. }, Some(patience)) = (&event, self.patience)
                && made.elapsed() > patience
            {
                continue;
            }
            match (self.encode)(event) {
                None => return Poll::Ready(Some(Err(io::Error::other(FAILURE)))),
                Some(bytes) if bytes.is_empty() => {}
                Some(bytes) => return Poll::Ready(Some(Ok(Frame::data(bytes.into())))),
            }
        }
        Poll::Ready(None)
    }
}

/// All that a request produced, for a response that is not streamed.
#[derive(Default)]
pub struct Output {
    pub text: String,
    pub pcm: Vec<u8>,
    pub stages: Vec<StageTrace>,
}

impl Output {
    pub async fn of(mut job: Job) -> Result<Self, Refusal> {
        let mut output = Self::default();
        loop {
            match job.events.recv().await {
                Some(Event::Admitted) => {}
                Some(Event::Token { text, .. }) => output.text += text,
                Some(Event::Audio { pcm, .. }) => output.pcm.extend(pcm),
                Some(Event::StageDone(stage)) => output.stages.push(stage),
                Some(Event::Done) => return Ok(output),
                Some(Event::Failed(why)) => return Err(Refusal::internal(why)),
                Some(Event::Cut) | None => return Err(Refusal::engine_failure()),
            }
        }
    }
}

pub struct Refusal {
    status: u16,
    kind: &'static str,
    pub message: String,
    param: Option<&'static str>,
}

impl Refusal {
    pub fn bad(message: impl Display) -> Self {
        Self { status: 400, kind: "BadRequestError", message: message.to_string(), param: None }
    }

    /// As the real server's schema refuses a field.
    pub fn invalid(param: &'static str, message: String) -> Self {
        Self { status: 400, kind: "Bad Request", message, param: Some(param) }
    }

    pub fn not_found(param: &'static str, message: String) -> Self {
        Self { status: 404, kind: "NotFoundError", message, param: Some(param) }
    }

    pub fn internal(message: impl Display) -> Self {
        Self { status: 500, kind: "InternalServerError", message: message.to_string(), param: None }
    }

    pub fn engine_failure() -> Self {
        Self::internal(FAILURE)
    }

    pub fn body(&self) -> Value {
        let Self { status, kind, message, param } = self;
        json!({"error": {"message": message, "type": kind, "param": param, "code": status}})
    }

    pub fn into_reply(self) -> Reply {
        json(self.status, &self.body())
    }
}
