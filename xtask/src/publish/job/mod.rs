//! What the CI job that we run in shows: its summary, annotations, outputs and log groups.
//!
//! None of it is the result itself, so whatever cannot be written is only a warning.

mod actions;
mod buildkite;

use std::io::Write;

use anyhow::Result;

use super::{Platform, State};
use crate::console;

/// Both systems take 1 MiB of Markdown. This leaves room for what else a step writes.
pub const SUMMARY_LIMIT: usize = 1_000_000;

pub struct Announcement {
    /// What it is about. A later announcement on the same subject replaces it on Buildkite. One
    /// shard has no subject: its verdict must not be shown as the build's.
    pub subject: Option<String>,
    pub state: State,
    pub markdown: String,
    /// The gravest first.
    pub annotations: Vec<Annotation>,
    pub outputs: Vec<(&'static str, String)>,
}

pub struct Annotation {
    pub state: State,
    pub title: String,
    pub message: String,
}

/// A collapsed part of the log, until it is dropped.
pub struct Group(Option<Platform>);

pub fn announce(announcement: &Announcement) {
    let Announcement { subject, state, markdown, annotations, outputs } = announcement;
    match (Platform::detect(), subject) {
        (Some(Platform::GithubActions), _) => {
            excuse("step summary", actions::add_summary(markdown));
            excuse("step outputs", actions::set_outputs(outputs));
            actions::annotate(annotations);
        }
        (Some(Platform::Buildkite), Some(subject)) => {
            excuse("Buildkite annotation", buildkite::annotate(subject, *state, markdown));
        }
        _ => {}
    }
}

/// Draws attention to a warning or error that was just printed. A process may do so once a level.
pub fn flag(state: State, message: &str) {
    match Platform::detect() {
        Some(Platform::GithubActions) => {
            let (title, message) = ("perf-gate".to_owned(), message.to_owned());
            actions::annotate(&[Annotation { state, title, message }]);
        }
        // Opens the group that the message is in.
        Some(Platform::Buildkite) => command("^^^ +++"),
        None => {}
    }
}

/// Actions tells a later step only whether this one failed, not with which status.
pub fn set_exit_status(status: u8) {
    if Platform::detect() == Some(Platform::GithubActions) {
        excuse("step outputs", actions::set_outputs(&[("exit-status", status.to_string())]));
    }
}

/// A Buildkite group lasts until the next, so what must be seen needs an open one of its own.
pub fn begin_result() {
    if Platform::detect() == Some(Platform::Buildkite) {
        command("+++ Result");
    }
}

impl Group {
    pub fn open(title: &str) -> Self {
        let (platform, title) = (Platform::detect(), console::one_line(title));
        match platform {
            Some(Platform::GithubActions) => {
                command(&format!("::group::{}", actions::data(&title)))
            }
            Some(Platform::Buildkite) => command(&format!("--- {title}")),
            None => {}
        }
        Self(platform)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if self.0 == Some(Platform::GithubActions) {
            command("::endgroup::");
        }
    }
}

/// The one way past `console`, which defuses such lines. Both systems read standard error too.
fn command(line: &str) {
    let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
}

fn excuse(what: &str, written: Result<()>) {
    if let Err(error) = written {
        console::warn(&format!("no {what}: {error:#}"));
    }
}

/// At most `limit` bytes, in whole lines, and nothing if not even the note has room.
fn fit(markdown: &str, limit: usize) -> String {
    const NOTE: &str = "\n\n… cut short; the job's artifacts have the rest.\n";
    if markdown.len() <= limit {
        return markdown.to_owned();
    }
    let Some(room) = limit.checked_sub(NOTE.len()) else { return String::new() };
    let start = &markdown[..markdown.floor_char_boundary(room)];
    start.rsplit_once('\n').map_or("", |(lines, _)| lines).to_owned() + NOTE
}

#[cfg(test)]
mod tests {
    use super::fit;

    #[test]
    fn markdown_is_cut_between_lines_and_never_exceeds_its_limit() {
        let text = "é verdict\n".repeat(30);
        assert!((0..400).all(|limit| fit(&text, limit).len() <= limit));
        assert!(fit(&text, 80).starts_with("é verdict\né verdict\n\n… cut short"));
        assert_eq!(fit(&text, text.len()), text);
    }
}
