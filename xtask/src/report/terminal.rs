//! The report for a terminal or a CI log. The verdict comes last, where the eye lands.

use super::rows::{self, HEADINGS, Row};
use super::{Combined, Report, explanation, wording};
use crate::config::Role;
use crate::console::{one_line, table};
use crate::verdict::Verdict;

pub fn terminal(report: &Report) -> String {
    let sections = [
        heading(report),
        results(report),
        super::key::lines(std::slice::from_ref(report))
            .iter()
            .map(|line| format!("  {line}"))
            .collect::<Vec<_>>()
            .join("\n"),
        references(report),
        setup(report),
        problems(report),
        explanation::profile(report)
            .iter()
            .map(|line| one_line(line))
            .collect::<Vec<_>>()
            .join("\n"),
        report.notes.iter().map(|note| format!("Note: {note}")).collect::<Vec<_>>().join("\n"),
        wording::caveats(report)
            .iter()
            .map(|caveat| one_line(caveat))
            .collect::<Vec<_>>()
            .join("\n"),
        conclusion(report),
    ];
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// The suite that most needs attention is the last before the table of all.
pub fn terminal_of_several(combined: &Combined) -> String {
    let row = |it: &Report| vec![it.suite.clone(), it.verdict.to_string(), combined.result(it)];
    let rows = combined.suites.iter().rev().map(row);
    let notes = combined.all_notes().into_iter().map(|note| format!("Note: {note}"));
    let simulated = if combined.simulated { " (simulated)" } else { "" };
    let mut sections = Vec::from_iter(combined.featured().iter().rev().map(terminal));
    sections.extend([
        format!("perf-gate: {}", combined.measured().replace('`', "")),
        if combined.suites.is_empty() {
            String::new()
        } else {
            table(&["Suite", "Verdict", "Result"], rows, 0..0)
        },
        Vec::from_iter(notes.chain(combined.caveats()).map(|line| one_line(&line))).join("\n"),
        format!("Verdict: {}{simulated}. {}", combined.verdict, combined.headline()),
    ]);
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

fn heading(report: &Report) -> String {
    let mut lines = vec![format!("perf-gate: {}", report.suite)];
    let fact = |(label, text): (&str, String)| format!("  {label:<11} {}", text.replace('`', ""));
    lines.extend(wording::facts(report).into_iter().map(fact));
    lines.extend(report.simulated.then(|| fact(("Simulated", wording::SIMULATED.to_owned()))));
    lines.join("\n")
}

/// The gated metrics and whatever else is notable; `report.md` has the rest.
fn results(report: &Report) -> String {
    let mut lines = Vec::new();
    for cell in &report.cells {
        let shown = rows::of_cell(cell).filter(Row::is_chief);
        for (index, row) in shown.enumerate() {
            let id = if index == 0 { row.cell.id.clone() } else { String::new() };
            let mut line =
                [[id, row.finding.metric.name.clone()].as_slice(), &row.figures()].concat();
            if let Some(result) = line.last_mut().filter(|_| row.blocks()) {
                *result = result.to_uppercase();
            }
            lines.push(line);
        }
    }
    if lines.is_empty() { String::new() } else { table(&HEADINGS, lines, 2..7) }
}

/// Those of gated metrics; `report.md` has the rest.
fn references(report: &Report) -> String {
    let mut lines = Vec::new();
    for cell in &report.cells {
        for figure in &cell.explanation.references {
            let metric = &figure.reference.metric.name;
            let is_gated =
                |row: Row| row.finding.metric.name == *metric && row.finding.role != Role::Informs;
            if rows::of_cell(cell).any(is_gated) {
                let names = [cell.outcome.id.clone(), metric.clone()];
                lines.push([names.as_slice(), &explanation::reference(report, figure)].concat());
            }
        }
    }
    if lines.is_empty() {
        String::new()
    } else {
        table(&explanation::REFERENCE_HEADINGS, lines, 2..4)
    }
}

fn setup(report: &Report) -> String {
    let mut lines: Vec<String> =
        report.setup_changes.iter().map(|change| format!("Changed: {change}")).collect();
    if let Some(diff) = &report.stage_config_diff {
        lines.push("Changed: the stage config".to_owned());
        lines.extend(diff.lines().map(|line| format!("  {line}")));
    }
    lines.join("\n")
}

fn problems(report: &Report) -> String {
    let mut lines = Vec::new();
    for cell in report.troubled_cells() {
        let outcome = &cell.outcome;
        lines.push(format!(
            "{}: {} ({})",
            one_line(&outcome.id),
            outcome.verdict,
            wording::evidence(cell)
        ));
        let details = [wording::problems(cell), wording::stages(cell)].concat();
        lines.extend(details.iter().map(|detail| format!("  {}", one_line(detail))));
    }
    let checks = report.cells.iter().flat_map(|cell| &cell.outcome.objectives);
    let (met, all) = (checks.clone().filter(|check| check.met).count(), checks.count());
    lines.extend(
        (all > 0 && report.verdict != Verdict::Error)
            .then(|| format!("Objectives met: {met} of {all}")),
    );
    lines.join("\n")
}

fn conclusion(report: &Report) -> String {
    let simulated = if report.simulated { " (simulated)" } else { "" };
    let mut lines =
        vec![format!("Verdict: {}{simulated}. {}", report.verdict, wording::headline(report))];
    lines.extend(
        report.error.iter().flat_map(|error| error.lines()).map(|line| format!("  {line}")),
    );
    if let Some(step) = &report.next_step {
        lines.push(format!("Next: {}", step.text));
        lines.extend(step.command.iter().map(|command| format!("  {command}")));
    }
    lines.join("\n")
}
