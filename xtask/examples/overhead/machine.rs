//! The machine that the benchmark runs on: its description, and this process's place on it.

use std::process::{self, Command};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Call it before `prepare`, which leaves this process one core.
pub fn describe() -> Result<String> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let line = processors.lines().find(|line| line.starts_with("model name"));
    let model = line.and_then(|line| line.split_once(':')).map_or("Unnamed CPU", |(_, name)| name);
    let kernel = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let cores = thread::available_parallelism()?;
    Ok(format!("{}, {cores} cores, Linux {}", model.trim(), kernel.trim()))
}

/// Pins this process, and so the mock, and lets it and the clients open many files.
pub fn prepare(core: usize) -> Result<()> {
    output(Command::new("time").arg("--version")).context("install GNU time")?;
    let (core, id) = (core.to_string(), process::id().to_string());
    output(Command::new("taskset").args(["--pid", "--cpu-list", &core, &id]))?;
    let maximum = getrlimit(Resource::Nofile).maximum;
    Ok(setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?)
}

pub fn output(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed: {}", complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
