//! Arguments, dispatch and exit statuses.

mod arguments;
mod completions;
mod earlier;
mod exit;
mod task;

use std::ffi::OsString;
use std::ops::ControlFlow;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use clap::error::{ContextKind, ContextValue};

use crate::commands::{self, Exit};
use crate::project::Project;
use crate::publish::{State, job};
use crate::{server, sim};
use arguments::Command;

pub use arguments::Arguments;

pub fn main() -> ExitCode {
    crate::interrupt::survive_file_size_limit();
    crate::http::use_built_in_resolvers();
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
    let arguments = match arguments {
        Ok(arguments) => arguments,
        Err(help) if asks_for_help => help.exit(),
        Err(error) => {
            let _ = with_suite_tip(program, error).print();
            earlier::tell_where(&words);
            return exit::conclude(Ok(Exit::BadInput)).into();
        }
    };
    let speaks_to_ci = arguments.speaks_to_ci();
    let result = dispatch(program, arguments);
    let error = result.as_ref().err().map(|error| format!("{error:#}"));
    let status = exit::conclude(result);
    if error.is_some() {
        earlier::tell_where(&words);
    }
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
        Command::Run(flags) => commands::run::run(&project()?, flags),
        Command::Plan(flags) => commands::plan::run(&project()?, flags),
        Command::Bench(flags) => commands::bench::run(arguments.config.as_deref(), *flags),
        Command::Check(flags) => commands::check::run(&project()?, flags),
        Command::Baseline(command) => commands::baseline::run(&project()?, command),
        Command::SignOff(flags) => commands::sign_off::run(&project()?, flags),
        Command::Report(flags) => commands::report::run(flags),
        Command::Publish(flags) => commands::publish::run(flags),
        Command::Compare(flags) => commands::compare::run(arguments.hardware.clone(), flags),
        Command::History(flags) => commands::history::run(&project()?, flags),
        Command::Bisect(flags) => commands::bisect::run(&project()?, flags),
        Command::Calibrate(flags) => commands::calibrate::run(&project()?, flags),
        Command::Import(flags) => commands::import::run(flags),
        Command::Sim(options) => sim::serve(options).map(done),
        Command::Init(flags) => {
            commands::init::run(program, arguments.config.as_deref(), flags).map(done)
        }
        Command::Completions { shell } => completions::print(shell).map(done),
        Command::Watchdog(options) => server::watch(options).map(done),
    }
}
