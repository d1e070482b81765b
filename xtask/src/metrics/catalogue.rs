//! Every metric that can be gated, given an objective or reported.

use super::Direction::{self, Higher, Lower, Neither};
use super::values::Batch;
use super::{Metric, Playback, Statistic, request};
use crate::record::RequestRecord;

/// What a cell's requests produce, and so which metrics it can have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Outputs {
    pub text: bool,
    pub audio: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Needs {
    Nothing,
    Text,
    Audio,
}

/// A metric found by name.
#[derive(Debug, Clone)]
pub struct Entry {
    pub metric: Metric,
    pub least_samples: u32,
    needs: Needs,
}

pub(super) struct Definition {
    pub name: &'static str,
    unit: &'static str,
    better: Direction,
    floor: f64,
    needs: Needs,
    pub formula: Formula,
}

pub(super) enum Formula {
    /// One number a request; the name takes a statistic as its prefix.
    EachRequest(fn(&RequestRecord) -> Option<f64>),
    /// Several numbers a request, pooled; the name takes a statistic as its prefix.
    Pooled(fn(&RequestRecord) -> Vec<f64>),
    /// One number for the cell.
    Total(fn(&Batch) -> Option<f64>),
    /// Observed on the server's process rather than in its answers.
    Observed,
}

use Formula::{EachRequest, Observed, Pooled, Total};
use Needs::{Audio, Nothing, Text};

#[rustfmt::skip]
pub(super) const CATALOGUE: &[Definition] = &[
    define("ttft_ms", "ms", Lower, Text, EachRequest(|r| request::ttft_ms(&r.response))),
    define("tpot_ms", "ms", Lower, Text, EachRequest(|r| request::tpot_ms(&r.response))),
    define("itl_ms", "ms", Lower, Text, Pooled(|r| request::itls_ms(&r.response))),
    define("e2el_ms", "ms", Lower, Nothing, EachRequest(|r| Some(r.response.end_ms))),
    define("tokens_per_s", "tok/s", Higher, Text, EachRequest(|r| request::tokens_per_s(&r.response))),
    define("input_tokens", "tok", Neither, Text, EachRequest(|r| r.response.input_tokens.map(f64::from))),
    define("output_tokens", "tok", Neither, Text, EachRequest(|r| r.response.output_tokens.map(f64::from))),
    define("send_lag_ms", "ms", Lower, Nothing, EachRequest(|r| Some(r.sent_ms - r.scheduled_ms?))).floor(10.0),

    define("audio_ttfp_ms", "ms", Lower, Audio, EachRequest(|r| Some(Playback::of(&r.response)?.first_ms))),
    define("audio_rtf", "", Lower, Audio, EachRequest(|r| request::audio_rtf(&r.response))),
    define("audio_duration_s", "s", Neither, Audio, EachRequest(|r| request::audio_duration_s(&r.response))),
    define("audio_underrun_s", "s", Lower, Audio, EachRequest(|r| Some(Playback::of(&r.response)?.underrun_ms() / 1000.0))).floor(0.1),
    define("playback_start_ms", "ms", Lower, Audio, EachRequest(|r| Some(Playback::of(&r.response)?.start_ms()))),
    define("audio_continuity_ok_rate", "", Higher, Audio, Total(|b| b.share(request::is_continuous))).floor(0.05),

    define("request_throughput", "req/s", Higher, Nothing, Total(|b| b.per_second(|_| Some(1.0)))),
    define("output_throughput", "tok/s", Higher, Text, Total(|b| b.per_second(|r| r.output_tokens.map(f64::from)))),
    define("total_token_throughput", "tok/s", Higher, Text, Total(|b| b.per_second(|r| Some(f64::from(r.input_tokens?) + f64::from(r.output_tokens?))))),
    define("audio_throughput", "×", Higher, Audio, Total(|b| b.per_second(request::audio_duration_s))),
    define("duration", "s", Lower, Nothing, Total(|b| Some(b.duration_s))),

    define("startup_s", "s", Lower, Nothing, Observed),
    define("peak_gpu_memory_mb", "MiB", Lower, Nothing, Observed),
    define("peak_host_memory_mb", "MiB", Lower, Nothing, Observed),
];

pub fn look_up(name: &str) -> Option<Entry> {
    let named = |name: &str, series: bool| {
        CATALOGUE.iter().find(|known| known.name == name && known.is_series() == series)
    };
    if let Some(total) = named(name, false) {
        return Some(total.entry(name, None));
    }
    let (statistic, series) = Statistic::split(name)?;
    Some(named(series, true)?.entry(name, Some(statistic)))
}

/// The usual names that a cell with these outputs can have, to suggest in place of a wrong one.
pub fn names(outputs: Outputs) -> Vec<String> {
    let spell = |definition: &Definition| match definition.is_series() {
        true => Statistic::USUAL.iter().map(|s| format!("{s}_{}", definition.name)).collect(),
        false => vec![definition.name.to_owned()],
    };
    CATALOGUE.iter().filter(|definition| definition.needs.is_met(outputs)).flat_map(spell).collect()
}

impl Entry {
    pub fn is_produced_by(&self, outputs: Outputs) -> bool {
        self.needs.is_met(outputs)
    }
}

impl Needs {
    fn is_met(self, outputs: Outputs) -> bool {
        match self {
            Nothing => true,
            Text => outputs.text,
            Audio => outputs.audio,
        }
    }
}

const fn define(
    name: &'static str,
    unit: &'static str,
    better: Direction,
    needs: Needs,
    formula: Formula,
) -> Definition {
    Definition { name, unit, better, floor: 0.0, needs, formula }
}

impl Definition {
    const fn floor(mut self, floor: f64) -> Self {
        self.floor = floor;
        self
    }

    fn is_series(&self) -> bool {
        matches!(self.formula, EachRequest(_) | Pooled(_))
    }

    fn entry(&self, name: &str, statistic: Option<Statistic>) -> Entry {
        // Less spread is better whichever way the metric itself points.
        let better = if statistic == Some(Statistic::Std) { Lower } else { self.better };
        let least_samples = match (statistic, &self.formula) {
            (Some(statistic), EachRequest(_)) => statistic.least_samples(),
            _ => 1,
        };
        let (name, unit) = (name.to_owned(), self.unit.to_owned());
        let metric = Metric { name, unit, better, floor: self.floor };
        Entry { metric, least_samples, needs: self.needs }
    }
}
