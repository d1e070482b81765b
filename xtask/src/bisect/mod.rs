//! `bisect`: which commit between a good one and a bad one slowed a cell down.

mod builds;
mod commits;
mod search;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use crate::config::{Cell, DEFAULT_ROLE, Plan, Policy, Role, Rule, metric_named};
use crate::git::Repository;
use crate::interrupt::CannotMeasure;
use crate::metrics::Direction;
use crate::project::{Project, flag};
use crate::record::{Progress, RunFolder, RunKind};
use crate::report::bisect::{Bisection, Comparison, Ending};
use crate::report::figures;
use crate::session::{RunOptions, Session};
use crate::verdict::{Outcome, Status};
use crate::{console, files};
use builds::Builds;
use search::{Next, Search};

/// A culprit that explains less of the slowdown than this had help.
const MIN_SHARE: f64 = 0.7;

pub struct BisectOptions {
    pub run: RunOptions,
    pub good: String,
    pub bad: String,
    pub metric: Option<String>,
}

/// Fails only before anything was measured, or when the result cannot be saved.
pub fn bisect(project: &Project, options: &BisectOptions) -> Result<Bisection> {
    let mut plan = options.run.plan(project)?;
    gate_on(&mut plan, options.metric.as_deref())?;
    plan.check_fits_beside(&plan)?;
    let repository = Repository::needed_by("bisect", project.root())?;
    let commits = commits::between(&repository, &options.good, &options.bad)?;
    let mut session = Session::open(project, &options.run, plan, RunKind::Gate)?;
    if session.manifest.dirty {
        session.warn("Only commits are measured; this checkout's uncommitted changes are in none.");
    }
    let detected = session.detect_setup(project).and_then(|()| session.interleave_if_asked());
    let mut builds = Builds::new(project, repository, session, commits);

    let work = detected.and_then(|()| find(&mut builds));
    let (session, mut record) = builds.close(work)?;
    match &session.manifest.progress {
        Progress::Error { message } => {
            (record.result, record.reason) = (Ending::Error, Some(message.clone()));
        }
        Progress::OutOfBudget => (record.result, record.reason) = (Ending::OutOfBudget, None),
        Progress::Running | Progress::Finished => {}
    }
    let folder = session.folder.path();
    files::write_json(&folder.join(RunFolder::BISECTION), &record).context(CannotMeasure)?;
    console::tell(&format!("Saved in {}\n", files::near(folder).display()));
    Ok(record)
}

/// Only speed is asked about: a missed objective must not pass for a commit that does not work.
fn gate_on(plan: &mut Plan, metric: Option<&str>) -> Result<()> {
    let cells = &mut plan.suite.cells;
    cells.iter_mut().for_each(|cell| cell.policy.objectives.clear());
    let Some(name) = metric else { return Ok(()) };
    let entry = metric_named(name).context("--metric")?;
    ensure!(entry.metric.better != Direction::Neither, "--metric: `{name}` is not a speed");
    cells.retain(|cell| entry.is_produced_by(cell.workload.outputs()));
    ensure!(!cells.is_empty(), "--metric: none of the chosen cells can produce `{name}`");
    for Cell { policy, .. } in cells {
        let own = policy.rules.iter().find(|rule| rule.metric.name == name);
        let tolerance = own.and_then(|rule| rule.role.tolerance());
        let role = tolerance.map_or(DEFAULT_ROLE, |tolerance| Role::Blocking { tolerance });
        policy.rules = vec![Rule { metric: entry.metric.clone(), role }];
    }
    Ok(())
}

