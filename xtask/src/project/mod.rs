//! Where the gate runs: the config, if there is one, and the global flags.

mod command;
pub mod hardware;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::baseline::Store;
use crate::config::{Config, FILE_NAME, Suite};
use crate::files;
use crate::git::Repository;

pub use command::{command_line, flag, shell_line};

#[derive(Default)]
pub struct Project {
    pub config: Option<Config>,
    pub hardware: Option<String>,
    names_config: bool,
    /// How the user called the gate, with the global flags, to start the commands it suggests.
    program: &'static str,
    global_flags: Vec<String>,
}

impl Project {
    pub fn open(
        program: &'static str,
        config: Option<&Path>,
        hardware: Option<String>,
    ) -> Result<Self> {
        hardware.as_deref().map(files::check_folder_name).transpose().context("--hardware")?;
        let mut global_flags = flag("--config", config.map(Path::display));
        global_flags.extend(flag("--hardware", hardware.as_ref()));
        Ok(Self {
            config: Config::find(config)?,
            names_config: config.is_some(),
            hardware,
            program,
            global_flags,
        })
    }

    pub fn config(&self) -> Result<&Config> {
        self.config.as_ref().with_context(|| {
            format!("there is no {FILE_NAME} here or above; name one with --config, or write one with `{} init`", self.program)
        })
    }

    pub fn known_suite(&self, name: &str) -> Option<&Suite> {
        self.config.as_ref()?.suites.get(name)
    }

    /// Whether `--config` names a file outside git, where the repository has this suite itself.
    pub fn bypasses_own_config(&self, suite: &str) -> bool {
        let Some(given) = &self.config else { return false };
        let path = given.root.join(given.path.file_name().unwrap_or_default());
        let own = || Config::find(None).ok().flatten().filter(|own| own.suites.contains_key(suite));
        let is_untracked = |own: Config| {
            own.path.canonicalize().is_ok_and(|own| own != path)
                && Repository::around(&own.root).is_some_and(|git| !git.tracks(&path))
        };
        self.names_config && own().is_some_and(is_untracked)
    }

    /// The config's folder, or else the working directory.
    pub fn root(&self) -> &Path {
        self.config.as_ref().map_or(Path::new("."), |config| &config.root)
    }

    /// Relative to the root.
    pub fn baselines(&self) -> &Path {
        self.config.as_ref().map_or(Path::new("baselines"), |config| &config.baselines)
    }

    pub fn store(&self) -> Store {
        Store::at(files::near(&self.root().join(self.baselines())))
    }

    /// A new folder's name, for when there is no `--out`, in a place that git ignores.
    pub fn default_out(&self, suite: &str) -> PathBuf {
        let runs = self.root().join("target/perf-gate");
        let ignore = runs.join(".gitignore");
        if !ignore.exists() {
            // If nothing can be written there, making the folder itself reports it.
            let _ = files::write(&ignore, "*\n");
        }
        let name = format!("{}-{}", Timestamp::now().strftime("%Y%m%d-%H%M%S"), std::process::id());
        files::near(&runs.join(suite).join(name))
    }

    pub fn program(&self) -> &'static str {
        self.program
    }

    /// A command for the user to run.
    pub fn command(&self, verb: &str, suite: &str, flags: &[String]) -> String {
        command_line(self.program, &self.global_flags, verb, suite, flags)
    }

    pub fn global_flags(&self) -> Vec<String> {
        self.global_flags.clone()
    }
}
