//! One build of the server, candidate or base: its commands, filled in and ready to run.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::project::shell_line;
use crate::config::{Placeholders, Plan};
use crate::devices::Gpu;
use crate::git::Repository;
use crate::interrupt::Budget;
use crate::record::{RunFolder, Setup};
use crate::secrets::Secrets;
use crate::server::{self, Invocation, Launch};
use crate::{console, files};

const PREPARE_LIMIT: Duration = Duration::from_secs(3 * 3600);
const QUESTION_LIMIT: Duration = Duration::from_secs(300);
const VLLM_CACHE: &str = "VLLM_CACHE_ROOT";

#[derive(Clone)]
pub struct Build {
    pub plan: Plan,
    /// What messages call it.
    pub name: String,
    /// Starts the names of this side's files in the run folder.
    prefix: String,
    checkout: PathBuf,
    /// The stage config that the server is given.
    stage_file: PathBuf,
    program: PathBuf,
}

impl Build {
    /// The user's own checkout.
    pub fn candidate(plan: Plan, folder: &Path) -> Result<Self> {
        let checkout = Repository::around(&plan.root).map_or(plan.root.clone(), |found| found.top);
        Self::new(plan, "the candidate", String::new(), checkout, folder)
    }

    /// Another commit's worktree.
    pub fn base(plan: Plan, name: &str, tag: &str, checkout: &Path, folder: &Path) -> Result<Self> {
        Self::new(plan, name, format!("{tag}-"), checkout.to_owned(), folder)
    }

    fn new(
        plan: Plan,
        name: &str,
        prefix: String,
        checkout: PathBuf,
        folder: &Path,
    ) -> Result<Self> {
        let server = &plan.suite.server;
        let stage_file = match &server.stage_config {
            Some(path) if !plan.server_reads_copy() => plan.root.join(path),
            _ => folder.join(format!("{prefix}stage-config.yaml")),
        };
        let program = std::env::current_exe().context("cannot find perf-gate's own program")?;
        Ok(Self { plan, name: name.to_owned(), prefix, checkout, stage_file, program })
    }

    /// Keeps the settings in force with the run; the server may be given this copy.
    pub fn save_stage_config(&self, folder: &RunFolder) -> Result<()> {
        let path = folder.path().join(format!("{}stage-config.yaml", self.prefix));
        self.plan.stages.as_ref().map_or(Ok(()), |stages| files::write(&path, &stages.resolved))
    }

    /// What is known of the set-up before anything has run.
    pub fn setup(&self) -> Setup {
        let server = &self.plan.suite.server;
        let env = server.env.iter().map(|(name, value)| format!("{name}={value}"));
        let words: Vec<String> = env.chain(self.plan.command.iter().cloned()).collect();
        Setup {
            command: Some(self.secrets().redact(&shell_line(&words))),
            stage_config_path: server.stage_config.as_ref().map(|path| path.display().to_string()),
            stage_config: self.plan.stages.as_ref().map(|stages| stages.resolved.clone()),
            ..Setup::default()
        }
    }

    pub fn launch(&self, log: PathBuf, gpus: &[Gpu], budget: Budget) -> Launch {
        let server = &self.plan.suite.server;
        Launch {
            invocation: self.invocation(&self.plan.command),
            stop_command: server
                .stop_command
                .as_ref()
                .map(|words| self.placeholders().fill_all(words)),
            model: self.plan.suite.model.clone(),
            api_key: self.api_key(),
            startup_timeout: server.startup_timeout,
            budget,
            log,
            gpus: gpus.to_vec(),
        }
    }

    pub fn api_key(&self) -> Option<String> {
        let server = &self.plan.suite.server;
        let key = server
            .env
            .get(&server.api_key_env)
            .cloned()
            .or(std::env::var(&server.api_key_env).ok());
        key.filter(|key| !key.trim().is_empty())
    }

    pub fn secrets(&self) -> Secrets {
        Secrets::new(&self.plan.suite.server.env, self.api_key().as_deref())
    }

    pub fn prepare(&self, folder: &RunFolder, budget: Budget) -> Result<()> {
        let Some(command) = &self.plan.suite.server.prepare_command else { return Ok(()) };
        console::tell(&format!("Preparing {}, in {}", self.name, self.checkout.display()));
        self.run("prepare", command, folder, PREPARE_LIMIT, budget).map(drop)
    }

