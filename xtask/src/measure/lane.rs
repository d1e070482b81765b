//! One build's side of an interleaved cell: what it is sent, and what that adds up to.

use std::time::Instant;

use anyhow::{Context, Result};

use super::blocks::{self, Answers};
use super::machine::Conditions;
use super::{LiveServer, Measured, cell, excuses};
use crate::config::Cell;
use crate::load::{SendOptions, Sent};
use crate::record::{ClientLoad, Phase, RequestRecord};
use crate::server::{CpuUse, Server};
use crate::workload::RequestPlan;

pub struct Lane<'a> {
    live: &'a LiveServer<'a>,
    name: &'a str,
    /// In the form that this server accepts.
    cell: Cell,
    began: Instant,
    /// The warm-up, and the blocks that were disturbed.
    untimed: Vec<RequestRecord>,
    blocks: Vec<Answers>,
    conditions: Conditions,
    /// With the requests that each rests on.
    client_loads: Vec<(ClientLoad, usize)>,
    /// A hung server would cost a whole time-out for every further block.
    has_timed_out: bool,
}

/// A block that was sent, and is yet to be kept or set aside.
pub struct Attempt {
    pub sent: Sent,
    pub conditions: Conditions,
}

impl<'a> Lane<'a> {
    pub fn warm_up(
        live: &'a LiveServer<'a>,
        name: &'a str,
        cell: Cell,
        plan: &RequestPlan,
    ) -> Result<Self> {
        let began = Instant::now();
        let untimed = live
            .send(&cell, plan, SendOptions::default())
            .with_context(|| name.to_owned())?
            .records;
        let (blocks, conditions, client_loads) = Default::default();
        let has_timed_out = !cell::answers(&untimed);
        Ok(Self {
            live,
            name,
            cell,
            began,
            untimed,
            blocks,
            conditions,
            client_loads,
            has_timed_out,
        })
    }

    pub fn server(&self) -> &'a Server {
        self.live.server
    }

    pub fn slowest_in_warm_up_s(&self) -> Option<f64> {
        self.untimed.iter().map(|record| record.response.end_ms / 1000.0).reduce(f64::max)
    }

    pub fn cpu(&self) -> CpuUse {
        self.conditions.cpu
    }

    /// `None` once it has given up. `progress` is called now and then.
    pub fn send(
        &mut self,
        plan: &RequestPlan,
        idle: &Server,
        progress: &mut dyn FnMut(usize),
    ) -> Result<Option<Attempt>> {
        if self.has_timed_out {
            return Ok(None);
        }
        let send = || self.live.send_telling(&self.cell, plan, SendOptions::default(), progress);
        let (sent, conditions) = Conditions::during(self.live.server, Some(idle), send);
        let sent = sent.with_context(|| self.name.to_owned())?;
        self.has_timed_out = sent.records.iter().any(RequestRecord::timed_out);
        Ok(Some(Attempt { sent, conditions }))
    }

    pub fn keep(&mut self, Attempt { sent, conditions }: Attempt, block: &blocks::Block) {
        self.client_loads.push((sent.client_load, block.measured.len()));
        self.conditions.add(conditions);
        self.blocks.push(block.answers(sent.records));
    }

    pub fn set_aside(&mut self, attempt: Attempt) {
        let disturbed = |record| RequestRecord { phase: Phase::Disturbed, ..record };
        self.untimed.extend(attempt.sent.records.into_iter().map(disturbed));
    }

    /// Says which failures so far their case allows, and returns whether each is such a one.
    pub fn excuse_failures(&mut self) -> Vec<bool> {
        let timed = self.blocks.iter_mut().flat_map(|block| &mut block.records);
        let mut all: Vec<&mut RequestRecord> = self.untimed.iter_mut().chain(timed).collect();
        excuses::mark(&mut all, self.cell.failure_rate);
        all.iter().filter(|it| it.failure().is_some()).map(|it| it.excusable).collect()
    }

    pub fn blocks(&self) -> &[Answers] {
        &self.blocks
    }

    /// The blocks so far, which are so many passes over the cell's requests.
    pub fn sum_up(&self, passes: u32) -> Result<Measured> {
        let requests = [self.untimed.clone(), blocks::join(&self.blocks)].concat();
        let mut measurement = cell::sum_up(&self.cell, &requests, self.client_load())?;
        measurement.values.entry("duration".to_owned()).and_modify(|all| *all /= f64::from(passes));
        measurement.values.extend(self.live.observed(self.began));
        measurement.values.extend(self.conditions.values(self.live.server));
        Ok(Measured { measurement, requests, ..Measured::default() })
    }

    fn client_load(&self) -> ClientLoad {
        let total = self.client_loads.iter().map(|(_, requests)| requests).sum::<usize>() as f64;
        self.client_loads.iter().fold(ClientLoad::default(), |all, (one, requests)| {
            let share = *requests as f64 / total;
            ClientLoad {
                cpu_share: all.cpu_share + share * one.cpu_share,
                mean_lag_ms: all.mean_lag_ms + share * one.mean_lag_ms,
                max_lag_ms: all.max_lag_ms.max(one.max_lag_ms),
            }
        })
    }
}
