//! GitHub Actions: the step's summary and output files, and workflow commands.

use std::fs::{self, OpenOptions};
use std::io::Write;

use anyhow::{Context, Result};

use super::{Annotation, command, fit};
use crate::console;
use crate::publish::{State, variable};

/// One byte more, and Actions drops the step's whole summary.
const SUMMARY_CAP: u64 = 1 << 20;
/// Actions shows ten of a level. The last is kept for a problem that follows the verdict.
const MAX_PER_LEVEL: usize = 9;
const LONGEST_MESSAGE: usize = 4000;
const LONGEST_TITLE: usize = 200;

pub fn add_summary(markdown: &str) -> Result<()> {
    let Some(path) = variable("GITHUB_STEP_SUMMARY") else { return Ok(()) };
    let used = fs::metadata(&path).map_or(0, |file| file.len());
    append(&path, &fit(&format!("\n{markdown}"), SUMMARY_CAP.saturating_sub(used) as usize))
}

/// A value is kept to one line, so that it cannot set another output.
pub fn set_outputs(outputs: &[(&str, String)]) -> Result<()> {
    let Some(path) = variable("GITHUB_OUTPUT") else { return Ok(()) };
    let line = |(name, value): &(&str, String)| format!("{name}={}\n", console::one_line(value));
    append(&path, &outputs.iter().map(line).collect::<String>())
}

pub fn annotate(annotations: &[Annotation]) {
    commands(annotations).iter().for_each(|line| command(line));
}

fn commands(annotations: &[Annotation]) -> Vec<String> {
    let of_level = |wanted| {
        let all = annotations.iter().filter(move |annotation| level(annotation.state) == wanted);
        all.take(MAX_PER_LEVEL).map(move |Annotation { title, message, .. }| {
            let title = data(&clean(title, LONGEST_TITLE)).replace(':', "%3A").replace(',', "%2C");
            format!("::{wanted} title={title}::{}", data(&clean(message, LONGEST_MESSAGE)))
        })
    };
    ["error", "warning", "notice"].into_iter().flat_map(of_level).collect()
}

fn level(state: State) -> &'static str {
    match state {
        State::Success => "notice",
        State::Undecided => "warning",
        State::Failure | State::Error => "error",
    }
}

/// The runner prints the message into the log once more, so it is defused like any other text.
fn clean(text: &str, longest: usize) -> String {
    console::plain(text).chars().take(longest).collect()
}

pub fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A")
}

fn append(path: &str, text: &str) -> Result<()> {
    let file = OpenOptions::new().append(true).create(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {path}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn annotation(state: State, title: &str, message: &str) -> Annotation {
        Annotation { state, title: title.to_owned(), message: message.to_owned() }
    }

    #[test]
    fn text_cannot_leave_its_command() {
        let hostile = annotation(State::Failure, "a,file=b::c", "5%0A\n::stop::x ##[y]\x1b[1m");
        assert_eq!(
            commands(&[hostile]),
            ["::error title=a%2Cfile=b%3A%3Ac::5%250A%0A: :stop: :x ## [y]"]
        );
    }

    #[test]
    fn each_level_has_its_own_limit() {
        let states = [State::Failure, State::Error, State::Undecided].repeat(20);
        let long = "x".repeat(9000);
        let lines =
            commands(&states.iter().map(|s| annotation(*s, "t", &long)).collect::<Vec<_>>());
        let count = |start| lines.iter().filter(|line| line.starts_with(start)).count();
        assert_eq!((count("::error "), count("::warning "), lines.len()), (9, 9, 18));
        assert!(lines.iter().all(|line| line.len() < 4096));
    }
}
