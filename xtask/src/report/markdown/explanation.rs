//! The folded parts of the comment that only inform: stages, the server's figures, references.

use super::escape::{code, prose, table_row};
use super::{fold, list};
use crate::report::explanation::{self, REFERENCE_HEADINGS};
use crate::report::{CellReport, Report};

pub fn stages(report: &Report, room: usize) -> String {
    let entry = |cell: &CellReport| {
        let lines = [explanation::breakdown(cell), explanation::of_server(cell)].concat();
        let details = lines.iter().map(|line| format!("\n  - {}", prose(line)));
        (!lines.is_empty()).then(|| code(&cell.outcome.id) + &details.collect::<String>())
    };
    let entries: Vec<String> = report.cells.iter().filter_map(entry).collect();
    if entries.is_empty() {
        return String::new();
    }
    fold("Stages and the server's own figures", &list(entries.into_iter(), room / 8), false)
}

pub fn references(report: &Report, room: usize) -> String {
    let mut sources: Vec<String> = Vec::new();
    let mut rows = Vec::new();
    for cell in &report.cells {
        for figure in &cell.explanation.references {
            let [now, published, source] = explanation::reference(report, figure);
            if !sources.contains(&source) {
                sources.push(source.clone());
            }
            let number = sources.iter().take_while(|known| **known != source).count() + 1;
            let (id, metric) = (code(&cell.outcome.id), code(&figure.reference.metric.name));
            rows.push(table_row([id, metric, prose(&now), prose(&published), number.to_string()]));
        }
    }
    if rows.is_empty() {
        return String::new();
    }
    let more = if rows.len() > room { "\n\n… and more in `verdict.json`." } else { "" };
    rows.truncate(room);
    let sources = (1..).zip(&sources).take(room).map(|(n, text)| format!("{n}. {}", prose(text)));
    let body = format!(
        "| {} |\n|---|---|--:|--:|---|\n{}{more}\n\n{}",
        REFERENCE_HEADINGS.join(" | "),
        rows.join("\n"),
        sources.collect::<Vec<_>>().join("\n"),
    );
    fold("Reference figures, which never gate", &body, false)
}
