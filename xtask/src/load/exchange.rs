//! One request, sent once, with the arrival of each frame timed before it is read.

use std::time::Instant;

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use hyper::Method;

use super::http::Target;
use crate::config::Cell;
use crate::protocol::{Body, Decoder, Head};
use crate::record::{Ending, Response};

pub async fn send(target: &Target, cell: &Cell, body: Body, sent: Instant) -> Response {
    let mut decoder = Decoder::new(&cell.workload);
    let exchange = stream(target, &cell.workload.endpoint, body, sent, &mut decoder);
    let ending = match tokio::time::timeout(cell.timeout, exchange).await {
        Ok(Ok(())) => Ending::Completed,
        Ok(Err(error)) => Ending::Failed { reason: format!("{error:#}") },
        Err(_) => Ending::TimedOut {
            reason: format!("timed out after {}", humantime::format_duration(cell.timeout)),
        },
    };
    decoder.finish(elapsed_ms(sent), ending)
}

async fn stream(
    target: &Target,
    path: &str,
    body: Body,
    sent: Instant,
    decoder: &mut Decoder,
) -> Result<()> {
    let (head, mut frames) = target.send(Method::POST, path, Some(body)).await?.into_parts();
    decoder.begin(&Head { status: head.status, headers: &head.headers })?;
    while let Some(frame) = frames.frame().await {
        let at_ms = elapsed_ms(sent);
        let frame = frame.ok().context("the connection dropped before the stream ended")?;
        if let Some(bytes) = frame.data_ref() {
            decoder.feed(at_ms, bytes)?;
        }
    }
    Ok(())
}

/// To the microsecond, which keeps stored records short.
pub fn elapsed_ms(since: Instant) -> f64 {
    since.elapsed().as_micros() as f64 / 1000.0
}
