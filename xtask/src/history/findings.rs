//! The steps of many series, gathered into the changes that caused them.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::project::{Project, flag};
use crate::report::figures::short_commit;
use crate::report::history::{Change, Effect, Moment, Move, Point, Series, Suite};

/// One series going from one segment to the next.
struct Step<'a> {
    moved: Move,
    /// The step in units of the series' noise.
    clarity: f64,
    last_before: &'a Point,
    /// The most likely first run after it, and the run before that.
    likely: (&'a Point, &'a Point),
    first_after: &'a Point,
}

/// The steps of one change, of which each series has at most one.
struct Group<'a> {
    steps: Vec<Step<'a>>,
    /// Each a cell and a metric.
    series: BTreeSet<(String, String)>,
}

/// Newest first. The clearest step dates a change, and takes in each that may have come with it.
pub fn changes(project: &Project, suite: &Suite) -> Vec<Change> {
    let mut steps: Vec<Step> = suite.series.iter().flat_map(steps).collect();
    steps.sort_by(|a, b| b.clarity.total_cmp(&a.clarity));
    let mut groups: Vec<Group> = Vec::new();
    for step in steps {
        let series = (step.moved.cell.clone(), step.moved.metric.name.clone());
        let span = step.last_before.date..step.first_after.date;
        let fits = |group: &&mut Group| {
            span.contains(&group.steps[0].instant()) && !group.series.contains(&series)
        };
        match groups.iter_mut().find(fits) {
            Some(group) => {
                group.steps.push(step);
                group.series.insert(series);
            }
            None => groups.push(Group { steps: vec![step], series: BTreeSet::from([series]) }),
        }
    }
    let mut changes: Vec<Change> =
        groups.iter().map(|group| change(project, suite, &group.steps)).collect();
    changes.sort_by_key(|change| std::cmp::Reverse(change.date));
    changes
}

fn steps(series: &Series) -> impl Iterator<Item = Step<'_>> {
    series.segments.windows(2).filter_map(move |pair| {
        let (old, new, points) = (&pair[0], &pair[1], &series.points);
        let moved = Move::new(series, old.last_value, new.first_value);
        Some(Step {
            clarity: moved.size() / series.noise?,
            moved,
            last_before: &points[new.surely_after?],
            likely: (&points[old.last_point], &points[new.first_point]),
            first_after: &points[new.surely_by],
        })
    })
}

impl Step<'_> {
    /// Between the runs, so that shards which start at different times still agree on it.
    fn instant(&self) -> Timestamp {
        let (before, after) = (self.likely.0.date, self.likely.1.date);
        before + after.duration_since(before) / 2
    }
}

fn change(project: &Project, suite: &Suite, steps: &[Step]) -> Change {
    let worse = steps.iter().find(|step| step.moved.effect == Effect::Worse);
    let lead = worse.unwrap_or(&steps[0]);
    let moment = |point: &Point| Moment { date: point.date, commit: point.commit.clone() };
    let commits = lead.last_before.commit.as_ref().zip(lead.first_after.commit.as_ref());
    let bisect =
        worse.zip(commits).filter(|(_, (good, bad))| good != bad).map(|(step, (good, bad))| {
            let flags = [
                flag("--case", Some(&step.moved.cell)),
                flag("--metric", Some(&step.moved.metric.name)),
                flag("--good", Some(short_commit(good))),
                flag("--bad", Some(short_commit(bad))),
            ];
            project.command("bisect", &suite.suite, &flags.concat())
        });
    let mut moves: Vec<Move> = steps.iter().map(|step| step.moved.clone()).collect();
    moves.sort_by(|a, b| a.effect.cmp(&b.effect).then(b.size().total_cmp(&a.size())));
    Change {
        date: lead.likely.1.date,
        last_before: moment(lead.last_before),
        first_after: moment(lead.first_after),
        bisect,
        moves,
    }
}
