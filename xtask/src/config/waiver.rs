//! A waiver: a known slowdown or missed objective, let through up to a bound and until a date.

use anyhow::{Context, Result, ensure};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use toml::{Spanned, Value};

use super::source::{Source, unknown};
use super::{Cell, Objective, Policy, Role, threshold};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaiverKeys {
    cell: Spanned<String>,
    metric: Spanned<String>,
    bound: Spanned<Value>,
    hardware: Option<String>,
    owner: Spanned<String>,
    reason: Spanned<String>,
    expires: Spanned<Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waiver {
    pub cell: String,
    pub metric: String,
    pub bound: Bound,
    /// `None` is any.
    pub hardware: Option<String>,
    pub owner: String,
    pub reason: String,
    /// Its last day, in UTC.
    pub expires: Date,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bound {
    /// In place of the metric's tolerance.
    Tolerance(f64),
    /// In place of its objective.
    Objective(Objective),
}

impl Waiver {
    pub(super) fn read(source: Source, keys: &WaiverKeys, cells: &[Cell]) -> Result<Self> {
        let cell = source.read(&keys.cell, |id| {
            let valid = cells.iter().map(|cell| cell.id.as_str());
            cells.iter().find(|cell| cell.id == *id).with_context(|| unknown("cell", id, valid))
        })?;
        let metric = source.read(&keys.metric, |name| {
            let known = cell.policy.metric_names();
            ensure!(known.contains(&name.as_str()), unknown("gated metric", name, known));
            Ok(name.clone())
        })?;
        let text = |key| {
            source.read(key, |text: &String| {
                ensure!(!text.trim().is_empty(), "a waiver needs an `owner` and a `reason`");
                Ok(text.clone())
            })
        };
        Ok(Self {
            cell: cell.id.clone(),
            bound: source.read(&keys.bound, |value| bound(value, &metric, &cell.policy))?,
            metric,
            hardware: keys.hardware.clone(),
            owner: text(&keys.owner)?,
            reason: text(&keys.reason)?,
            expires: source.read(&keys.expires, date)?,
        })
    }

    pub fn is_in_force(&self, today: Date) -> bool {
        today <= self.expires
    }

    /// Puts the bound in the place of the limit that it waives.
    pub fn relax(&self, policy: &mut Policy) {
        match &self.bound {
            Bound::Tolerance(bound) => {
                for rule in policy.rules.iter_mut().filter(|rule| rule.metric.name == self.metric) {
                    if let Role::Blocking { tolerance } = &mut rule.role {
                        *tolerance = tolerance.max(*bound);
                    }
                }
            }
            Bound::Objective(bound) => {
                let waived = policy.objectives.iter_mut().filter(|o| o.metric == bound.metric);
                waived.for_each(|objective| *objective = bound.clone());
            }
        }
    }
}

fn bound(value: &Value, name: &str, policy: &Policy) -> Result<Bound> {
    const FORMS: &str =
        r#"write the `bound` as "15%" for a slowdown, or as "< 1.2" for an objective"#;
    if policy.why_unmeasured(name).is_some() {
        // Nothing is left to waive, but the config stays valid.
        return Ok(Bound::Tolerance(0.0));
    }
    let is_percentage = value.as_str().is_some_and(|text| text.contains('%'));
    if is_percentage && let Role::Blocking { tolerance } = threshold::role(value)? {
        let blocks = |rule: &super::Rule| {
            rule.metric.name == name && matches!(rule.role, Role::Blocking { .. })
        };
        ensure!(
            policy.rules.iter().any(blocks),
            "`{name}` does not block this cell, so there is no slowdown to waive"
        );
        return Ok(Bound::Tolerance(tolerance));
    }
    let waived = policy.objectives.iter().find(|objective| objective.metric.name == name);
    let waived =
        waived.with_context(|| format!("this cell has no objective for `{name}`; {FORMS}"))?;
    let objective =
        threshold::objective(waived.metric.clone(), value).ok().flatten().context(FORMS)?;
    let is_upper = |objective: &Objective| objective.is_met_by(f64::NEG_INFINITY);
    ensure!(
        is_upper(&objective) == is_upper(waived),
        "the `bound` must point the same way as the objective"
    );
    Ok(Bound::Objective(objective))
}

fn date(value: &Value) -> Result<Date> {
    let text = value.as_str().map(str::to_owned).or(value.as_datetime().map(ToString::to_string));
    text.and_then(|text| text.parse().ok()).context("write `expires` as a date, like 2027-03-31")
}
