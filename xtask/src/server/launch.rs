//! Starting a server, and waiting until it is ready and known to be ours.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use humantime::format_duration;

use super::health::{self, DYING_TIME, HEALTH_LIMIT, Health};
use super::memory::Sampler;
use super::port::{self, Holder};
use super::supervised::Supervised;
use super::{Invocation, Memory, log};
use crate::devices::{self, Gpu};
use crate::http::Target;
use crate::interrupt::{self, Budget, OutOfBudget, POLL};

const CONTAINER_CLIENTS: [&str; 3] = ["docker", "podman", "nerdctl"];

/// How to start a server. `{port}` in the commands and the environment becomes a free port.
pub struct Launch {
    pub invocation: Invocation,
    pub stop_command: Option<Vec<String>>,
    pub model: String,
    pub api_key: Option<String>,
    pub startup_timeout: Duration,
    pub budget: Budget,
    pub log: PathBuf,
    pub gpus: Vec<Gpu>,
    /// With another server of the gate's. The caller then checks that they are free, before and after.
    pub shares_gpus: bool,
}

/// What is known only of a server that the gate started.
pub struct Started {
    pub process: Supervised,
    pub sampler: Sampler,
    pub startup: Duration,
    pub after_load: Memory,
    own_gpus: Vec<Gpu>,
}

impl Started {
    /// Returns once the server is ready, with its address and its first healthy answer.
    pub fn launch(launch: &Launch) -> Result<(Self, Target, Health)> {
        let own_gpus = if launch.shares_gpus { Vec::new() } else { launch.gpus.clone() };
        devices::check_idle(&own_gpus)?;
        let port = port::free()?;
        let target = match &launch.api_key {
            Some(key) => Target::loopback(port).with_api_key(key)?,
            None => Target::loopback(port),
        };
        // First, since the server is under way before `spawn` has heard that it is.
        let since = Instant::now();
        let process = spawn(launch, port)?;
        let mut started = Self {
            sampler: Sampler::start(process.tree(), &launch.gpus, launch.shares_gpus),
            process,
            own_gpus,
            startup: Duration::ZERO,
            after_load: Memory::default(),
        };
        match started.wait_until_ready(&target, port, launch, since) {
            Ok(health) => Ok((started, target, health)),
            Err(error) => {
                // Stopped first, so that the log holds its last words.
                log::warn(started.stop());
                interrupt::check()?;
                let is_faultless = error.is::<OutOfBudget>();
                Err(if is_faultless { error } else { log::explain(error, &launch.log) })
            }
        }
    }

    fn wait_until_ready(
        &mut self,
        target: &Target,
        port: u16,
        launch: &Launch,
        since: Instant,
    ) -> Result<Health> {
        let health = loop {
            let left =
                launch.startup_timeout.saturating_sub(since.elapsed()).min(launch.budget.left());
            let health = health::health(target, left.clamp(DYING_TIME, HEALTH_LIMIT));
            self.check_starting()?;
            launch.budget.check()?;
            match health {
                Ok(health) => break health,
                Err(error) if since.elapsed() >= launch.startup_timeout => bail!(
                    "the server was not ready on port {port} after {} ({error:#}); raise \
                     `startup_timeout`, or check that its command listens on {{port}}",
                    format_duration(launch.startup_timeout)
                ),
                // Start-up time is then right to about 1%, with few probes in the server's log.
                Err(_) => sleep((since.elapsed() / 100).clamp(POLL / 4, 10 * POLL)),
            }
        };
        self.startup = since.elapsed();
        let identified = self.check_identity(target, port, launch);
        if identified.is_err() {
            self.process.wait_for_exit(DYING_TIME);
        }
        self.check_starting()?;
        identified?;
        self.after_load = self.sampler.sample();
        Ok(health)
    }

    fn check_starting(&self) -> Result<()> {
        interrupt::check()?;
        match self.process.exit() {
            Some(exit) => bail!("the server {exit} before it was ready"),
            None => Ok(()),
        }
    }

    /// Fails unless what answers on the port is the server that we started.
    fn check_identity(&self, target: &Target, port: u16, launch: &Launch) -> Result<()> {
        let processes = self.process.tree().members();
        let in_container = launch.stop_command.is_some()
            || processes.iter().any(|process| CONTAINER_CLIENTS.contains(&process.name.as_str()));
        match port::holder(port, &processes) {
            Holder::Ours => return Ok(()),
            // Our processes are then only the container's client, whose memory says nothing.
            _ if in_container => self.sampler.leave_out_host(),
            Holder::Unknown => {}
            Holder::Other => bail!(
                "port {port} is held by a process that the gate did not start, so it was left \
                 alone; if that is a container of the suite's, give the suite a `stop_command`"
            ),
        }
        health::check_model(target, &launch.model)
    }

    /// Returns warnings about whatever could not be cleaned up.
    pub fn stop(mut self) -> Vec<String> {
        drop(self.sampler);
        let mut warnings = self.process.stop();
        warnings.extend(devices::wait_for_release(&self.own_gpus));
        warnings
    }
}

fn spawn(launch: &Launch, port: u16) -> Result<Supervised> {
    let fill = |text: &String| text.replace("{port}", &port.to_string());
    let Invocation { command, dir, env } = &launch.invocation;
    let mut env: BTreeMap<_, _> =
        env.iter().map(|(name, text)| (name.clone(), fill(text))).collect();
    // A log without colours that is whole after a kill, and GPUs numbered as nvidia-smi does.
    let defaults = [
        ("VLLM_LOGGING_COLOR", "0"),
        ("PYTHONUNBUFFERED", "1"),
        ("CUDA_DEVICE_ORDER", "PCI_BUS_ID"),
    ];
    for (name, value) in defaults.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()) {
        env.entry(name.to_owned()).or_insert_with(|| value.to_owned());
    }
    let invocation =
        Invocation { command: command.iter().map(fill).collect(), dir: dir.clone(), env };
    let stop_command = launch.stop_command.as_ref().map(|words| words.iter().map(fill).collect());
    Supervised::server(&invocation, stop_command, &launch.log)
}
