//! What defines a metric: its name, unit and direction, what it needs, and its formula.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::Direction::{self, Neither};
use super::batch::Batch;
use crate::record::{RequestRecord, StageSnapshot};
use Formula::{EachRequest, Observed, Pooled};
use Needs::{Audio, Nothing, Text};
use ProbeKind::SlowConsumer;

/// What a cell's requests produce, and so which metrics it can have.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Outputs {
    /// Snapshots of the server's stages.
    pub stages: bool,
    pub text: bool,
    pub audio: bool,
    pub probe: Option<ProbeKind>,
    pub image: bool,
    pub video: bool,
    /// Each request is held to limits, so there is a goodput.
    pub limits: bool,
    pub score: Option<Score>,
    /// Its requests are turns of WebSocket sessions.
    pub session: bool,
}

impl Outputs {
    pub const ALL: Self = Self {
        text: true,
        audio: true,
        image: true,
        video: true,
        limits: true,
        stages: true,
        probe: None,
        score: None,
        session: true,
    };
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Needs {
    Nothing,
    Stages,
    Probe(ProbeKind),
    Text,
    Audio,
    Image,
    Video,
    ImageOrVideo,
    Limits,
    Score(Score),
    Session,
}

/// What a metric is about, where that changes how it is judged or shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Aspect {
    /// The server's speed and cost, and amounts of output.
    Plain,
    /// When the sound starts.
    Onset,
    Stutter,
    /// What the sound is like.
    Character,
    /// Whether the output is right.
    Score,
}

#[derive(Debug)]
pub(super) struct Definition {
    /// A `*` stands for the server's name for something, such as a stage.
    pub name: &'static str,
    pub unit: &'static str,
    pub better: Direction,
    pub floor: f64,
    pub aspect: Aspect,
    needs: Needs,
    pub formula: Formula,
}

#[derive(Debug)]
pub(super) enum Formula {
    /// One number a request; the name takes a statistic as its prefix.
    EachRequest(fn(&RequestRecord) -> Option<f64>),
    /// Several numbers a request, pooled; the name takes a statistic as its prefix.
    Pooled(fn(&RequestRecord) -> Vec<f64>),
    /// As `Pooled`, for each stage apart.
    EachStage(fn(&Stage) -> Vec<f64>),
    /// From the server's counters.
    FromServer(fn(&crate::record::Activity) -> Figures),
    /// One number for the cell.
    Total(fn(&Batch) -> Option<f64>),
    /// Not from the answers alone: observed on the server's process, or held against limits or references.
    Observed,
    /// The server gives a constant in its place, for this reason. Configs may still name it.
    Unmeasured(&'static str),
}

impl Needs {
    fn is_met(self, outputs: Outputs) -> bool {
        match self {
            Nothing => true,
            Self::Stages => outputs.stages,
            Self::Probe(kind) => outputs.probe == Some(kind),
            Text => outputs.text,
            Audio => outputs.audio,
            Self::Image => outputs.image,
            Self::Video => outputs.video,
            Self::ImageOrVideo => outputs.image || outputs.video,
            Self::Session => outputs.session,
            Self::Limits => outputs.limits,
            Self::Score(score) => outputs.score == Some(score),
        }
    }
}

pub(super) const fn define(
    name: &'static str,
    unit: &'static str,
    better: Direction,
    needs: Needs,
    formula: Formula,
) -> Definition {
    Definition { name, unit, better, floor: 0.0, aspect: Aspect::Plain, needs, formula }
}

impl Definition {
    pub const fn floor(mut self, floor: f64) -> Self {
        self.floor = floor;
        self
    }

    pub const fn about(mut self, aspect: Aspect) -> Self {
        self.aspect = aspect;
        self
    }

    pub fn is_produced_by(&self, outputs: Outputs) -> bool {
        self.needs.is_met(outputs) && allows(outputs, self)
    }

    pub fn is_series(&self) -> bool {
        matches!(self.formula, EachRequest(_) | Pooled(_)) || self.name.starts_with("stage_*")
    }

    pub fn why_unmeasured(&self) -> Option<&'static str> {
        if let Formula::Unmeasured(why) = self.formula { Some(why) } else { None }
    }
}

/// A case's `kind`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ProbeKind {
    Sustained,
    SlowConsumer,
    Cancel,
    BargeIn,
    Cold,
    Capacity,
}

/// A case's `score`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Score {
    Wer,
    Accuracy,
}

/// Whether the cell's probe leaves a meaning to a metric that its outputs would allow.
fn allows(outputs: Outputs, definition: &Definition) -> bool {
    match (outputs.probe, definition.name) {
        // A slow reader's times are its own pauses; amounts and the server's process are not.
        (Some(SlowConsumer), _) => {
            definition.better == Neither || matches!(definition.formula, Observed)
        }
        (_, "cold_audio_ttfp_ms") => outputs.audio,
        (_, "cold_ttft_ms") => outputs.text,
        _ => true,
    }
}

/// By what stands for the `*` in the metric's name.
pub(super) type Figures = BTreeMap<String, f64>;

/// A stage, and the one before it.
pub(super) struct Stage<'a> {
    pub own: &'a StageSnapshot,
    pub previous: Option<&'a StageSnapshot>,
}