fn find(builds: &mut Builds) -> Result<()> {
    let last = builds.record.commits.len() - 1;
    console::tell(&format!("{} to search. First the two ends.", figures::count(last, "commit")));
    builds.save()?;
    builds.check_ends_apart()?;
    let outcome = builds.compare(0, last, &builds.policies())?;
    let Some(whole) = most_regressed(&outcome) else {
        let doubt = outcome.cells.iter().find(|cell| !cell.reason.is_empty());
        builds.record.reason = doubt.map(|cell| format!("{}: {}", cell.id, cell.reason));
        builds.record.result = Ending::NoDifference;
        return Ok(());
    };
    console::tell(&format!("The ends differ. {whole}"));
    builds.record.ends = Some(whole.clone());

    // Against its parent, a culprit need only show half of what the ends differ by.
    let tolerance = whole.tolerance.min(whole.change.estimate.abs() / 2.0);
    let rule = Rule { metric: whole.metric.clone(), role: Role::Blocking { tolerance } };
    let derived = builds.policies().remove(&whole.cell).unwrap_or_default().derived;
    let policy = Policy { rules: vec![rule], derived, ..Policy::default() };
    let policies = BTreeMap::from([(whole.cell.clone(), policy)]);
    let mut compared = vec![((0, last), Some(whole.clone()))];
    loop {
        let search = Search::new(&builds.record, &whole);
        search.mark(&mut builds.record);
        builds.save()?;
        let (good, bad) = search.bounds();
        match search.next() {
            Next::Measure(commit) => {
                builds.keep_only(&[good, bad, commit]);
                builds.try_commit(commit, &policies, bad - good)?;
            }
            Next::Confirm => {
                if let Some((_, step)) = compared.iter().find(|(pair, _)| *pair == (good, bad)) {
                    conclude(builds, &whole, step.clone(), (good, bad));
                    return Ok(());
                }
                console::tell("Confirming, with fresh servers in turns.");
                // These measurements count in the search too, which goes on if they overturn it.
                let outcome = builds.compare(good, bad, &policies)?;
                compared.push(((good, bad), most_regressed(&outcome)));
            }
        }
    }
}

fn most_regressed(outcome: &Outcome) -> Option<Comparison> {
    let findings =
        outcome.cells.iter().flat_map(|cell| cell.findings.iter().map(move |f| (cell, f)));
    let regressed = findings.filter(|(_, finding)| finding.status == Status::Regressed);
    let comparisons = regressed.filter_map(|(cell, finding)| {
        let Role::Blocking { tolerance } = finding.role else { return None };
        Some(Comparison {
            cell: cell.id.clone(),
            metric: finding.metric.clone(),
            tolerance,
            good: finding.reference?,
            bad: finding.now?,
            change: finding.change?,
            rounds: finding.reference_runs,
        })
    });
    comparisons.max_by(|a, b| a.size().total_cmp(&b.size()))
}

fn conclude(
    builds: &mut Builds,
    whole: &Comparison,
    step: Option<Comparison>,
    pair: (usize, usize),
) {
    let (good, bad) = pair;
    let commits = &builds.record.commits;
    let hash = |index: usize| commits[index].commit.clone();
    let again = |good: &str, bad: &str| {
        let [good, bad] = [good, bad].map(figures::short_commit);
        let mut flags = [flag("--case", Some(&whole.cell)), flag("--good", Some(good))].concat();
        flags.extend(
            [flag("--bad", Some(bad)), flag("--metric", Some(&whole.metric.name))].concat(),
        );
        builds.project.command("bisect", &builds.record.suite, &flags)
    };
    let mut notes = Vec::new();
    if let Some(share) = step.as_ref().map(|step| step.size() / whole.size())
        && share < MIN_SHARE
    {
        let sides = [(0, good), (bad, commits.len() - 1)].into_iter().filter(|(a, b)| a < b);
        let commands: Vec<_> = sides.map(|(a, b)| again(&hash(a), &hash(b))).collect();
        notes.push(format!(
            "This is about {:.0}% of the slowdown. For the rest:\n  {}",
            100.0 * share,
            commands.join("\n  ")
        ));
    }
    let found = step.is_some() && bad == good + 1;
    if let Some((fork, tip)) = commits::merged(&builds.repository, &hash(bad)).filter(|_| found) {
        notes.push(format!("It is a merge. To search the branch:\n  {}", again(&fork, &tip)));
    }
    let culprit = found.then(|| hash(bad));
    let record = &mut builds.record;
    record.result = match (&step, found) {
        (None, _) => Ending::Unconfirmed,
        (Some(_), true) => Ending::Found,
        (Some(_), false) => Ending::Range,
    };
    (record.culprit, record.confirmation) = (culprit, step);
    record.notes.extend(notes);
}
