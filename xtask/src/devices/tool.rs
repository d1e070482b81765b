//! Asking a vendor's tool, which may be absent, may hang, and may not know a value.

use std::fmt;
use std::io::{self, ErrorKind, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Deserializer, Value};

use crate::interrupt::{self, POLL};
use crate::secrets;

/// Without persistence mode, the first call on a host with many GPUs takes several seconds.
const LIMIT: Duration = Duration::from_secs(20);
/// The loader's status for a program whose library, which comes with the driver, is missing.
pub const NO_LIBRARY: i32 = 127;

/// Output in a form that the gate does not know.
#[derive(Debug)]
pub struct Unreadable(String);

pub struct Answer {
    pub status: ExitStatus,
    /// Both streams.
    pub text: String,
}

/// Remembers which spelling of a question the installed version of a tool understands.
pub struct Spelling(AtomicUsize);

/// The tool's list of devices, or nothing if it is absent or shows one of the `signs` of having none.
pub fn listing(tool: &str, arguments: &[&str], signs: &[&str]) -> Result<Option<String>> {
    let has_none = |answer: &Answer| {
        answer.status.code() == Some(NO_LIBRARY)
            || signs.iter().any(|sign| answer.text.contains(sign))
    };
    let answer = run(tool, arguments)?.filter(|answer| !has_none(answer));
    answer.map(|answer| answer.success(tool)).transpose()
}

pub fn ask(tool: &str, arguments: &[&str]) -> Result<String> {
    run(tool, arguments)?.with_context(|| format!("{tool} is gone"))?.success(tool)
}

/// Nothing if the tool is not installed.
pub fn run(tool: &str, arguments: &[&str]) -> Result<Option<Answer>> {
    interrupt::check()?;
    // Through a file, a full disk would make a machine seem to have no GPUs.
    let (mut reader, writer) = io::pipe()?;
    let mut command = Command::new(tool);
    secrets::withhold(&mut command).args(arguments).process_group(0).stdin(Stdio::null());
    let child = match command.stdout(writer.try_clone()?).stderr(writer).spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        child => child.with_context(|| format!("cannot run {tool}"))?,
    };
    // It holds the pipe open.
    drop(command);
    let (sender, output) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        sender.send(reader.read_to_end(&mut bytes).map(|_| bytes))
    });
    let status = wait(tool, child)?;
    let bytes =
        output.recv_timeout(LIMIT).with_context(|| format!("{tool}'s output did not end"))??;
    Ok(Some(Answer { status, text: String::from_utf8_lossy(&bytes).into_owned() }))
}

pub fn unreadable(tool: &str, text: &str) -> Error {
    let words = secrets::excerpt(text.trim(), 200);
    Error::new(Unreadable(format!("cannot read {tool}'s `{words}`")))
}

/// The document among the warnings that a tool prints around it.
pub fn json(text: &str) -> Option<Value> {
    let lines = text.match_indices('\n').map(|(end, _)| &text[end + 1..]);
    let mut starts = [text].into_iter().chain(lines).filter(|rest| rest.starts_with(['[', '{']));
    starts.find_map(|rest| Deserializer::from_str(rest).into_iter().next()?.ok())
}

/// `N/A`, a dash and the like are unknown, never zero.
pub fn figure(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|value| (0.0..1e15).contains(value))
}

/// A count or a number in a document, where versions differ on whether it is quoted.
pub fn integer(value: &Value) -> Option<u32> {
    value.as_u64().or_else(|| value.as_str()?.parse().ok())?.try_into().ok()
}

pub fn known(value: &Value) -> Option<&str> {
    value.as_str().map(str::trim).filter(|text| !["", "N/A", "unknown"].contains(text))
}

fn wait(tool: &str, mut child: Child) -> Result<ExitStatus> {
    let since = Instant::now();
    while since.elapsed() < LIMIT && interrupt::check().is_ok() {
        if let Some(status) = child.try_wait()? {
            return Ok(status);
        }
        thread::sleep(POLL / 4);
    }
    let _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
    // Stuck in the driver, it may never die.
    thread::spawn(move || child.wait());
    interrupt::check()?;
    bail!("{tool} did not answer in {} s; a GPU or its driver is stuck", LIMIT.as_secs())
}

impl Answer {
    fn success(self, tool: &str) -> Result<String> {
        let Self { status, text } = self;
        ensure!(
            status.success(),
            "{tool} failed ({status}): {}",
            secrets::excerpt(text.trim(), 200)
        );
        Ok(text)
    }
}

impl Spelling {
    pub const fn unknown() -> Self {
        Self(AtomicUsize::new(0))
    }

    /// Starts with the one that worked last, since each attempt starts a program beside the server.
    pub fn first_of<S, T>(&self, spellings: &[S], ask: impl Fn(&S) -> Result<T>) -> Result<T> {
        let all = spellings.iter().enumerate().cycle();
        let mut failure = None;
        for (place, spelling) in all.skip(self.0.load(Ordering::Relaxed)).take(spellings.len()) {
            match ask(spelling) {
                Ok(answer) => {
                    self.0.store(place, Ordering::Relaxed);
                    return Ok(answer);
                }
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        Err(failure.unwrap_or_else(|| anyhow!("there is no way to ask")))
    }
}

impl fmt::Display for Unreadable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Unreadable {}
