//! One suite's runs on one kind of hardware, as a series for each cell, workload and metric.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::{Role, Rule};
use crate::gate::admission::failed_cell;
use crate::gate::stored::Stored;
use crate::metrics::Metric;
use crate::record::{CellInfo, Identity, Manifest, Measurement, Progress, Purpose};
use crate::report::history::{Point, Run, Segment, Series, State, Suite};
use crate::stats::{self, Sample, Stretch};

/// The accepted chance of any false step or drift in a whole suite.
const FALSE_ALARMS: f64 = 0.05;
/// A small suite gets no laxer bar than one of this many series.
const MIN_SERIES: usize = 10;

/// One cell with one workload, in one run.
struct Appearance<'a> {
    /// Its place among the runs.
    index: usize,
    run: &'a Stored,
    rules: &'a [Rule],
    taken: Vec<&'a Measurement>,
}

/// `runs` is not empty. The series are those of the gated metrics and amounts, and of `named`.
pub fn suite(runs: &[Stored], named: &[Metric]) -> Suite {
    let appearances = appearances(runs);
    let asked = named.iter().map(|metric| Rule { metric: metric.clone(), role: Role::Informs });
    let asked = Vec::from_iter(asked);
    let (mut series, mut seen) = (Vec::new(), BTreeSet::new());
    // The newest run's order and tolerances are the ones that its reader knows.
    for run in runs.iter().rev() {
        for cell in &run.manifest.cells {
            let key = (&cell.id, &cell.workload);
            let ruled = rules(run, cell).iter().filter(|rule| rule.role != Role::Informs);
            for rule in ruled.chain(&asked).filter(|rule| seen.insert((key, &rule.metric.name))) {
                series.push(gather(&appearances[&key], cell, rule.clone()));
            }
        }
    }
    series.retain(|series| series.points.iter().any(|point| point.value.is_some()));
    let gated = series.iter().filter(|series| series.role != Role::Informs).count();
    series.iter_mut().for_each(|series| analyse(series, gated));
    let Manifest { suite, hardware, simulated, .. } = &runs[0].manifest;
    Suite {
        suite: suite.clone(),
        hardware: hardware.clone(),
        simulated: *simulated,
        changes: Vec::new(),
        runs: runs.iter().map(describe).collect(),
        series,
    }
}

fn describe(run: &Stored) -> Run {
    let manifest = &run.manifest;
    let unfinished = match &manifest.progress {
        Progress::Finished => None,
        Progress::Running => Some("it was killed, or is still running"),
        Progress::OutOfBudget => Some("its budget ran out"),
        Progress::Error { message } => Some(message.lines().next().unwrap_or_default()),
    };
    // A missed objective is a slow run, which is just what a history must show.
    let mut criteria = run.criteria.clone();
    criteria.policies.values_mut().for_each(|policy| policy.objectives.clear());
    let (state, reason) = match (unfinished, failed_cell(manifest, &criteria)) {
        (Some(reason), _) => (State::Unfinished, Some(reason.to_owned())),
        (None, Some(reason)) => (State::Failed, Some(reason)),
        (None, None) => (State::Measured, None),
    };
    Run {
        path: run.path.display().to_string(),
        date: manifest.started,
        commit: manifest.commit.clone(),
        run_url: manifest.run_url.clone(),
        state,
        reason,
    }
}

fn appearances(runs: &[Stored]) -> BTreeMap<(&String, &Identity), Vec<Appearance<'_>>> {
    let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, run) in runs.iter().enumerate() {
        let mut by_cell = run.manifest.measurements_by_cell();
        for cell in &run.manifest.cells {
            let mut taken = by_cell.remove(cell.id.as_str()).unwrap_or_default();
            taken.retain(|taken| taken.purpose != Purpose::Base);
            let appearance = Appearance { index, run, rules: rules(run, cell), taken };
            all.entry((&cell.id, &cell.workload)).or_default().push(appearance);
        }
    }
    all
}

fn rules<'a>(run: &'a Stored, cell: &CellInfo) -> &'a [Rule] {
    run.criteria.policies.get(&cell.id).map_or(&[], |policy| &policy.rules)
}

fn gather(appearances: &[Appearance], cell: &CellInfo, Rule { metric, role }: Rule) -> Series {
    let points = appearances.iter().filter_map(|appearance| {
        let (state, value) = reading(appearance, &metric)?;
        let Manifest { started: date, commit, .. } = &appearance.run.manifest;
        Some(Point {
            run: appearance.index,
            date: *date,
            commit: commit.clone(),
            state,
            value,
            spike: None,
        })
    });
    Series {
        cell: cell.id.clone(),
        workload: cell.workload.clone(),
        points: points.collect(),
        metric,
        role,
        noise: None,
        segments: Vec::new(),
    }
}

/// The median of the run's starts; `None` when the run did not keep this metric.
fn reading(appearance: &Appearance, metric: &Metric) -> Option<(State, Option<f64>)> {
    let Appearance { run, rules, taken, .. } = appearance;
    if run.manifest.progress != Progress::Finished {
        return Some((State::Unfinished, None));
    }
    let has_failed = |taken: &&Measurement| {
        let mut gated = rules.iter().filter(|rule| matches!(rule.role, Role::Blocking { .. }));
        !taken.failures.is_empty()
            || gated.any(|rule| rule.metric.valid_in(&taken.values).is_none())
    };
    if taken.iter().any(has_failed) {
        return Some((State::Failed, None));
    }
    let sound = taken.iter().filter(|taken| taken.distortion.is_none());
    let values = Sample::new(sound.filter_map(|taken| metric.valid_in(&taken.values)))?;
    Some((State::Measured, Some(values.median())))
}

/// Finds its segments and spikes, as one `among` so many series.
pub fn analyse(series: &mut Series, among: usize) {
    let allowance = FALSE_ALARMS / among.max(MIN_SERIES) as f64;
    let floor = series.metric.floor;
    let measured = series.points.iter().enumerate();
    let (places, levels): (Vec<usize>, Vec<f64>) =
        measured.filter_map(|(place, point)| Some((place, (point.value? + floor).ln()))).unzip();
    let course = stats::course(&levels, allowance);
    let value = |level: f64| (level.exp() - floor).max(0.0);
    for stretch in &course.stretches {
        for &run in course.spikes.iter().filter(|run| stretch.runs.contains(run)) {
            series.points[places[run]].spike = Some((levels[run] - stretch.level_at(run)).exp_m1());
        }
    }
    let segment = |Stretch { runs, plausible_starts, first, last }: &Stretch| Segment {
        first_point: places[runs.start],
        last_point: places[runs.end - 1],
        first_value: value(*first),
        last_value: value(*last),
        drift: (first != last).then(|| (last - first).exp_m1()),
        surely_after: plausible_starts.start().checked_sub(1).map(|run| places[run]),
        surely_by: places[*plausible_starts.end()],
    };
    series.segments = course.stretches.iter().map(segment).collect();
    series.noise = course.noise;
}
