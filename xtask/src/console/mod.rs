//! All that the gate prints goes through here, since a CI log obeys commands found in it.

mod meter;

use std::io::{Error, ErrorKind, IsTerminal, Write};
use std::sync::OnceLock;

use comfy_table::{CellAlignment, Table, presets};

use crate::secrets::redact;

pub use meter::Meter;

static LOST_OUTPUT: OnceLock<Error> = OnceLock::new();

/// To standard output: what a command was run for.
pub fn show(text: &str) {
    // No failure may stop a teardown, and a closed pipe is the reader's choice.
    if let Err(error) = writeln!(std::io::stdout(), "{}", plain(text))
        && error.kind() != ErrorKind::BrokenPipe
    {
        LOST_OUTPUT.get_or_init(|| error);
    }
}

/// Why some of what was shown never arrived, as on a full disk.
pub fn lost_output() -> Option<&'static Error> {
    LOST_OUTPUT.get()
}

/// To standard error: progress, warnings and errors.
pub fn tell(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}", plain(text));
}

pub fn warn(text: &str) {
    tell(&format!("warning: {text}"));
}

/// Buildkite gives its jobs a terminal too, so a terminal alone does not mean a person.
pub fn has_person() -> bool {
    let in_ci =
        ["CI", "GITHUB_ACTIONS", "BUILDKITE"].iter().any(|name| std::env::var_os(name).is_some());
    std::io::stderr().is_terminal() && !in_ci
}

/// Aligned columns, the ones in `numeric` to the right.
pub fn table(
    headings: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
    numeric: std::ops::Range<usize>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(headings);
    table.add_rows(rows.into_iter().map(|row| row.into_iter().map(|cell| one_line(&cell))));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((if index == 0 { 2 } else { 0 }, 2));
        if numeric.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

/// Without secrets, escape codes, or anything that a CI system would take for a command.
pub fn plain(text: &str) -> String {
    let defuse = |line: &str| {
        let mut line = line.replace("##[", "## [");
        // Actions reads `::` after any indent; elsewhere it is part of a name and stays.
        if line.trim_start().starts_with("::") {
            line = line.replace("::", ": :");
        }
        let opens_group =
            ["--- ", "+++ ", "~~~ ", "^^^ "].iter().any(|mark| line.starts_with(mark));
        if opens_group { format!(" {line}") } else { line }
    };
    printable(text).split('\n').map(defuse).collect::<Vec<_>>().join("\n")
}

/// Without secrets, escape sequences, or any unseen character but the newline.
pub fn printable(text: &str) -> String {
    let text = anstream::adapter::strip_str(&redact(text)).to_string().replace(['\t', '\r'], " ");
    text.replace(is_unseen, "")
}

/// A control character, or one that turns the text after it round.
pub fn is_unseen(c: char) -> bool {
    let turns = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    turns || c.is_control() && c != '\n'
}

pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', " ")
}

#[cfg(test)]
mod tests {
    use super::plain;

    #[test]
    fn log_commands_lose_their_meaning() {
        let text = "  ::error::x\nsee ##[group]\n--- a\n\x1b[31mred\x1b[0m\r::stop\nVLLM::Worker";
        assert_eq!(plain(text), "  : :error: :x\nsee ## [group]\n --- a\nred ::stop\nVLLM::Worker");
    }
}
