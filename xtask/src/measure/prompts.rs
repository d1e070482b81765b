//! The prompts of an interleaved cell. None is sent to a server twice, if the dataset has enough.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{Experience, LiveServer};
use crate::config::Cell;
use crate::record::Phase;
use crate::workload::{Prompt, RequestPlan};

/// Built-in prompts coincide now and then.
const MAX_REPEATED: f64 = 0.1;

pub struct Prompts<'a> {
    live: &'a LiveServer<'a>,
    cell: &'a Cell,
    experience: &'a mut Experience,
    sent: BTreeSet<String>,
    pub warnings: Vec<String>,
}

impl<'a> Prompts<'a> {
    pub fn new(live: &'a LiveServer<'a>, cell: &'a Cell, experience: &'a mut Experience) -> Self {
        Self { live, cell, experience, sent: BTreeSet::new(), warnings: Vec::new() }
    }

    /// The warm-up, and the first pass.
    pub fn first(&mut self) -> Result<(RequestPlan, RequestPlan)> {
        let set = self.experience.new_prompt_set(self.cell);
        let (measured, warning) = self.live.plan(self.cell, Phase::Measured, set)?;
        self.warnings.extend(warning.map(|warning| format!("`{}` {warning}", self.cell.id)));
        Ok((self.live.plan(self.cell, Phase::Warmup, set)?.0, measured))
    }

    pub fn measured(&mut self) -> Result<RequestPlan> {
        let set = self.experience.new_prompt_set(self.cell);
        Ok(self.live.plan(self.cell, Phase::Measured, set)?.0)
    }

    pub fn note_sent(&mut self, plan: &RequestPlan) {
        self.sent.extend(plan.prompts.iter().map(|prompt| prompt.text.clone()));
    }

    /// Otherwise a server's caches would answer, and hide a slowdown of the work that they save.
    pub fn are_new(&self, plan: &RequestPlan) -> bool {
        let repeated = plan.prompts.iter().filter(|prompt| self.sent.contains(&prompt.text));
        repeated.count() as f64 <= MAX_REPEATED * plan.prompts.len() as f64
    }

    /// Drawn as for a warm-up, so that none is a prompt that is yet to be measured.
    pub fn padding(&self, count: usize) -> Result<Vec<Prompt>> {
        if count == 0 {
            return Ok(Vec::new());
        }
        let cell = Cell { warmup: count as u32, ..self.cell.clone() };
        Ok(self.live.plan(&cell, Phase::Warmup, rand::random())?.0.prompts)
    }
}
