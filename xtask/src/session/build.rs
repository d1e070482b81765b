//! One build of the server, candidate or base: its commands, filled in and ready to run.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::config::{Placeholders, Plan, TranscriberSpec};
use crate::devices::{self, Gpu};
use crate::git::{Repository, Worktree};
use crate::interrupt::Budget;
use crate::project::shell_line;
use crate::record::{RunFolder, Setup};
use crate::server::{self, Invocation, Launch};
use crate::{console, files, secrets};

const PREPARE_LIMIT: Duration = Duration::from_secs(3 * 3600);
const QUESTION_LIMIT: Duration = Duration::from_secs(300);
const VLLM_CACHE: &str = "VLLM_CACHE_ROOT";

/// What messages call the two builds of a gate.
pub const CANDIDATE: &str = "the candidate";
pub const BASE: &str = "the base build";

pub struct Build {
    pub plan: Plan,
    /// What messages call it.
    pub name: String,
    /// Of one that was checked out for the run.
    pub commit: Option<String>,
    /// Starts the names of this build's files in the run folder.
    prefix: String,
    checkout: PathBuf,
    /// The stage config that the server is given.
    stage_file: PathBuf,
    /// Holds that file, if it has a secret and so cannot be in the run folder.
    _private: Option<TempDir>,
    program: PathBuf,
}

impl Build {
    /// The user's own checkout.
    pub fn candidate(plan: Plan, folder: &Path) -> Result<Self> {
        let checkout = Repository::around(&plan.root).map_or(plan.root.clone(), |found| found.top);
        Self::new(plan, CANDIDATE, String::new(), checkout, folder)
    }

    /// The same build over again, as a base.
    pub fn copy(&self, folder: &Path) -> Result<Self> {
        Self::new(self.plan.clone(), "its copy", "base-".to_owned(), self.checkout.clone(), folder)
    }

    /// Another commit's. `tag` starts the names of its files.
    pub fn of_worktree(
        plan: Plan,
        name: &str,
        tag: &str,
        worktree: &Worktree,
        folder: &Path,
    ) -> Result<Self> {
        let build = Self::new(plan, name, format!("{tag}-"), worktree.top.clone(), folder)?;
        Ok(Self { commit: Some(worktree.commit.clone()), ..build })
    }

    fn new(
        plan: Plan,
        name: &str,
        prefix: String,
        checkout: PathBuf,
        folder: &Path,
    ) -> Result<Self> {
        learn_secrets(&plan);
        let (mut stage_file, mut private) =
            (folder.join(format!("{prefix}stage-config.yaml")), None);
        match (&plan.suite.server.stage_config, &plan.stages) {
            (Some(path), _) if !plan.server_reads_copy() => stage_file = plan.root.join(path),
            (Some(_), Some(stages)) if secrets::redact(&stages.resolved) != stages.resolved => {
                let mut maker = tempfile::Builder::new();
                let made =
                    maker.prefix("perf-gate-").permissions(Permissions::from_mode(0o700)).tempdir();
                stage_file = private
                    .insert(made.context("cannot make a temporary folder")?)
                    .path()
                    .join("stage-config.yaml");
                files::write(&stage_file, &stages.resolved)?;
            }
            _ => {}
        }
        let program = std::env::current_exe().context("cannot find perf-gate's own program")?;
        Ok(Self {
            plan,
            name: name.to_owned(),
            commit: None,
            prefix,
            checkout,
            stage_file,
            _private: private,
            program,
        })
    }

    /// Keeps the settings in force with the run; the server may be given this copy.
    pub fn save_stage_config(&self, folder: &RunFolder) -> Result<()> {
        let path = folder.path().join(format!("{}stage-config.yaml", self.prefix));
        self.setup().stage_config.map_or(Ok(()), |text| files::write(&path, text))
    }

