//! One suite's runs on one kind of hardware, as a series for each cell, workload and metric.

use std::collections::{BTreeMap, BTreeSet};

use super::nights::Night;
use crate::config::{Policy, Role, Rule};
use crate::judge::Flaw;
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
    run: &'a Night,
    has_failed: bool,
    taken: Vec<&'a Measurement>,
}

/// `runs` is not empty. The series are those of the gated metrics and amounts, and of `named`.
pub fn suite(runs: &[Night], named: &[Metric]) -> Suite {
    let appearances = appearances(runs);
    let asked = named.iter().map(|metric| Rule { metric: metric.clone(), role: Role::Informs });
    let asked = Vec::from_iter(asked);
    let (mut series, mut seen) = (Vec::new(), BTreeSet::new());
    let no_policy = Policy::default();
    // The newest run's order, tolerances and scales are the ones that its reader knows.
    for run in runs.iter().rev() {
        for cell in &run.manifest.cells {
            let key = (&cell.id, &cell.workload);
            let ruled = rules(run, cell).iter().filter(|rule| rule.role != Role::Informs);
            for rule in ruled.chain(&asked).filter(|rule| seen.insert((key, &rule.metric.name))) {
                series.push(gather(
                    &appearances[&key],
                    cell,
                    rule.clone(),
                    run.policies.get(&cell.id).unwrap_or(&no_policy),
                ));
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

fn describe(run: &Night) -> Run {
    let manifest = &run.manifest;
    // A missed objective is a slow run, which is just what a history must show.
    let state = |flaw: &Flaw| match flaw {
        Flaw::Unfinished(why) => Some((State::Unfinished, Some(why.clone()))),
        Flaw::Failed { .. } => Some((State::Failed, Some(flaw.to_string()))),
        _ => None,
    };
    let (state, reason) = run.flaws.iter().find_map(state).unwrap_or((State::Measured, None));
    Run {
        path: run.path.display().to_string(),
        date: manifest.started,
        commit: manifest.commit.clone(),
        run_url: manifest.run_url.clone(),
        state,
        reason,
    }
}

fn appearances(runs: &[Night]) -> BTreeMap<(&String, &Identity), Vec<Appearance<'_>>> {
    let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, run) in runs.iter().enumerate() {
        let mut by_cell = run.manifest.measurements_by_cell();
        let failed = run.flaws.iter().filter_map(|flaw| {
            if let Flaw::Failed { cell, .. } = flaw { Some(cell) } else { None }
        });
        let failed = BTreeSet::from_iter(failed);
        for cell in &run.manifest.cells {
            let mut taken = by_cell.remove(cell.id.as_str()).unwrap_or_default();
            taken.retain(|taken| taken.purpose != Purpose::Base);
            let appearance =
                Appearance { index, run, has_failed: failed.contains(&cell.id), taken };
            all.entry((&cell.id, &cell.workload)).or_default().push(appearance);
        }
    }
    all
}

fn rules<'a>(run: &'a Night, cell: &CellInfo) -> &'a [Rule] {
    run.policies.get(&cell.id).map_or(&[], |policy| &policy.rules)
}

fn gather(
    appearances: &[Appearance],
    cell: &CellInfo,
    Rule { metric, role }: Rule,
    policy: &Policy,
) -> Series {
    let points = appearances.iter().filter_map(|appearance| {
        let (state, value) = reading(appearance, &metric, policy)?;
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
fn reading(
    appearance: &Appearance,
    metric: &Metric,
    policy: &Policy,
) -> Option<(State, Option<f64>)> {
    let Appearance { run, has_failed, taken, .. } = appearance;
    if run.manifest.progress != Progress::Finished {
        return Some((State::Unfinished, None));
    }
    if *has_failed {
        return Some((State::Failed, None));
    }
    let sound = taken.iter().filter(|taken| taken.distortion.is_none());
    let values = Sample::new(sound.filter_map(|taken| policy.value_of(metric, &taken.values)))?;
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