    /// What the suite's version command prints, if it has one.
    pub fn release(&self, folder: &RunFolder) -> Result<Option<String>> {
        let server = &self.plan.suite.server;
        // The installed package, which the default command asks, is then not the one that runs.
        let runs_checkout = server.imports_checkout() && self.checkout.join("vllm_omni").is_dir();
        if runs_checkout
            && server.version_command.is_none()
            && let Some(release) = Repository::around(&self.checkout).and_then(|it| it.release())
        {
            return Ok(Some(release));
        }
        let Some(command) = server.version_command() else { return Ok(None) };
        match self.ask("version", &command, folder) {
            Err(_) if server.is_a_guess(server.version_command.as_ref()) => Ok(None),
            answer => answer,
        }
    }

    /// The version of torch that the server runs on. It is only a label, so it never fails a run.
    pub fn torch(&self, folder: &RunFolder) -> Option<String> {
        let command = self.plan.suite.server.torch_command()?;
        self.ask("torch", &command, folder).ok()?
    }

    /// What `command` says about the code that this side runs.
    pub fn identify(&self, command: &[String], folder: &RunFolder) -> Result<String> {
        self.ask("identify", command, folder)?
            .context("the `identify_command` printed nothing; make it print what code is in use")
    }

    /// The answer is the last line: importing vLLM first logs lines that hold the time of day.
    fn ask(&self, job: &str, command: &[String], folder: &RunFolder) -> Result<Option<String>> {
        Ok(self
            .run(job, command, folder, QUESTION_LIMIT, Budget::default())?
            .lines()
            .last()
            .map(str::to_owned))
    }

    fn run(
        &self,
        job: &str,
        command: &[String],
        folder: &RunFolder,
        limit: Duration,
        budget: Budget,
    ) -> Result<String> {
        let log = folder.log(&format!("{}{job}", self.prefix));
        server::run_command(&self.invocation(command), &log, limit, budget)
            .with_context(|| format!("the suite's `{job}_command` failed"))
    }

    pub fn command_line(&self) -> String {
        let Invocation { command, env, .. } = self.invocation(&self.plan.command);
        let env = env.iter().map(|(name, value)| format!("{name}={}", shell_line([value])));
        self.secrets().redact(&env.chain([shell_line(&command)]).collect::<Vec<_>>().join(" "))
    }

    fn invocation(&self, command: &[String]) -> Invocation {
        Invocation {
            command: self.placeholders().fill_all(command),
            dir: self.plan.root.clone(),
            env: self.environment(),
        }
    }

    fn environment(&self) -> BTreeMap<String, String> {
        let (server, placeholders) = (&self.plan.suite.server, self.placeholders());
        let inherited = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let filled =
            server.env.iter().map(|(name, value)| (name.clone(), placeholders.fill(value)));
        let mut env: BTreeMap<String, String> = filled.collect();
        // A toolkit, such as Ascend's, may be found only through the inherited path.
        if let Some(rest) = inherited("PYTHONPATH").filter(|_| server.imports_checkout()) {
            env.entry("PYTHONPATH".to_owned()).and_modify(|path| *path += &format!(":{rest}"));
        }
        // In one cache of compiled graphs, a side would start warm from the other, or evict it.
        let caches = inherited("XDG_CACHE_HOME").or(inherited("HOME").map(|home| home + "/.cache"));
        let usual = inherited(VLLM_CACHE).or(caches.map(|caches| caches + "/vllm"));
        if let Some(root) = env.get(VLLM_CACHE).cloned().or(usual).filter(|_| self.is_base()) {
            env.insert(VLLM_CACHE.to_owned(), format!("{root}/perf-gate-base"));
        }
        env
    }

    fn is_base(&self) -> bool {
        !self.prefix.is_empty()
    }

    fn placeholders(&self) -> Placeholders<'_> {
        Placeholders {
            model: &self.plan.suite.model,
            spec: &self.plan.suite.server,
            stage_config: &self.stage_file,
            checkout: &self.checkout,
            perf_gate: &self.program,
        }
    }
}
