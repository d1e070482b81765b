//! Commits checked out, prepared and measured, with every step written down.

use std::collections::BTreeMap;
use std::rc::Rc;

use anyhow::{Context, Result, bail};

use crate::config::Policy;
use crate::git::{Repository, Worktree};
use crate::judge::{Flaw, ReadyRun};
use crate::project::Project;
use crate::record::{BaseBuild, Manifest, Method, Purpose, RunFolder};
use crate::report::bisect::{Bisection, Commit, Step};
use crate::report::figures;
use crate::runs::Criteria;
use crate::session::{Build, Session};
use crate::verdict::Outcome;
use crate::{console, files, secrets};

pub struct Builds<'a> {
    pub project: &'a Project,
    pub repository: Repository,
    pub record: Bisection,
    session: Session,
    /// By position in the record's commits.
    worktrees: BTreeMap<usize, Worktree>,
    prepared: BTreeMap<usize, Rc<Build>>,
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

    pub fn policies(&self) -> BTreeMap<String, Policy> {
        let cells = self.session.candidate.plan.suite.cells.iter();
        cells.map(|cell| (cell.id.clone(), cell.policy.clone())).collect()
    }

    pub fn check_ends_apart(&mut self) -> Result<()> {
        let (good, bad) = (self.build(0)?, self.build(self.record.commits.len() - 1)?);
        self.session.check_apart([&good, &bad], "the good and the bad commit")
    }

    /// Measures two commits in turns, for as long as `--against` would.
    pub fn compare(
        &mut self,
        good: usize,
        bad: usize,
        policies: &BTreeMap<String, Policy>,
    ) -> Result<Outcome> {
        let (base, candidate) = (self.build(good)?, self.build(bad)?);
        let commit = self.record.commits[good].commit.clone();
        let against = BaseBuild { revision: commit.clone(), commit, setup: base.setup() };
        let judge = self.judge_from_now(policies, Some(against));
        let settled = self.session.settle(&candidate, Some(&base), &judge);
        self.save()?;
        settled.map(|()| judge(&self.session.manifest).outcome())
    }

    /// Measures one commit once, or marks it as skipped. The machine's faults are errors instead.
    pub fn try_commit(
        &mut self,
        index: usize,
        policies: &BTreeMap<String, Policy>,
        suspects: usize,
    ) -> Result<()> {
        let commit = &self.record.commits[index];
        console::tell(&format!("{} left. Trying {commit}", figures::count(suspects, "commit")));
        self.session.check_machine()?;
        self.check_out(index)?;
        let measured = self.measure(index, policies);
        self.save()?;
        let Err(error) = measured else { return Ok(()) };
        self.session.check_machine()?;
        let reason = secrets::redact(&format!("{error:#}"));
        console::tell(&format!("  Skipped: {}", reason.lines().next().unwrap_or_default()));
        self.record.commits[index].skipped = Some(reason);
        Ok(())
    }

    /// A prepared checkout can take many gigabytes.
    pub fn keep_only(&mut self, wanted: &[usize]) {
        let yardstick = self.is_interleaved().then_some(0);
        let is_wanted = |index: &usize| wanted.contains(index) || yardstick == Some(*index);
        self.prepared.retain(|index, _| is_wanted(index));
        self.worktrees.retain(|index, _| is_wanted(index));
    }

    pub fn save(&mut self) -> Result<()> {
        let Manifest { starts, measurements, .. } = &self.session.manifest;
        for taken in &measurements[self.record.steps.len()..] {
            let commit = starts[taken.start as usize - 1].commit.as_deref().unwrap_or_default();
            let pairing = self.session.manifest.pairing_of(taken);
            self.record.steps.push(Step::new(commit, taken, pairing));
        }
        files::write_json(&self.session.folder.path().join(RunFolder::BISECTION), &self.record)
    }

    /// Removes the worktrees.
    pub fn close(mut self, work: Result<()>) -> Result<(Session, Bisection)> {
        self.session.close(work)?;
        self.record.simulated |= self.session.manifest.simulated;
        self.record.notes.splice(0..0, self.session.manifest.warnings.clone());
        Ok((self.session, self.record))
    }

    /// Fails unless it gives a value that can be searched on. One distorted try may be an accident.
    fn measure(&mut self, index: usize, policies: &BTreeMap<String, Policy>) -> Result<()> {
        let (build, cells) = (self.build(index)?, Vec::from_iter(policies.keys().cloned()));
        let judge = self.judge_from_now(policies, None);
        for is_last_try in [false, true] {
            if self.is_interleaved() {
                let good_end = self.build(0)?;
                self.session.round([&good_end, &build], &cells, false, None)?;
            } else {
                self.session.measure(&build, &cells, Purpose::Screen)?;
            }
            let is_of_cell =
                |flaw: &Flaw| matches!(flaw, Flaw::Failed { .. } | Flaw::Distorted { .. });
            match judge(&self.session.manifest).flaws().into_iter().find(is_of_cell) {
                Some(Flaw::Distorted { .. }) if !is_last_try => {}
                Some(flaw) => bail!("{flaw}"),
                None => break,
            }
        }
        Ok(())
    }

    /// Each commit is then measured beside the good end, since the machine may drift meanwhile.
    fn is_interleaved(&self) -> bool {
        self.session.manifest.procedure == Method::Interleave
    }

    /// Judges these cells on what is measured from now on, as if that were a run of its own.
    fn judge_from_now(
        &self,
        policies: &BTreeMap<String, Policy>,
        base: Option<BaseBuild>,
    ) -> impl Fn(&Manifest) -> ReadyRun + use<> {
        let criteria = Criteria { policies: policies.clone(), ..Criteria::default() };
        let earlier = self.session.manifest.measurements.len();
        move |whole| {
            let mut part = Manifest { base: base.clone(), ..whole.clone() };
            part.measurements.drain(..earlier);
            part.cells.retain(|cell| criteria.policies.contains_key(&cell.id));
            ReadyRun::new(&part, &criteria)
        }
    }

    fn build(&mut self, index: usize) -> Result<Rc<Build>> {
        if !self.prepared.contains_key(&index) {
            self.check_out(index)?;
            let short = figures::short_commit(&self.record.commits[index].commit);
            let name = format!("commit {short}");
            let build = self.session.build_of(self.project, &self.worktrees[&index], &name, &short);
            let build = build.and_then(|build| self.session.prepare(&build).map(|()| build));
            self.prepared.insert(index, Rc::new(build.context(name)?));
        }
        Ok(self.prepared[&index].clone())
    }

    fn check_out(&mut self, index: usize) -> Result<()> {
        if !self.worktrees.contains_key(&index) {
            let worktree = Worktree::add(&self.repository, &self.record.commits[index].commit)?;
            self.worktrees.insert(index, worktree);
        }
        Ok(())
    }
}
