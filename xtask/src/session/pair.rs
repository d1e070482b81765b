//! One round with both builds alive: two fresh servers, and the cells that they take turns at.
//!
//! Every array here holds the base's, then the candidate's.

use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result};

use super::Session;
use super::build::Build;
use super::scoring;
use super::second_devices::SecondDevices;
use super::server_start::Running;
use crate::config::Cell;
use crate::devices;
use crate::judge::ReadyRun;
use crate::measure::{Contender, Interleaved, LiveServer, interleave};
use crate::publish::job::Group;
use crate::record::{Measurement, Method, Pairing, Purpose};
use crate::server::{CpuUse, Launch};

const PURPOSES: [Purpose; 2] = [Purpose::Base, Purpose::Candidate];
/// An idle server that uses this many cores is not idle.
const SPINNING: f64 = 0.4;

impl Session {
    /// From now on, two builds are compared while both are alive, if the suite says so.
    pub fn interleave_if_asked(&mut self) -> Result<()> {
        if !self.candidate.plan.suite.interleaves {
            return Ok(());
        }
        self.second_devices = SecondDevices::claim(&self.candidate.plan, &self.gpus)?.map(Rc::new);
        self.manifest.procedure = Method::Interleave;
        Ok(())
    }

    /// `run` is asked whether a cell should get more requests.
    pub(super) fn measure_pair(
        &mut self,
        builds: [&Build; 2],
        cells: &[String],
        run: Option<&ReadyRun>,
    ) -> Result<()> {
        builds[1].plan.check_fits_beside(&builds[0].plan)?;
        // A probe cannot be cut into blocks, and needs the machine and its memory to itself.
        let (probes, plain): (Vec<Cell>, Vec<Cell>) =
            self.cells_named(cells).into_iter().partition(|cell| cell.workload.probe.is_some());
        let mut alone = [(); 2].map(|()| Vec::from_iter(probes.iter().map(|cell| cell.id.clone())));
        if !plain.is_empty() {
            let _group = Group::open("Both builds, interleaved");
            let mut pair = self.start_pair(builds)?;
            let work = plain
                .iter()
                .try_for_each(|cell| self.take_on_both(&mut pair, cell, run, &mut alone));
            self.stop(pair, work.as_ref().err());
            devices::wait_for_release(&self.gpus).iter().for_each(|warning| self.warn(warning));
            work.and_then(|()| self.score_speech())?;
        }
        for side in [self.pairs_begun % 2, 1 - self.pairs_begun % 2] {
            self.measure(builds[side], &alone[side], PURPOSES[side])?;
        }
        self.pairs_begun += 1;
        Ok(())
    }

