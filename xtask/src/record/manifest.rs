//! Everything about a run except its single requests.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AudioFormat, Curve, Measurement, Pairing, Protocol, Purpose};
use crate::secrets;

/// A cell's workload, setting by setting. Two cells are comparable when these are equal.
pub type Identity = BTreeMap<String, String>;

/// The hardware key of everything that ran on the simulator.
pub const SIM: &str = "sim";
/// That of a run which could not look.
pub const UNKNOWN_HARDWARE: &str = "unknown";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Manifest {
    pub kind: RunKind,
    pub tool_version: String,
    pub suite: String,
    pub model: String,
    pub hardware: String,
    pub simulated: bool,
    /// Whether the server was already running, and given with `--url`.
    #[serde(default)]
    pub attached: bool,
    pub started: Timestamp,
    /// The CI job, or else this invocation. Starts of one job share a machine and an hour.
    pub job: String,
    pub run_url: Option<String>,
    /// The commit checked out; unknown outside git.
    pub commit: Option<String>,
    /// Whether tracked files differed from that commit.
    pub dirty: bool,
    /// The pull request's head, where CI checks out a merge commit instead.
    pub head: Option<String>,
    pub setup: Setup,
    pub base: Option<BaseBuild>,
    #[serde(default)]
    pub procedure: Method,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
    pub cells: Vec<CellInfo>,
    pub progress: Progress,
    pub starts: Vec<Start>,
    pub measurements: Vec<Measurement>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pairs: Vec<Pairing>,
    pub warnings: Vec<String>,
    /// What keeps the parts of a merged run from being one run. Any of these fails it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// Those that were known when it started.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub departures: BTreeSet<Departure>,
    /// How late the load generator was allowed to be, if not the default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_slack_ms: Option<f64>,
    /// A digest of the config and of the uncommitted changes, which a commit does not pin down.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sources: Option<String>,
}

/// How a run measured and decided, by which it is judged again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// That of runs which name none. The base is measured only for what the baseline makes a suspect.
    #[default]
    ScreenFirst,
    /// One server at a time. A base is measured in every cell.
    Restart,
    /// Both builds are alive, and take turns in short blocks.
    Interleave,
}

/// A way in which a verdict is about something else than the whole of its commit's own suite.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Departure {
    SomeCells,
    OtherStageConfig,
    /// The suite has one, and the server was not started by the gate.
    UnknownStageConfig,
    OtherConfig,
    Uncommitted,
    /// The baseline holds nothing but this very run.
    OwnBaseline,
}

/// What `--profile` came to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub cell: String,
    /// Relative to the run folder.
    pub traces: Vec<String>,
    pub problem: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunKind {
    /// The gate: one pass, then whatever the decision asked for.
    #[default]
    Gate,
    /// Several whole passes, for a baseline.
    Recording,
    /// Another tool's results: one pass, which cannot be measured again.
    Imported,
}

/// How the server was set up: the part of a run that the gate is there to test.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// With its placeholders, so that it reads the same on every machine; or the `--url`.
    pub command: Option<String>,
    pub stage_config_path: Option<String>,
    /// The settings in force, after inheritance, platform and overrides.
    pub stage_config: Option<String>,
    /// What the suite's version command printed.
    pub release: Option<String>,
    /// What `/version` answered.
    pub server_version: Option<String>,
    pub driver: Option<String>,
    pub cuda: Option<String>,
    pub torch: Option<String>,
    /// The model that word error rates were taken with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transcriber: Option<String>,
    /// By cell, a digest of the answers that its accuracy was taken against.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub answers: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BaseBuild {
    /// As the user named it.
    pub revision: String,
    pub commit: String,
    pub setup: Setup,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CellInfo {
    pub id: String,
    pub workload: Identity,
    /// What audio durations were worked out from.
    pub audio_format: Option<AudioFormat>,
    /// What the first server spoke, if the cell is one of sessions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    /// Those among its dataset's measured rows.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub subtasks: Vec<String>,
    /// The candidate's last search for capacity, and the base build's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub curve: Option<Curve>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_curve: Option<Curve>,
}

impl CellInfo {
    /// What it shares with the cells that differ from it in load alone.
    pub fn id_without_load(&self) -> &str {
        self.id.rsplit_once('/').map_or(&self.id, |(rest, _)| rest)
    }

