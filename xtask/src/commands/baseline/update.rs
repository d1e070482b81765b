//! `baseline update`: writing stored runs into a baseline, and showing what that changed.

use std::collections::BTreeMap;

use anyhow::Result;

use super::admitted::Admitted;
use super::review;
use crate::baseline::{Baseline, BaselineUpdate};
use crate::config::Policy;
use crate::project::Project;
use crate::record::Departure;
use crate::report::{baselines, figures};
use crate::{console, stats};

/// Returns whether anything was written.
pub fn write(project: &Project, runs: &mut Admitted, update: &BaselineUpdate) -> Result<bool> {
    let folder = project.store().folder(&runs.newest.suite, &runs.newest.hardware)?;
    let version = update.version_for(&folder, &runs.newest)?;
    let lock = folder.lock()?;
    let existing = folder.find(&version)?;
    let Some((after, policies)) = runs.add_to(existing.as_ref(), &version, update)? else {
        console::show("The baseline is unchanged.");
        return Ok(false);
    };
    let before = existing.map_or_else(|| folder.select(None), |found| Ok(Some(found)))?;
    folder.stage(&after)?.commit()?;
    drop(lock);

    let shown = review::shown(project, &after);
    console::show(&match before {
        Some(before) => baselines::changes(&before, &after, &shown),
        None => baselines::show(&after, &shown),
    });
    outliers(&after, &policies).iter().for_each(|outlier| console::warn(outlier));
    let (path, count) = (folder.path(&version), figures::count(after.runs.len(), "run"));
    console::show(&format!("\nWrote {} with {count}. Review and commit it.", path.display()));
    if runs.newest.departures.contains(&Departure::OtherStageConfig) {
        console::warn(
            "this was measured with --stage-config, but will judge runs on the suite's own; \
             commit it only once the suite has the same settings",
        );
    }
    if let Some(highest) = folder.versions()?.pop().filter(|highest| *highest != version) {
        console::warn(&format!(
            "runs still use {highest}, the highest version, unless given --baseline {version}"
        ));
    }
    Ok(true)
}

fn outliers(baseline: &Baseline, policies: &BTreeMap<String, Policy>) -> Vec<String> {
    let mut warnings = Vec::new();
    for (id, cell) in &baseline.cells {
        let Some(policy) = policies.get(id) else {
            continue;
        };
        for rule in policy.rules.iter().filter(|rule| rule.role.can_block()) {
            let (name, unit) = (&rule.metric.name, &rule.metric.unit);
            let (dates, values): (Vec<_>, Vec<f64>) = baseline
                .runs_of(cell)
                .filter_map(|(run, values)| Some((run.date, *values.get(name)?)))
                .unzip();
            let usual = figures::optional(cell.sample(name).map(|sample| sample.median()), unit);
            warnings.extend(stats::outliers(&values).into_iter().map(|index| {
                let (date, value) = (dates[index].strftime("%F %R"), figures::value(values[index], unit));
                format!("outlier: `{name}` of `{id}` is {value} in the run of {date}, against a usual {usual}")
            }));
        }
    }
    warnings
}
