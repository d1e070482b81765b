//! A cell: one point of a case's matrix.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::config::{
    Backend, Dataset, FailureRate, Makes, Objective, Policy, Probe, PublishedFigure, SessionShape,
    TRIGGER, Visual,
};
use crate::files;
use crate::metrics::{Limits, Outputs, Score};
use crate::record::Identity;

#[derive(Debug, Clone)]
pub struct Cell {
    /// The case's name, then its place on each axis: `stream/short/c4`.
    pub id: String,
    pub case: String,
    pub references: Vec<PublishedFigure>,
    pub tiers: Vec<Tier>,
    pub workload: Workload,
    pub warmup: u32,
    /// For each request.
    pub timeout: Duration,
    pub failure_rate: FailureRate,
    pub policy: Policy,
    /// The slowdown that a pass must rule out, as a fraction.
    pub must_detect: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    Pr,
    Nightly,
    Release,
}

/// Everything that decides what the server is asked to do.
#[derive(Debug, Clone)]
pub struct Workload {
    pub backend: Backend,
    pub endpoint: String,
    pub dataset: Dataset,
    /// In place of the dataset's own; empty for none.
    pub system_prompt: Option<String>,
    pub output_tokens: Option<u32>,
    /// For the image and video backends.
    pub visual: Option<Visual>,
    pub session: SessionShape,
    pub goodput: Limits,
    pub load: Load,
    pub probe: Option<Probe>,
    /// The objectives under which a capacity is sought. They steer the load, and fail nothing.
    pub bounds: Vec<Objective>,
    /// It changes no request, so it is no part of the identity.
    pub score: Option<Score>,
    pub requests: u32,
    pub seed: u64,
    /// Merged into the top level of each request, overriding. A null leaves a field out.
    pub extra_body: Map<String, Value>,
    /// Those of `extra_body` that nobody asked for, and that a strict server may do without.
    pub implied_fields: Vec<String>,
    /// For raw audio that does not declare its own.
    pub sample_rate: Option<u32>,
    pub channels: Option<u16>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Load {
    /// The next request leaves when one ends.
    Closed { concurrency: u32 },
    /// Requests leave on a schedule, however the server copes, up to an optional cap.
    Open { rate: f64, burstiness: f64, concurrency: Option<u32> },
}

impl Workload {
    /// The rate of raw audio. A server that is asked to resample need not say that it did.
    pub fn expected_sample_rate(&self) -> Option<u32> {
        let asked = self.extra_body.get("sample_rate").filter(|_| self.backend == Backend::Speech);
        let asked = asked.and_then(|rate| rate.as_u64()?.try_into().ok()).filter(|rate| *rate > 0);
        asked.or(self.sample_rate)
    }

    pub fn outputs(&self) -> Outputs {
        let asked = |modality: &str| match self.extra_body.get("modalities") {
            Some(Value::Array(modalities)) => modalities.iter().any(|asked| asked == modality),
            _ => true,
        };
        let none = Outputs {
            probe: self.probe.map(Probe::kind),
            score: self.score,
            session: self.backend.has_sessions(),
            limits: !self.goodput.is_empty(),
            ..Outputs::default()
        };
        match self.backend.makes() {
            Makes::Audio => Outputs { audio: true, ..none },
            Makes::TextAndAudio => {
                Outputs { text: asked("text"), audio: asked("audio"), stages: true, ..none }
            }
            Makes::SpokenReply => Outputs { text: true, audio: true, ..none },
            Makes::Images => Outputs { image: true, ..none },
            Makes::Video => Outputs { video: true, ..none },
            Makes::Text => Outputs { text: true, ..none },
        }
    }

    /// Whether the server's voice activity detection ends the user's turn.
    pub fn uses_vad(&self) -> bool {
        self.extra_body.get(TRIGGER).is_some_and(|trigger| trigger == "vad")
    }

    pub fn barges_in(&self) -> bool {
        self.probe == Some(Probe::BargeIn)
    }

    /// A digest of the measured rows' answers, where those are scored.
    pub fn answer_key(&self) -> Option<String> {
        let contents = self.dataset.contents().filter(|_| self.score == Some(Score::Accuracy))?;
        let measured = contents.rows.iter().take(self.requests as usize);
        Some(files::content_id(String::from_iter(measured.filter_map(|row| row.right_choice()))))
    }

    /// The longest reply that is asked for.
    pub fn most_tokens(&self) -> Option<u64> {
        let limit = self.extra_body.get("max_tokens").and_then(Value::as_u64);
        limit.or(self.output_tokens.map(u64::from))
    }