    /// One after the other, since each takes the memory that it finds free. Which is first, and which
    /// has the second devices, is drawn and then changes with every pair.
    fn start_pair<'a>(&mut self, builds: [&'a Build; 2]) -> Result<[Running<'a>; 2]> {
        self.check_machine()?;
        let (first, second_devices) = (self.pairs_begun % 2, self.second_devices.clone());
        let mut start = |side: usize| {
            self.budget.check()?;
            self.start(builds[side], PURPOSES[side], &builds[side].name, |launch: &mut Launch| {
                launch.shares_gpus = second_devices.is_none();
                second_devices
                    .iter()
                    .filter(|_| side != first)
                    .for_each(|devices| devices.take(launch));
                if PURPOSES[side] == Purpose::Candidate {
                    builds[side].keep_cache_apart(launch);
                }
            })
        };
        let mut pair = [start(first)?, start(1 - first)?];
        pair.rotate_left(first);
        Ok(pair)
    }

    /// What does not stand joins `alone`, for servers of its own.
    fn take_on_both(
        &mut self,
        pair: &mut [Running; 2],
        cell: &Cell,
        run: Option<&ReadyRun>,
        alone: &mut [Vec<String>; 2],
    ) -> Result<()> {
        let is_hung = pair.iter().any(|running| running.hang.failure_of(cell).is_some());
        let first = self.pairs_begun % 2;
        let stands = match self.manifest.procedure {
            Method::Interleave if is_hung => {
                let mut stands =
                    [self.take(&mut pair[first], cell)?, self.take(&mut pair[1 - first], cell)?];
                stands.rotate_left(first);
                stands
            }
            Method::Interleave => [self.take_in_blocks(pair, cell, run)?; 2],
            Method::Restart | Method::ScreenFirst => [false; 2],
        };
        alone
            .iter_mut()
            .zip(stands)
            .for_each(|(cells, stands)| cells.extend((!stands).then(|| cell.id.clone())));
        Ok(())
    }

    /// `false` when it showed that these builds cannot be interleaved.
    fn take_in_blocks(
        &mut self,
        pair: &mut [Running; 2],
        cell: &Cell,
        run: Option<&ReadyRun>,
    ) -> Result<bool> {
        let began = Instant::now();
        let Interleaved { measured, pairing, cpu } = self.run_blocks(pair, cell, run)?;
        self.outlook.timed(&cell.id, began.elapsed().as_secs_f64() / 2.0);
        // A failure stands, however busy it left its server.
        let has_failed = measured.iter().any(|it| !it.measurement.failures.is_empty());
        let is_fair = has_failed || self.check_idleness(cpu)?;
        if is_fair {
            for (running, measured) in pair.iter_mut().zip(measured) {
                running.hang.observe(&measured);
                self.keep(running, cell, measured, false)?;
            }
            self.manifest.pairs.push(pairing);
            self.folder.save_progress(&self.manifest, &mut self.saved)?;
        }
        let check = |it: &Running| it.server.check_healthy().with_context(|| it.build.name.clone());
        pair.iter().try_for_each(check).map(|()| is_fair)
    }

    fn run_blocks(
        &mut self,
        pair: &[Running; 2],
        cell: &Cell,
        run: Option<&ReadyRun>,
    ) -> Result<Interleaved> {
        let budget = self.budget;
        let on_second_devices =
            self.second_devices.as_ref().map(|_| PURPOSES[1 - self.pairs_begun % 2]);
        let placed = |pairing: &Pairing| Pairing {
            start: pair[1].number,
            on_second_devices,
            ..pairing.clone()
        };
        let wants_more = |mut so_far: [Measurement; 2], pairing: &Pairing| {
            for (taken, running) in so_far.iter_mut().zip(pair) {
                (taken.start, taken.purpose) = (running.number, running.purpose);
            }
            run.is_some_and(|run| run.wants_more_requests(&so_far, &placed(pairing)))
        };
        let names = pair.each_ref().map(|running| &running.build.name);
        let mut known = names.map(|name| self.experience.remove(name).unwrap_or_default());
        let (check_stop, [of_base, of_candidate]) = (|| budget.check(), known.each_mut());
        let mut sides =
            [(&pair[0], of_base), (&pair[1], of_candidate)].map(|(running, experience)| {
                let Running { build, server, spool, .. } = running;
                let live = LiveServer {
                    server,
                    model: &build.plan.suite.model,
                    check_stop: &check_stop,
                    is_gated: true,
                    recorder: scoring::recorder(spool, cell),
                };
                Contender { live, name: &build.name, experience }
            });
        let found = interleave(&mut sides, cell, &wants_more);
        let is_kept = |side: &Contender| scoring::check_kept(cell, side.live.recorder.as_deref());
        let found = found.and_then(|found| sides.iter().try_for_each(is_kept).map(|()| found));
        self.experience.extend(names.into_iter().cloned().zip(known));
        found.map(|found| Interleaved { pairing: placed(&found.pairing), ..found })
    }

    /// A build that works while it is idle slows the other's turns, which would hide its own
    /// slowdown. The rest of the run then has one server at a time, and this returns `false`.
    fn check_idleness(&mut self, [under_base, under_candidate]: [CpuUse; 2]) -> Result<bool> {
        let idle = |used: CpuUse| used.idle_server_s;
        let [candidate, base] =
            [under_base, under_candidate].map(|used| used.cores(idle).unwrap_or(0.0));
        if under_base.gap(under_candidate, idle) <= SPINNING.max(base.min(candidate)) {
            if base.min(candidate) > SPINNING {
                self.warn(
                    "Both servers keep a core busy while they are idle, which slows each alike.",
                );
            }
            return Ok(true);
        }
        self.warn(&format!(
            "While idle, the candidate used {candidate:.1} cores and the base {base:.1}, which would slow the \
             other's turns. So they were started in turn, not interleaved."
        ));
        self.manifest.procedure = Method::Restart;
        self.manifest.pairs.clear();
        self.save().map(|()| false)
    }
}
