//! The report as a pull request comment: the verdict and next step first, the rest folded.

pub mod escape;
mod explanation;
mod several;

use escape::{code, fenced, prose, table_row};

use super::figures::count;
use super::rows::{self, HEADINGS, Row};
use super::{CellReport, Report, wording};
use crate::verdict::Verdict;

pub use several::markdown_of_several;

/// More than this above the fold hides the verdict instead of explaining it.
const OPEN_ROWS: usize = 25;
const OPEN_CELLS: usize = 10;
const FAILURES_A_CELL: usize = 5;

/// At most `limit` bytes. Whole rows are dropped to fit, the least grave first.
pub fn markdown(report: &Report, limit: usize) -> String {
    let rows = report.cells.iter().map(|cell| cell.outcome.findings.len()).sum::<usize>();
    fit(rows.max(1000), limit, |room| render(report, room))
}

fn fit(mut room: usize, limit: usize, render: impl Fn(usize) -> String) -> String {
    loop {
        let text = render(room);
        if text.len() <= limit || room == 0 {
            return text;
        }
        room = room * 3 / 4;
    }
}

/// No list gets more than `room` entries.
fn render(report: &Report, room: usize) -> String {
    let subject = format!("{} on {}", code(&report.suite), code(&report.hardware));
    join([
        heading(report.verdict, &subject),
        lead(report, room),
        simulated(report.simulated),
        findings(report, room),
        key(std::slice::from_ref(report)),
        all_results(report, room),
        explanation::stages(report, room),
        explanation::references(report, room),
        facts(wording::facts(report), report.run_url.as_deref()),
    ]) + "\n"
}

fn join(sections: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(sections.into_iter().filter(|section| !section.is_empty())).join("\n\n")
}

fn icon(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pass => "✅",
        Verdict::NoBaseline | Verdict::Inconclusive => "⚠️",
        Verdict::Regressed | Verdict::Failed => "❌",
        Verdict::Error => "🛑",
    }
}

fn heading(verdict: Verdict, subject: &str) -> String {
    format!("### {} perf-gate: **{verdict}** · {subject}", icon(verdict))
}

fn lead(report: &Report, room: usize) -> String {
    let mut parts = vec![prose(&wording::headline(report))];
    if let Some(step) = &report.next_step {
        parts.push(format!("**Next:** {}", prose(&step.text)));
        parts.extend(step.command.iter().map(|command| fenced("sh", command, 1)));
    }
    parts.extend(report.error.iter().map(|error| fenced("text", error, room.max(1))));
    join(parts)
}

fn simulated(is_simulated: bool) -> String {
    join(is_simulated.then(|| format!("> **Simulated.** {}", wording::SIMULATED)))
}

/// All that stands above the fold.
fn findings(report: &Report, room: usize) -> String {
    join([
        sentences(&wording::caveats(report), room),
        changes(report, room.min(OPEN_ROWS)),
        problems(report, room.min(OPEN_CELLS)),
        sentences(&super::explanation::profile(report), room),
        setup(report, room),
        sentences(&report.notes, room),
    ])
}

fn sentences(all: &[String], room: usize) -> String {
    list(all.iter().map(|sentence| prose(sentence)), room)
}

fn changes(report: &Report, room: usize) -> String {
    let notable = rows::notable(report);
    if notable.is_empty() { String::new() } else { table(&notable, room) }
}

fn problems(report: &Report, room: usize) -> String {
    let entry = |cell: &&CellReport| {
        let outcome = &cell.outcome;
        let head = format!(
            "{} **{}** ({})",
            code(&outcome.id),
            outcome.verdict,
            prose(&wording::evidence(cell))
        );
        let problems = wording::problems(cell).into_iter().map(|problem| prose(&problem));
        let reproduce =
            cell.reproduce.iter().map(|command| format!("reproduce: {}", code(command)));
        let further: Vec<String> =
            wording::stages(cell).iter().map(|line| prose(line)).chain(reproduce).collect();
        let details = list(problems, FAILURES_A_CELL) + "\n" + &list(further.into_iter(), 4);
        details.trim().lines().fold(head, |entry, line| format!("{entry}\n  {line}"))
    };
    list(report.troubled_cells().iter().map(entry), room)
}

