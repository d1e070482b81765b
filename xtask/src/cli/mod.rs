//! Arguments, dispatch and exit statuses.

mod arguments;
mod baseline;
mod bench;
mod bisect;
mod completions;
mod earlier;
mod examples;
mod exit;
mod history;
mod init;
mod report;
mod sign_off;
mod task;

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use clap::error::{ContextKind, ContextValue};

use crate::gate::{self, CheckOptions, Project};
use crate::publish::{Destination, State, job};
use crate::report::Report;
use crate::{console, server, sim};
use arguments::{CheckFlags, Command, RunFlags};
use exit::Exit;

pub use arguments::Arguments;

pub fn main() -> ExitCode {
    crate::interrupt::survive_file_size_limit();
    let words: Vec<OsString> = std::env::args_os().skip(1).collect();
    let (program, words) = match task::split(&words) {
        ControlFlow::Continue(call) => call,
        ControlFlow::Break(answer) => return exit::conclude(answer.map(|()| Exit::Done)).into(),
    };
    let words = [&[program.into()], words].concat();
    let arguments = Arguments::try_parse_from(&words);
    let asks_for_help = arguments.as_ref().is_err_and(|error| !error.use_stderr());
    if !asks_for_help {
        let _ = earlier::withdraw(&words, arguments.is_ok());
    }
    let arguments = arguments.unwrap_or_else(|error| with_suite_tip(program, error).exit());
    let speaks_to_ci = arguments.speaks_to_ci();
    let result = dispatch(program, arguments);
    let error = result.as_ref().err().map(|error| format!("{error:#}"));
    let status = exit::conclude(result);
    if speaks_to_ci {
        error.iter().for_each(|error| job::flag(State::Error, error));
        job::set_exit_status(status);
    }
    ExitCode::from(status)
}

/// A suite's bare name, as in `plan qwen3-tts`, is the likeliest stray word.
fn with_suite_tip(program: &'static str, mut error: clap::Error) -> clap::Error {
    let stray = error.get(ContextKind::InvalidSubcommand).or(error.get(ContextKind::InvalidArg));
    let is_suite = |word: &String| {
        Project::open(program, None, None).is_ok_and(|project| project.known_suite(word).is_some())
    };
    if let Some(suite) = stray.map(ToString::to_string).filter(is_suite) {
        let tip = format!("to choose that suite, write '--suite {suite}'");
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

fn dispatch(program: &'static str, arguments: Arguments) -> Result<Exit> {
    let project =
        || Project::open(program, arguments.config.as_deref(), arguments.hardware.clone());
    let done = |()| Exit::Done;
    match Arguments::command_of(arguments.command, arguments.run)? {
        Command::Run(flags) => run(&project()?, flags),
        Command::Plan(flags) => {
            let project = project()?;
            gate::plan(&project, flags.suite.as_deref(), &flags.selection(&project)?).map(done)
        }
        Command::Bench(flags) => {
            gate::bench(&flags.options(arguments.config.as_deref())?).map(Exit::Judged)
        }
        Command::Check(flags) => check(&project()?, flags),
        Command::Baseline(command) => baseline::dispatch(&project()?, command),
        Command::SignOff(flags) => sign_off::sign_off(&project()?, flags),
        Command::Report(flags) => report::run(flags),
        Command::Publish { path, suite, destination } => {
            crate::interrupt::listen()?;
            match gate::publish(&path, suite.as_deref(), &destination)? {
                Ok(()) => Ok(Exit::Done),
                Err(error) => {
                    console::tell(&format!("error: not posted: {error:#}"));
                    job::flag(State::Error, &format!("Not posted: {error:#}"));
                    Ok(Exit::CouldNot)
                }
            }
        }
        Command::History(flags) => history::run(&project()?, flags),
        Command::Bisect(flags) => bisect::run(&project()?, flags),
        Command::Import { file, limits } => {
            let conversion = crate::upstream::matrix::convert(&file, limits)?;
            console::show(&conversion.config);
            conversion.warnings.iter().for_each(|warning| console::warn(warning));
            Ok(Exit::Done)
        }
        Command::Sim(options) => sim::serve(options).map(done),
        Command::Init(flags) => init::run(program, arguments.config.as_deref(), flags).map(done),
        Command::Completions { shell } => completions::print(shell).map(done),
        Command::Watchdog(options) => server::watch(options).map(done),
    }
}

fn run(project: &Project, flags: RunFlags) -> Result<Exit> {
    let shard =
        flags.shard.map_or_else(gate::ShardChoice::of_buildkite, |share| Ok(Some(share)))?;
    let options = gate::RunOptions {
        budget: flags.budget,
        profile: flags.profile,
        shard,
        ..flags.measure.options(project)?
    };
    let report = gate::run(project, &options, &flags.baseline.choice(), flags.against.as_deref())?;
    Ok(conclude(&report, flags.post.destination()))
}

fn check(project: &Project, flags: CheckFlags) -> Result<Exit> {
    let choice = flags.baseline.choice();
    let options = CheckOptions { paths: flags.paths, suite: flags.suite, choice, out: flags.out };
    Ok(conclude(&gate::check(project, &options)?, flags.post.destination()))
}

/// A comment that could not be posted never hides the verdict.
fn conclude(report: &Report, destination: Option<&Destination>) -> Exit {
    // A cancelled job has seconds left, and must not replace a real result with its own.
    if let Some(destination) = destination.filter(|_| crate::interrupt::signal().is_none())
        && let Err(error) = gate::post(report, destination)
    {
        console::warn(&format!("not posted: {error:#}"));
        job::flag(State::Undecided, &format!("Not posted: {error:#}"));
    }
    Exit::Judged(report.verdict)
}
