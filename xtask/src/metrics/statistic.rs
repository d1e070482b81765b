//! The prefix of a metric's name: which summary of the requests it is.

use std::fmt;

use crate::stats::Sample;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Statistic {
    Mean,
    Median,
    Std,
    Min,
    Max,
    Percentile(f64),
}

impl Statistic {
    /// Always worked out. Any other percentile is worked out when a case names it.
    pub const USUAL: [Self; 8] = [
        Self::Mean,
        Self::Median,
        Self::Std,
        Self::Min,
        Self::Max,
        Self::Percentile(90.0),
        Self::Percentile(95.0),
        Self::Percentile(99.0),
    ];

    /// Splits `p99.9_ttft_ms` into the statistic and `ttft_ms`.
    pub fn split(name: &str) -> Option<(Self, &str)> {
        let (prefix, series) = name.split_once('_')?;
        let statistic = match prefix {
            "mean" => Self::Mean,
            "median" => Self::Median,
            "std" => Self::Std,
            "min" => Self::Min,
            "max" => Self::Max,
            _ => {
                let rank = prefix.strip_prefix('p')?.parse().ok();
                Self::Percentile(rank.filter(|rank| (0.0..=100.0).contains(rank))?)
            }
        };
        // One spelling each, or `p95.0` would be looked for and stored as `p95`.
        (statistic.to_string() == prefix).then_some((statistic, series))
    }

    pub fn of(self, sample: &Sample) -> f64 {
        match self {
            Self::Mean => sample.mean(),
            Self::Median => sample.median(),
            Self::Std => sample.population_std(),
            Self::Min => sample.min(),
            Self::Max => sample.max(),
            Self::Percentile(rank) => sample.percentile(rank),
        }
    }

    /// With fewer requests than this, a percentile is little more than the single worst one.
    pub fn least_samples(self) -> u32 {
        match self {
            Self::Percentile(rank) if rank > 0.0 && rank < 100.0 => {
                (100.0 / rank.min(100.0 - rank)).round() as u32
            }
            Self::Std => 2,
            _ => 1,
        }
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mean => f.write_str("mean"),
            Self::Median => f.write_str("median"),
            Self::Std => f.write_str("std"),
            Self::Min => f.write_str("min"),
            Self::Max => f.write_str("max"),
            Self::Percentile(rank) => write!(f, "p{rank}"),
        }
    }
}
