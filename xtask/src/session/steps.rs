//! The order of a run: whatever the decision asks for next, or whole passes for a baseline.

use anyhow::{Context, Result, bail};

use super::Session;
use super::base::Against;
use super::build::Build;
use crate::console;
use crate::judge::{Flaw, ReadyRun};
use crate::project::Project;
use crate::record::{BaseBuild, Manifest, Method, Progress, Purpose};
use crate::runs::Criteria;
use crate::verdict::Step;

impl Session {
    /// The gate: the candidate against its baseline, and against the base if there is one.
    pub fn gate(
        &mut self,
        project: &Project,
        criteria: &Criteria,
        against: Option<Against>,
    ) -> Result<()> {
        if self.manifest.cells.is_empty() || self.manifest.progress == Progress::Finished {
            return Ok(());
        }
        // A suite whose turn comes too late should not be checked out and prepared.
        self.budget.check()?;
        self.go_by(criteria.baseline.as_ref());
        if self.manifest.attached {
            self.warn("With `--url` every repeat is on the same server, so a bad start of it cannot be told from a slowdown.");
        } else {
            // Only a label here; recording a baseline is what insists on it.
            self.manifest.setup.release = self.candidate.release(&self.folder).ok().flatten();
        }
        let base =
            against.map(|against| self.add_base(project, against, criteria.baseline.is_some()));
        let base = base.transpose()?.flatten();
        // A run that is resumed may have found that these builds cannot be interleaved.
        let has_begun_in_turn =
            !self.manifest.measurements.is_empty() && self.manifest.procedure != Method::Interleave;
        if base.is_some() && !has_begun_in_turn {
            self.interleave_if_asked()?;
        }
        self.save()?;
        let (candidate, base) = (self.candidate.clone(), base.as_ref().map(|(_, build)| build));
        self.settle(&candidate, base, |manifest| ReadyRun::new(manifest, criteria))
    }

    /// Measures what the decision asks for, until it asks for nothing more.
    pub fn settle(
        &mut self,
        candidate: &Build,
        base: Option<&Build>,
        judge: impl Fn(&Manifest) -> ReadyRun,
    ) -> Result<()> {
        loop {
            let run = judge(&self.manifest);
            let Some(step) = run.next_step() else { return Ok(()) };
            self.expect(&match &step {
                Step::Screen { cells } | Step::Repeat { cells } => vec![cells.clone()],
                Step::Compare { cells, .. } => vec![cells.clone(); 2],
            });
            match step {
                Step::Screen { cells } => self.measure(candidate, &cells, Purpose::Screen)?,
                Step::Repeat { cells } => self.measure(candidate, &cells, Purpose::Repeat)?,
                Step::Compare { cells, base_first } => {
                    let base = base.context("there is no base build to compare with")?;
                    self.round([base, candidate], &cells, base_first, Some(&run))?;
                }
            }
        }
    }

    /// Measures the cells on fresh servers of a base and a candidate, in the run's way.
    pub fn round(
        &mut self,
        builds: [&Build; 2],
        cells: &[String],
        base_first: bool,
        run: Option<&ReadyRun>,
    ) -> Result<()> {
        if self.manifest.procedure == Method::Interleave {
            return self.measure_pair(builds, cells, run);
        }
        let mut turns = [(builds[1], Purpose::Candidate), (builds[0], Purpose::Base)];
        turns.rotate_left(usize::from(base_first));
        turns.into_iter().try_for_each(|(build, purpose)| self.measure(build, cells, purpose))
    }

    /// The candidate against a copy of itself. It stops at a failure, after which no noise means anything.
    pub fn compare_with_itself(&mut self, criteria: &Criteria, rounds: u32) -> Result<()> {
        let (candidate, copy) = (self.candidate.clone(), self.candidate.copy(self.folder.path())?);
        copy.save_stage_config(&self.folder)?;
        let commit = self.manifest.commit.clone().unwrap_or_default();
        self.manifest.base =
            Some(BaseBuild { revision: "itself".to_owned(), commit, setup: copy.setup() });
        self.interleave_if_asked()?;
        let cells: Vec<String> = self.manifest.cells.iter().map(|cell| cell.id.clone()).collect();
        self.expect(&vec![cells.clone(); 2 * rounds as usize]);
        for round in 1..=rounds {
            console::tell(&format!("Round {round} of {rounds}"));
            self.round([&copy, &candidate], &cells, round % 2 == 0, None)?;
            if ReadyRun::new(&self.manifest, criteria)
                .flaws()
                .iter()
                .any(|it| matches!(it, Flaw::Failed { .. }))
            {
                break;
            }
        }
        Ok(())
    }

    /// Stops early once the run could no longer enter a baseline.
    pub fn record_passes(&mut self, criteria: &Criteria, passes: u32) -> Result<()> {
        let due = Vec::from_iter((1..=passes).map(|pass| lacking(&self.manifest, pass)));
        self.expect(&due);
        for (pass, cells) in (1..).zip(due) {
            console::tell(&format!("Run {pass} of {passes}"));
            self.measure(&self.candidate.clone(), &cells, Purpose::Screen)?;
            for flaw in ReadyRun::new(&self.manifest, criteria).flaws() {
                match flaw {
                    Flaw::Simulated(_) => {
                        bail!("the server is the simulator; give the suite `simulated = true`")
                    }
                    Flaw::Failed { .. } | Flaw::MissedObjective { .. } => return Ok(()),
                    // One distorted pass may be an accident, and costs its cell only that pass.
                    Flaw::Distorted { .. } if pass > 1 => return Ok(()),
                    _ => {}
                }
            }
        }
        Ok(())
    }
}

/// The cells that have yet to be measured for this pass: all, unless the run is resumed.
fn lacking(manifest: &Manifest, pass: u32) -> Vec<String> {
    let by_cell = manifest.measurements_by_cell();
    let lacks = |id: &&String| by_cell.get(id.as_str()).map_or(0, Vec::len) < pass as usize;
    manifest.cells.iter().map(|cell| &cell.id).filter(lacks).cloned().collect()
}
