//! A suite's `waiver` tables.

use anyhow::{Context, Result, ensure};
use jiff::civil::Date;
use toml::Value;

use super::threshold;
use crate::config::keys::WaiverKeys;
use crate::config::source::Source;
use crate::config::{Bound, Cell, Objective, Policy, Role, Rule, Waiver, unknown};
use crate::metrics;

pub fn read(source: Source, keys: &WaiverKeys, cells: &[Cell]) -> Result<Waiver> {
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
    Ok(Waiver {
        cell: cell.id.clone(),
        bound: source.read(&keys.bound, |value| bound(value, &metric, &cell.policy))?,
        metric,
        hardware: keys.hardware.clone(),
        owner: text(&keys.owner)?,
        reason: text(&keys.reason)?,
        expires: source.read(&keys.expires, date)?,
    })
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
        let blocks = |Rule { metric, role }: &Rule| {
            let is_meant = metric.name == name || metrics::forerunner(&metric.name) == Some(name);
            is_meant && matches!(role, Role::Blocking { .. })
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
