//! `publish`: posting a stored run, which a stranger's code may have written.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use super::Exit;
use super::flags::SuiteFlags;
use crate::output::{self, announce};
use crate::publish::{Destination, State, WorkflowRun, job};
use crate::report::Judged;
use crate::runs::SuiteChoice;
use crate::{console, interrupt};

#[derive(Args)]
#[command(mut_arg("suites", |flag| flag.help("Refuse a run of any other suite; may be repeated")))]
#[command(mut_arg("all_suites", |flag| flag.help("Refuse a run that was not of all suites")))]
pub struct PublishFlags {
    /// A run folder
    path: PathBuf,
    #[command(flatten)]
    suites: SuiteFlags,
    #[command(flatten)]
    destination: Destination,
}

/// A bad folder is an error of usage. A good one that could not be posted is the machine's.
pub fn run(PublishFlags { path, suites, destination }: PublishFlags) -> Result<Exit> {
    interrupt::listen()?;
    let workflow = match WorkflowRun::detect() {
        Ok(workflow) => workflow,
        Err(error) => return Ok(not_posted(error)),
    };
    if let Some(conclusion) = workflow.as_ref().and_then(WorkflowRun::unfinished) {
        console::tell(&format!("Nothing to post: the workflow's conclusion is `{conclusion}`."));
        return Ok(Exit::Done);
    }
    let judged = output::read_untrusted(&path)?;
    if let Some(wanted) = unmet(&suites.choice(), &judged) {
        bail!("{} is not a run of {wanted}; give the folder of one that is", path.display());
    }
    Ok(post(judged, &path, workflow, &destination).map_or_else(not_posted, |()| Exit::Done))
}

/// What was asked for, if the run is of something else.
fn unmet(choice: &SuiteChoice, judged: &Judged) -> Option<String> {
    let (actual, is_all) = match judged {
        Judged::One(report) => (vec![report.suite.as_str()], false),
        Judged::Several(combined) => (combined.names(), combined.all_suites),
    };
    let SuiteChoice::Named(names) = choice else {
        return (!is_all).then(|| "all suites".to_owned());
    };
    let wanted = Vec::from_iter(BTreeSet::from_iter(names.iter().map(String::as_str)));
    let noun = if wanted.len() == 1 { "suite" } else { "suites" };
    (!wanted.is_empty() && wanted != actual)
        .then(|| format!("the {noun} `{}`", wanted.join("`, `")))
}

fn post(
    mut judged: Judged,
    path: &Path,
    workflow: Option<WorkflowRun>,
    destination: &Destination,
) -> Result<()> {
    if let Some(workflow) = &workflow {
        workflow.check_measured(judged.vouched_commit())?;
        output::distrust(&mut judged, workflow);
    }
    announce::stored_verdict(&judged, path);
    output::post(&judged, destination)
}

fn not_posted(error: anyhow::Error) -> Exit {
    console::tell(&format!("error: not posted: {error:#}"));
    job::flag(State::Error, &format!("Not posted: {error:#}"));
    Exit::CouldNot
}
