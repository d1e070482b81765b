//! How a suite's server is started, and the placeholders in its commands.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::stage::{Schema, Tuning};

/// The command of a suite that was imported for vLLM without `--omni`.
pub const PLAIN_VLLM: [&str; 7] =
    ["vllm", "serve", "{model}", "--host", "127.0.0.1", "--port", "{port}"];

#[derive(Debug, Clone)]
pub struct ServerSpec {
    pub simulated: bool,
    /// Relative to the config's folder.
    pub stage_config: Option<PathBuf>,
    pub tuning: Tuning,
    pub names_platform: bool,
    pub devices: Option<Vec<u32>>,
    pub startup_timeout: Duration,
    pub command: Option<Vec<String>>,
    pub extra_args: Vec<String>,
    pub stop_command: Option<Vec<String>>,
    pub prepare_command: Option<Vec<String>>,
    pub identify_command: Option<Vec<String>>,
    pub version_command: Option<Vec<String>>,
    pub torch_command: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    pub api_key_env: String,
}

/// What each placeholder stands for. `{port}` is left for whoever picks the port.
pub struct Placeholders<'a> {
    pub model: &'a str,
    pub spec: &'a ServerSpec,
    pub stage_config: &'a Path,
    pub checkout: &'a Path,
    pub perf_gate: &'a Path,
}

impl ServerSpec {
    /// The `platform`, if the suite gives one.
    pub fn named_platform(&self) -> Option<&'static str> {
        self.names_platform.then(|| self.tuning.platform.name())
    }

    /// Lets `simulated = true` alone try a real server's suite. Returns a warning if that drops anything.
    pub fn fit_to_simulator(&mut self, root: &Path) -> Option<String> {
        if self.simulated && self.command.take_if(|words| *words == PLAIN_VLLM).is_some() {
            self.version_command = None;
        }
        (self.simulated && self.command.is_none()).then_some(())?;
        let dropped = crate::config::simulator::drop_foreign(&mut self.extra_args, root).join(", ");
        (!dropped.is_empty())
            .then(|| format!("the simulator is not given {dropped}, which it does not imitate"))
    }

    /// Whether the suite changes anything in its stage config.
    pub fn is_tuned(&self) -> bool {
        self.tuning.async_chunk.is_some()
            || !self.tuning.overrides.is_empty()
            || self.tuning.has_edits()
            || self.tuning.inline.is_some()
    }

    /// Be it a file, or only changes to the server's bundled one.
    pub fn has_stage_config(&self) -> bool {
        self.stage_config.is_some() || self.is_tuned()
    }

    /// The whole server command, placeholders and all.
    pub fn template(&self, schema: Option<Schema>) -> Vec<String> {
        let mut command = self.command.clone().unwrap_or_else(|| self.default_command(schema));
        command.extend(self.extra_args.iter().cloned());
        command
    }

    /// Whether Python imports from the checkout under test, before any installed package.
    pub fn imports_checkout(&self) -> bool {
        self.env.get("PYTHONPATH").is_some_and(|path| path.contains("{checkout}"))
    }

    /// No endpoint gives vLLM-Omni's own version, so by default its interpreter is asked.
    pub fn version_command(&self) -> Option<Vec<String>> {
        let script = "import importlib.metadata as m; print(m.version('vllm_omni'))";
        self.version_command.clone().or(self.ask_vllm_omni(script))
    }

    /// By default it asks the interpreter that the first line of `vllm` names.
    pub fn torch_command(&self) -> Option<Vec<String>> {
        let ask = r#"python=$(sed -n '1s/^#!\(.*python\)/\1/p' "$(command -v vllm)"); exec ${python:-python3} -c "$0""#;
        let script = "import importlib.metadata as m; print(m.version('torch'))";
        let default =
            self.is_vllm_omni().then(|| ["sh", "-c", ask, script].map(String::from).to_vec());
        self.torch_command.clone().or(default)
    }

    pub fn identify_command(&self) -> Option<Vec<String>> {
        let script = "import importlib.util as u; print(u.find_spec('vllm_omni').origin)";
        self.identify_command.clone().or(self.ask_vllm_omni(script))
    }

    fn ask_vllm_omni(&self, script: &str) -> Option<Vec<String>> {
        // `python3 -c` looks in the working directory first, which `vllm` does not.
        let script = format!("import sys; del sys.path[0]; {script}");
        self.is_vllm_omni().then(|| vec!["python3".to_owned(), "-c".to_owned(), script])
    }

    /// The default command, or one that spells it out.
    fn is_vllm_omni(&self) -> bool {
        let is_spelt_out = |words: &Vec<String>| {
            words.first().is_some_and(|program| program == "vllm")
                && words.iter().any(|word| word == "--omni")
        };
        !self.simulated && self.command.as_ref().is_none_or(is_spelt_out)
    }

    /// Whether the default that stands in for `given` may fail: with a suite's own command,
    /// `python3` need not be the server's interpreter.
    pub fn is_a_guess(&self, given: Option<&Vec<String>>) -> bool {
        given.is_none() && self.command.is_some()
    }

    fn default_command(&self, schema: Option<Schema>) -> Vec<String> {
        let mut words = match self.simulated {
            true => vec!["{perf_gate}", "sim", "--model", "{model}"],
            false => vec!["vllm", "serve", "{model}", "--omni"],
        };
        words.extend(["--host", "127.0.0.1", "--port", "{port}"]);
        match schema.and_then(|schema| schema.flag()) {
            Some(flag) => words.extend([flag, "{stage_config}"]),
            None => words.extend(self.tuning_flags()),
        }
        if !self.simulated {
            words.extend(["--stage-init-timeout", "{startup_timeout}"]);
            words.extend(["--init-timeout", "{startup_timeout}"]);
        }
        words.into_iter().map(String::from).collect()
    }

    /// With a file, the tuning is written into a copy of it; without one it goes in flags.
    fn tuning_flags(&self) -> Vec<&'static str> {
        let mut flags = Vec::new();
        if !self.tuning.overrides.is_empty() {
            flags.extend(["--stage-overrides", "{stage_overrides}"]);
        }
        let flag = |on| if on { "--async-chunk" } else { "--no-async-chunk" };
        flags.extend(self.tuning.async_chunk.map(flag));
        flags
    }
}

impl Placeholders<'_> {
    pub fn fill(&self, text: &str) -> String {
        let overrides = serde_json::Value::from(self.spec.tuning.overrides.clone());
        text.replace("{model}", self.model)
            .replace("{stage_config}", &self.stage_config.to_string_lossy())
            .replace("{stage_overrides}", &overrides.to_string())
            .replace("{startup_timeout}", &self.spec.startup_timeout.as_secs().max(1).to_string())
            .replace("{perf_gate}", &self.perf_gate.to_string_lossy())
            .replace("{checkout}", &self.checkout.to_string_lossy())
    }

    pub fn fill_all(&self, words: &[String]) -> Vec<String> {
        words.iter().map(|word| self.fill(word)).collect()
    }
}
