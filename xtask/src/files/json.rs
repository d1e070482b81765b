//! The JSON files that the gate stores, each under a format number.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Kind, text, write};

/// The format that this version writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

/// Content with the format number in front of its own fields.
#[derive(Serialize)]
pub struct Stamped<'a, T> {
    format: u32,
    #[serde(flatten)]
    content: &'a T,
}

/// Read first and alone, because the rest of a newer file may not parse at all.
#[derive(Deserialize)]
struct Stamp {
    format: u32,
}

impl<'a, T> Stamped<'a, T> {
    pub fn new(content: &'a T) -> Self {
        Self { format: FORMAT, content }
    }
}

pub fn check_format(format: u32, path: &Path) -> Result<()> {
    ensure!(
        format <= FORMAT,
        "{} has format {format}, which is newer than this perf-gate reads ({FORMAT}); upgrade perf-gate",
        path.display(),
    );
    Ok(())
}

pub fn write_json<T: Serialize>(path: &Path, content: &T) -> Result<()> {
    write(path, serde_json::to_string_pretty(&Stamped::new(content))? + "\n")
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_json(path, &text(path, Kind::Results)?)
}

pub fn write_json_lines<T: Serialize>(path: &Path, rows: &[T]) -> Result<()> {
    let mut text = String::new();
    for row in rows {
        text += &serde_json::to_string(&Stamped::new(row))?;
        text.push('\n');
    }
    write(path, text)
}

pub fn read_json_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let text = text(path, Kind::Results)?;
    let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    lines.map(|(n, line)| parse_json(path, line).with_context(|| format!("line {n}"))).collect()
}

/// Lines from all over the file that fit in about `most_bytes`, and the bytes that they took.
pub fn sample_json_lines<T: DeserializeOwned>(
    path: &Path,
    most_bytes: usize,
) -> Result<(Vec<T>, usize)> {
    // Multiples of the golden ratio spread evenly, yet never fall in step with a periodic fault.
    const GOLDEN: f64 = 0.618_033_988_749_895;
    let text = text(path, Kind::Results)?;
    let share = most_bytes as f64 / text.len() as f64;
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let chosen = lines.enumerate().filter(|(index, _)| (*index as f64 * GOLDEN).fract() < share);
    let rows = chosen.map(|(_, line)| parse_json(path, line)).collect::<Result<_>>()?;
    Ok((rows, text.len().min(most_bytes)))
}

pub fn parse_json<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    let damaged = || format!("{} is damaged or not perf-gate's; fetch it again", path.display());
    check_format(serde_json::from_str::<Stamp>(text).with_context(damaged)?.format, path)?;
    serde_json::from_str(text).with_context(damaged)
}

pub fn append_json_line<T: Serialize>(path: &Path, row: &T) -> Result<()> {
    let line = serde_json::to_string(&Stamped::new(row))? + "\n";
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(line.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Of a file that was appended to, whose writer may have been killed in its last line.
pub fn read_whole_json_lines<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let bytes = super::bytes(path, Kind::Results)?;
    let whole = bytes.iter().rposition(|byte| *byte == b'\n').unwrap_or(0);
    super::decode(path, &bytes[..whole])?.lines().map(|line| parse_json(path, line)).collect()
}
