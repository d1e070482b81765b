//! What the machine did while one server was under load.

use std::ops::Range;
use std::time::Instant;

use crate::devices::Vitals;
use crate::metrics::machine::{
    GPU_CLOCK, GPU_POWER, OTHER_CORES, POWER_CAPPED, SLOWED, STOLEN_CORES, TOO_HOT,
};
use crate::record::Values;
use crate::server::{CpuReading, CpuUse, Server};
use crate::stats::Sample;

/// One stretch of load, or several.
#[derive(Default)]
pub struct Conditions {
    pub cpu: CpuUse,
    spans: Vec<Range<Instant>>,
}

impl Conditions {
    /// `idle` is the other build's server, if it is alive.
    pub fn during<T>(
        loaded: &Server,
        idle: Option<&Server>,
        work: impl FnOnce() -> T,
    ) -> (T, Self) {
        let (before, began) = (CpuReading::take(loaded, idle), Instant::now());
        let done = work();
        let span = began..Instant::now();
        let cpu =
            before.zip(CpuReading::take(loaded, idle)).map(|(before, after)| before.until(&after));
        (done, Self { cpu: cpu.unwrap_or_default(), spans: vec![span] })
    }

    pub fn add(&mut self, later: Self) {
        self.cpu = self.cpu + later.cpu;
        self.spans.extend(later.spans);
    }

    pub fn values(&self, server: &Server) -> Values {
        let vitals = server.vitals(&self.spans);
        let mean = |of: fn(&Vitals) -> Option<f64>| {
            Some(Sample::new(vitals.iter().filter_map(of))?.mean())
        };
        let figures = [
            (OTHER_CORES, self.cpu.cores(|it| it.others_s)),
            (STOLEN_CORES, self.cpu.cores(|it| it.stolen_s)),
            (GPU_CLOCK, mean(|it| it.clock_mhz)),
            (GPU_POWER, mean(|it| it.power_w)),
            (POWER_CAPPED, mean(|it| it.is_power_capped.map(f64::from))),
            (TOO_HOT, mean(|it| it.is_too_hot.map(f64::from))),
            (SLOWED, mean(|it| it.is_slowed.map(f64::from))),
        ];
        figures.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}