fn setup(report: &Report, room: usize) -> String {
    let mut parts =
        vec![list(report.setup_changes.iter().map(|c| format!("Changed: {}", prose(c))), room)];
    if let Some(diff) = &report.stage_config_diff {
        let reference = if report.base.is_some() { "base build" } else { "baseline" };
        let title = format!("The stage config differs from the {reference}'s");
        parts.push(fold(&title, &fenced("diff", diff, room), report.verdict != Verdict::Pass));
    }
    parts.join("\n\n").trim().to_owned()
}

fn key(reports: &[Report]) -> String {
    let lines = super::key::lines(reports);
    if lines.is_empty() {
        String::new()
    } else {
        fold(
            "What these words mean",
            &list(lines.iter().map(|line| prose(line)), usize::MAX),
            false,
        )
    }
}

fn all_results(report: &Report, room: usize) -> String {
    let mut cells: Vec<&CellReport> =
        report.cells.iter().filter(|c| c.outcome.measurements > 0).collect();
    if cells.is_empty() {
        return String::new();
    }
    cells.sort_by_key(|cell| std::cmp::Reverse(cell.outcome.verdict));
    let rows: Vec<Row> = cells.iter().flat_map(|cell| rows::of_cell(cell)).collect();
    let basis = cells.iter().map(|cell| {
        let objectives = cell.outcome.objectives.iter().map(wording::objective);
        let parts: Vec<String> = [wording::evidence(cell)].into_iter().chain(objectives).collect();
        format!("{}: {}", code(&cell.outcome.id), prose(&parts.join("; ")))
    });
    let body = [table(&rows, room), list(basis, room / 4)].join("\n\n");
    fold(&format!("All results: {}", count(cells.len(), "cell")), &body, false)
}

fn facts(facts: Vec<(&str, String)>, run_url: Option<&str>) -> String {
    let fact = |(label, text): (&str, String)| format!("**{label}:** {}", prose(&text));
    let mut lines: Vec<String> = facts.into_iter().map(fact).collect();
    lines.extend(run_url.and_then(|url| escape::link("CI run", url)));
    format!("<sub>{}</sub>", lines.join("<br>"))
}

fn table(rows: &[Row], room: usize) -> String {
    let mut lines = vec![
        format!("| {} |", HEADINGS.join(" | ")),
        "|---|---|--:|--:|--:|--:|--:|---|".to_owned(),
    ];
    for row in rows.iter().take(room) {
        let emphasis = if row.blocks() { "**" } else { "" };
        let [figures @ .., result] = row.figures().map(|figure| prose(&figure));
        let [cell, metric] = [&row.cell.id, &row.finding.metric.name].map(|name| code(name));
        let cells =
            [&[cell, metric], figures.as_slice(), &[format!("{emphasis}{result}{emphasis}")]]
                .concat();
        lines.push(table_row(cells));
    }
    if rows.len() > room {
        lines.push(format!("\n… and {} in `verdict.json`.", count(rows.len() - room, "more row")));
    }
    lines.join("\n")
}

fn list(entries: impl ExactSizeIterator<Item = String>, room: usize) -> String {
    let more = entries.len().saturating_sub(room);
    let rest = (more > 0).then(|| format!("… and {more} more in `verdict.json`."));
    entries.take(room).chain(rest).map(|entry| format!("- {entry}")).collect::<Vec<_>>().join("\n")
}

fn fold(title: &str, body: &str, open: bool) -> String {
    let open = if open { " open" } else { "" };
    format!("<details{open}>\n<summary>{title}</summary>\n\n{body}\n\n</details>")
}
