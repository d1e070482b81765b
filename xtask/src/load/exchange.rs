//! One request, sent once, with the arrival of each frame timed before it is read.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use hyper::Method;
use hyper::body::Incoming;

use super::http::Target;
use crate::config::Cell;
use crate::protocol::{Body, Decoder, Head};
use crate::record::{Ending, Response};

/// The unread rest of a stream. Dropping it hangs up.
pub type Connection = Incoming;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Reading {
    #[default]
    Quickly,
    /// Nothing is read for this long after each piece of audio, and little can be buffered.
    Pausing(Duration),
    /// Up to the first audio, or the first token where there is no audio.
    FirstOutput,
}

/// The connection comes back too when its stream was left unfinished.
pub async fn send(
    target: &Target,
    cell: &Cell,
    body: Body,
    sent: Instant,
    reading: Reading,
    keeps_audio: bool,
) -> (Response, Option<Connection>) {
    if cell.workload.visual.is_some() {
        return (super::visual::send(target, cell, body, sent).await, None);
    }
    let mut decoder = Decoder::new(&cell.workload);
    if keeps_audio {
        decoder.keep_audio();
    }
    let narrow = matches!(reading, Reading::Pausing(_)).then(|| target.with_small_buffers());
    let target = narrow.as_ref().unwrap_or(target);
    let exchange = stream(target, &cell.workload.endpoint, body, sent, reading, &mut decoder);
    let (ending, connection) = match tokio::time::timeout(cell.timeout, exchange).await {
        Ok(Ok(None)) => (Ending::Completed, None),
        Ok(Ok(connection)) => (Ending::Cancelled { released_ms: None }, connection),
        Ok(Err(error)) => (Ending::Failed { reason: format!("{error:#}") }, None),
        Err(_) => {
            let reason = format!("timed out after {}", humantime::format_duration(cell.timeout));
            (Ending::TimedOut { reason }, None)
        }
    };
    (decoder.finish(elapsed_ms(sent), ending), connection)
}

async fn stream(
    target: &Target,
    path: &str,
    body: Body,
    sent: Instant,
    reading: Reading,
    decoder: &mut Decoder,
) -> Result<Option<Connection>> {
    let (head, mut frames) = target.send(Method::POST, path, Some(body)).await?.into_parts();
    decoder.begin(&Head { status: head.status, headers: &head.headers })?;
    while let Some(frame) = frames.frame().await {
        let at_ms = elapsed_ms(sent);
        let frame = frame.ok().context("the connection dropped before the stream ended")?;
        let before = decoder.pieces();
        if let Some(bytes) = frame.data_ref() {
            decoder.feed(at_ms, bytes)?;
        }
        match (reading, decoder.pieces() - before) {
            (Reading::Quickly, _) | (_, 0) => {}
            (Reading::Pausing(pause), new) => tokio::time::sleep(pause * new as u32).await,
            (Reading::FirstOutput, _) => return Ok(Some(frames)),
        }
    }
    Ok(None)
}

/// To the microsecond, which keeps stored records short.
pub fn elapsed_ms(since: Instant) -> f64 {
    since.elapsed().as_micros() as f64 / 1000.0
}
