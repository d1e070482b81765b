//! Probes: the kinds of case that ask another question than how fast the server is.

use std::fmt;
use std::time::Duration;

use crate::metrics::ProbeKind;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Probe {
    Sustained {
        duration: Duration,
    },
    SlowConsumer {
        pause: Duration,
    },
    Cancel,
    BargeIn,
    Cold,
    /// The range starts at the cell's own load.
    Capacity {
        high: f64,
    },
}

impl Probe {
    pub fn kind(self) -> ProbeKind {
        match self {
            Self::Sustained { .. } => ProbeKind::Sustained,
            Self::SlowConsumer { .. } => ProbeKind::SlowConsumer,
            Self::Cancel => ProbeKind::Cancel,
            Self::BargeIn => ProbeKind::BargeIn,
            Self::Cold => ProbeKind::Cold,
            Self::Capacity { .. } => ProbeKind::Capacity,
        }
    }

    /// The top of the range, if it searches one.
    pub fn highest_load(self) -> Option<f64> {
        if let Self::Capacity { high } = self { Some(high) } else { None }
    }

    /// Whether it compares a long stream with the same request, read normally.
    pub fn repeats_prompts(self) -> bool {
        matches!(self, Self::SlowConsumer { .. } | Self::Cancel)
    }
}

/// Stored as part of a cell's identity: rewording it orphans baselines.
impl fmt::Display for Probe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sustained { duration } => write!(f, "sustained for {} s", duration.as_secs_f64()),
            Self::SlowConsumer { pause } => {
                write!(f, "slow consumer, pausing {} s", pause.as_secs_f64())
            }
            Self::Cancel => f.write_str("cancel"),
            Self::BargeIn => f.write_str("barge-in"),
            Self::Cold => f.write_str("cold"),
            Self::Capacity { high } => write!(f, "capacity up to {high}"),
        }
    }
}
