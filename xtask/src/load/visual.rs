//! One request for images, or one video job from its creation to its deletion.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::Method;
use hyper::body::Incoming;

use super::exchange::elapsed_ms;
use super::http::{Target, within};
use crate::config::{Backend, Cell};
use crate::protocol::Body;
use crate::protocol::visual::{self, VideoJob};
use crate::record::{Ending, Rendering, Response};

const LARGEST_ANSWER: usize = 1 << 30;
/// The pause between polls is this share of the time so far, which bounds what it adds.
const POLL_SHARE: f64 = 0.005;
const SHORTEST_POLL: Duration = Duration::from_millis(2);
const DELETE_LIMIT: Duration = Duration::from_secs(10);

struct Exchange<'a> {
    target: &'a Target,
    cell: &'a Cell,
    sent: Instant,
    /// When the last byte came, which is before it was looked at.
    end_ms: Option<f64>,
    /// The path of the video job, once the server has one.
    job: Option<String>,
}

pub async fn send(target: &Target, cell: &Cell, body: Body, sent: Instant) -> Response {
    let mut exchange = Exchange { target, cell, sent, end_ms: None, job: None };
    let (ending, rendering) = match tokio::time::timeout(cell.timeout, exchange.run(body)).await {
        Ok(Ok(rendering)) => (Ending::Completed, Some(rendering)),
        Ok(Err(error)) => (Ending::Failed { reason: format!("{error:#}") }, None),
        Err(_) => {
            let reason = format!("timed out after {}", humantime::format_duration(cell.timeout));
            (Ending::TimedOut { reason }, None)
        }
    };
    let end_ms = exchange.end_ms.unwrap_or_else(|| elapsed_ms(sent));
    if let Some(job) = &exchange.job {
        // A job left behind fills the server's disk, or runs on under the next request. Whether
        // it can be deleted says nothing about the video.
        let _ = within(DELETE_LIMIT, target.fetch(Method::DELETE, job, None)).await;
    }
    Response { ending, end_ms, rendering, ..Response::default() }
}

impl Exchange<'_> {
    async fn run(&mut self, body: Body) -> Result<Rendering> {
        let workload = &self.cell.workload;
        let answer =
            whole(self.target.send(Method::POST, &workload.endpoint, Some(body)).await?).await?;
        if workload.backend == Backend::Videos {
            return self.follow(VideoJob::read(&answer)?).await;
        }
        self.end_ms = Some(elapsed_ms(self.sent));
        // Megabytes of base64 must not hold up the timing of other requests.
        tokio::task::block_in_place(|| visual::read_images(workload, &answer))
    }

    async fn follow(&mut self, mut job: VideoJob) -> Result<Rendering> {
        let path = format!("{}/{}", self.cell.workload.endpoint.trim_end_matches('/'), job.id()?);
        self.job = Some(path.clone());
        while !job.is_done()? {
            tokio::time::sleep(self.sent.elapsed().mul_f64(POLL_SHARE).max(SHORTEST_POLL)).await;
            job = VideoJob::read(&self.get(&path).await.context("the video job failed")?)?;
        }
        let file = self.get(&format!("{path}/content")).await.context("cannot fetch the video")?;
        self.end_ms = Some(elapsed_ms(self.sent));
        job.rendering(&file)
    }

    async fn get(&self, path: &str) -> Result<Bytes> {
        whole(self.target.send(Method::GET, path, None).await?).await
    }
}

async fn whole(response: hyper::Response<Incoming>) -> Result<Bytes> {
    let (head, body) = response.into_parts();
    let body = match Limited::new(body, LARGEST_ANSWER).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => bail!("the answer is larger than 1 GiB"),
        Err(_) => bail!("the connection dropped before the answer ended"),
    };
    visual::accepted(head.status, &body)?;
    Ok(body)
}