    /// What is known of the set-up before anything has run.
    pub fn setup(&self) -> Setup {
        let server = &self.plan.suite.server;
        let env = server.env.iter().map(|(name, value)| format!("{name}={value}"));
        let words: Vec<String> = env.chain(self.plan.command.iter().cloned()).collect();
        let mut setup = Setup {
            command: Some(template_line(&words)),
            stage_config_path: server.stage_config.as_ref().map(|path| path.display().to_string()),
            stage_config: self.plan.stages.as_ref().map(|stages| stages.resolved.clone()),
            transcriber: self.plan.suite.transcriber_in_use().map(|spec| spec.model.clone()),
            answers: self
                .plan
                .suite
                .cells
                .iter()
                .filter_map(|cell| Some((cell.id.clone(), cell.workload.answer_key()?)))
                .collect(),
            ..Setup::default()
        };
        setup.hide_secrets();
        setup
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
            api_key: api_key(&self.plan),
            startup_timeout: server.startup_timeout,
            budget,
            log,
            gpus: gpus.to_vec(),
            shares_gpus: false,
        }
    }

    /// The transcriber takes the place of this build's server, but none of its settings.
    pub fn as_transcriber(
        &self,
        server: Launch,
        spec: &TranscriberSpec,
        api_key: Option<String>,
    ) -> Launch {
        let placeholders = Placeholders { model: &spec.model, ..self.placeholders() };
        let own = spec.env.iter().map(|(name, value)| (name.clone(), placeholders.fill(value)));
        let own = BTreeMap::from_iter(own);
        // It may use only the GPUs that the run has locked.
        let env =
            devices::confinement(&server.gpus, &server.invocation.env, &own).into_iter().chain(own);
        let command = placeholders.fill_all(&spec.command);
        Launch {
            invocation: Invocation { command, env: env.collect(), ..server.invocation },
            stop_command: spec.stop_command.as_ref().map(|words| placeholders.fill_all(words)),
            model: spec.model.clone(),
            api_key,
            startup_timeout: spec.startup_timeout,
            ..server
        }
    }

    /// Two commits that are alive at once would write to one cache of compiled graphs.
    pub fn keep_cache_apart(&self, launch: &mut Launch) {
        if let Some(cache) = launch.invocation.env.get_mut(VLLM_CACHE).filter(|_| self.is_base()) {
            cache.push_str("-2");
        }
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

    /// What `command` says about the code that this build runs.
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

    /// An error without a name is taken for one of the user's own checkout.
    pub fn blame(&self, error: anyhow::Error) -> anyhow::Error {
        if self.commit.is_some() { error.context(self.name.clone()) } else { error }
    }

    pub fn command_line(&self) -> String {
        let Invocation { command, env, .. } = self.invocation(&self.plan.command);
        let env = env.iter().map(|(name, value)| format!("{name}={}", template_line([value])));
        env.chain([template_line(&command)]).collect::<Vec<_>>().join(" ")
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
        // In one cache of compiled graphs, a build would start warm from the other, or evict it.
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

pub fn api_key(plan: &Plan) -> Option<String> {
    let server = &plan.suite.server;
    let key =
        server.env.get(&server.api_key_env).cloned().or(std::env::var(&server.api_key_env).ok());
    key.filter(|key| !key.trim().is_empty())
}

/// Before anything of the plan is shown or stored.
pub fn learn_secrets(plan: &Plan) {
    secrets::learn_variables(&plan.suite.server.env);
    api_key(plan).iter().for_each(|key| secrets::learn(key));
    secrets::learn_settings(&plan.command.join(" "));
    if let Some(transcriber) = &plan.suite.transcriber {
        secrets::learn_variables(&transcriber.env);
        secrets::learn_settings(&transcriber.command.join(" "));
    }
    plan.stages.iter().for_each(|stages| secrets::learn_settings(&stages.resolved));
}

/// A server's command with its placeholders left bare, in the form that baselines store.
fn template_line<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let quote = |word: &'a String| {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:=@+{}".contains(c);
        let is_bare = word.contains(|c| c != '{' && c != '}') && word.chars().all(is_plain);
        if is_bare { word.clone() } else { shell_line([word]) }
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}
