//! Measuring one cell on two live servers, which take turns at the same prompts.
//!
//! Every array here holds the base's, then the candidate's.

use std::thread::available_parallelism;

use anyhow::Result;

use super::blocks::{self, Block};
use super::differences::{Turn, differences};
use super::lane::{Attempt, Lane};
use super::prompts::Prompts;
use super::{Experience, LiveServer, Measured};
use crate::config::Cell;
use crate::console::Meter;
use crate::record::{Measurement, Pairing};
use crate::server::{CpuUse, prometheus};
use crate::workload::RequestPlan;

/// Over the cell's requests, on one pair of servers.
pub const MAX_PASSES: u32 = 4;
/// A block is disturbed when other work took this many more cores in one half than in the other,
/// and this share of the machine's.
const DISTURBING: (f64, f64) = (0.3, 0.05);

pub struct Contender<'a> {
    pub live: LiveServer<'a>,
    /// What messages call its build.
    pub name: &'a str,
    pub experience: &'a mut Experience,
}

pub struct Interleaved {
    pub measured: [Measured; 2],
    pub pairing: Pairing,
    /// While each was loaded.
    pub cpu: [CpuUse; 2],
}

/// Says whether a pair that has shown this much should make another pass.
pub type WantsMore<'a> = &'a dyn Fn([Measurement; 2], &Pairing) -> bool;

pub fn interleave(
    sides: &mut [Contender; 2],
    cell: &Cell,
    wants_more: WantsMore,
) -> Result<Interleaved> {
    loop {
        let mut found = measure(sides, cell, wants_more)?;
        let mut was_refused = false;
        for (side, measured) in sides.iter_mut().zip(&mut found.measured) {
            was_refused |= side.experience.learns_from(&side.live, cell, measured)?;
        }
        if !was_refused {
            return Ok(found);
        }
    }
}

fn measure(sides: &mut [Contender; 2], cell: &Cell, wants_more: WantsMore) -> Result<Interleaved> {
    let [base, candidate] = sides;
    let forms = [&*base, &*candidate].map(|side| side.experience.accepted_form(cell));
    let mut prompts = Prompts::new(&candidate.live, cell, candidate.experience);
    let (warm_up, first) = prompts.first()?;
    let [of_base, of_candidate] = forms;
    let lanes = [
        Lane::warm_up(&base.live, base.name, of_base, &warm_up)?,
        Lane::warm_up(&candidate.live, candidate.name, of_candidate, &warm_up)?,
    ];
    let latency_s = lanes.iter().filter_map(Lane::slowest_in_warm_up_s).reduce(f64::max);
    let blocks = blocks::cut(first.prompts.len(), blocks::overlap(cell, latency_s));
    let mut duel = Duel { cell, lanes, prompts, orders: Vec::new(), disturbed: 0, passes: 0 };

    let [at_base, at_candidate] = duel.lanes.each_ref().map(|lane| lane.server().target());
    let work = || duel.make_passes(&blocks, first, wants_more);
    let ((pairing, of_candidate), of_base) =
        prometheus::watch(at_base, || prometheus::watch(at_candidate, work));
    let pairing = pairing?;
    let [base, mut candidate] = duel.sum_up()?;
    candidate.warnings.append(&mut duel.prompts.warnings);
    Ok(Interleaved {
        measured: [base.finish(cell, &of_base), candidate.finish(cell, &of_candidate)],
        pairing,
        cpu: duel.lanes.each_ref().map(Lane::cpu),
    })
}

struct Duel<'a> {
    cell: &'a Cell,
    lanes: [Lane<'a>; 2],
    prompts: Prompts<'a>,
    /// For each block that was kept, whether the base went first.
    orders: Vec<bool>,
    disturbed: u32,
    passes: u32,
}

