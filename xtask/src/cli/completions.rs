//! `completions`: a shell's completion script.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use super::Arguments;

pub fn print(shell: Shell) -> Result<()> {
    // The generators would offer hidden commands too.
    let all = Arguments::command();
    let mut visible = Command::new("perf-gate")
        .version(env!("CARGO_PKG_VERSION"))
        .args(all.get_arguments())
        .subcommands(all.get_subcommands().filter(|command| !command.is_hide_set()));
    // They also panic when a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut visible, "perf-gate", &mut script);
    // The Bash generator spells a hyphenated program's name two ways, and so matches no command.
    let script = String::from_utf8(script)?.replace("perf__subcmd__gate", "perf__gate");
    // Not through `console`, which would alter a script to make it safe for a log.
    match std::io::stdout().write_all(script.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write the script"),
    }
}
