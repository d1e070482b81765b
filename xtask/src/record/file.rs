//! How every stored file is written and read: atomically, and under a format number.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::input::{self, Kind};

/// The format that this version writes, and the newest that it reads.
pub const FORMAT: u32 = 1;

/// Starts the name of a file that is still being written.
const UNFINISHED: &str = ".perf-gate-unfinished-";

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

/// A reader sees the old content or the new, never a part.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    replace(path, |file| file.write_all(content.as_ref()))
}

/// Slower, but safe from a power cut, and from a network disk that says late that it is full.
pub fn write_durably(path: &Path, content: &str) -> Result<()> {
    replace(path, |file| file.write_all(content.as_bytes()).and_then(|()| file.sync_data()))
}

fn replace(path: &Path, fill: impl FnOnce(&mut fs::File) -> std::io::Result<()>) -> Result<()> {
    let attempt = || -> std::io::Result<()> {
        let folder = path.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // Temporary files are private by default; an artifact uploader may be another user.
        let mode = Permissions::from_mode(0o666);
        let mut file =
            tempfile::Builder::new().prefix(UNFINISHED).permissions(mode).tempfile_in(folder)?;
        fill(file.as_file_mut())?;
        file.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Removes what a killed [`write`] left in a folder. The caller holds that folder's lock.
pub fn remove_unfinished(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

pub fn write_json<T: Serialize>(path: &Path, content: &T) -> Result<()> {
    write(path, serde_json::to_string_pretty(&Stamped::new(content))? + "\n")
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    parse_json(path, &input::text(path, Kind::Results)?.content)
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
    let text = input::text(path, Kind::Results)?.content;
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
    let text = input::text(path, Kind::Results)?.content;
    let share = most_bytes as f64 / text.len() as f64;
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let chosen = lines.enumerate().filter(|(index, _)| (*index as f64 * GOLDEN).fract() < share);
    let rows = chosen.map(|(_, line)| parse_json(path, line)).collect::<Result<_>>()?;
    Ok((rows, text.len().min(most_bytes)))
}

fn parse_json<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T> {
    let damaged = || format!("{} is damaged or not perf-gate's; fetch it again", path.display());
    check_format(serde_json::from_str::<Stamp>(text).with_context(damaged)?.format, path)?;
    serde_json::from_str(text).with_context(damaged)
}

/// SHA-256, in hexadecimal.
pub fn digest(content: impl AsRef<[u8]>) -> String {
    Sha256::digest(content).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Stands for content in a workload's identity, so its form never changes.
pub fn content_id(content: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", &digest(content)[..16])
}

/// `name` with everything that is awkward in a file name replaced.
pub fn slug(name: &str) -> String {
    let keep = |c: char| if c.is_ascii_alphanumeric() || "._".contains(c) { c } else { '-' };
    name.chars().take(80).map(keep).collect()
}

/// Suites and hardware keys name folders, so they must be one plain path component.
pub fn check_folder_name(name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_alphanumeric() || "._-+".contains(c));
    ensure!(
        plain && name.starts_with(char::is_alphanumeric),
        "`{name}` names a folder, so start it with a letter or digit and use only those, `.`, `_`, `+` and `-`"
    );
    Ok(())
}

/// Relative to the working directory where possible, for a path that ends up in messages.
pub fn near(path: &Path) -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).or_else(|_| path.strip_prefix(".")).unwrap_or(path).to_owned()
}
