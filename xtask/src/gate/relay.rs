//! `publish`: posting a stored run, which a stranger's code may have written.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::{announce, output};
use crate::console;
use crate::publish::{Destination, WorkflowRun};
use crate::report::Report;

/// Far above any real report, and far below what would exhaust a small runner.
const LARGEST_VERDICT: u64 = 32 << 20;

/// The outer error is a bad folder; the inner one, a good folder that could not be posted.
pub fn publish(path: &Path, suite: Option<&str>, destination: &Destination) -> Result<Result<()>> {
    let workflow = match WorkflowRun::detect() {
        Ok(workflow) => workflow,
        Err(error) => return Ok(Err(error)),
    };
    if let Some(conclusion) = workflow.as_ref().and_then(WorkflowRun::unfinished) {
        console::tell(&format!("Nothing to post: the workflow's conclusion is `{conclusion}`."));
        return Ok(Ok(()));
    }
    let mut report = read(path)?;
    if let Some(suite) = suite {
        ensure!(
            report.suite == suite,
            "{} is not a run of the suite `{suite}`; give the folder of one that is",
            path.display()
        );
    }
    if let Some(workflow) = &workflow {
        if let Err(error) = workflow.check_measured(output::head(&report).as_deref()) {
            return Ok(Err(error));
        }
        distrust(&mut report, workflow);
    }
    announce::stored_verdict(&report, path);
    Ok(output::post(&report, destination))
}

/// A link could lead to this job's own secrets, and a pipe or device might never end.
fn read(path: &Path) -> Result<Report> {
    let file = output::verdict_file(path);
    if let Ok(found) = fs::symlink_metadata(&file) {
        let name = file.display();
        ensure!(found.is_file(), "{name} is not a regular file; give the folder that a run wrote");
        ensure!(
            found.len() <= LARGEST_VERDICT,
            "{name} is larger than {} MiB, which no run writes",
            LARGEST_VERDICT >> 20
        );
    }
    output::read_report(path)
}

/// Takes out what a reader would follow or run on the bot's word, and a start that would outrank
/// later runs. The figures can only be taken as they are.
fn distrust(report: &mut Report, workflow: &WorkflowRun) {
    report.run_url = workflow.url();
    report.started = report.started.min(Timestamp::now());
    let next = report.next_step.iter_mut().map(|step| &mut step.command);
    for command in next.chain(report.cells.iter_mut().map(|cell| &mut cell.reproduce)) {
        command.take_if(|command| !is_gate_alone(command));
    }
}

fn is_gate_alone(command: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || " -_./:=,+@^~'".contains(c);
    command.strip_prefix("cargo xtask ").unwrap_or(command).starts_with("perf-gate ")
        && command.chars().all(is_plain)
}
