//! Exit statuses, which pipelines branch on.

use anyhow::Result;

use crate::commands::Exit;
use crate::console;
use crate::interrupt::{self, CannotMeasure};
use crate::verdict::Verdict;

/// Prints the error, if there was one.
pub fn conclude(result: Result<Exit>) -> u8 {
    let exit = result.unwrap_or_else(|error| {
        console::tell(&format!("error: {error:#}"));
        if is_the_machines(&error) { Exit::CouldNot } else { Exit::BadInput }
    });
    let lost = console::lost_output();
    lost.inspect(|why| console::tell(&format!("error: cannot write to standard output: {why}")));
    // Buildkite marks a timed-out job as passed if it exits 0.
    if let Some(signal) = interrupt::signal() {
        return 128 + signal as u8;
    }
    match exit {
        // Half a report or config must not pass for a whole one. A verdict is in its run folder.
        Exit::Done if lost.is_some() => 4,
        Exit::Done | Exit::Judged(Verdict::Pass) => 0,
        Exit::Judged(Verdict::Regressed | Verdict::Failed) => 1,
        Exit::BadInput => 2,
        Exit::Judged(Verdict::Inconclusive | Verdict::NoBaseline) => 3,
        Exit::CouldNot | Exit::Judged(Verdict::Error) => 4,
    }
}

fn is_the_machines(error: &anyhow::Error) -> bool {
    use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<std::io::Error>());
    error.is::<CannotMeasure>()
        || causes.any(|cause| matches!(cause.kind(), StorageFull | QuotaExceeded | FileTooLarge))
}
