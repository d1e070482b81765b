//! Several suites as one comment: those that need attention in full, and a row for each of the rest.

use super::escape::{code, prose, table_row};
use super::{all_results, facts, findings, fit, fold, heading, icon, join, key, lead, sentences};
use crate::report::figures::count;
use crate::report::{Combined, Report, wording};
use crate::verdict::Verdict;

/// A suite's row is kept longer than the rows of its cells.
const SUITES_A_ROW: usize = 20;
const LEAST_SUITES: usize = 50;

/// At most `limit` bytes.
pub fn markdown_of_several(combined: &Combined, limit: usize) -> String {
    fit(1000, limit, |room| render(combined, room))
}

fn render(combined: &Combined, room: usize) -> String {
    let featured = combined.featured();
    let (passed, others): (Vec<&Report>, Vec<&Report>) =
        combined.suites[featured.len()..].iter().partition(|it| it.verdict == Verdict::Pass);
    let (notes, most) = (combined.all_notes(), (room * SUITES_A_ROW).max(LEAST_SUITES));
    let folded =
        |title: String, body: String| join((!body.is_empty()).then(|| fold(&title, &body, false)));
    let more = if featured.is_empty() || others.is_empty() { "" } else { "#### Also not passed" };
    join([
        heading(combined.verdict, &prose(&combined.title())),
        prose(&combined.headline()),
        super::simulated(combined.is_all_simulated()),
        sentences(&combined.caveats(), most),
        join(featured.iter().map(|report| in_full(report, room))),
        more.to_owned(),
        table(combined, &others, most),
        folded(format!("{} passed", count(passed.len(), "suite")), table(combined, &passed, most)),
        folded(count(notes.len(), "note"), sentences(&notes, room)),
        key(featured),
        facts(vec![("Measured", combined.measured())], combined.run_url.as_deref()),
    ]) + "\n"
}

fn in_full(report: &Report, room: usize) -> String {
    let Report { verdict, suite, hardware, .. } = report;
    let simulated = if report.simulated { " (simulated)" } else { "" };
    join([
        format!(
            "#### {} {} on {}: **{verdict}**{simulated}",
            icon(*verdict),
            code(suite),
            code(hardware)
        ),
        lead(report, room),
        findings(report, room),
        all_results(report, room),
        facts(wording::facts(report), None),
    ])
}

fn table(combined: &Combined, suites: &[&Report], most: usize) -> String {
    let row = |report: &&Report| {
        let verdict = format!("{} {}", icon(report.verdict), report.verdict);
        table_row([code(&report.suite), verdict, prose(&combined.result(report))])
    };
    let head = ["| Suite | Verdict | Result |\n|---|---|---|".to_owned()];
    let rest = suites.len().saturating_sub(most);
    let rest =
        (rest > 0).then(|| format!("\n… and {} in `verdict.json`.", count(rest, "more suite")));
    let lines = head.into_iter().chain(suites.iter().take(most).map(row)).chain(rest);
    if suites.is_empty() { String::new() } else { Vec::from_iter(lines).join("\n") }
}
