//! The keys that say how a suite's server is started.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};

use super::values::{duration, json_object};
use crate::config::keys::{Command, Key, SuiteKeys};
use crate::config::source::Source;
use crate::config::stage::Tuning;
use crate::config::{ServerSpec, likely_meant};

pub const DEFAULT_STARTUP_TIMEOUT: Duration = Duration::from_secs(20 * 60);

const PLACEHOLDERS: [&str; 7] = [
    "model",
    "port",
    "stage_config",
    "stage_overrides",
    "checkout",
    "startup_timeout",
    "perf_gate",
];

pub fn read(source: Source, keys: &SuiteKeys) -> Result<ServerSpec> {
    let command = |key: &Option<Command>| key.as_ref().map(|c| words(source, c)).transpose();
    let text = |value| source.read(value, |text: &String| checked(text));
    let object =
        |key: &Key<toml::Table>| key.as_ref().map(|t| source.read(t, json_object)).transpose();
    let env = keys.env.iter().flatten().map(|(name, value)| Ok((name.clone(), text(value)?)));
    let extra_args = keys.extra_args.iter().flat_map(|list| list.get_ref()).map(text);
    Ok(ServerSpec {
        simulated: keys.simulated.unwrap_or(false),
        stage_config: stage_config(source, keys)?,
        tuning: Tuning {
            platform: keys.platform.unwrap_or_default(),
            async_chunk: keys.async_chunk,
            overrides: object(&keys.stage_overrides)?.unwrap_or_default(),
            inline: object(&keys.inline_stage_config)?.map(Into::into),
            delete: keys.stage_delete.clone().unwrap_or_default(),
            update: object(&keys.stage_update)?.unwrap_or_default(),
        },
        names_platform: keys.platform.is_some(),
        devices: keys.devices.clone(),
        startup_timeout: duration(source, &keys.startup_timeout, DEFAULT_STARTUP_TIMEOUT)?,
        command: command(&keys.command)?,
        extra_args: extra_args.collect::<Result<_>>()?,
        stop_command: command(&keys.stop_command)?,
        prepare_command: command(&keys.prepare_command)?,
        identify_command: command(&keys.identify_command)?,
        version_command: command(&keys.version_command)?,
        torch_command: command(&keys.torch_command)?,
        env: env.collect::<Result<_>>()?,
        api_key_env: keys.api_key_env.clone().unwrap_or_else(|| "OPENAI_API_KEY".to_owned()),
    })
}

/// The file that holds the stage config, which for an inline one is the suite's own.
fn stage_config(source: Source, keys: &SuiteKeys) -> Result<Option<PathBuf>> {
    // An empty path undoes the stage config of the suite that this one extends.
    let file = keys.stage_config.clone().filter(|path| !path.as_os_str().is_empty());
    match (&keys.inline_stage_config, file) {
        (Some(inline), Some(_)) => {
            Err(source.error(inline, "the suite has a `stage_config` too; keep one"))
        }
        (Some(_), None) => Ok(source.path.file_name().map(PathBuf::from)),
        (None, file) => Ok(file),
    }
}

pub fn words(source: Source, command: &Command) -> Result<Vec<String>> {
    if command.get_ref().is_empty() {
        return Err(source.error(command, "a command needs a program; add one, or remove the key"));
    }
    command.get_ref().iter().map(|word| source.read(word, |word| checked(word))).collect()
}

/// Braces are also JSON's and the shell's, so only a near miss counts as a wrong placeholder.
pub fn checked(text: &str) -> Result<String> {
    for (at, _) in text.match_indices('{').filter(|(at, _)| !text[..*at].ends_with('$')) {
        let Some((spelt, _)) = text[at + 1..].split_once('}') else { continue };
        if let Some(meant) = likely_meant(spelt, PLACEHOLDERS) {
            bail!("unknown placeholder `{{{spelt}}}`; did you mean `{{{meant}}}`?");
        }
    }
    Ok(text.to_owned())
}
