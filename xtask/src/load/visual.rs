//! One request for images, or one video job from its creation to its deletion.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytes::Bytes;
use hyper::Method;

use super::exchange::{Answered, Client, limited, ms_between};
use crate::config::Backend;
use crate::http::{Connection, within};
use crate::protocol::Body;
use crate::protocol::visual::{self, VideoJob};
use crate::record::{Ending, Rendering, Response};

const LARGEST_ANSWER: usize = 1 << 30;
/// The pause between polls is this share of the time so far, which bounds what it adds.
const POLL_SHARE: f64 = 0.005;
/// The process that answers polls also runs the orchestrator.
const SHORTEST_POLL: Duration = Duration::from_millis(100);
const DELETE_LIMIT: Duration = Duration::from_secs(10);

struct Exchange<'a> {
    client: &'a Client,
    sent: Instant,
    /// When the last answer's last byte came, which is before it was looked at.
    arrival: Instant,
    /// The path of the video job, once the server has one.
    job: Option<String>,
}

/// An error is the client's own; what the server does wrong is in the response.
pub async fn send(client: &Client, body: &Body) -> Result<Answered> {
    let sent = Instant::now();
    let mut exchange = Exchange { client, sent, arrival: sent, job: None };
    let ((ending, cause), rendering, end) = match limited(&client.cell, exchange.run(body)).await? {
        Ok(rendering) => ((Ending::Completed, None), Some(rendering), exchange.arrival),
        Err(broken) => (broken, None, Instant::now()),
    };
    if let Some(job) = &exchange.job {
        // A job left behind fills the server's disk, or runs on under the next request. Whether
        // it can be deleted says nothing about the video.
        let _ = within(DELETE_LIMIT, client.target.fetch(Method::DELETE, job, None)).await;
    }
    let response =
        Response { ending, cause, end_ms: ms_between(sent, end), rendering, ..Response::default() };
    // Deleting a job is the server's time; looking at images is the client's.
    let ended = if exchange.job.is_some() { Instant::now() } else { end };
    Ok(Answered { sent, ended, response, doubt: Duration::ZERO, unfinished: None })
}

impl Exchange<'_> {
    async fn run(&mut self, body: &Body) -> Result<Rendering> {
        let workload = self.client.cell.workload.clone();
        let route = self.client.target.route(&workload.endpoint);
        let answer = self.ask(Method::POST, &route, Some(body.clone())).await?;
        if workload.backend == Backend::Videos {
            return self.follow(&route, VideoJob::read(&answer)?).await;
        }
        // Megabytes of base64 must not hold up other requests.
        tokio::task::spawn_blocking(move || visual::read_images(&workload, &answer)).await?
    }

    async fn follow(&mut self, route: &str, mut job: VideoJob) -> Result<Rendering> {
        let path = format!("{}/{}", route.trim_end_matches('/'), job.id()?);
        self.job = Some(path.clone());
        while !job.is_done()? {
            tokio::time::sleep(self.sent.elapsed().mul_f64(POLL_SHARE).max(SHORTEST_POLL)).await;
            let state = self.ask(Method::GET, &path, None).await;
            job = VideoJob::read(&state.context("the video job failed")?)?;
        }
        let file = self.ask(Method::GET, &format!("{path}/content"), None).await;
        job.rendering(&file.context("cannot fetch the video")?)
    }

    async fn ask(&mut self, method: Method, path: &str, body: Option<Body>) -> Result<Bytes> {
        let target = &self.client.target;
        let mut connection = Connection::open(target).await?;
        let reply = connection.fetch(target.request(method, path, body)?, LARGEST_ANSWER).await?;
        self.arrival = connection.socket().seen.arrival;
        visual::accepted(reply.status, &reply.body)?;
        Ok(reply.body)
    }
}
