//! A phase's requests, made before the clock starts.

use std::time::Duration;

use anyhow::Result;

use super::conversation::Part;
use super::{Job, session};
use crate::protocol::session::Scripts;
use crate::protocol::{self, Body};
use crate::record::Protocol;

pub struct Prepared {
    pub transport: Transport,
    pub subtask: Option<String>,
    pub prompt_tokens: Option<u32>,
    pub due: Option<Duration>,
}

pub enum Transport {
    Stream(Body),
    /// An image, or a video's job.
    Visual(Body),
    /// Or why the server could not be asked what it speaks, which then fails each request.
    Session(Result<Part, String>),
}

pub async fn all(job: &Job<'_>) -> Result<Vec<Prepared>> {
    let (workload, plan) = (&job.cell.workload, job.plan);
    let body = |prompt| protocol::body(job.model, workload, prompt);
    let transports = match &plan.prompts[..] {
        [_, ..] if workload.backend.has_sessions() => turns(job).await?,
        prompts if workload.visual.is_some() => {
            prompts.iter().map(body).map(Transport::Visual).collect()
        }
        prompts => prompts.iter().map(body).map(Transport::Stream).collect(),
    };
    let prepared = transports.into_iter().zip(&plan.prompts).enumerate().map(
        |(index, (transport, prompt))| Prepared {
            transport,
            subtask: prompt.subtask.clone(),
            prompt_tokens: prompt.tokens,
            due: plan.arrivals.as_ref().map(|arrivals| arrivals[index]),
        },
    );
    Ok(prepared.collect())
}

async fn turns(job: &Job<'_>) -> Result<Vec<Transport>> {
    let (workload, prompts) = (&job.cell.workload, &job.plan.prompts);
    let trial = Scripts::new(Protocol::Duplex, job.model, workload).of(&prompts[0])?;
    let protocol = match session::detect(job.target, workload, &trial.settings).await {
        Ok(protocol) => protocol,
        Err(error) => {
            return Ok(prompts
                .iter()
                .map(|_| Transport::Session(Err(format!("{error:#}"))))
                .collect());
        }
    };
    let mut scripts = Scripts::new(protocol, job.model, workload);
    prompts
        .iter()
        .map(|prompt| Ok(Transport::Session(Ok(Part { protocol, script: scripts.of(prompt)? }))))
        .collect()
}
