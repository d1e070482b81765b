//! The one way in for a file that somebody else saved: within a size limit, and as plain text.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::UTF_8;
use rustix::fs::{Mode, OFlags};

/// What a file is read as, which decides how large it may be.
#[derive(Debug, Clone, Copy)]
pub enum Kind {
    Config,
    StageConfig,
    Matrix,
    Baseline,
    Dataset,
    Results,
    Picture,
    Event,
    Clip,
}

pub fn text(path: &Path, kind: Kind) -> Result<String> {
    decode(path, &bytes(path, kind)?)
}

/// Without a byte order mark, and with every line ending in `\n` alone, since digests rest on it.
pub fn decode(path: &Path, bytes: &[u8]) -> Result<String> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    let (path, encoding) = (path.display(), encoding.name());
    ensure!(!is_malformed, "{path} is not {encoding} text; save the file as UTF-8");
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// A pipe will do, as in `import <(git show …)`.
pub fn bytes(path: &Path, kind: Kind) -> Result<Vec<u8>> {
    let (shown, (name, most_mib)) = (path.display(), kind.limit());
    let cannot = || format!("cannot read {shown}");
    let file = open(path).with_context(cannot)?;
    let metadata = file.metadata().with_context(cannot)?;
    let is_pipe = metadata.file_type().is_fifo();
    let other = if metadata.is_dir() { "a folder" } else { "a device" };
    ensure!(metadata.is_file() || is_pipe, "{shown} is {other}; give the path of {name}");

    let most = most_mib << 20;
    let too_large = || {
        format!(
            "{shown} is over {most_mib} MiB, the limit for {name}; \
             check that it is the right file, or make it smaller"
        )
    };
    ensure!(metadata.len() <= most, too_large());
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(most + 1).read_to_end(&mut bytes).with_context(cannot)?;
    ensure!(bytes.len() as u64 <= most, too_large());
    ensure!(!is_pipe || !bytes.is_empty(), "{shown} is a pipe that nothing wrote to; give {name}");
    Ok(bytes)
}

/// The JSON parser's own words for its limit on depth say neither what it is nor what to do.
pub fn too_deep(error: &serde_json::Error) -> Option<&'static str> {
    let is_it = error.to_string().starts_with("recursion limit");
    is_it.then_some("this is nested over 127 levels deep, the limit; flatten it")
}

/// An ordinary open would wait for ever on a named pipe that has no writer.
fn open(path: &Path) -> std::io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let descriptor = rustix::fs::open(path, flags, Mode::empty())?;
    rustix::fs::fcntl_setfl(&descriptor, OFlags::empty())?;
    Ok(descriptor.into())
}

impl Kind {
    /// Its name in messages, and its size in MiB at most.
    fn limit(self) -> (&'static str, u64) {
        match self {
            Self::Config => ("a config", 16),
            Self::StageConfig => ("a stage config", 1),
            Self::Matrix => ("a perf test file", 16),
            Self::Baseline => ("a baseline", 128),
            Self::Dataset => ("a dataset's list of rows", 1024),
            Self::Results => ("a file of results", 1024),
            Self::Picture => ("a picture", 64),
            Self::Event => ("a CI event", 64),
            Self::Clip => ("a clip", 5),
        }
    }
}
