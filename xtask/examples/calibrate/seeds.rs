//! The seeds of a published simulation. The example `interleaved` shares this file.

use std::env;
use std::ops::Range;

use anyhow::{Context, Result, ensure};

const RUNS: u64 = 2000;
/// Tune the gate's bars on seeds below this one, so that the published table stays a fair test.
pub const FIRST_SEED: u64 = 3_000_000;

pub fn from_arguments(example: &str) -> Result<Range<u64>> {
    let argument = |position, default| {
        let number = env::args().nth(position).map_or(Ok(default), |text| text.parse::<u64>());
        number.with_context(|| format!("usage: {example} [RUNS [FIRST_SEED]]"))
    };
    let (runs, first) = (argument(1, RUNS)?, argument(2, FIRST_SEED)?);
    ensure!(runs > 0, "RUNS must be at least 1");
    Ok(first..first.saturating_add(runs))
}
