//! A history, as stored in `history.json`. Its fields are public contract.

mod terminal;
pub(super) mod wording;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use terminal::terminal;

use crate::config::Role;
use crate::metrics::{Direction, Metric};
use crate::record::Identity;
use crate::stats::Sample;

#[derive(Debug, Serialize, Deserialize)]
pub struct History {
    pub suites: Vec<Suite>,
    pub skipped: Vec<Skipped>,
}

/// What could not be read, or was passed over.
#[derive(Debug, Serialize, Deserialize)]
pub struct Skipped {
    pub path: String,
    pub reason: String,
}

/// One suite on one kind of hardware.
#[derive(Debug, Serialize, Deserialize)]
pub struct Suite {
    pub suite: String,
    pub hardware: String,
    pub simulated: bool,
    /// The lasting ones, newest first.
    pub changes: Vec<Change>,
    /// Oldest first.
    pub runs: Vec<Run>,
    pub series: Vec<Series>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub path: String,
    pub date: Timestamp,
    pub commit: Option<String>,
    pub run_url: Option<String>,
    /// `Failed` if any cell did; its other cells still count.
    pub state: State,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum State {
    Measured,
    Failed,
    Unfinished,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Series {
    pub cell: String,
    pub workload: Identity,
    pub metric: Metric,
    pub role: Role,
    /// The standard deviation from run to run, as a fraction; unknown with too few runs.
    pub noise: Option<f64>,
    pub points: Vec<Point>,
    pub segments: Vec<Segment>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Point {
    /// Its place among the suite's runs.
    pub run: usize,
    pub date: Timestamp,
    pub commit: Option<String>,
    pub state: State,
    /// Only when measured.
    pub value: Option<f64>,
    /// For a spike, how far it is from its segment, as a fraction.
    pub spike: Option<f64>,
}

/// The points between two lasting changes. Places are among the series' points.
#[derive(Debug, Serialize, Deserialize)]
pub struct Segment {
    pub first_point: usize,
    pub last_point: usize,
    /// The fitted values at its ends, which are equal unless it drifts.
    pub first_value: f64,
    pub last_value: f64,
    pub drift: Option<f64>,
    /// Noise blurs its start: it began after this point, and no later than the next field's.
    pub surely_after: Option<usize>,
    pub surely_by: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Change {
    /// The run that most likely showed it first.
    pub date: Timestamp,
    /// The runs that are surely before it and surely after.
    pub last_before: Moment,
    pub first_after: Moment,
    /// For a slowdown between two known commits, the command that finds the one.
    pub bisect: Option<String>,
    /// The worst first.
    pub moves: Vec<Move>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Moment {
    pub date: Timestamp,
    pub commit: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Move {
    pub cell: String,
    pub metric: Metric,
    pub before: f64,
    pub after: f64,
    /// after / before − 1.
    pub change: f64,
    pub effect: Effect,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Worse,
    /// An amount of output, which is neither better nor worse.
    Moved,
    Better,
}

impl Suite {
    /// The series of each cell and workload.
    pub fn cells(&self) -> impl Iterator<Item = &[Series]> {
        self.series.chunk_by(|a, b| (&a.cell, &a.workload) == (&b.cell, &b.workload))
    }
}

impl Series {
    /// How far apart its highest and lowest lasting levels are, as a logarithm.
    pub fn reach(&self) -> f64 {
        let ends = self.segments.iter().flat_map(|part| [part.first_value, part.last_value]);
        Sample::new(ends).map_or(0.0, |ends| Move::new(self, ends.min(), ends.max()).size())
    }
}

impl Change {
    pub fn has(&self, effect: Effect) -> bool {
        self.moves.iter().any(|moved| moved.effect == effect)
    }
}

impl Move {
    pub fn new(series: &Series, before: f64, after: f64) -> Self {
        let metric = series.metric.clone();
        let change = (after + metric.floor) / (before + metric.floor) - 1.0;
        let effect = match (metric.better, change > 0.0) {
            (Direction::Neither, _) => Effect::Moved,
            (Direction::Lower, true) | (Direction::Higher, false) => Effect::Worse,
            (Direction::Lower, false) | (Direction::Higher, true) => Effect::Better,
        };
        Self { cell: series.cell.clone(), metric, before, after, change, effect }
    }

    /// The same for a doubling as for a halving.
    pub fn size(&self) -> f64 {
        self.change.ln_1p().abs()
    }
}
