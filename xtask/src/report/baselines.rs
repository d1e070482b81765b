//! What `baseline list`, `show` and `diff` print.

use std::collections::BTreeSet;

use anyhow::Result;

use super::figures::{self, ABSENT, count, short_commit};
use crate::baseline::{Baseline, CellRuns};
use crate::console::table;
use crate::metrics::{self, Direction, Metric};
use crate::stats::Sample;

/// The metrics worth a row for a cell; the file holds many more.
pub type Shown<'a> = &'a dyn Fn(&str) -> Vec<Metric>;

pub fn list(baselines: &[Baseline]) -> String {
    let rows = baselines.iter().map(|baseline| {
        let newest = baseline.newest_run();
        vec![
            baseline.suite.clone(),
            baseline.hardware.clone(),
            baseline.version.to_string(),
            baseline.runs.len().to_string(),
            baseline.cells.len().to_string(),
            newest.map_or(ABSENT.to_owned(), |run| run.date.strftime("%F").to_string()),
            newest.and_then(|run| run.commit.as_deref()).map_or(ABSENT.to_owned(), short_commit),
            format!("{}{}", if baseline.simulated { "(simulated) " } else { "" }, baseline.reason),
        ]
    });
    table(
        &["Suite", "Hardware", "Version", "Runs", "Cells", "Date", "Commit", "Reason"],
        rows,
        3..5,
    )
}

pub fn show(baseline: &Baseline, shown: Shown) -> String {
    let mut rows = Vec::new();
    for (id, cell) in &baseline.cells {
        for metric in shown(id) {
            let Some(sample) = cell.sample(&metric.name) else { continue };
            let value = |value| figures::value(value, &metric.unit);
            let figures =
                [value(sample.median()), value(sample.min()), value(sample.max()), spread(&sample)];
            let runs = sample.sorted().len().to_string();
            rows.push([[id.clone(), metric.name].as_slice(), &figures, &[runs]].concat());
        }
    }
    let headings = ["Cell", "Metric", "Median", "Lowest", "Highest", "Spread", "Runs"];
    format!("{}\n\n{}", list(std::slice::from_ref(baseline)), table(&headings, rows, 2..7))
}

/// What moving from `old` to `new` accepts, in percent.
pub fn changes(old: &Baseline, new: &Baseline, shown: Shown) -> String {
    let ids: BTreeSet<&String> = old.cells.keys().chain(new.cells.keys()).collect();
    let mut rows = Vec::new();
    for id in ids {
        let (before, after) = (old.cells.get(id), new.cells.get(id));
        let comparable = before.zip(after).is_none_or(|(a, b)| a.workload == b.workload);
        for metric in shown(id) {
            let median = |cell: Option<&CellRuns>| Some(cell?.sample(&metric.name)?.median());
            let (before, after) = (median(before), median(after));
            let (change, meaning) = match (before, after) {
                (None, None) => continue,
                (None, _) => (ABSENT.to_owned(), "added"),
                (_, None) => (ABSENT.to_owned(), "removed"),
                _ if !comparable => (ABSENT.to_owned(), "new workload"),
                (Some(before), Some(after)) => describe(&metric, before, after),
            };
            let [before, after] =
                [before, after].map(|value| figures::optional(value, &metric.unit));
            rows.push(vec![id.clone(), metric.name, before, after, change, meaning.to_owned()]);
        }
    }
    let side = |baseline: &Baseline| {
        format!("{} ({})", baseline.version, count(baseline.runs.len(), "run"))
    };
    let title = format!("{} on {}: {} → {}", new.suite, new.hardware, side(old), side(new));
    format!(
        "{title}\n\n{}",
        table(&["Cell", "Metric", "Before", "After", "Change", ""], rows, 2..5)
    )
}

/// The same, followed by the difference between the two files.
pub fn diff(old: &Baseline, new: &Baseline, shown: Shown) -> Result<String> {
    let text = crate::diff::unified(&old.to_toml()?, &new.to_toml()?, |_| String::new())
        .unwrap_or("The files are the same.".to_owned());
    Ok(format!("{}\n\n{}", changes(old, new, shown), text.trim_end()))
}

/// For a cell that no config describes: its medians and throughputs.
pub fn headline_metrics() -> Vec<Metric> {
    let everything = metrics::Outputs::ALL;
    let shape = crate::config::Shape {
        outputs: everything,
        fixed_throughput: false,
        untimed_tokens: false,
    };
    let rules = crate::config::default_policy(shape).rules.into_iter();
    rules.filter(|rule| rule.role != crate::config::Role::Informs).map(|rule| rule.metric).collect()
}

fn describe(metric: &Metric, before: f64, after: f64) -> (String, &'static str) {
    /// Below this, calling a change better or worse would only be noise.
    const WORTH_A_WORD: f64 = 0.01;
    let change = (after + metric.floor) / (before + metric.floor) - 1.0;
    let meaning = match metric.better {
        _ if change.abs() < WORTH_A_WORD => "",
        Direction::Neither => "",
        better if (better == Direction::Higher) == (change > 0.0) => "better",
        _ => "worse",
    };
    (figures::difference(metric, before, after).unwrap_or_else(|| figures::delta(change)), meaning)
}

fn spread(sample: &Sample) -> String {
    match sample.sorted().len() {
        1 => ABSENT.to_owned(),
        _ if sample.mean() == 0.0 => ABSENT.to_owned(),
        _ => format!("±{:.1}%", 100.0 * sample.population_std() / sample.mean()),
    }
}
