//! A verdict or a release decision, put in the terms that a CI job shows.

use std::path::Path;

use crate::files;
use crate::publish::job::{self, Annotation, Announcement, SUMMARY_LIMIT};
use crate::publish::{self, State};
use crate::report::sign_off::{self, Decision, SignOff};
use crate::report::{self, CellReport, Combined, Judged, Report};
use crate::verdict::Verdict;

pub fn verdict(judged: &Judged, folder: &Path) {
    let annotations = match judged {
        Judged::One(report) => annotations(report),
        Judged::Several(combined) => annotations_of_several(combined),
    };
    job::announce(&Announcement { annotations, ..summary(judged, folder) });
}

/// Without annotations: the job that judged the run has made those.
pub fn stored_verdict(judged: &Judged, folder: &Path) {
    job::announce(&summary(judged, folder));
}

pub fn decision(record: &SignOff, folder: &Path) {
    let (state, word) = match record.decision {
        Decision::Approved => (State::Success, "approved"),
        Decision::Refused => (State::Failure, "refused"),
    };
    let annotation = |message| Annotation { state, title: "perf-gate sign-off".into(), message };
    let details = sign_off::lists(record).into_iter().flat_map(|(_, lines)| lines);
    let messages = [sign_off::conclusion(record)].into_iter().chain(details);
    job::announce(&Announcement {
        subject: Some("sign-off".to_owned()),
        state,
        markdown: sign_off::markdown(record),
        annotations: messages.map(annotation).collect(),
        outputs: vec![
            ("decision", word.to_owned()),
            ("verdict", record.verdict.to_string()),
            ("folder", whole(folder)),
        ],
    });
}

pub fn state(verdict: Verdict) -> State {
    match verdict {
        Verdict::Pass => State::Success,
        Verdict::NoBaseline | Verdict::Inconclusive => State::Undecided,
        Verdict::Regressed | Verdict::Failed => State::Failure,
        Verdict::Error => State::Error,
    }
}

fn summary(judged: &Judged, folder: &Path) -> Announcement {
    let (subject, hardware, shard, markdown) = match judged {
        Judged::One(it) => {
            (it.suite.clone(), &it.hardware, &it.shard, report::markdown(it, SUMMARY_LIMIT))
        }
        Judged::Several(it) => {
            (it.subject(), &it.hardware, &it.shard, report::markdown_of_several(it, SUMMARY_LIMIT))
        }
    };
    let mut outputs = vec![("verdict", judged.verdict().to_string()), ("folder", whole(folder))];
    // Workflows paste outputs into scripts, so a stored name must be a plain one to be among them.
    let suite = matches!(judged, Judged::One(_)).then(|| ("suite", subject.clone()));
    let names = suite.into_iter().chain([("hardware", hardware.clone())]);
    outputs.extend(names.filter(|(_, name)| files::check_folder_name(name).is_ok()));
    Announcement {
        subject: shard.is_none().then(|| publish::key(&subject, hardware)),
        state: state(judged.verdict()),
        markdown,
        annotations: Vec::new(),
        outputs,
    }
}

/// A job shows only a few, so each suite gets no more than its lead.
fn annotations_of_several(combined: &Combined) -> Vec<Annotation> {
    let simulated = if combined.simulated { " (simulated)" } else { "" };
    let lead = Annotation {
        state: state(combined.verdict),
        title: format!(
            "perf-gate {} for {}{simulated}",
            combined.verdict,
            combined.title().replace('`', "")
        ),
        message: [vec![combined.headline()], combined.caveats()].concat().join("\n"),
    };
    let troubled = combined.suites.iter().filter(|report| report.verdict != Verdict::Pass);
    [lead].into_iter().chain(troubled.flat_map(|it| annotations(it).into_iter().take(1))).collect()
}

fn annotations(report: &Report) -> Vec<Annotation> {
    let simulated = if report.simulated { " (simulated)" } else { "" };
    let shard = report.shard.as_ref().map_or(String::new(), |shard| format!(" in shard {shard}"));
    let run = format!("{} on {}{simulated}{shard}", report.suite, report.hardware);
    let mut lines = vec![report::headline(report)];
    lines.extend(report.error.iter().filter_map(|error| error.lines().next()).map(str::to_owned));
    lines.extend(report::caveats(report));
    lines.extend(report.next_step.iter().map(|step| step.text.clone()));
    let lead = Annotation {
        state: state(report.verdict),
        title: format!("perf-gate {} for {run}", report.verdict),
        message: lines.join("\n"),
    };
    let of_cell = |cell: &CellReport| Annotation {
        state: state(cell.outcome.verdict),
        title: format!("{} {} for {run}", cell.outcome.id, cell.outcome.verdict),
        message: report::problems(cell).join("\n"),
    };
    // When nothing could be measured, each cell would only repeat that.
    let cells = report.troubled_cells().into_iter().filter(|_| report.error.is_none());
    [lead].into_iter().chain(cells.map(of_cell)).collect()
}

fn whole(folder: &Path) -> String {
    std::path::absolute(folder).as_deref().unwrap_or(folder).display().to_string()
}
