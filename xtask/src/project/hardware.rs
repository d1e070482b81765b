//! The key that a run is filed under.

use anyhow::{Result, ensure};

use super::Project;
use crate::config::stage::Platform;
use crate::config::{Plan, ServerSpec};
use crate::devices::{self, Hardware};
use crate::record::SIM;
use crate::{console, files};

/// The key of a suite's accelerator that the gate cannot see. No baseline is ever under it.
const UNNAMED: &str = "unnamed-accelerator";
const UNSEEN: &str = "The gate needs the accelerator's name, but found none with nvidia-smi, \
                      amd-smi, npu-smi or xpu-smi, or could not read their output";

/// This machine, for a suite if it is known, and what to tell the user about its key.
pub fn identify(
    project: &Project,
    plan: Option<&Plan>,
    devices: Option<&[u32]>,
) -> Result<(Hardware, Option<String>)> {
    identify_for(project, plan.map(|plan| plan.suite.name.as_str()), plan, devices)
}

/// A suite can have baselines without being in the config.
fn identify_for(
    project: &Project,
    suite: Option<&str>,
    plan: Option<&Plan>,
    devices: Option<&[u32]>,
) -> Result<(Hardware, Option<String>)> {
    let server = plan.map(|plan| &plan.suite.server);
    let env = server.map(|server| server.env.clone()).unwrap_or_default();
    let found = devices::detect(devices, &env, server.and_then(ServerSpec::named_platform))?;
    let unread = found.unread.as_ref().map(|problem| {
        format!("The GPUs are unknown, so there is no lock, busy check or GPU memory: {problem}")
    });
    if let Some(key) = project.hardware.clone() {
        return Ok((Hardware { key, ..found }, unread));
    }
    let has_baseline = |key: &str| -> Result<bool> {
        let Some(suite) = suite else { return Ok(false) };
        Ok(!project.store().folder(suite, key)?.versions()?.is_empty())
    };
    let is_needed = plan.is_some_and(Plan::needs_accelerator);
    match found.gpus.first() {
        None if !is_needed && unread.is_none() => Ok((found, None)),
        None if has_baseline(&found.key)? => {
            let warning = format!(
                "{UNSEEN}. {} Name this one with `--hardware`, and record a baseline under that.",
                sharing(&found.key)
            );
            Ok((found, Some(Vec::from_iter([warning].into_iter().chain(unread)).join(" "))))
        }
        None => Ok((Hardware { key: UNNAMED.to_owned(), ..found }, unread)),
        // Only other makes than NVIDIA can have their baselines under the CPU's key.
        Some(gpu)
            if gpu.vendor.platform != Platform::Cuda.name()
                && !has_baseline(&found.key)?
                && has_baseline(&devices::cpu_key())? =>
        {
            Ok(under_cpu_key(found, is_needed))
        }
        Some(_) => Ok((found, None)),
    }
}

/// A suite that names no accelerator may be measuring the CPU, which a busy GPU must not stop.
fn under_cpu_key(found: Hardware, is_needed: bool) -> (Hardware, Option<String>) {
    let (own, key) = (&found.key, devices::cpu_key());
    let warning = format!(
        "The suite has no baseline for this machine's `{own}`. {} Record one with `baseline record \
         --hardware {own}`; for a suite that runs on the CPU, set `devices = []`.",
        sharing(&key)
    );
    (Hardware { key, ..if is_needed { found } else { Hardware::default() } }, Some(warning))
}

fn sharing(key: &str) -> String {
    format!("Its baseline under `{key}` is used, although unequal accelerators share that key.")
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
    match project.known_suite(suite) {
        Some(known) if known.server.simulated => Ok(SIM.to_owned()),
        _ => real_key(project, suite),
    }
}

/// A simulated suite's settings say nothing about this machine.
fn real_key(project: &Project, name: &str) -> Result<String> {
    let suite = project.known_suite(name).filter(|suite| !suite.server.simulated);
    if let Some(key) = &project.hardware {
        return Ok(key.clone());
    }
    let plan =
        suite.map(|suite| Plan::new(project.root(), suite, &Default::default())).transpose()?;
    let devices = plan.as_ref().and_then(Plan::devices);
    let (Hardware { key, .. }, warning) =
        identify_for(project, Some(name), plan.as_ref(), devices.as_deref())?;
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
    let found = real_key(project, suite)?;
    ensure!(found != SIM, "these results are not marked as simulated; give another --hardware");
    Ok(found)
}
