//! The process that stands between the gate and each command that it runs.
//!
//! It lives in a session of its own, so it survives whatever kills the gate or the gate's group.
//! As the command's parent it adopts every orphan, so no worker can slip out of its tree. Its
//! standard input is a socket that carries a [`Job`], then [`Order`]s; when that closes the gate
//! is dead. Its standard error is the log.

mod teardown;

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, getpid, setsid, wait};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::tree::Tree;
use crate::interrupt::{self, POLL};
use crate::secrets::Secrets;

/// How long output gets to reach the log. An orphan can hold the pipe open for ever.
const FLUSH_TIME: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct WatchdogOptions {
    /// Where the command runs
    #[arg(long)]
    dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub command: Vec<String>,
    pub stop_command: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    pub secrets: Secrets,
    /// Whether the command's standard output also goes to the watchdog's.
    pub capture: bool,
}

/// From least to most urgent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Order {
    Stop,
    Hurry,
    Kill,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    Started(Result<i32, String>),
    Exited { wait_status: i32 },
    Stopped { warnings: Vec<String> },
}

pub fn watch(options: WatchdogOptions) -> Result<()> {
    const MISUSE: &str = "only the gate itself can start a watchdog";
    setsid().context(MISUSE)?;
    interrupt::listen()?;
    interrupt::survive_hang_up();
    // A sandbox may refuse; workers are then found as long as their parents live.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_child_subreaper(Some(getpid()));
    let gate = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let mut incoming = BufReader::new(gate.try_clone()?);
    let job: Job = receive(&mut incoming).context(MISUSE)?;
    let (sender, orders) = mpsc::channel();
    thread::spawn(
        move || while receive(&mut incoming).is_some_and(|it| sender.send(it).is_ok()) {},
    );

    let mut children = Children { job, dir: options.dir, pumps: Vec::new(), exits: Vec::new() };
    let leader = children.spawn(&children.job.command.clone());
    let started = leader.as_ref().map(|pid| pid.as_raw_pid()).map_err(|error| format!("{error:#}"));
    send(&gate, &Event::Started(started));
    let Ok(leader) = leader else { return Ok(()) };

    let tree = Tree::new(getpid(), leader);
    let mut orders = Orders { incoming: orders, most_urgent: None, hurried_at: None };
    let mut has_exited = false;
    while !orders.has(Order::Stop) {
        orders.wait();
        if let Some(status) = children.exit_of(leader).filter(|_| !has_exited) {
            has_exited = true;
            children.flush();
            send(&gate, &Event::Exited { wait_status: status.into_raw() });
        }
    }
    let warnings = teardown::run(&tree, &mut children, &mut orders, has_exited);
    children.flush();
    send(&gate, &Event::Stopped { warnings });
    Ok(())
}

/// A peer that is gone shows as the end of its messages, so a failure here is of no interest.
pub fn send(mut peer: &UnixStream, message: &impl Serialize) {
    let line = serde_json::to_string(message).expect("messages hold only strings and numbers");
    let _ = peer.write_all(format!("{line}\n").as_bytes());
}

pub fn receive<T: DeserializeOwned>(peer: &mut impl BufRead) -> Option<T> {
    serde_json::from_str(&peer.lines().next()?.ok()?).ok()
}

pub struct Orders {
    incoming: Receiver<Order>,
    most_urgent: Option<Order>,
    hurried_at: Option<Instant>,
}

impl Orders {
    /// Pauses briefly, or until an order comes.
    pub fn wait(&mut self) {
        let order = match self.incoming.recv_timeout(POLL) {
            Ok(order) => Some(order),
            Err(RecvTimeoutError::Timeout) => interrupt::signal().map(|_| Order::Hurry),
            Err(RecvTimeoutError::Disconnected) => {
                thread::sleep(POLL);
                Some(Order::Hurry)
            }
        };
        self.most_urgent = self.most_urgent.max(order);
        if self.has(Order::Hurry) {
            self.hurried_at.get_or_insert_with(Instant::now);
        }
    }

