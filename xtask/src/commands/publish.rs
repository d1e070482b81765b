//! `publish`: posting a stored run, which a stranger's code may have written.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use super::Exit;
use crate::output::{self, announce};
use crate::publish::{Destination, State, WorkflowRun, job};
use crate::report::Report;
use crate::{console, interrupt};

#[derive(Args)]
pub struct PublishFlags {
    /// A run folder
    path: PathBuf,
    /// Refuse a run of any other suite
    #[arg(long, value_name = "NAME")]
    suite: Option<String>,
    #[command(flatten)]
    destination: Destination,
}

/// A bad folder is an error of usage. A good one that could not be posted is the machine's.
pub fn run(PublishFlags { path, suite, destination }: PublishFlags) -> Result<Exit> {
    interrupt::listen()?;
    let workflow = match WorkflowRun::detect() {
        Ok(workflow) => workflow,
        Err(error) => return Ok(not_posted(error)),
    };
    if let Some(conclusion) = workflow.as_ref().and_then(WorkflowRun::unfinished) {
        console::tell(&format!("Nothing to post: the workflow's conclusion is `{conclusion}`."));
        return Ok(Exit::Done);
    }
    let report = output::read_untrusted(&path)?;
    if let Some(suite) = suite.filter(|suite| *suite != report.suite) {
        bail!(
            "{} is not a run of the suite `{suite}`; give the folder of one that is",
            path.display()
        );
    }
    Ok(post(report, &path, workflow, &destination).map_or_else(not_posted, |()| Exit::Done))
}

fn post(
    mut report: Report,
    path: &Path,
    workflow: Option<WorkflowRun>,
    destination: &Destination,
) -> Result<()> {
    if let Some(workflow) = &workflow {
        workflow.check_measured(report.vouched_commit())?;
        output::distrust(&mut report, workflow);
    }
    announce::stored_verdict(&report, path);
    output::post(&report, destination)
}

fn not_posted(error: anyhow::Error) -> Exit {
    console::tell(&format!("error: not posted: {error:#}"));
    job::flag(State::Error, &format!("Not posted: {error:#}"));
    Exit::CouldNot
}
