//! Where the gate runs: the config, if there is one, and the global flags.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use crate::baseline::Store;
use crate::config::{Config, FILE_NAME, Suite};
use crate::files;

/// The hardware key of everything that ran on the simulator.
pub const SIM: &str = "sim";

pub struct Project {
    pub config: Option<Config>,
    pub hardware: Option<String>,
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
        Ok(Self { config: Config::find(config)?, hardware, program, global_flags })
    }

    pub fn config(&self) -> Result<&Config> {
        self.config.as_ref().with_context(|| {
            format!("there is no {FILE_NAME} here or above; name one with --config, or write one with `{} init`", self.program)
        })
    }

    pub fn known_suite(&self, name: &str) -> Option<&Suite> {
        self.config.as_ref()?.suites.get(name)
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

/// `verb` is empty for a run.
pub fn command_line(
    program: &str,
    global_flags: &[String],
    verb: &str,
    suite: &str,
    flags: &[String],
) -> String {
    let flags = shell_line(&[global_flags, &flag("--suite", Some(suite)), flags].concat());
    let parts = [program, verb, &flags].into_iter().filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join(" ")
}

/// A flag and its value, or nothing.
pub fn flag(name: &str, value: Option<impl ToString>) -> Vec<String> {
    value.map_or(Vec::new(), |value| vec![name.to_owned(), value.to_string()])
}

/// Words as a shell would need them.
pub fn shell_line<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let quote = |word: &'a String| {
        let plain = |c: char| c.is_ascii_alphanumeric() || "_-./:=@+".contains(c);
        // A lone placeholder reads better bare, and means nothing to a shell.
        let bare = word.replace(['{', '}'], "");
        match !bare.is_empty() && bare.chars().all(plain) {
            true => word.clone(),
            false => shlex::try_quote(word).map_or_else(|_| word.clone(), Into::into),
        }
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}
