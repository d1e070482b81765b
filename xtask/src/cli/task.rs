//! `cargo xtask TASK ARGS`, whose only task is this program.

use std::ffi::OsString;
use std::ops::ControlFlow;

use anyhow::{Result, bail};
use clap::CommandFactory;

use super::Arguments;
use crate::console;

/// The alias in `.cargo/config.toml` puts this first. Without it, `cargo xtask` with no task
/// could not be told from a bare `perf-gate`, and would start a run.
const MARKER: &str = "--xtask";
const TASK: &str = "perf-gate";
const AS_TASK: &str = "cargo xtask perf-gate";

const USAGE: &str = "\
Usage: cargo xtask perf-gate [ARGS]

The only task is perf-gate. Without arguments it gates the default suite, and
`cargo xtask perf-gate --help` lists its commands.";

/// How the user called the program, and its own arguments. Breaks if no task was named.
pub fn split(words: &[OsString]) -> ControlFlow<Result<()>, (&'static str, &[OsString])> {
    ControlFlow::Continue(match words {
        [marker, task, rest @ ..] if marker == MARKER && task == TASK => (AS_TASK, rest),
        [marker, rest @ ..] if marker == MARKER => return ControlFlow::Break(explain(rest)),
        [task, rest @ ..] if task == TASK => (AS_TASK, rest),
        _ => (TASK, words),
    })
}

fn explain(words: &[OsString]) -> Result<()> {
    let Some(word) = words.first() else { bail!("name a task\n\n{USAGE}") };
    let word = word.to_string_lossy();
    if ["help", "--help", "-h"].contains(&&*word) {
        console::show(USAGE);
        return Ok(());
    }
    if word.starts_with('-') || Arguments::command().find_subcommand(&*word).is_some() {
        bail!("`{word}` is not a task; put `{TASK}` in front of it: {AS_TASK} {word}");
    }
    bail!("there is no task `{word}`\n\n{USAGE}")
}