    pub fn shape(&self) -> Shape {
        Shape {
            outputs: self.outputs(),
            fixed_throughput: matches!(self.load, Load::Open { .. })
                || self.backend == Backend::RealtimeChat
                || self.session.words_per_second.is_some(),
            untimed_tokens: self.most_tokens() == Some(1) || self.backend.is_realtime(),
        }
    }

    /// The most requests that are expected in flight at once, which warm-up must reach.
    pub fn width(&self) -> u32 {
        let width = match self.load {
            Load::Closed { concurrency } | Load::Open { concurrency: Some(concurrency), .. } => {
                concurrency
            }
            // An uncapped open loop has no width of its own; this is two seconds of arrivals.
            Load::Open { rate, .. } => ((2.0 * rate).ceil() as u32).clamp(2, 32),
        };
        width.min(self.requests)
    }

    /// A setting is left out at its default, so that adding one never orphans stored baselines.
    pub fn identity(&self) -> Identity {
        let mut identity = Identity::new();
        let mut set = |key: &str, value: Option<String>| {
            identity.extend(value.map(|value| (key.to_owned(), value)));
        };
        set("backend", Some(self.backend.name().to_owned()));
        set("endpoint", Some(self.endpoint.clone()).filter(|path| path != self.backend.endpoint()));
        set("dataset", Some(self.dataset.to_string()));
        set("dataset_content", self.dataset.contents().map(|contents| contents.digest.clone()));
        set("media", self.dataset.random_media().map(ToString::to_string));
        set("system_prompt", self.system_prompt.as_deref().map(|text| abridged(&text.into())));
        set("output_tokens", self.output_tokens.map(|tokens| tokens.to_string()));
        set("load", Some(self.load.to_string()));
        set("kind", self.probe.map(|probe| probe.to_string()));
        set("requests", Some(self.requests.to_string()));
        set("seed", (self.seed != 0).then(|| self.seed.to_string()));
        set("sample_rate", self.sample_rate.map(|rate| rate.to_string()));
        set("channels", self.channels.map(|channels| channels.to_string()));
        for (name, limit) in &self.goodput {
            set(&format!("goodput.{name}"), Some(limit.to_string()));
        }
        for Objective { metric, comparison, limit } in &self.bounds {
            set(&format!("objective.{}", metric.name), Some(format!("{comparison} {limit}")));
        }
        for (key, value) in &self.extra_body {
            set(&format!("extra_body.{key}"), Some(abridged(value)));
        }
        identity.extend(self.session.identity());
        identity.extend(self.visual.iter().flat_map(Visual::identity));
        identity
    }
}

/// A field can hold a whole reference recording, which has no place in a baseline.
fn abridged(value: &Value) -> String {
    let mut value = value.clone();
    value.sort_all_objects();
    let text = value.to_string();
    if text.len() > 200 { files::content_id(text) } else { text }
}

impl Load {
    pub fn concurrency(self) -> Option<u32> {
        match self {
            Self::Closed { concurrency } => Some(concurrency),
            Self::Open { concurrency, .. } => concurrency,
        }
    }

    /// Its part of a cell's name.
    pub fn label(self) -> String {
        match self {
            Self::Closed { concurrency } => format!("c{concurrency}"),
            Self::Open { rate, concurrency: None, .. } => format!("r{rate}"),
            Self::Open { rate, concurrency: Some(cap), .. } => format!("r{rate}-c{cap}"),
        }
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Closed { concurrency } => write!(f, "concurrency {concurrency}"),
            Self::Open { rate, burstiness, concurrency } => {
                write!(f, "{rate} requests/s, burstiness {burstiness}")?;
                concurrency.map_or(Ok(()), |cap| write!(f, ", at most {cap} at once"))
            }
        }
    }
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Pr, Self::Nightly, Self::Release];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pr => "pr",
            Self::Nightly => "nightly",
            Self::Release => "release",
        }
    }
}

impl std::str::FromStr for Tier {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let tier = Self::ALL.into_iter().find(|tier| tier.name() == name);
        tier.ok_or("the tiers are pr, nightly and release")
    }
}

/// What decides which metrics a cell gates by default.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub outputs: Outputs,
    /// Arrivals or paced input set the throughput, not the server.
    pub fixed_throughput: bool,
    /// Its text shows no pace: it is one token, or the transcript of a spoken reply.
    pub untimed_tokens: bool,
}

impl Cell {
    /// By its own name, or its case's.
    pub fn is_named(&self, name: &str) -> bool {
        self.id == name || self.case == name
    }

    /// Every metric that must be worked out, be it judged or only shown beside a reference.
    pub fn metric_names(&self) -> Vec<&str> {
        let referred = self.references.iter().map(|reference| reference.metric.name.as_str());
        let bounded = self.workload.bounds.iter().map(|bound| bound.metric.name.as_str());
        self.policy.metric_names().into_iter().chain(referred).chain(bounded).collect()
    }
}
