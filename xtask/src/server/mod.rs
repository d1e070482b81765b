//! Starting, watching and stopping the server under test.

mod hardware;
mod log;
mod memory;
mod nvidia;
mod port;
mod probe;
pub mod prometheus;
mod secrets;
mod supervised;
mod teardown;
mod tree;
mod watchdog;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use humantime::format_duration;

pub use hardware::{Hardware, check_idle, detect};
pub use log::log_tail;
pub use memory::Memory;
pub use nvidia::Gpu;
pub use secrets::{Secrets, redact};
pub use supervised::run_command;
pub use watchdog::{WatchdogOptions, watch};

use crate::interrupt;
use crate::load::http::Target;
use memory::Sampler;
use port::Holder;
use supervised::Supervised;

/// How often a wait looks at the clock and the interrupt flag.
const POLL: Duration = Duration::from_millis(20);
const HEALTH_LIMIT: Duration = Duration::from_secs(10);
/// How long a server that stopped answering gets to recover, or to show how it exited.
const DYING_TIME: Duration = Duration::from_secs(1);
const CONTAINER_CLIENTS: [&str; 3] = ["docker", "podman", "nerdctl"];

/// A command. A relative program path with a slash is relative to `dir`.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub command: Vec<String>,
    pub dir: PathBuf,
    pub env: BTreeMap<String, String>,
}

/// How to start a server. `{port}` in the commands and the environment becomes a free port.
pub struct Launch {
    pub invocation: Invocation,
    pub stop_command: Option<Vec<String>>,
    pub model: String,
    pub api_key: Option<String>,
    pub startup_timeout: Duration,
    pub log: PathBuf,
    pub gpus: Vec<Gpu>,
}

/// A server that is ready. Dropping it stops it, unless it was only attached to.
pub struct Server {
    target: Target,
    is_simulated: bool,
    started: Option<Started>,
}

/// What is known only of a server that the gate started.
struct Started {
    process: Supervised,
    sampler: Sampler,
    gpus: Vec<Gpu>,
    startup: Duration,
    after_load: Memory,
}

impl Server {
    pub fn start(launch: &Launch) -> Result<Self> {
        check_idle(&launch.gpus)?;
        let port = port::free()?;
        let target = match &launch.api_key {
            Some(key) => Target::loopback(port).with_api_key(key)?,
            None => Target::loopback(port),
        };
        let process = spawn(launch, port)?;
        let since = Instant::now();
        let started = Started {
            sampler: Sampler::start(process.tree(), &launch.gpus),
            process,
            gpus: launch.gpus.clone(),
            startup: Duration::ZERO,
            after_load: Memory::default(),
        };
        let mut server = Self { target, is_simulated: false, started: Some(started) };
        let started = server.started.as_mut().expect("it was just set");
        match started.wait_until_ready(&server.target, port, launch, since) {
            Ok(is_simulated) => {
                server.is_simulated = is_simulated;
                Ok(server)
            }
            Err(error) => {
                // Stopped first, so that the log holds its last words.
                drop(server);
                interrupt::check()?;
                Err(log::explain(error, &launch.log))
            }
        }
    }

    /// Uses a server that someone else runs. It is never signalled.
    pub fn attach(target: Target, model: &str) -> Result<Self> {
        let url = target.url();
        let health = probe::health(&target, HEALTH_LIMIT)
            .with_context(|| format!("the server at {url} is not ready"))?;
        probe::check_model(&target, model)?;
        Ok(Self { target, is_simulated: health.is_simulated, started: None })
    }

    /// Like `attach`, for a server that may have no `/health` and may take `patience` to come up.
    pub fn reach(target: Target, patience: Duration) -> Result<Self> {
        let since = Instant::now();
        loop {
            match probe::presence(&target, HEALTH_LIMIT) {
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
        probe::first_model(&self.target)
    }

    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn startup_s(&self) -> Option<f64> {
        self.started.as_ref().map(|started| started.startup.as_secs_f64())
    }

    pub fn version(&self) -> Option<String> {
        probe::version(&self.target)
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

    /// Fails unless `/health` answers. A server whose stage died can stay up and say so only there.
    pub fn check_healthy(&self) -> Result<()> {
        let since = Instant::now();
        loop {
            let health = probe::health(&self.target, HEALTH_LIMIT);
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
    Supervised::server(&invocation, stop_command, launch.api_key.as_deref(), &launch.log)
}

impl Started {
    /// Returns whether the server is simulated.
    fn wait_until_ready(
        &mut self,
        target: &Target,
        port: u16,
        launch: &Launch,
        since: Instant,
    ) -> Result<bool> {
        let health = loop {
            let left = launch.startup_timeout.saturating_sub(since.elapsed());
            let health = probe::health(target, left.clamp(DYING_TIME, HEALTH_LIMIT));
            self.check_starting()?;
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
        self.check_starting()?;
        identified?;
        self.after_load = self.sampler.sample();
        Ok(health.is_simulated)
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
        probe::check_model(target, &launch.model)
    }

    fn stop(mut self) -> Vec<String> {
        drop(self.sampler);
        let mut warnings = self.process.stop();
        warnings.extend(hardware::wait_for_release(&self.gpus));
        warnings
    }
}
