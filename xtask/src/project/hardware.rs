//! The key that a run is filed under.

use anyhow::{Result, ensure};

use super::Project;
use crate::config::Plan;
use crate::devices::{self, Hardware};
use crate::record::SIM;
use crate::{console, files};

/// The key of a suite's accelerator that the gate cannot see. No baseline is ever under it.
const UNNAMED: &str = "unnamed-accelerator";
const UNSEEN: &str = "The suite is for an accelerator, but the gate found none: it sees only \
                      NVIDIA's, through nvidia-smi";

/// This machine, for a suite if it is known, and what to tell the user about its key.
pub fn identify(
    project: &Project,
    plan: Option<&Plan>,
    devices: Option<&[u32]>,
) -> Result<(Hardware, Option<String>)> {
    let env = plan.map(|plan| plan.suite.server.env.clone()).unwrap_or_default();
    let found = devices::detect(devices, &env)?;
    if let Some(key) = project.hardware.clone() {
        return Ok((Hardware { key, ..found }, None));
    }
    let Some(plan) = plan.filter(|plan| plan.needs_accelerator() && found.gpus.is_empty()) else {
        return Ok((found, None));
    };
    let key = &found.key;
    if project.store().folder(&plan.suite.name, key)?.versions()?.is_empty() {
        return Ok((Hardware { key: UNNAMED.to_owned(), ..found }, None));
    }
    let warning = format!(
        "{UNSEEN}. Its baseline under `{key}` is used, although unequal accelerators share that \
         key. Name this one with `--hardware`, and record a baseline under that."
    );
    Ok((found, Some(warning)))
}

pub fn check_named(key: &str) -> Result<()> {
    ensure!(
        key != UNNAMED,
        "{UNSEEN}. Name it with `--hardware`, such as `--hardware mi300x-x1`; for a suite that \
         runs on the CPU, set `devices = []`"
    );
    Ok(())
}

/// The key of this machine for a suite, which need not be in the config.
pub fn key(project: &Project, suite: &str) -> Result<String> {
    let suite = project.known_suite(suite);
    if suite.is_some_and(|suite| suite.server.simulated) {
        return Ok(SIM.to_owned());
    }
    if let Some(key) = &project.hardware {
        return Ok(key.clone());
    }
    let plan =
        suite.map(|suite| Plan::new(project.root(), suite, &Default::default())).transpose()?;
    let devices = plan.as_ref().and_then(Plan::devices);
    let (Hardware { key, .. }, warning) = identify(project, plan.as_ref(), devices.as_deref())?;
    warning.iter().for_each(|warning| console::warn(warning));
    check_named(&key).map(|()| key)
}

/// Only the files say whether they are simulated: no suite's name or flag can.
pub fn key_of_results(project: &Project, suite: &str, simulated: bool) -> Result<String> {
    files::check_folder_name(suite)?;
    if simulated {
        if let Some(asked) = project.hardware.as_ref().filter(|asked| *asked != SIM) {
            console::warn(&format!("simulated results are filed under `{SIM}`, not `{asked}`"));
        }
        return Ok(SIM.to_owned());
    }
    let is_simulated = project.known_suite(suite).is_some_and(|suite| suite.server.simulated);
    let found = key(project, if is_simulated { "" } else { suite })?;
    ensure!(found != SIM, "these results are not marked as simulated; give another --hardware");
    Ok(found)
}

/// The key of a run that ended before it could look.
pub const UNKNOWN: &str = "unknown";
