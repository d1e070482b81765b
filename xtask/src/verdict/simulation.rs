//! The rest of a [`Procedure`]'s public face: what a simulation needs to stand in for a session.

use std::collections::BTreeMap;

use super::{CellEvidence, Evidence, Procedure};
use crate::record::{Method, Pairing};
use crate::stats::paired::typical;

impl Procedure {
    /// One server at a time. A base build is measured in every cell.
    pub fn restart() -> Self {
        Self::new(Method::Restart)
    }

    /// Both builds are alive, and take turns in short blocks.
    pub fn interleave() -> Self {
        Self::new(Method::Interleave)
    }

    /// Notes the blocks so far of the pair that `cell` ends with, and returns whether it should get
    /// more. For each metric they are logarithms of candidate over base, in alternating order.
    pub fn add_blocks(&mut self, cell: &CellEvidence, blocks: &BTreeMap<String, Vec<f64>>) -> bool {
        let difference = |(metric, all): (&String, &Vec<f64>)| {
            let [even, odd] =
                [0, 1].map(|first| Vec::from_iter(all.iter().copied().skip(first).step_by(2)));
            Some((metric.clone(), typical([&even, &odd])?.into()))
        };
        let pairing = Pairing {
            cell: cell.id.clone(),
            start: cell.of_candidate().last().map_or(0, |taken| taken.start),
            blocks: blocks.values().next().map_or(0, |all| all.len() as u32),
            differences: blocks.iter().filter_map(difference).collect(),
            ..Pairing::default()
        };
        let wants_more = self.wants_more_requests(cell, &pairing);
        self.terms_of(&cell.id).pairs.insert(pairing.start, pairing);
        wants_more
    }

    /// A fresh procedure that knows the noise of `rounds`, in which both builds were the same.
    pub fn calibrated_on(&self, rounds: &Evidence) -> Self {
        let measured = |cell: &CellEvidence| (cell.id.clone(), self.noise_of(cell));
        let noise = BTreeMap::from_iter(rounds.cells.iter().map(measured));
        let mut next = Self::new(self.method);
        next.learn(&noise, noise.values());
        next
    }
}
