//! A suite's keys, with those that it inherits.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use toml::Spanned;

use super::limits::ConfigLimits;
use super::values::duration;
use super::{case, rules, score, server, waiver};
use crate::config::keys::{ComparisonName, SuiteKeys};
use crate::config::source::Source;
use crate::config::{DEFAULT_MAX_BASELINE_AGE, Suite, unknown};
use crate::files;

const MAX_PARENTS: usize = 16;

type AllKeys = BTreeMap<Spanned<String>, SuiteKeys>;

pub fn read_all(source: Source, all: &AllKeys) -> Result<BTreeMap<String, Suite>> {
    let mut limits = ConfigLimits::default();
    let read_one = |(name, keys): (&Spanned<String>, &SuiteKeys)| {
        let keys = inherit(source, keys, all)?;
        Ok((name.get_ref().clone(), read(source, name, &keys, &mut limits)?))
    };
    all.iter().map(read_one).collect()
}

fn inherit(source: Source, keys: &SuiteKeys, all: &AllKeys) -> Result<SuiteKeys> {
    let mut keys = keys.clone();
    let mut seen = BTreeSet::new();
    while let Some(name) = keys.extends.clone() {
        let Some(parent) = all.get(&name) else {
            let valid = all.keys().map(|name| name.get_ref().as_str());
            return Err(source.error(&name, unknown("suite", name.get_ref(), valid)));
        };
        if !seen.insert(name.get_ref().clone()) {
            return Err(source.error(&name, "these suites extend each other; break the cycle"));
        }
        if seen.len() > MAX_PARENTS {
            let message = format!(
                "`extends` makes a chain of over {MAX_PARENTS} parents, the limit; merge some"
            );
            return Err(source.error(&name, message));
        }
        keys = keys.over(parent.clone());
    }
    Ok(keys)
}

fn read(
    source: Source,
    name: &Spanned<String>,
    keys: &SuiteKeys,
    limits: &mut ConfigLimits,
) -> Result<Suite> {
    source.read(name, |name| files::check_folder_name(name))?;
    let Some(model) = keys.model.clone().filter(|model| !model.trim().is_empty()) else {
        return Err(source.error(name, format!("suite `{name}` needs a `model`")));
    };
    let cases = keys.case.as_deref().unwrap_or_default();
    if cases.is_empty() {
        return Err(source.error(name, format!("suite `{name}` needs a [[suite.{name}.case]]")));
    }
    let (mut cells, mut ids) = (Vec::new(), BTreeSet::new());
    limits.begin_suite();
    for case in cases {
        for cell in case::expand(source, keys, case, limits)? {
            if !ids.insert(cell.id.clone()) {
                let fix = "rename the case, or drop the repeated value";
                return Err(source.error(&case.name, format!("two cells are `{}`; {fix}", cell.id)));
            }
            cells.push(cell);
        }
    }
    rules::check_suite_metrics(source, keys, &cells)?;
    let waivers = keys.waiver.iter().map(|waiver| waiver::read(source, waiver, &cells));
    let paths = keys.paths.as_ref().map(|paths| source.read(paths, |paths| patterns(&paths.0)));
    Ok(Suite {
        waivers: waivers.collect::<Result<_>>()?,
        name: name.get_ref().clone(),
        description: keys.description.clone(),
        model,
        paths: paths.transpose()?.unwrap_or_default(),
        server: server::read(source, keys)?,
        transcriber: score::transcriber(source, keys)?,
        default_tier: keys.default_tier,
        max_baseline_age: duration(source, &keys.max_baseline_age, DEFAULT_MAX_BASELINE_AGE)?,
        interleaves: keys.comparison == Some(ComparisonName::Interleave),
        second_devices: keys.second_devices.clone().unwrap_or_default(),
        must_detect: rules::must_detect(source, keys.must_detect.as_ref())?,
        cells,
        rules: rules::read(source, keys, None)?,
    })
}

fn patterns(written: &[String]) -> Result<Vec<String>> {
    for pattern in written.iter().map(|it| it.strip_prefix('!').unwrap_or(it)) {
        ensure!(
            !pattern.trim().is_empty() && !pattern.starts_with('/'),
            "write each of `paths` relative to this file, such as \"vllm_omni/**/qwen3_tts/**\""
        );
    }
    Ok(written.to_vec())
}