    /// Whether `order`, or a more urgent one, has come.
    pub fn has(&self, order: Order) -> bool {
        self.most_urgent >= Some(order)
    }

    pub fn time_in_hurry(&self) -> Duration {
        self.hurried_at.map(|at| at.elapsed()).unwrap_or_default()
    }
}

/// The processes that the watchdog started or adopted.
pub struct Children {
    job: Job,
    dir: PathBuf,
    pumps: Vec<JoinHandle<()>>,
    /// Those it started, with their status once they have ended.
    exits: Vec<(Pid, Option<ExitStatus>)>,
}

impl Children {
    pub fn spawn_stop_command(&mut self) -> Option<Result<Pid>> {
        self.job.stop_command.take().map(|words| self.spawn(&words))
    }

    pub fn exit_of(&mut self, pid: Pid) -> Option<ExitStatus> {
        self.reap();
        self.exits.iter().find(|(child, _)| *child == pid)?.1
    }

    pub fn reap(&mut self) {
        while let Ok(Some((ended, status))) = wait(WaitOptions::NOHANG) {
            if let Some((_, exit)) = self.exits.iter_mut().find(|(child, _)| *child == ended) {
                exit.get_or_insert(ExitStatus::from_raw(status.as_raw()));
            }
        }
    }

    fn spawn(&mut self, words: &[String]) -> Result<Pid> {
        let (program, arguments) = words.split_first().context("the command is empty")?;
        let path = if program.contains('/') { &self.dir.join(program) } else { Path::new(program) };
        let mut command = Command::new(path);
        command.args(arguments).current_dir(&self.dir).envs(&self.job.env).process_group(0);
        die_with_parent(&mut command);
        let (log, log_writer) = io::pipe()?;
        command.stdin(Stdio::null()).stderr(log_writer.try_clone()?);
        command.stdout(if self.job.capture { Stdio::piped() } else { log_writer.into() });
        let mut child = command.spawn().with_context(|| {
            format!("cannot run `{program}` in {}; check its path and PATH", self.dir.display())
        })?;
        self.pump(log, false);
        if let Some(stdout) = child.stdout.take() {
            self.pump(stdout, true);
        }
        let pid = Pid::from_child(&child);
        self.exits.push((pid, None));
        Ok(pid)
    }

    fn pump(&mut self, output: impl Read + Send + 'static, capture: bool) {
        let secrets = self.job.secrets.clone();
        // On a full disk the output is dropped, so that the command does not block on it.
        self.pumps.push(thread::spawn(move || {
            secrets.filter(output, |bytes| {
                let _ = io::stderr().write_all(bytes);
                if capture {
                    let _ = io::stdout().write_all(bytes).and_then(|()| io::stdout().flush());
                }
            });
        }));
    }

    fn flush(&self) {
        let since = Instant::now();
        while !self.pumps.iter().all(JoinHandle::is_finished) && since.elapsed() < FLUSH_TIME {
            thread::sleep(POLL / 4);
        }
    }
}

#[derive(Clone, Copy)]
pub enum Exit {
    Status(ExitStatus),
    WatchdogEnded,
}

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Status(status) = self else { return write!(out, "lost its watchdog") };
        match status.code() {
            Some(code) => write!(out, "exited with status {code}"),
            None if status.signal() == Some(Signal::KILL.as_raw()) => {
                write!(out, "was killed by SIGKILL (perhaps for lack of memory)")
            }
            None => write!(out, "was ended by {status}"),
        }
    }
}

/// The last resort, for when whatever killed the gate killed the watchdog too.
fn die_with_parent(command: &mut Command) {
    #[cfg(target_os = "linux")]
    // SAFETY: one system call, which neither allocates nor takes a lock.
    unsafe {
        command.pre_exec(|| {
            let _ = rustix::process::set_parent_process_death_signal(Some(Signal::KILL));
            Ok(())
        });
    }
}
