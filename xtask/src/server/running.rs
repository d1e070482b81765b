//! A server that is ready, whether the gate started it or attached to it.

use std::ops::Range;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};

use super::health::{self, DYING_TIME, HEALTH_LIMIT};
use super::launch::{Launch, Started};
use super::{Memory, log};
use crate::devices::Vitals;
use crate::http::Target;
use crate::interrupt::{self, POLL};

/// A server that is ready. Dropping it stops it, unless it was only attached to.
pub struct Server {
    target: Target,
    is_simulated: bool,
    started: Option<Started>,
}

impl Server {
    pub fn start(launch: &Launch) -> Result<Self> {
        let (started, target, health) = Started::launch(launch)?;
        Ok(Self { target, is_simulated: health.is_simulated, started: Some(started) })
    }

    /// Uses a server that someone else runs. It is never signalled.
    pub fn attach(target: Target, model: &str) -> Result<Self> {
        let url = target.url();
        let health = health::health(&target, HEALTH_LIMIT)
            .with_context(|| format!("the server at {url} is not ready"))?;
        health::check_model(&target, model)?;
        Ok(Self { target, is_simulated: health.is_simulated, started: None })
    }

    /// Like `attach`, for a server that may have no `/health` and may take `patience` to come up.
    pub fn reach(target: Target, patience: Duration) -> Result<Self> {
        let since = Instant::now();
        loop {
            match health::presence(&target, HEALTH_LIMIT) {
                Ok(health) => {
                    return Ok(Self { target, is_simulated: health.is_simulated, started: None });
                }
                Err(_) if since.elapsed() < patience => sleep(10 * POLL),
                Err(error) => bail!("the server at {} is not ready: {error:#}", target.url()),
            }
            interrupt::check()?;
        }
    }

    pub fn first_model(&self) -> Result<String> {
        health::first_model(&self.target)
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn startup_s(&self) -> Option<f64> {
        self.started.as_ref().map(|started| started.startup.as_secs_f64())
    }

    pub fn version(&self) -> Option<String> {
        health::version(&self.target)
    }

    pub fn is_simulated(&self) -> bool {
        self.is_simulated
    }

    /// Fails once the server's process has ended. Makes no system call until then.
    pub fn check_alive(&self) -> Result<()> {
        match self.started.as_ref().and_then(|started| started.process.exit()) {
            Some(exit) => Err(self.explain(anyhow!("the server died: it {exit}"))),
            None => Ok(()),
        }
    }

    /// The same, for just after it dropped a connection.
    pub fn check_survives(&self) -> Result<()> {
        self.started.iter().for_each(|started| started.process.wait_for_exit(DYING_TIME));
        self.check_alive()
    }

    /// Fails unless the server answers as a healthy one. A server whose stage died can stay up and say so only there.
    pub fn check_healthy(&self) -> Result<()> {
        let since = Instant::now();
        loop {
            let health = health::health(&self.target, HEALTH_LIMIT);
            interrupt::check()?;
            self.check_alive()?;
            match health {
                Ok(_) => return Ok(()),
                Err(_) if since.elapsed() < DYING_TIME => sleep(5 * POLL),
                Err(error) => {
                    return Err(self.explain(error.context("the server is no longer healthy")));
                }
            }
        }
    }

    /// A place in the log, for `error_logged_since`.
    pub fn log_length(&self) -> u64 {
        let file = self.started.as_ref().and_then(|started| started.process.log().metadata().ok());
        file.map_or(0, |file| file.len())
    }

    pub fn error_logged_since(&self, length: u64) -> Option<String> {
        let path = self.started.as_ref()?.process.log();
        // The log is written by another thread, and a traceback ends with its error.
        sleep(10 * POLL);
        log::last_error(path, length)
    }

    pub fn memory_after_load(&self) -> Memory {
        self.memory(|started| started.after_load)
    }

    /// The peaks between two instants, or a fresh sample if none was taken then.
    pub fn memory_between(&self, from: Instant, to: Instant) -> Memory {
        self.memory(|started| started.sampler.peak_between(from, to))
    }

    /// Takes a sample now, beside those taken in the background.
    pub fn sample_memory(&self) -> Memory {
        self.memory(|started| started.sampler.sample())
    }

    pub fn memory_samples(&self, from: Instant, to: Instant) -> Vec<Memory> {
        self.started.as_ref().map_or(Vec::new(), |started| started.sampler.between(from, to))
    }

    /// Each GPU's, from every sample that was taken within one of `spans`.
    pub fn vitals(&self, spans: &[Range<Instant>]) -> Vec<Vitals> {
        self.started.as_ref().map_or(Vec::new(), |started| started.sampler.vitals(spans))
    }

    pub(super) fn cpu_ticks(&self) -> Option<u64> {
        self.started.as_ref()?.sampler.cpu_ticks()
    }

    pub fn peak_memory(&self) -> Memory {
        self.memory(|started| started.sampler.peak())
    }

    /// Returns warnings about whatever could not be cleaned up.
    pub fn stop(mut self) -> Vec<String> {
        self.started.take().map(Started::stop).unwrap_or_default()
    }

    fn memory(&self, read: impl FnOnce(&Started) -> Memory) -> Memory {
        self.started.as_ref().map(read).unwrap_or_default()
    }

    fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match &self.started {
            Some(started) => log::explain(error, started.process.log()),
            None => error,
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        log::warn(self.started.take().map(Started::stop).unwrap_or_default());
    }
}
