//! A suite made ready to run: its stage config loaded, its cells chosen, its command known.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::stage::{self, StageConfig};
use super::{Cell, Dataset, Probe, Role, Suite, Tier, TranscriberSpec, unknown};
use crate::{files, metrics};

/// What the command line narrows or swaps.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// Absolute, or relative to the config's folder.
    pub stage_config: Option<PathBuf>,
    pub tier: Option<Tier>,
    /// Names of cases, or of single cells.
    pub cases: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Plan {
    /// The config's folder, where commands run.
    pub root: PathBuf,
    /// With only the chosen cells, and the chosen stage config.
    pub suite: Suite,
    pub stages: Option<StageConfig>,
    /// With placeholders.
    pub command: Vec<String>,
    pub warnings: Vec<String>,
}

impl Selection {
    /// A run that names no tier or case takes the suite's default tier.
    pub fn for_run_of(&self, suite: &Suite) -> Self {
        let default_tier = suite.default_tier.filter(|_| self.cases.is_empty());
        Self { tier: self.tier.or(default_tier), ..self.clone() }
    }

    pub fn takes(&self, cell: &Cell) -> bool {
        self.tier.is_none_or(|tier| cell.tiers.contains(&tier))
            && (self.cases.is_empty() || self.cases.iter().any(|name| cell.is_named(name)))
    }
}

impl Plan {
    pub fn new(root: &Path, suite: &Suite, selection: &Selection) -> Result<Self> {
        let mut suite = Suite { cells: select(suite, selection)?, ..suite.clone() };
        suite.server.tuning.inline.take_if(|_| selection.stage_config.is_some());
        suite.server.stage_config = selection.stage_config.clone().or(suite.server.stage_config);
        for Cell { id, workload, .. } in &mut suite.cells {
            let mut visual = workload.visual.iter_mut();
            visual.try_for_each(|visual| visual.load(root)).with_context(|| format!("`{id}`"))?;
        }
        let stages =
            load_stages(root, &suite).with_context(|| format!("suite `{}`", suite.name))?;
        suite.cells.iter().try_for_each(|cell| check_sessions(cell, stages.as_ref()))?;
        let mut warnings = stages.as_ref().map_or(Vec::new(), |stages| stages.warnings.clone());
        warnings.extend(suite.server.fit_to_simulator(root));
        suite
            .transcriber
            .iter_mut()
            .filter(|_| suite.server.simulated)
            .for_each(TranscriberSpec::fit_to_simulator);
        let command = suite.server.template(stages.as_ref().map(|stages| stages.schema));
        warnings.extend(suite.cells.iter().flat_map(|cell| cell_warnings(cell, stages.as_ref())));
        warnings.extend(BTreeSet::from_iter(
            suite.cells.iter().filter_map(|cell| nothing_to_say(&suite.model, cell)),
        ));
        warnings.extend(BTreeSet::from_iter(
            suite.cells.iter().flat_map(|cell| cell.policy.idle_limits()),
        ));
        Ok(Self { root: root.to_owned(), suite, stages, command, warnings })
    }

    /// Fails when the server would not be told something that the gate is about to rely on.
    pub fn check_command(&self) -> Result<()> {
        let (name, server) = (&self.suite.name, &self.suite.server);
        let mentions =
            |text: &str| self.command.iter().chain(server.env.values()).any(|w| w.contains(text));
        ensure!(
            mentions("{port}"),
            "suite `{name}`: the gate picks a free port, so `command` or `env` must use {{port}}; \
             for a server that is already running, use --url"
        );
        if let Some(path) = &server.stage_config {
            let named = !self.server_reads_copy() && mentions(&path.to_string_lossy());
            let fix = if self.needs_copy() { ", or save its files as UTF-8" } else { "" };
            ensure!(
                named || mentions("{stage_config}"),
                "suite `{name}`: the server would never see {}; use {{stage_config}} in `command`{fix}",
                path.display()
            );
            return Ok(());
        }
        ensure!(
            !mentions("{stage_config}"),
            "suite `{name}`: `command` uses {{stage_config}}; set `stage_config`, or pass --stage-config"
        );
        ensure!(
            server.tuning.overrides.is_empty() || mentions("{stage_overrides}"),
            "suite `{name}`: the server would never see `stage_overrides`; use {{stage_overrides}} in `command`"
        );
        ensure!(
            server.tuning.async_chunk.is_none() || mentions("async-chunk"),
            "suite `{name}`: the server would never see `async_chunk`; put its flag in `command`"
        );
        Ok(())
    }

    /// Whether the server is given the stage config in force, in place of the suite's file.
    pub fn server_reads_copy(&self) -> bool {
        self.suite.server.is_tuned() || self.needs_copy()
    }

    fn needs_copy(&self) -> bool {
        self.stages.as_ref().is_some_and(|stages| stages.needs_copy)
    }

    /// Whether the suite names devices, or without saying that it has none, a platform.
    pub fn needs_accelerator(&self) -> bool {
        self.devices().map_or(self.suite.server.names_platform, |devices| !devices.is_empty())
    }

