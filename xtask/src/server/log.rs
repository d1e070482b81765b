//! Parts of a log, made fit for an error message.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::anyhow;

use crate::console;
use crate::secrets::redact;

const BYTES_READ: u64 = 64 << 10;
const LINES: usize = 40;
const LINE_LENGTH: usize = 300;

/// The last lines of a log, without secrets or escape codes. Empty if it cannot be read.
fn log_tail(path: &Path) -> String {
    tail(&String::from_utf8_lossy(&read_end(path).unwrap_or_default()))
}

pub fn explain(error: anyhow::Error, log: &Path) -> anyhow::Error {
    match log_tail(log) {
        tail if tail.is_empty() => anyhow!("{error:#}\n{} is empty.", log.display()),
        tail => anyhow!("{error:#}\nThe end of {}:\n{tail}", log.display()),
    }
}

/// The last error among the lines from byte `start` on, without the logger's prefix if it is Python's.
pub fn last_error(path: &Path, start: u64) -> Option<String> {
    let mut file = File::open(path).ok()?;
    file.seek(SeekFrom::Start(start)).ok()?;
    let (mut raised, mut mentioned) = (None, None);
    for line in BufReader::new(file).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if let Some(end) = line.find("Error: ").or(line.find("Exception: ")) {
            let name = line[..end].rsplit([' ', '.']).next().unwrap_or_default();
            raised = Some(as_shown(&line[end - name.len()..]));
        } else if line.to_lowercase().contains("error") {
            mentioned = Some(as_shown(&line));
        }
    }
    raised.or(mentioned)
}

/// For warnings that arise in a destructor, which has no caller to take them.
pub fn warn(warnings: Vec<String>) {
    warnings.iter().for_each(|warning| console::warn(warning));
}

fn read_end(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES_READ)))?;
    let mut bytes = Vec::new();
    file.take(BYTES_READ).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn tail(text: &str) -> String {
    let lines = text.lines().rev().map(as_shown).filter(|line| !line.is_empty());
    let mut lines: Vec<String> = lines.take(LINES).collect();
    lines.reverse();
    lines.join("\n")
}

/// What a terminal would be left showing: a progress bar redraws after a carriage return.
fn as_shown(line: &str) -> String {
    let last_drawn = line.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default();
    let plain = anstream::adapter::strip_str(last_drawn).to_string();
    let plain: String = plain.chars().filter(|&it| it == '\t' || !it.is_control()).collect();
    let plain = redact(plain.trim_end());
    match plain.char_indices().nth(LINE_LENGTH) {
        Some((end, _)) => format!("{}…", &plain[..end]),
        None => plain,
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn escape_codes_and_redrawn_bars_are_dropped() {
        let log = "\x1b[31mERROR\x1b[0m no\0 memory\r\n\n 10%\r 99%\r\x1b]0;title\x07100%\n";
        assert_eq!(tail(log), "ERROR no memory\n100%");
    }

    #[test]
    fn the_last_error_is_a_tracebacks_last_line_and_never_an_earlier_one() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let earlier = "ValueError: old\n";
        writeln!(file, "{earlier}INFO ok").unwrap();
        assert_eq!(last_error(file.path(), earlier.len() as u64), None);
        writeln!(file, "ERROR 12-29 [a.py:1] pkg.tts.LimitError: no end token\nERROR: in app")
            .unwrap();
        assert_eq!(last_error(file.path(), 0).unwrap(), "LimitError: no end token");
    }

    #[test]
    fn a_long_log_is_cut_to_its_last_lines() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        (0..100_000).for_each(|number| writeln!(file, "line {number}").unwrap());
        write!(file, "{}", "语".repeat(1000)).unwrap();
        let tail = log_tail(file.path());
        assert!(tail.starts_with("line 99961\n"), "{tail}");
        assert!(tail.ends_with(&format!("line 99999\n{}…", "语".repeat(LINE_LENGTH))));
    }
}
