//! The tolerances and objectives that a suite and its cases write down.

use anyhow::{Result, bail, ensure};
use toml::{Spanned, Value};

use super::derived;
use super::threshold::{objective, role, slowdown};
use crate::config::keys::{ByMetric, CaseKeys, SuiteKeys};
use crate::config::model::derived::Catalogue;
use crate::config::source::Source;
use crate::config::{Cell, DEFAULT_ROLE, Role, Rules, Workload, nearest, unknown};
use crate::metrics::{Direction, Metric, Outputs, Score};

/// Without a case they are the suite's alone, for imported cells, which no case describes.
pub fn read(
    source: Source,
    suite: &SuiteKeys,
    cell: Option<(&CaseKeys, &Workload)>,
) -> Result<Rules> {
    let (case, workload) = cell.unzip();
    let outputs = workload.map_or(Outputs::ALL, Workload::outputs);
    let own_default = case.and_then(|case| case.default_tolerance.as_ref());
    let default = own_default.or(suite.default_tolerance.as_ref());
    let mut rules = Rules {
        gated: default.map_or(Ok(DEFAULT_ROLE), |value| source.read(value, role))?,
        catalogue: derived::add(Catalogue::default(), source, &suite.derived, None)?,
        ..Rules::default()
    };
    let mut tables = vec![(&suite.tolerance, &suite.objective, None)];
    if let Some(case) = case {
        rules.catalogue = derived::add(rules.catalogue, source, &case.derived, Some(&[outputs]))?;
        tables.push((&case.tolerance, &case.objective, workload));
    }
    for (tolerances, objectives, owner) in tables {
        let metric = |name| {
            source.read(name, |name: &String| metric(name, &rules.catalogue, outputs, owner))
        };
        for (name, value) in tolerances.iter().flatten() {
            let metric = metric(name)?;
            let role = source.read(value, |value| role_for(&metric, value))?;
            let role = if rules.is_unmeasured(&metric) { Role::Informs } else { role };
            rules.tolerances.push((metric, role));
        }
        for (name, value) in objectives.iter().flatten() {
            let metric = metric(name)?;
            let objective = source.read(value, |value| objective(metric.clone(), value))?;
            match rules.is_unmeasured(&metric) {
                true => rules.tolerances.push((metric, Role::Informs)),
                false => rules.objectives.push((metric, objective)),
            }
        }
    }
    Ok(rules)
}

pub fn must_detect(source: Source, key: Option<&Spanned<Value>>) -> Result<Option<f64>> {
    Ok(key.map(|key| source.read(key, slowdown)).transpose()?.flatten())
}

/// A suite's metric applies to the cases that can produce it, but there must be one.
pub fn check_suite_metrics(source: Source, suite: &SuiteKeys, cells: &[Cell]) -> Result<()> {
    let outputs: Vec<Outputs> = cells.iter().map(|cell| cell.workload.outputs()).collect();
    let catalogue = derived::add(Catalogue::default(), source, &suite.derived, Some(&outputs))?;
    for name in suite.tolerance.iter().chain(&suite.objective).flat_map(ByMetric::keys) {
        let is_produced = |cell: &Cell| {
            // A slow consumer is excused from its suite's limits on speed, even as its only case.
            let outputs = cell.workload.outputs();
            let either = [outputs, Outputs { probe: None, ..outputs }];
            catalogue
                .look_up(name.get_ref())
                .is_some_and(|e| either.iter().any(|o| e.is_produced_by(*o)))
        };
        if !cells.iter().any(is_produced) {
            return Err(source.error(name, format!("no case of this suite can produce `{name}`")));
        }
    }
    Ok(())
}

/// The metric that a table names. A case's own must be one that the `owner` produces.
fn metric(
    name: &str,
    catalogue: &Catalogue,
    outputs: Outputs,
    owner: Option<&Workload>,
) -> Result<Metric> {
    let Some(entry) = catalogue.look_up(name) else {
        bail!(unknown("metric", name, catalogue.names(outputs).iter().map(String::as_str)));
    };
    let Some(owner) = owner.filter(|_| !entry.is_produced_by(outputs)) else {
        return Ok(entry.metric);
    };
    if entry.is_produced_by(Outputs { limits: true, ..outputs }) {
        let fix = "give the case limits, such as `goodput = { e2el_ms = 2000 }`";
        bail!("`{name}` counts good requests; {fix}");
    }
    let is_scored_by =
        |score: &Score| entry.is_produced_by(Outputs { score: Some(*score), ..outputs });
    if let Some(score) = [Score::Wer, Score::Accuracy].into_iter().find(is_scored_by) {
        bail!("`{name}` needs the case to have `score = \"{}\"`", score.name());
    }
    if let Some(why) = super::probe::why_not(&entry, outputs) {
        bail!("`{name}` {why}");
    }
    let valid = catalogue.names(outputs);
    let meant = nearest(name, valid.iter().map(String::as_str)).unwrap_or_default();
    bail!("this `{}` case cannot produce `{name}`; did you mean `{meant}`?", owner.backend.name())
}

fn role_for(metric: &Metric, value: &Value) -> Result<Role> {
    let role = role(value)?;
    ensure!(
        metric.better != Direction::Neither || role == Role::Informs,
        "`{}` is an amount, neither better nor worse; bound it with an objective instead",
        metric.name
    );
    Ok(role)
}
