//! Stored runs side by side, as `compare --format json` prints them. Its fields are public contract.

pub(super) mod layout;
mod markdown;
mod terminal;
pub(super) mod wording;

use jiff::Timestamp;
use serde::Serialize;

pub use markdown::markdown;
pub use terminal::terminal;

use crate::config::Role;
use crate::metrics::Metric;
use crate::verdict::Change;

#[derive(Debug, Serialize)]
pub struct Comparison {
    /// As they were given: the reference first.
    pub runs: Vec<Run>,
    /// Those that differ.
    pub settings: Vec<Setting>,
    pub cells: Vec<Cell>,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Run {
    pub label: String,
    pub path: String,
    pub suite: String,
    pub hardware: String,
    pub simulated: bool,
    pub started: Timestamp,
    pub commit: Option<String>,
    pub has_stage_config: bool,
    /// One more than the number of runs that are surely ahead of it.
    pub rank: Option<usize>,
    /// Over the reference, in all ranked metrics together. More is better.
    pub gain: Option<Change>,
    /// The labels of the runs that are neither surely ahead of it nor surely behind.
    pub tied_with: Vec<String>,
    pub flags: Vec<Flag>,
}

#[derive(Debug, Serialize)]
pub struct Flag {
    pub kind: FlagKind,
    /// `None` when it is about the whole run.
    pub cell: Option<String>,
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum FlagKind {
    Simulated,
    Hardware,
    /// Unfinished, or without one of its shards.
    Incomplete,
    Missing,
    Workload,
    Failed,
    Distorted,
    Amount,
    /// More stutter, or a worse score.
    Quality,
    Objective,
}

#[derive(Debug, Serialize)]
pub struct Setting {
    pub source: Source,
    pub name: String,
    /// By run; `None` where it is unset or unknown.
    pub values: Vec<Option<String>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    StageConfig,
    Setup,
}

#[derive(Debug, Serialize)]
pub struct Cell {
    pub id: String,
    pub rows: Vec<Row>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub metric: Metric,
    pub role: Role,
    pub is_ranked: bool,
    /// By run.
    pub figures: Vec<Option<Figure>>,
}

#[derive(Debug, Serialize)]
pub struct Figure {
    pub value: f64,
    /// How many server starts it rests on.
    pub passes: usize,
    /// From the reference.
    pub change: Option<Change>,
    pub effect: Effect,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Effect {
    Reference,
    /// Not told from noise.
    Same,
    Better,
    Worse,
    /// An amount of output that moved.
    Moved,
    NotComparable,
}

impl FlagKind {
    /// Whether the speeds then mean nothing. With the other kinds they are true, but dearly bought.
    pub fn voids(self) -> bool {
        !matches!(self, Self::Quality | Self::Objective)
    }
}

impl Run {
    /// The cell's own, and those of the whole run.
    pub fn flags_in(&self, cell: &str) -> impl Iterator<Item = &Flag> {
        self.flags.iter().filter(move |flag| flag.cell.as_deref().is_none_or(|id| id == cell))
    }

    pub fn is_void(&self) -> bool {
        self.flags.iter().any(|flag| flag.kind.voids())
    }

    pub fn is_void_in(&self, cell: &str) -> bool {
        self.flags_in(cell).any(|flag| flag.kind.voids())
    }

    /// The reference has none over itself.
    fn gain_or_zero(&self) -> f64 {
        self.gain.map_or(0.0, |gain| gain.estimate)
    }
}

impl Comparison {
    /// With their places among the runs: the best first, and the unranked last.
    pub fn in_order(&self) -> Vec<(usize, &Run)> {
        let mut runs = Vec::from_iter(self.runs.iter().enumerate());
        runs.sort_by(|(_, a), (_, b)| {
            let rank = |run: &Run| run.rank.unwrap_or(usize::MAX);
            rank(a).cmp(&rank(b)).then(b.gain_or_zero().total_cmp(&a.gain_or_zero()))
        });
        runs
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.cells.iter().flat_map(|cell| &cell.rows)
    }
}
