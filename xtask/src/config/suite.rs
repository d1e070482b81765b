//! A suite: one server, and the cells measured on it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, ensure};
use toml::Spanned;

use super::allowance::Allowance;
use super::schema::{Key, SuiteKeys};
use super::source::{Source, unknown};
use super::{Cell, Rules, ServerSpec, Tier, Waiver, case, rules};
use crate::record::file;

pub const DEFAULT_MAX_BASELINE_AGE: Duration = Duration::from_secs(60 * 24 * 3600);
const MOST_PARENTS: usize = 16;

#[derive(Debug, Clone)]
pub struct Suite {
    pub name: String,
    pub description: Option<String>,
    pub model: String,
    pub server: ServerSpec,
    /// What a run takes when it names no tier or case; without one, every cell.
    pub default_tier: Option<Tier>,
    pub max_baseline_age: Duration,
    pub cells: Vec<Cell>,
    pub waivers: Vec<Waiver>,
    pub rules: Rules,
}

impl Suite {
    pub fn cells_by_id(&self) -> BTreeMap<&str, &Cell> {
        self.cells.iter().map(|cell| (cell.id.as_str(), cell)).collect()
    }
}

type AllKeys = BTreeMap<Spanned<String>, SuiteKeys>;

pub(super) fn read_all(source: Source, all: &AllKeys) -> Result<BTreeMap<String, Suite>> {
    let mut allowance = Allowance::default();
    let read_one = |(name, keys): (&Spanned<String>, &SuiteKeys)| {
        let keys = inherit(source, keys, all)?;
        Ok((name.get_ref().clone(), read(source, name, &keys, &mut allowance)?))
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
        if seen.len() > MOST_PARENTS {
            let message = format!(
                "`extends` makes a chain of over {MOST_PARENTS} parents, the limit; merge some"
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
    allowance: &mut Allowance,
) -> Result<Suite> {
    source.read(name, |name| file::check_folder_name(name))?;
    let Some(model) = keys.model.clone().filter(|model| !model.trim().is_empty()) else {
        return Err(source.error(name, format!("suite `{name}` needs a `model`")));
    };
    let cases = keys.case.as_deref().unwrap_or_default();
    if cases.is_empty() {
        return Err(source.error(name, format!("suite `{name}` needs a [[suite.{name}.case]]")));
    }
    let (mut cells, mut ids) = (Vec::new(), BTreeSet::new());
    allowance.begin_suite();
    for case in cases {
        for cell in case::expand(source, keys, case, allowance)? {
            if !ids.insert(cell.id.clone()) {
                let fix = "rename the case, or drop the repeated value";
                return Err(source.error(&case.name, format!("two cells are `{}`; {fix}", cell.id)));
            }
            cells.push(cell);
        }
    }
    rules::check_suite_metrics(source, keys, &cells)?;
    let waivers = keys.waiver.iter().map(|waiver| Waiver::read(source, waiver, &cells));
    Ok(Suite {
        waivers: waivers.collect::<Result<_>>()?,
        name: name.get_ref().clone(),
        description: keys.description.clone(),
        model,
        server: ServerSpec::read(source, keys)?,
        default_tier: keys.default_tier,
        max_baseline_age: duration(source, &keys.max_baseline_age, DEFAULT_MAX_BASELINE_AGE)?,
        cells,
        rules: Rules::read(source, keys, None)?,
    })
}

pub(super) fn duration(source: Source, key: &Key<String>, default: Duration) -> Result<Duration> {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    let Some(key) = key else { return Ok(default) };
    source.read(key, |text| {
        let duration = super::parse_duration(text)?;
        ensure!(
            !duration.is_zero() && duration < LONGEST,
            "give a time above zero and under 100 years"
        );
        Ok(duration)
    })
}