    /// The GPUs that the server uses, as indices into the visible ones; `None` when unknown.
    pub fn devices(&self) -> Option<Vec<u32>> {
        let server = &self.suite.server;
        // Overrides on a bundled config name only some stages, so they cannot tell.
        let stages = self.stages.as_ref().filter(|_| server.stage_config.is_some());
        let named =
            stages.iter().flat_map(|config| &config.stages).flat_map(|stage| &stage.devices);
        let named: Vec<u32> = named.copied().collect::<BTreeSet<_>>().into_iter().collect();
        server.devices.clone().or((!named.is_empty()).then_some(named))
    }
}

fn load_stages(root: &Path, suite: &Suite) -> Result<Option<StageConfig>> {
    let server = &suite.server;
    match &server.stage_config {
        Some(path) => stage::load(&files::near(&root.join(path)), &server.tuning).map(Some),
        None if server.is_tuned() => stage::bundled(&server.tuning).map(Some),
        None => Ok(None),
    }
}

fn select(suite: &Suite, selection: &Selection) -> Result<Vec<Cell>> {
    for name in &selection.cases {
        if !suite.cells.iter().any(|cell| cell.is_named(name)) {
            let valid = suite.cells.iter().flat_map(|cell| [cell.case.as_str(), cell.id.as_str()]);
            bail!("suite `{}`: {}", suite.name, unknown("case or cell", name, valid));
        }
    }
    let cells = Vec::from_iter(suite.cells.iter().filter(|cell| selection.takes(cell)).cloned());
    ensure!(!cells.is_empty(), "suite `{}` has no such cell in that tier; see `plan`", suite.name);
    Ok(cells)
}

/// A duplex server refuses a session too many, where any other would queue it.
fn check_sessions(cell: &Cell, stages: Option<&StageConfig>) -> Result<()> {
    let most =
        stages.and_then(|it| it.max_sessions).filter(|_| cell.workload.backend.is_realtime());
    let Some(most) = most else { return Ok(()) };
    let highest = cell.workload.probe.and_then(Probe::highest_load);
    let wanted = cell.workload.load.concurrency().map(|lowest| highest.unwrap_or(lowest.into()));
    ensure!(
        wanted.is_some_and(|wanted| wanted <= most.into()),
        "`{}` may open more sessions than the {most} that its stage config allows; lower or set \
         `concurrency`, or raise `duplex_session.max_sessions`",
        cell.id
    );
    Ok(())
}

fn cell_warnings(cell: &Cell, stages: Option<&StageConfig>) -> Vec<String> {
    let (id, requests) = (&cell.id, cell.workload.requests);
    let concurrency = cell.workload.load.concurrency().unwrap_or(1);
    let mut warnings = Vec::new();
    if cell.workload.uses_vad() && !matches!(cell.workload.dataset, Dataset::Local(_)) {
        warnings.push(format!(
            "`{id}` sends a made-up voice, which a real server's VAD may not take for speech; give it a dataset with recordings"
        ));
    }
    if concurrency > requests {
        warnings.push(format!(
            "`{id}` never reaches its concurrency; raise `requests` from {requests}"
        ));
    }
    if (1..cell.workload.width()).contains(&cell.warmup) {
        warnings.push(format!(
            "`{id}` warms up below its concurrency, so compile time may be measured; raise `warmup`"
        ));
    }
    for stage in stages.iter().flat_map(|config| &config.stages) {
        if let Some(seqs) =
            stage.max_num_seqs.filter(|s| s.saturating_mul(stage.replicas) < concurrency)
        {
            warnings.push(format!(
                "`{id}` measures queueing: stage {} has `max_num_seqs` {seqs}",
                stage.id
            ));
        }
    }
    for rule in &cell.policy.rules {
        let (Role::Blocking { tolerance }, name) = (rule.role, &rule.metric.name) else { continue };
        if rule.metric.is_speed() && cell.must_detect.is_some_and(|size| size <= tolerance) {
            warnings.push(format!(
                "`{id}` tolerates as much in `{name}` as it must detect, so a slowdown between the two stays inconclusive; raise `must_detect`"
            ));
        }
        if let Some(entry) = metrics::look_up(name).filter(|entry| entry.least_samples > requests) {
            warnings.push(format!(
                "`{id}` gates `{name}` on {requests} requests, where it needs {}; raise `requests` or make it advisory",
                entry.least_samples
            ));
        }
    }
    warnings
}

/// Qwen3-Omni's talker never gets a reply's last token, nor without chunking the one before.
fn nothing_to_say(model: &str, cell: &Cell) -> Option<String> {
    let speaks = cell.workload.outputs().audio && model.to_lowercase().contains("qwen3-omni");
    let tokens = cell.workload.most_tokens().filter(|tokens| speaks && *tokens < 3)?;
    Some(format!(
        "case `{}` leaves Qwen3-Omni's talker no text to speak, and without chunking makes it \
         fail; raise `output_tokens` from {tokens} to 4 or more, under a new case name",
        cell.case
    ))
}
