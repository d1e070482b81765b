//! Commits checked out, prepared and measured, with every step written down.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::FILE_NAME;
use crate::config::Policy;
use crate::gate::Project;
use crate::gate::session::Session;
use crate::gate::side::Build;
use crate::git::{Repository, Worktree};
use crate::record::{Measurement, Purpose};
use crate::report::bisect::{Bisection, Commit, Measured};
use crate::report::figures;
use crate::verdict::{self, CellEvidence, Confirmation, Evidence, Outcome, Step};
use crate::{console, files};

pub struct Builds<'a> {
    pub project: &'a Project,
    pub repository: Repository,
    pub record: Bisection,
    session: Session,
    /// By position in the record's commits.
    worktrees: BTreeMap<usize, Worktree>,
    prepared: BTreeMap<usize, Build>,
}

impl<'a> Builds<'a> {
    pub fn new(
        project: &'a Project,
        repository: Repository,
        session: Session,
        commits: Vec<Commit>,
    ) -> Self {
        let manifest = &session.manifest;
        let record = Bisection {
            suite: manifest.suite.clone(),
            hardware: manifest.hardware.clone(),
            simulated: manifest.simulated,
            commits,
            ..Bisection::default()
        };
        let (worktrees, prepared) = Default::default();
        Self { project, repository, record, session, worktrees, prepared }
    }

    pub fn policies(&self) -> Vec<(String, Policy)> {
        let cells = self.session.candidate.plan.suite.cells.iter();
        cells.map(|cell| (cell.id.clone(), cell.policy.clone())).collect()
    }

    pub fn check_ends_apart(&mut self) -> Result<()> {
        let (good, bad) = (self.side(0)?, self.side(self.record.commits.len() - 1)?);
        self.session.check_apart([&good, &bad], "the good and the bad commit")
    }

    /// Measures two commits in turns, for as long as `--against` would.
    pub fn compare(
        &mut self,
        good: usize,
        bad: usize,
        policies: &[(String, Policy)],
    ) -> Result<Outcome> {
        let cell = |(id, policy): &(String, Policy)| CellEvidence {
            id: id.clone(),
            policy: policy.clone(),
            reference: Vec::new(),
            measurements: Vec::new(),
        };
        let mut evidence =
            Evidence { means: Confirmation::BaseBuild, cells: policies.iter().map(cell).collect() };
        while let Some(step) = verdict::next_step(&evidence) {
            let (cells, turns) = match step {
                Step::Screen { cells } => (cells, vec![(bad, Purpose::Screen)]),
                Step::Repeat { cells } => (cells, vec![(bad, Purpose::Repeat)]),
                Step::Compare { cells, base_first } => {
                    let mut turns = vec![(bad, Purpose::Candidate), (good, Purpose::Base)];
                    turns.rotate_left(usize::from(base_first));
                    (cells, turns)
                }
            };
            for (commit, purpose) in turns {
                for taken in self.measure(commit, &cells)? {
                    let cell = evidence.cells.iter_mut().find(|cell| cell.id == taken.cell);
                    cell.into_iter().for_each(|cell| {
                        cell.measurements.push(Measurement { purpose, ..taken.clone() })
                    });
                }
            }
        }
        Ok(verdict::judge(&evidence))
    }

    /// Measures one commit once, or marks it as skipped. The machine's faults are errors instead.
    pub fn try_commit(&mut self, index: usize, cell: &str, suspects: usize) -> Result<()> {
        let commit = &self.record.commits[index];
        console::tell(&format!("{} left. Trying {commit}", figures::count(suspects, "commit")));
        self.session.check_machine()?;
        self.check_out(index)?;
        let Err(error) =
            self.measure(index, &[cell.to_owned()]).and_then(|taken| self.check_usable(&taken))
        else {
            return Ok(());
        };
        self.session.check_machine()?;
        let reason = self.session.candidate.secrets().redact(&format!("{error:#}"));
        console::tell(&format!("  Skipped: {}", reason.lines().next().unwrap_or_default()));
        self.record.commits[index].skipped = Some(reason);
        Ok(())
    }

    /// A prepared checkout can take many gigabytes.
    pub fn keep_only(&mut self, wanted: &[usize]) {
        self.prepared.retain(|index, _| wanted.contains(index));
        self.worktrees.retain(|index, _| wanted.contains(index));
    }

    pub fn save(&self) -> Result<()> {
        files::write_json(&self.session.folder.path().join(FILE_NAME), &self.record)
    }

    /// Removes the worktrees.
    pub fn close(mut self, work: Result<()>) -> Result<(Session, Bisection)> {
        self.session.close(work)?;
        self.record.simulated |= self.session.manifest.simulated;
        self.record.notes.splice(0..0, self.session.manifest.warnings.clone());
        Ok((self.session, self.record))
    }

    fn check_usable(&self, taken: &[Measurement]) -> Result<()> {
        if let Some(failure) = taken.iter().flat_map(|taken| &taken.failures).next() {
            bail!("requests failed: {}", failure.reason);
        }
        match &self.record.ends {
            Some(ends)
                if !taken.iter().all(|taken| ends.metric.valid_in(&taken.values).is_some()) =>
            {
                bail!("it gave no valid {}", ends.metric.name)
            }
            _ => Ok(()),
        }
    }

    fn measure(&mut self, index: usize, cells: &[String]) -> Result<Vec<Measurement>> {
        self.session.base = Some(self.side(index)?);
        let before = self.session.manifest.measurements.len();
        self.session.measure(cells, Purpose::Base)?;
        let taken = self.session.manifest.measurements[before..].to_vec();
        let commit = &self.record.commits[index].commit;
        self.record.steps.extend(taken.iter().map(|taken| Measured::new(commit, taken)));
        self.save()?;
        Ok(taken)
    }

    fn side(&mut self, index: usize) -> Result<Build> {
        if let Some(side) = self.prepared.get(&index) {
            return Ok(side.clone());
        }
        self.check_out(index)?;
        let short = figures::short_commit(&self.record.commits[index].commit);
        let name = format!("commit {short}");
        let side = self.worktrees[&index].prepare(self.project, &mut self.session, &name, &short);
        let side = side.with_context(|| name)?;
        self.prepared.insert(index, side.clone());
        Ok(side)
    }

    fn check_out(&mut self, index: usize) -> Result<()> {
        if !self.worktrees.contains_key(&index) {
            let worktree = Worktree::add(&self.repository, &self.record.commits[index].commit)?;
            self.worktrees.insert(index, worktree);
        }
        Ok(())
    }
}
