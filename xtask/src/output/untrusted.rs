//! A stored report that a stranger's code may have written.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::publish::WorkflowRun;
use crate::report::{Advice, Judged, NextStep, Report, is_slowdown};
use crate::runs;
use crate::suites::MAX_SUITES;

/// Far above any real report, and far below what would exhaust a small runner.
const LARGEST_VERDICT: u64 = 32 << 20;

/// A link could lead to this job's own secrets, and a pipe or device might never end.
pub fn read_untrusted(path: &Path) -> Result<Judged> {
    let file = runs::verdict_file(path);
    if let Ok(found) = fs::symlink_metadata(&file) {
        let name = file.display();
        ensure!(found.is_file(), "{name} is not a regular file; give the folder that a run wrote");
        ensure!(
            found.len() <= LARGEST_VERDICT,
            "{name} is larger than {} MiB, which no run writes",
            LARGEST_VERDICT >> 20
        );
    }
    let judged = runs::read_verdict(path)?;
    if let Judged::Several(combined) = &judged {
        let (name, suites) = (file.display(), combined.names().len());
        ensure!(suites <= MAX_SUITES, "{name} has {suites} suites, which no run writes");
    }
    Ok(judged)
}

/// Takes out what a reader would follow or run on the bot's word, and a start that would outrank
/// later runs. The figures can only be taken as they are.
pub fn distrust(judged: &mut Judged, workflow: &WorkflowRun) {
    match judged {
        Judged::One(report) => distrust_one(report, workflow),
        Judged::Several(combined) => {
            combined.run_url = workflow.url();
            combined.started = combined.started.min(Timestamp::now());
            combined.notes.iter_mut().chain(&mut combined.faults).for_each(drop_commands);
            combined.suites.iter_mut().for_each(|report| distrust_one(report, workflow));
        }
    }
}

fn distrust_one(report: &mut Report, workflow: &WorkflowRun) {
    report.run_url = workflow.url();
    report.started = report.started.min(Timestamp::now());
    let is_slowdown = is_slowdown(report);
    report.next_step = report.next_step.take().and_then(|step| {
        let advice = step.advice.or(Advice::for_verdict(report.verdict))?;
        let command = step.command.filter(|command| is_gate_alone(command));
        Some(NextStep {
            advice: Some(advice),
            text: advice.text(is_slowdown, "baseline record"),
            command,
        })
    });
    for cell in &mut report.cells {
        cell.reproduce.take_if(|command| !is_gate_alone(command));
    }
    report.notes.iter_mut().chain(&mut report.faults).for_each(drop_commands);
}

fn drop_commands(text: &mut String) {
    if may_hold_a_command(text) {
        *text =
            "A note that may hold a command is left out; the run's artifacts have it.".to_owned();
    }
}

/// Our own notes name things, flags and the gate's commands, and nothing else in backticks.
fn may_hold_a_command(text: &str) -> bool {
    let is_ours = |span: &str| {
        !span.contains(' ')
            || is_gate_alone(span)
            || ["--", "baseline "].iter().any(|start| span.starts_with(start))
                && is_gate_alone(&format!("perf-gate {span}"))
    };
    ["|", "$(", "&&", "://"].iter().any(|sign| text.contains(sign))
        || !text.split('`').skip(1).step_by(2).all(is_ours)
}

fn is_gate_alone(command: &str) -> bool {
    let is_plain = |c: char| c.is_alphanumeric() || " -_./:=,+@^~'".contains(c);
    command.strip_prefix("cargo xtask ").unwrap_or(command).starts_with("perf-gate ")
        && command.chars().all(is_plain)
}
