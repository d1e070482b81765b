//! The gate's side of a command that runs under a watchdog.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle, sleep};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use humantime::format_duration;
use rustix::process::{Pid, Signal};

use super::log;
use super::tree::Tree;
use super::watchdog::{Event, Exit, Job, Order, receive, send};
use crate::interrupt::{self, Budget, POLL};
use crate::secrets;

/// Past these, which lie just beyond the watchdog's own limits, it is taken to be stuck.
const STOP_LIMIT: Duration = Duration::from_secs(45);
const HURRIED_STOP_LIMIT: Duration = Duration::from_millis(4_700);

/// A command. A relative program path with a slash is relative to `dir`.
#[derive(Clone, Debug)]
pub struct Invocation {
    pub command: Vec<String>,
    pub dir: PathBuf,
    pub env: BTreeMap<String, String>,
}

/// Runs a command to its end and returns its standard output, trimmed and redacted.
/// Whatever it leaves running is stopped.
pub fn run_command(
    invocation: &Invocation,
    log: &Path,
    limit: Duration,
    budget: Budget,
) -> Result<String> {
    // Through a file, a full disk would cut the answer short unnoticed.
    let (mut reader, writer) = io::pipe()?;
    let job = Job { capture: true, ..job(invocation) };
    let process = Supervised::start(&job, &invocation.dir, log, writer.into())?;
    let stdout = thread::spawn(move || {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes).map(|_| bytes)
    });
    let since = Instant::now();
    while process.exit().is_none() && since.elapsed() < limit {
        budget.check()?;
        sleep(POLL / 4);
    }
    let exit = process.exit();
    drop(process);
    interrupt::check()?;
    let problem = match exit {
        Some(Exit::Status(status)) if status.success() => {
            let bytes = stdout.join().expect("reading does not panic")?;
            return Ok(String::from_utf8_lossy(&bytes).trim().to_owned());
        }
        Some(exit) => exit.to_string(),
        None => format!("did not finish in {}", format_duration(limit)),
    };
    let command = job.command.join(" ");
    Err(log::explain(anyhow!("`{command}` {problem}"), log))
}

/// Dropping it stops the command and all that it started.
pub struct Supervised {
    watchdog: Child,
    socket: UnixStream,
    tree: Arc<Tree>,
    exit: Arc<OnceLock<Exit>>,
    /// Ends with the watchdog's warnings, or with nothing if it was killed.
    listener: Option<JoinHandle<Option<Vec<String>>>>,
    log: PathBuf,
}

impl Supervised {
    pub fn server(
        invocation: &Invocation,
        stop_command: Option<Vec<String>>,
        log: &Path,
    ) -> Result<Self> {
        let job = Job { stop_command, ..job(invocation) };
        Self::start(&job, &invocation.dir, log, Stdio::null()).context("the server did not start")
    }

    fn start(job: &Job, dir: &Path, log: &Path, stdout: Stdio) -> Result<Self> {
        interrupt::check()?;
        let log_file = open_log(log).with_context(|| format!("cannot write {}", log.display()))?;
        let (socket, its_socket) = UnixStream::pair()?;
        let mut events = BufReader::new(socket.try_clone()?);
        let mut watchdog = secrets::withhold(&mut Command::new(own_binary()))
            .args(["watchdog", "--dir"])
            .arg(std::path::absolute(Path::new(".").join(dir))?)
            .stdin(OwnedFd::from(its_socket))
            .stdout(stdout)
            .stderr(log_file)
            .spawn()
            .context("cannot start the watchdog")?;
        send(&socket, job);
        let leader = receive_start(&mut events, log).inspect_err(|_| drop(watchdog.wait()))?;
        let tree = Arc::new(Tree::new(Pid::from_child(&watchdog), leader));
        let exit = Arc::new(OnceLock::new());
        let listener = Some(thread::spawn({
            let exit = Arc::clone(&exit);
            move || listen(events, &exit)
        }));
        Ok(Self { watchdog, socket, tree, exit, listener, log: log.to_owned() })
    }

    pub fn exit(&self) -> Option<Exit> {
        self.exit.get().copied()
    }

    /// For when it may just have died. While a worker holds its output open, that news comes late.
    pub fn wait_for_exit(&self, patience: Duration) {
        let since = Instant::now();
        while self.exit().is_none() && since.elapsed() < patience {
            sleep(POLL);
        }
    }

    pub fn tree(&self) -> Arc<Tree> {
        Arc::clone(&self.tree)
    }

    pub fn log(&self) -> &Path {
        &self.log
    }

    /// Returns warnings about what could not be cleaned up.
    pub fn stop(&mut self) -> Vec<String> {
        let Some(listener) = self.listener.take() else { return Vec::new() };
        let mut deadline = Instant::now() + STOP_LIMIT;
        let mut sent = None;
        while !listener.is_finished() && Instant::now() < deadline {
            let order = urgency();
            if sent.replace(order) != Some(order) {
                send(&self.socket, &order);
            }
            if order > Order::Stop {
                deadline = deadline.min(Instant::now() + HURRIED_STOP_LIMIT);
            }
            sleep(POLL / 4);
        }
        let warnings = listener.is_finished().then(|| listener.join().ok()?).flatten();
        let warnings = warnings.unwrap_or_else(|| self.kill_unaided());
        let _ = self.watchdog.kill();
        let _ = self.watchdog.wait();
        warnings
    }

    fn kill_unaided(&self) -> Vec<String> {
        let since = Instant::now();
        while !self.tree.is_empty() && since.elapsed() < 15 * POLL {
            self.tree.signal(Signal::KILL, None);
            sleep(POLL);
        }
        vec!["the watchdog failed, so its processes were killed with no stop command".to_owned()]
    }
}

impl Drop for Supervised {
    fn drop(&mut self) {
        log::warn(self.stop());
    }
}

fn job(invocation: &Invocation) -> Job {
    Job {
        command: invocation.command.clone(),
        stop_command: None,
        env: secrets::without_withheld(&invocation.env),
        secrets: secrets::known().clone(),
        capture: false,
    }
}

fn open_log(path: &Path) -> io::Result<File> {
    fs::create_dir_all(path.parent().unwrap_or(Path::new(".")))?;
    File::options().create(true).append(true).open(path)
}

/// A build during a long run unlinks the binary, which Linux can still run through `/proc`.
fn own_binary() -> PathBuf {
    let path = std::env::current_exe().ok().filter(|path| path.exists());
    path.unwrap_or_else(|| "/proc/self/exe".into())
}

fn receive_start(events: &mut BufReader<UnixStream>, log: &Path) -> Result<Pid> {
    match receive(events) {
        Some(Event::Started(Ok(pid))) => Pid::from_raw(pid).context("the command has no id"),
        Some(Event::Started(Err(reason))) => bail!(reason),
        _ => interrupt::check().and(Err(log::explain(anyhow!("the watchdog ended at once"), log))),
    }
}

fn listen(mut events: BufReader<UnixStream>, exit: &OnceLock<Exit>) -> Option<Vec<String>> {
    let mut last = receive(&mut events);
    if let Some(Event::Exited { wait_status }) = last {
        exit.get_or_init(|| Exit::Status(ExitStatus::from_raw(wait_status)));
        last = receive(&mut events);
    }
    exit.get_or_init(|| Exit::WatchdogEnded);
    match last {
        Some(Event::Stopped { warnings }) => Some(warnings),
        _ => None,
    }
}

fn urgency() -> Order {
    match interrupt::signal() {
        None => Order::Stop,
        Some(_) if interrupt::is_repeated() => Order::Kill,
        Some(_) => Order::Hurry,
    }
}
