//! Room for a connection for each stream. The usual limit of 1,024 files would fail requests, and
//! the server would get the blame.

use anyhow::{Result, ensure};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// For logs, pipes, timers and spooled media.
const SPARE: u64 = 64;

/// Puts the limit back when dropped, so that every server of a run starts under the same one.
pub struct Raised(Rlimit);

/// `streams` are sure to be open at once; an open loop may need any number more.
pub fn raise(streams: usize) -> Result<Raised> {
    let (before, needed) = (getrlimit(Resource::Nofile), streams as u64 + SPARE);
    let raised = Raised(before);
    // macOS has no hard limit, yet refuses to lift the soft one altogether.
    let _ = setrlimit(
        Resource::Nofile,
        Rlimit { current: before.maximum.or(Some(needed.max(10_240))), ..before },
    );
    let allowed = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    ensure!(
        allowed >= needed,
        "{streams} streams need {needed} open files, and this process may have {allowed}; \
         raise the hard limit (`ulimit -Hn`, or Docker's `--ulimit nofile`) or lower the concurrency"
    );
    Ok(raised)
}

/// Whether a request failed because the client, not the server, had no room for it.
pub fn ran_out(error: &anyhow::Error) -> bool {
    use rustix::io::Errno;
    let errno = error.downcast_ref().and_then(Errno::from_io_error);
    matches!(errno, Some(Errno::MFILE | Errno::NFILE))
}

impl Drop for Raised {
    fn drop(&mut self) {
        let _ = setrlimit(Resource::Nofile, self.0);
    }
}
