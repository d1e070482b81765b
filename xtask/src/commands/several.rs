//! Measuring several suites in turn, for `run` and `baseline record`. Whatever stops one suite is
//! that suite's `error`, and the others go on.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::config::Plan;
use crate::interrupt::{self, Budget, CannotMeasure};
use crate::judge::ReadyRun;
use crate::project::Project;
use crate::record::{Roster, RosterEntry, RunFolder};
use crate::report::{self, Combined, Report, figures};
use crate::runs::Criteria;
use crate::session::{RunOptions, resume};
use crate::suites::{self, Request, Share};
use crate::{console, files, output, secrets};

struct Tour {
    folder: RunFolder,
    roster: Roster,
    /// By suite, of those that have ended.
    reports: BTreeMap<String, Report>,
}

/// `measure` saves a suite in the folder that its options name. Returns where the whole is saved.
pub fn each_suite(
    project: &Project,
    request: &Request,
    mut measure: impl FnMut(&RunOptions, Plan) -> Result<Report>,
) -> Result<(Combined, PathBuf)> {
    interrupt::listen()?;
    let budget = Budget::from_now(request.options.budget);
    request.options.check()?;
    let (roster, shares) = suites::draw_up(project, request)?;
    let mut tour = Tour::open(project, request.options, roster)?;
    let planned = tour.plan(project, shares);
    let usual = |share: &Share| {
        Some(share.forecast(request.against.is_some()).filter(|it| it.untimed == 0)?.usual_s)
    };
    let times = Vec::from_iter(planned.iter().map(|(share, _)| usual(share)));
    for (place, (Share { suite, options, .. }, plan)) in planned.into_iter().enumerate() {
        tour.save()?;
        if interrupt::check().is_err() {
            break;
        }
        let left = figures::time_left(times[place..].iter().copied().sum());
        console::tell(&format!(
            "\nSuite {} of {}: {}, {left} in all",
            place + 1,
            times.len(),
            suite.name
        ));
        let (out, budget) =
            (tour.folder.of_suite(&suite.name), options.budget.map(|_| budget.left()));
        match measure(&RunOptions { out: Some(out), budget, ..options }, plan) {
            Ok(report) => tour.keep(report),
            // Trying again would not help, and the run is to stay as it was.
            Err(error) if error.is::<resume::Refused>() => {
                return tour.folder.withdraw_conclusions().and(Err(error));
            }
            Err(error) => tour.give_up(&suite.name, &error),
        }
    }
    let combined = tour.save()?;
    if tour.folder.has_measurements() {
        tour.folder.drop_earlier();
    }
    Ok((combined, files::near(tour.folder.path())))
}

impl Tour {
    fn open(project: &Project, options: &RunOptions, mut roster: Roster) -> Result<Self> {
        let out = options.out.clone().unwrap_or_else(|| project.default_out("suites"));
        let folder = RunFolder::claim(&out).context(CannotMeasure)?;
        match options.resume.then(|| resume::earlier_roster(&out, &roster)).transpose()?.flatten() {
            Some(earlier) => roster.started = earlier.started,
            None => folder.begin_suites(&roster).context(CannotMeasure)?,
        }
        Ok(Self { folder, roster, reports: BTreeMap::new() })
    }

    /// All of them first, so that every mistake is known before a model loads.
    fn plan(&mut self, project: &Project, shares: Vec<Share>) -> Vec<(Share, Plan)> {
        let planned = |share: Share| match share.options.plan(project) {
            Ok(plan) => Some((share, plan)),
            Err(error) => {
                self.give_up(&share.suite.name, &error);
                None
            }
        };
        shares.into_iter().filter_map(planned).collect()
    }

    fn keep(&mut self, report: Report) {
        let Report { suite, verdict, .. } = &report;
        let simulated = if report.simulated { " (simulated)" } else { "" };
        console::tell(&format!("{suite}: {verdict}{simulated}. {}", report::headline(&report)));
        self.reports.insert(suite.clone(), report);
    }

    fn give_up(&mut self, name: &str, error: &anyhow::Error) {
        let message = secrets::redact(&format!("{error:#}"));
        console::tell(&format!("error: {name}: {message}"));
        let mut suites = self.roster.suites.iter_mut();
        suites
            .find(|suite| suite.name == name)
            .into_iter()
            .for_each(|it| it.error = Some(message.clone()));
    }

    /// A suite that has not ended is an `error`, so that a killed gate leaves no doubt.
    fn save(&self) -> Result<Combined> {
        let report = |suite: &RosterEntry| {
            let stand_in =
                || ReadyRun::new(&self.roster.stand_in(suite), &Criteria::default()).report();
            self.reports.get(&suite.name).cloned().unwrap_or_else(stand_in)
        };
        let reports = self.roster.own_suites().map(report).collect();
        let combined = Combined::new(&self.roster, reports, Vec::new());
        self.folder.save_roster(&self.roster).context(CannotMeasure)?;
        output::save_several(&self.folder, &combined).context(CannotMeasure)?;
        Ok(combined)
    }
}
