//! A suite's `waiver` tables.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use jiff::civil::Date;
use toml::{Spanned, Value};

use super::threshold;
use crate::config::keys::WaiverKeys;
use crate::config::source::Source;
use crate::config::{Bound, Cell, Objective, Policy, Role, Rule, Waiver, unknown};
use crate::metrics;

pub fn read(source: Source, keys: &WaiverKeys, cells: &[Cell]) -> Result<Waiver> {
    let (place, cells) = place(source, keys, cells)?;
    let Some(metric) = &keys.metric else {
        let fix =
            r#"give the waiver a `metric`: a name, or "*" for every speed, time and memory figure"#;
        return Err(source.error(place, fix));
    };
    let metric = source.read(metric, |name| {
        let mut known = BTreeSet::from_iter(cells.iter().flat_map(|it| it.policy.metric_names()));
        known.insert(Waiver::EVERY_COST);
        ensure!(known.contains(name.as_str()), unknown("gated metric", name, known));
        Ok(name.clone())
    })?;
    let is_case = keys.case.is_some();
    let text = |key| {
        source.read(key, |text: &String| {
            ensure!(!text.trim().is_empty(), "a waiver needs an `owner` and a `reason`");
            Ok(text.clone())
        })
    };
    Ok(Waiver {
        cell: place.get_ref().clone(),
        cells: cells.iter().filter(|_| is_case).map(|cell| cell.id.clone()).collect(),
        bound: source.read(&keys.bound, |value| match metric.as_str() {
            Waiver::EVERY_COST => bound_on_costs(value, &cells),
            name if is_case => bound_in_case(value, name, &cells),
            name => bound(value, name, &cells[0].policy),
        })?,
        metric,
        hardware: keys.hardware.clone(),
        owner: text(&keys.owner)?,
        reason: text(&keys.reason)?,
        expires: source.read(&keys.expires, date)?,
    })
}

/// The `cell` or `case` as written, and its cells, of which there is at least one.
fn place<'a>(
    source: Source,
    keys: &'a WaiverKeys,
    cells: &'a [Cell],
) -> Result<(&'a Spanned<String>, Vec<&'a Cell>)> {
    let (what, place, name_of): (_, _, fn(&Cell) -> &str) = match (&keys.cell, &keys.case) {
        (Some(cell), None) => ("cell", cell, |cell| &cell.id),
        (None, Some(case)) => ("case", case, |cell| &cell.case),
        (_, case) => {
            let at = case.as_ref().unwrap_or(&keys.owner);
            return Err(source.error(at, "give the waiver either a `cell` or a `case`"));
        }
    };
    source.read(place, |name| {
        let named = Vec::from_iter(cells.iter().filter(|cell| name_of(cell) == name));
        ensure!(
            !named.is_empty() || cells.iter().all(|cell| cell.case != *name),
            "`{name}` is a case; to waive all its cells, write `case` in place of `cell`"
        );
        let valid = BTreeSet::from_iter(cells.iter().map(name_of));
        ensure!(!named.is_empty(), unknown(what, name, valid));
        Ok((place, named))
    })
}

fn bound_on_costs(value: &Value, cells: &[&Cell]) -> Result<Bound> {
    let Ok(Role::Blocking { tolerance }) = threshold::role(value) else {
        bail!(
            r#"for "*", write the `bound` as a slowdown, such as "15%"; to waive an objective, name its metric"#
        );
    };
    let gates_a_cost = |Cell { policy, .. }: &&Cell| {
        let mut blocking = policy.rules.iter().filter(|it| it.role.can_block());
        blocking.any(|rule| metrics::is_cost(policy.source_of(&rule.metric.name)))
    };
    ensure!(
        cells.iter().any(gates_a_cost),
        r#"no speed, time or memory figure blocks here, so "*" waives nothing; name a metric"#
    );
    Ok(Bound::Tolerance(tolerance))
}

/// The cells of a case can gate different metrics, so one that can use the bound is enough.
fn bound_in_case(value: &Value, name: &str, cells: &[&Cell]) -> Result<Bound> {
    let in_cell = |cell: &&Cell| bound(value, name, &cell.policy);
    cells.iter().map(in_cell).find(Result::is_ok).unwrap_or_else(|| in_cell(&cells[0]))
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
            is_meant && role.can_block()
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
