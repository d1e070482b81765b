//! The order of a run: whatever the decision asks for next, or whole passes for a baseline.

use anyhow::{Context, Result, bail};

use super::Session;
use super::base::Against;
use super::build::Build;
use crate::console;
use crate::judge::{Flaw, ReadyRun};
use crate::project::Project;
use crate::record::{Manifest, Purpose};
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
        if self.manifest.cells.is_empty() {
            return Ok(());
        }
        if self.manifest.attached {
            self.warn("With `--url` every repeat is on the same server, so a bad start of it cannot be told from a slowdown.");
        } else {
            // Only a label here; recording a baseline is what insists on it.
            self.manifest.setup.release = self.candidate.release(&self.folder).ok().flatten();
        }
        let base =
            against.map(|against| self.add_base(project, against, criteria.baseline.is_some()));
        let base = base.transpose()?.flatten();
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
        while let Some(step) = judge(&self.manifest).next_step() {
            let (cells, turns) = match step {
                Step::Screen { cells } => (cells, vec![(candidate, Purpose::Screen)]),
                Step::Repeat { cells } => (cells, vec![(candidate, Purpose::Repeat)]),
                Step::Compare { cells, base_first } => {
                    let base = base.context("there is no base build to compare with")?;
                    let mut turns = vec![(candidate, Purpose::Candidate), (base, Purpose::Base)];
                    turns.rotate_left(usize::from(base_first));
                    (cells, turns)
                }
            };
            turns
                .into_iter()
                .try_for_each(|(build, purpose)| self.measure(build, &cells, purpose))?;
        }
        Ok(())
    }

    /// Stops early once the run could no longer enter a baseline.
    pub fn record_passes(&mut self, criteria: &Criteria, passes: u32) -> Result<()> {
        let cells: Vec<String> = self.manifest.cells.iter().map(|cell| cell.id.clone()).collect();
        for pass in 1..=passes {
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