impl<'a> Duel<'a> {
    fn make_passes(
        &mut self,
        blocks: &[Block],
        mut plan: RequestPlan,
        wants_more: WantsMore,
    ) -> Result<Pairing> {
        let mut failed_before = 0;
        loop {
            self.make_pass(blocks, &plan)?;
            let failures = self.lanes.each_mut().map(Lane::excuse_failures).concat();
            let pairing = self.pairing();
            // Another pass shows whether a rare failure really is one.
            let has_new_failure =
                std::mem::replace(&mut failed_before, failures.len()) < failures.len();
            let may_go_on =
                self.passes < MAX_PASSES && failures.iter().all(|is_excusable| *is_excusable);
            if !may_go_on || !has_new_failure && !wants_more(self.so_far()?, &pairing) {
                return Ok(pairing);
            }
            plan = self.prompts.measured()?;
            if !has_new_failure && !self.prompts.are_new(&plan) {
                return Ok(pairing);
            }
        }
    }

    fn make_pass(&mut self, blocks: &[Block], plan: &RequestPlan) -> Result<()> {
        self.passes += 1;
        let mut meter =
            Meter::requests(&format!("{}, pass {}", self.cell.id, self.passes), plan.prompts.len());
        // A server would find the prompts of a first try in its caches.
        let mut second_plan = None;
        for block in blocks {
            let base_first = match self.orders[..] {
                [.., last] if self.orders.len() % 2 == 1 => !last,
                _ => rand::random(),
            };
            let mut progress = |_| meter.set(block.measured.start);
            let mut attempts = self.attempt(block, plan, base_first, &mut progress)?;
            // Only once, so that a build that itself loads the machine is still measured.
            if is_disturbed(&attempts) {
                self.disturbed += 1;
                self.each_lane(attempts, Lane::set_aside);
                let plan = second_plan.take().map_or_else(|| self.prompts.measured(), Ok)?;
                attempts =
                    self.attempt(block, second_plan.insert(plan), base_first, &mut progress)?;
            }
            self.each_lane(attempts, |lane, attempt| lane.keep(attempt, block));
            self.orders.push(base_first);
        }
        Ok(())
    }

    fn attempt(
        &mut self,
        block: &Block,
        whole: &RequestPlan,
        base_first: bool,
        progress: &mut dyn FnMut(usize),
    ) -> Result<[Option<Attempt>; 2]> {
        let plan = block.plan(whole, &self.prompts.padding(block.padding())?);
        self.prompts.note_sent(&plan);
        let mut attempts = [None, None];
        for side in if base_first { [0, 1] } else { [1, 0] } {
            let idle = self.lanes[1 - side].server();
            attempts[side] = self.lanes[side].send(&plan, idle, progress)?;
        }
        Ok(attempts)
    }

    fn each_lane(&mut self, attempts: [Option<Attempt>; 2], take: impl Fn(&mut Lane<'a>, Attempt)) {
        for (lane, attempt) in self.lanes.iter_mut().zip(attempts) {
            attempt.into_iter().for_each(|attempt| take(lane, attempt));
        }
    }

    fn pairing(&self) -> Pairing {
        let both = self.lanes[0].blocks().iter().zip(self.lanes[1].blocks()).zip(&self.orders);
        let turns: Vec<Turn> = both
            .map(|(answers, &base_first)| Turn { answers: answers.into(), base_first })
            .collect();
        Pairing {
            cell: self.cell.id.clone(),
            blocks: turns.len() as u32,
            disturbed: self.disturbed,
            differences: differences(self.cell, &turns),
            ..Pairing::default()
        }
    }

    fn sum_up(&self) -> Result<[Measured; 2]> {
        Ok([self.lanes[0].sum_up(self.passes)?, self.lanes[1].sum_up(self.passes)?])
    }

    /// Only for when every failure is excusable.
    fn so_far(&self) -> Result<[Measurement; 2]> {
        Ok(self.sum_up()?.map(|Measured { mut measurement, .. }| {
            measurement.failures.clear();
            self.cell.policy.derive(&mut measurement.values);
            measurement
        }))
    }
}

/// It goes by the machine alone, and never by which side was faster.
fn is_disturbed(attempts: &[Option<Attempt>; 2]) -> bool {
    let [Some(base), Some(candidate)] = attempts else { return false };
    let cores = available_parallelism().map_or(1, usize::from) as f64;
    let gap = base.conditions.cpu.gap(candidate.conditions.cpu, |it| it.others_s + it.stolen_s);
    gap > DISTURBING.0.max(DISTURBING.1 * cores)
}
