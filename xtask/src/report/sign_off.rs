//! The record of a release decision, as stored in `sign-off.json`, and its renderers.

use jiff::Timestamp;
use serde::Serialize;

use super::markdown::escape::{code, prose};
use super::{Report, figures, wording};
use crate::console::{one_line, table};
use crate::verdict::Verdict;

#[derive(Debug, Serialize)]
pub struct SignOff {
    pub decision: Decision,
    /// The gravest among the entries, which gives the exit status.
    pub verdict: Verdict,
    pub version: String,
    pub commit: Option<String>,
    pub decided: Timestamp,
    pub tool_version: String,
    pub config: Digest,
    /// Those that concern the runs together.
    pub refusals: Vec<String>,
    /// What does not refuse the release, but weakens an approval.
    pub notes: Vec<String>,
    pub entries: Vec<Entry>,
    /// The baselines written.
    pub promoted: Vec<Digest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Decision {
    Approved,
    Refused,
}

/// One suite on one hardware.
#[derive(Debug, Serialize)]
pub struct Entry {
    pub suite: String,
    pub hardware: String,
    /// Why its run cannot stand for the release, whatever its verdict.
    pub refusals: Vec<String>,
    pub notes: Vec<String>,
    /// The manifests and the baseline that the report rests on.
    pub judged: Vec<Digest>,
    pub report: Option<Report>,
}

#[derive(Debug, Serialize)]
pub struct Digest {
    pub path: String,
    pub sha256: String,
}

impl Entry {
    /// A stored error is a missing result: deciding again would not mend it.
    pub fn verdict(&self) -> Verdict {
        let report = self.report.as_ref().filter(|_| self.refusals.is_empty());
        report.map_or(Verdict::Failed, |report| report.verdict.min(Verdict::Failed))
    }

    fn summary(&self) -> Vec<String> {
        let baseline = self.report.as_ref().and_then(|report| report.baseline.as_ref());
        let baseline = baseline.map_or("none".to_owned(), |baseline| baseline.version.clone());
        vec![self.suite.clone(), self.hardware.clone(), baseline, self.verdict().to_string()]
    }

    /// Every reason to refuse it.
    fn reasons(&self) -> Vec<String> {
        let mut reasons = self.refusals.clone();
        if let Some(report) = self.report.as_ref().filter(|report| report.verdict != Verdict::Pass)
        {
            reasons.push(wording::headline(report));
            reasons.extend(
                report.error.iter().filter_map(|error| error.lines().next()).map(figures::name),
            );
            reasons.extend(report.faults.iter().cloned());
            for cell in report.troubled_cells() {
                let id = figures::name(&cell.outcome.id);
                reasons.extend(
                    wording::problems(cell).iter().map(|problem| format!("{id}: {problem}")),
                );
            }
            reasons.extend(without_baseline(report));
        }
        reasons
    }

    /// The report's own too, since a dropped cell or an old baseline is no reason to refuse.
    fn notes(&self) -> Vec<String> {
        let of_report = self.report.iter().flat_map(|report| &report.notes);
        self.notes.iter().chain(of_report).cloned().collect()
    }

    fn waivers(&self) -> Vec<String> {
        self.report.iter().flat_map(|report| &report.waivers).map(wording::waiver).collect()
    }
}

fn without_baseline(report: &Report) -> Option<String> {
    let cells = report.cells.iter().filter(|cell| cell.outcome.verdict == Verdict::NoBaseline);
    let names: Vec<String> = cells.map(|cell| figures::name(&cell.outcome.id)).collect();
    (report.baseline.is_some() && !names.is_empty())
        .then(|| format!("The baseline has nothing to compare {} with.", names.join(", ")))
}

const HEADINGS: [&str; 4] = ["Suite", "Hardware", "Baseline", "Verdict"];

pub fn terminal(record: &SignOff) -> String {
    let mut sections = vec![table(&HEADINGS, record.entries.iter().map(Entry::summary), 0..0)];
    for (title, lines) in lists(record) {
        sections.push(
            lines
                .iter()
                .fold(title.to_owned(), |text, line| format!("{text}\n  {}", one_line(line))),
        );
    }
    sections.push(format!("Sign-off: {}", conclusion(record)));
    sections.join("\n\n")
}

pub fn markdown(record: &SignOff) -> String {
    let row = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut rows = vec![row(HEADINGS.map(String::from).to_vec()), "|---|---|---|---|".to_owned()];
    rows.extend(
        record
            .entries
            .iter()
            .map(|entry| row(entry.summary().iter().map(|cell| code(cell)).collect())),
    );
    let decided = format!(
        "Decided at {} by perf-gate {}.",
        record.decided.strftime("%F %R UTC"),
        record.tool_version
    );
    let mut sections =
        vec![format!("# Sign-off: {}", prose(&conclusion(record))), decided, rows.join("\n")];
    for (title, lines) in lists(record) {
        let items: Vec<String> = lines.iter().map(|line| format!("- {}", prose(line))).collect();
        sections.push(format!("## {title}\n\n{}", items.join("\n")));
    }
    sections.push("## Results".to_owned());
    let reports = record.entries.iter().filter_map(|entry| entry.report.as_ref());
    sections
        .extend(reports.map(|report| super::markdown(report, usize::MAX).trim_end().to_owned()));
    let judged =
        [&record.config].into_iter().chain(record.entries.iter().flat_map(|entry| &entry.judged));
    let sums: Vec<String> =
        judged.map(|file| format!("{}  {}", file.sha256, one_line(&file.path))).collect();
    let sums = super::markdown::escape::fenced("text", &sums.join("\n"), usize::MAX);
    sections.push(format!(
        "## What was judged\n\nSHA-256, in the form that `sha256sum --check` reads.\n\n{sums}"
    ));
    sections.join("\n\n") + "\n"
}

pub fn conclusion(record: &SignOff) -> String {
    let decision = if record.decision == Decision::Approved { "approved" } else { "refused" };
    let commit = record.commit.as_deref().map(super::figures::short_commit);
    let commit =
        commit.map_or(String::new(), |commit| format!(", at commit {}", figures::name(&commit)));
    format!("{} is {decision}{commit}", record.version)
}

/// The titled lists that are not empty.
pub fn lists(record: &SignOff) -> Vec<(&'static str, Vec<String>)> {
    let of_entries = |lines: fn(&Entry) -> Vec<String>| -> Vec<String> {
        let labelled = |entry: &Entry| {
            let label =
                format!("{} on {}", figures::name(&entry.suite), figures::name(&entry.hardware));
            lines(entry).into_iter().map(move |line| format!("{label}: {line}"))
        };
        record.entries.iter().flat_map(labelled).collect()
    };
    let lists = [
        ("Why it is refused", [record.refusals.clone(), of_entries(Entry::reasons)].concat()),
        ("Waivers", of_entries(Entry::waivers)),
        ("Notes", [record.notes.clone(), of_entries(Entry::notes)].concat()),
        (
            "Baselines written, to be committed",
            record.promoted.iter().map(|file| figures::name(&file.path)).collect(),
        ),
    ];
    lists.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
}
