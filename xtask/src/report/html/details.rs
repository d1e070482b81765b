//! What a page draws beyond the report, which has no single requests and no past runs.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::record::{Curve, Excerpt, Response, Values};
use crate::report::history::Series;

#[derive(Default)]
pub struct Details {
    /// By cell, and only for those that get charts.
    pub cells: BTreeMap<String, CellDetails>,
    pub sweeps: Vec<Sweep>,
}

#[derive(Default)]
pub struct CellDetails {
    /// The candidate's last measurement.
    pub now: Observed,
    /// The base build's last measurement, or else the medians of the baseline's runs.
    pub before: Observed,
    pub before_is_base: bool,
    /// The baseline's runs and then this one, for some of the gated metrics.
    pub trends: Vec<Series>,
    pub pairs: Vec<PairedSeries>,
    /// The last search for capacity, and the base build's.
    pub curve: Option<Curve>,
    pub base_curve: Option<Curve>,
    /// The worst first.
    pub clips: Vec<ClipPair>,
}

/// The answers to one prompt.
pub struct ClipPair {
    pub now: Clip,
    pub base: Option<Clip>,
}

/// Times are since its first chunk came.
pub struct Clip {
    pub excerpt: Excerpt,
    /// At 16 kHz, with silence for each stall.
    pub samples: Vec<i16>,
    /// The part of the playback that those are.
    pub span_ms: Range<f64>,
    pub stalls: Vec<Range<f64>>,
}

pub struct PairedSeries {
    pub metric: String,
    /// The logarithm of candidate over base, and its standard error if the builds were interleaved.
    pub rounds: Vec<(f64, f64)>,
}

#[derive(Default)]
pub struct Observed {
    pub values: Values,
    /// How many requests the values rest on.
    pub completed: u32,
    /// The measured requests that succeeded, or a sample of them, or none.
    pub responses: Vec<Response>,
}

/// Cells that differ only in their concurrency.
pub struct Sweep {
    pub name: String,
    /// Concurrency and cell, the lowest first.
    pub cells: Vec<(u32, String)>,
}
