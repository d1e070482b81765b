//! The report as JUnit XML: a test case for each cell, and one for what ails the run as a whole.

use anyhow::Result;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::rows::{self, HEADINGS, Row};
use super::{CellReport, Combined, Report, why_left_out, wording};
use crate::console::{one_line, printable, table};
use crate::verdict::Verdict;

/// A cell's name ends in its load, so none is called this.
const WHOLE_RUN: &str = "the run as a whole";
const MAX_PROBLEMS: usize = 20;

pub fn junit(report: &Report) -> Result<String> {
    document([of_suite(report)])
}

/// A test suite for each, after one for what ails the whole and for those that were left out.
pub fn junit_of_several(combined: &Combined) -> Result<String> {
    let mut whole = TestSuite::new(line(&combined.title().replace('`', "")));
    whole.add_property(("verdict", combined.verdict.to_string().as_str()));
    whole.set_system_out(lines([vec![combined.headline()], combined.caveats()].concat()));
    let fault = combined.faults.first();
    let faults = fault.map(|it| case(WHOLE_RUN, Verdict::Failed, it, combined.faults.clone()));
    let left_out = combined.left_out.iter().map(|it| {
        let mut status = TestCaseStatus::skipped();
        status.set_message(format!("left out, {}", why_left_out(it.reason)));
        TestCase::new(line(&it.suite), status)
    });
    for mut case in faults.into_iter().chain(left_out) {
        case.set_classname("perf-gate");
        whole.add_test_case(case);
    }
    let whole = Some(whole).filter(|whole| !whole.test_cases.is_empty());
    document(whole.into_iter().chain(combined.suites.iter().map(of_suite)))
}

fn document(suites: impl IntoIterator<Item = TestSuite>) -> Result<String> {
    let mut xml = quick_junit::Report::new("perf-gate");
    xml.add_test_suites(suites);
    Ok(xml.to_string()?)
}

fn of_suite(report: &Report) -> TestSuite {
    let simulated = if report.simulated { " (simulated)" } else { "" };
    let mut suite =
        TestSuite::new(line(&format!("{} on {}{simulated}", report.suite, report.hardware)));
    suite.add_property(("verdict", report.verdict.to_string().as_str()));
    for (label, fact) in wording::facts(report) {
        suite.add_property((label, line(&fact.replace('`', "")).as_str()));
    }
    suite.set_system_out(lines(summary(report)));
    let classname = line(&format!("perf-gate.{}.{}", report.suite, report.hardware));
    let cells = report.cells.iter().map(|cell| of_cell(report, cell));
    for mut case in of_run(report).into_iter().chain(cells) {
        case.set_classname(&classname);
        suite.add_test_case(case);
    }
    suite
}

fn summary(report: &Report) -> Vec<String> {
    let mut summary = vec![format!("{}: {}", report.verdict, wording::headline(report))];
    summary.extend(report.error.clone());
    summary.extend(wording::caveats(report));
    if let Some(step) = &report.next_step {
        summary.push(format!("Next: {}", step.text));
        summary.extend(step.command.clone());
    }
    summary.extend(report.simulated.then(|| wording::SIMULATED.to_owned()));
    summary.extend(report.notes.clone());
    summary
}

/// Present whenever the cells alone would not tell the run's verdict.
fn of_run(report: &Report) -> Option<TestCase> {
    let is_told = report.cells.iter().any(|cell| cell.outcome.verdict == report.verdict);
    let reason = match (&report.error, report.faults.first()) {
        (Some(error), _) => error.lines().next().unwrap_or_default().to_owned(),
        (None, Some(fault)) => fault.clone(),
        (None, None) if is_told => return None,
        (None, None) => wording::headline(report),
    };
    Some(case(WHOLE_RUN, report.verdict, &reason, summary(report)))
}

fn of_cell(report: &Report, cell: &CellReport) -> TestCase {
    let problems = wording::problems(cell);
    let reason = problems.first().cloned().unwrap_or_default();
    let mut details: Vec<String> = problems.into_iter().take(MAX_PROBLEMS).collect();
    let shown = rows::of_cell(cell).filter(Row::is_chief);
    let columns = |row: Row| [&[row.finding.metric.name.clone()][..], &row.figures()].concat();
    let shown: Vec<Vec<String>> = shown.map(columns).collect();
    details.extend((!shown.is_empty()).then(|| table(&HEADINGS[1..], shown, 1..6)));
    details.extend(wording::stages(cell));
    details.push(wording::evidence(cell));
    details.extend(cell.reproduce.iter().map(|command| format!("reproduce: {command}")));
    details.extend(report.simulated.then(|| wording::SIMULATED.to_owned()));
    case(&cell.outcome.id, cell.outcome.verdict, &reason, details)
}

fn case(name: &str, verdict: Verdict, reason: &str, details: Vec<String>) -> TestCase {
    let mut status = match verdict {
        Verdict::Pass => {
            let mut case = TestCase::new(line(name), TestCaseStatus::success());
            case.set_system_out(lines(details));
            return case;
        }
        Verdict::NoBaseline | Verdict::Inconclusive => TestCaseStatus::skipped(),
        Verdict::Regressed | Verdict::Failed => {
            TestCaseStatus::non_success(NonSuccessKind::Failure)
        }
        Verdict::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_type(verdict.to_string());
    status.set_message(line(&format!("{verdict}: {reason}")));
    status.set_description(lines(details));
    TestCase::new(line(name), status)
}

fn line(text: &str) -> String {
    lines(vec![one_line(text)])
}

/// XML has no way to spell the two non-characters, and the serializer lets them through.
fn lines(lines: Vec<String>) -> String {
    let clean = |line: &String| printable(line).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    lines.iter().map(clean).collect::<Vec<_>>().join("\n")
}
