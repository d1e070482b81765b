//! Results of one run that look like the same cell, and are not.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};

use super::files::SavedResult;
use super::settings::Settings;
use crate::files;

/// Requests that differ in length by more than this factor are another workload.
const LENGTH_FACTOR: f64 = 1.25;
const LONGEST_VARIANT: usize = 80;

/// Gives a cell of its own to each set of settings. A cell without a rival keeps its plain name.
pub fn tell_apart(run: &mut [SavedResult]) -> Result<()> {
    for rivals in &mut by_cell(run) {
        let all = || rivals.iter().map(|found| &found.settings.recorded);
        let names = all().flat_map(BTreeMap::keys);
        let differs = |name: &&String| {
            all().any(|own| own.get(*name) != rivals[0].settings.recorded.get(*name))
        };
        let differing: BTreeSet<String> = names.filter(differs).cloned().collect();
        for found in rivals.iter_mut().filter(|_| !differing.is_empty()) {
            found.reading.key.variant = Some(variant(&found.settings, &differing));
        }
    }
    by_cell(run).iter().try_for_each(|rivals| check_lengths(rivals))
}

/// A crashed benchmark records nothing to tell it by.
fn by_cell(run: &mut [SavedResult]) -> Vec<Vec<&mut SavedResult>> {
    let mut cells: BTreeMap<String, Vec<&mut SavedResult>> = BTreeMap::new();
    for found in run.iter_mut().filter(|found| found.reading.completed > 0) {
        cells.entry(found.reading.key.id()).or_default().push(found);
    }
    cells.into_values().collect()
}

/// Stored in baselines: respelling it orphans them.
fn variant(settings: &Settings, names: &BTreeSet<String>) -> String {
    let pair = |path: &String| {
        let value = settings.recorded.get(path).map_or("none", String::as_str);
        format!("{}={value}", path.rsplit('.').next().unwrap_or(path))
    };
    let text = names.iter().map(pair).collect::<Vec<_>>().join(",");
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.,=".contains(c));
    if is_plain && text.len() <= LONGEST_VARIANT {
        text
    } else {
        format!("settings-{}", &files::digest(text)[..8])
    }
}

/// Whether requests of so many tokens on average are different workloads.
pub fn differ_in_length(a: f64, b: f64) -> bool {
    a.max(b) > LENGTH_FACTOR * a.min(b)
}

/// Token counts move from run to run, so they can show a difference but cannot name a cell.
fn check_lengths(rivals: &[&mut SavedResult]) -> Result<()> {
    let first = &rivals[0];
    for (other, side) in rivals.iter().flat_map(|other| [(other, 0), (other, 1)]) {
        if let Some((a, b)) = first.settings.tokens[side].zip(other.settings.tokens[side])
            && differ_in_length(a, b)
        {
            bail!(
                "{} and {} are both `{}`, but have {a:.0} and {b:.0} {} tokens a request; save \
                 each with a setting that tells them apart, such as `--metadata workload=short`, \
                 or give them under separate suites",
                first.path.display(),
                other.path.display(),
                first.reading.key.id(),
                ["input", "output"][side]
            );
        }
    }
    Ok(())
}