    /// Protocols ask for different work and time it from different moments, so the first becomes
    /// part of the workload. For another, returns what the load generator had to do.
    pub fn note_protocol(&mut self, spoken: Protocol) -> Option<String> {
        let first = *self.protocol.get_or_insert(spoken);
        self.workload.insert("protocol".to_owned(), first.description().to_owned());
        (first != spoken).then(|| {
            format!(
                "spoke {} with one server and {} with another",
                first.description(),
                spoken.description()
            )
        })
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "kebab-case")]
pub enum Progress {
    /// Stays on disk if the gate is killed outright.
    #[default]
    Running,
    Finished,
    OutOfBudget,
    Error {
        message: String,
    },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Start {
    /// From 1.
    pub number: u32,
    pub started: Timestamp,
    pub base: bool,
    /// Of a build that was checked out for the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    pub startup_s: Option<f64>,
    /// All the time that it cost outside its cells: starting, stopping, and the transcriber's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub overhead_s: Option<f64>,
    /// Once it was ready, before any request.
    pub loaded_gpu_memory_mb: Option<f64>,
    pub loaded_host_memory_mb: Option<f64>,
    /// Over the server's whole life, loading included.
    pub peak_gpu_memory_mb: Option<f64>,
    pub peak_host_memory_mb: Option<f64>,
    /// Whether an error ended it, such as its server's death. A signal or the budget is none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub broke: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// From 1.
    pub index: u32,
    pub count: u32,
    /// The cells of all shards together.
    pub matrix: Vec<String>,
}

impl Setup {
    /// What keeps a cell's scores here from being compared with those under `other`, if it has any.
    pub fn other_scoring(&self, other: &Self, cell: &str) -> Option<&'static str> {
        let (ours, theirs, what) = match [self, other].map(|it| it.answers.get(cell)) {
            [None, None] => {
                (self.transcriber.as_ref(), other.transcriber.as_ref(), "another transcriber")
            }
            [ours, theirs] => (ours, theirs, "other right answers"),
        };
        (ours? != theirs?).then_some(what)
    }

    /// A secret that stands in its own settings is found even on a machine that lacks it.
    pub fn hide_secrets(&mut self) {
        self.command
            .iter()
            .chain(&self.stage_config)
            .for_each(|text| secrets::learn_settings(text));
        let texts = [
            &mut self.command,
            &mut self.stage_config,
            &mut self.release,
            &mut self.server_version,
            &mut self.torch,
        ];
        texts.into_iter().flatten().for_each(|text| *text = secrets::redact(text));
    }
}

/// The fields of a request are the only part of a workload that could be a credential.
pub fn hide_secrets_in(workload: &mut Identity) {
    let fields = workload.iter_mut().filter(|(key, _)| key.starts_with("extra_body."));
    fields.for_each(|(_, value)| *value = secrets::redact(value));
}

/// A cell's name is its case's, and then its place on each axis, with the load last.
pub fn is_cell_of(cell: &str, case_or_cell: &str) -> bool {
    cell.strip_prefix(case_or_cell).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub fn case_of(cell: &str) -> &str {
    cell.split('/').next().unwrap_or_default()
}

impl Shard {
    pub const MAX_COUNT: u32 = 1000;
}

impl Progress {
    pub fn is_error(&self) -> bool {
        matches!(self, Self::Running | Self::Error { .. })
    }
}

impl Manifest {
    /// What the blocks showed, if this is the candidate's half of an interleaved pair.
    pub fn pairing_of(&self, taken: &Measurement) -> Option<&Pairing> {
        self.pairs.iter().find(|it| it.start == taken.start && it.cell == taken.cell)
    }

    /// In all its free text. Reports and baselines are made from a manifest, so they inherit this.
    pub fn hide_secrets(&mut self) {
        self.setup.hide_secrets();
        self.base.iter_mut().for_each(|base| base.setup.hide_secrets());
        self.cells.iter_mut().for_each(|cell| hide_secrets_in(&mut cell.workload));
        let failures = self.measurements.iter_mut().flat_map(|taken| &mut taken.failures);
        let problem = self.profile.iter_mut().flat_map(|profile| &mut profile.problem);
        let error =
            if let Progress::Error { message } = &mut self.progress { Some(message) } else { None };
        let texts = failures.map(|failure| &mut failure.reason).chain(&mut self.warnings);
        texts.chain(problem).chain(error).for_each(|text| *text = secrets::redact(text));
    }

    /// As if no base build had been measured. One that is just as slow excuses a pull request, but
    /// neither a release nor a new entry in the baseline.
    pub fn without_base(&self) -> Self {
        let mut run = Self { base: None, pairs: Vec::new(), ..self.clone() };
        run.measurements.retain(|taken| taken.purpose != Purpose::Base);
        let mut seen = BTreeSet::new();
        for taken in &mut run.measurements {
            let is_first = seen.insert(taken.cell.clone());
            if taken.purpose == Purpose::Candidate {
                taken.purpose = if is_first { Purpose::Screen } else { Purpose::Repeat };
            }
        }
        run
    }

    /// For going through every cell, where `measurements_of` would search anew for each.
    pub fn measurements_by_cell(&self) -> BTreeMap<&str, Vec<&Measurement>> {
        let mut by_cell: BTreeMap<&str, Vec<&Measurement>> = BTreeMap::new();
        for measurement in &self.measurements {
            by_cell.entry(&measurement.cell).or_default().push(measurement);
        }
        by_cell
    }

    pub fn measurements_of<'a>(&'a self, cell: &'a str) -> impl Iterator<Item = &'a Measurement> {
        self.measurements.iter().filter(move |measurement| measurement.cell == cell)
    }
}
