//! A comparison in Markdown, for a pull request or an issue.

use super::layout::{self, Entry, Section, Table};
use super::{Comparison, wording};
use crate::report::markdown::escape::{code, prose, table_row};

pub fn markdown(comparison: &Comparison) -> String {
    let mut blocks = vec![
        format!("### perf-gate: {}", prose(&wording::title(comparison))),
        prose(&wording::headline(comparison)),
    ];
    blocks.extend(
        wording::simulated(comparison).map(|it| format!("> **Simulated.** {}", prose(&it))),
    );
    let sections = [layout::ranking(comparison)].into_iter().chain(layout::details(comparison));
    blocks.extend(sections.map(|it| section(&it)));
    blocks.join("\n\n")
}

fn section(Section { title, table, sentences }: &Section) -> String {
    let items = Vec::from_iter(sentences.iter().map(|sentence| format!("- {}", prose(sentence))));
    let mut blocks = vec![format!("#### {title}")];
    blocks.extend((!table.rows.is_empty()).then(|| columns(table)));
    blocks.extend((!items.is_empty()).then(|| items.join("\n")));
    blocks.join("\n\n")
}

fn columns(Table { headings, rows, numeric }: &Table) -> String {
    let line = |row: &Vec<Entry>| table_row(row.iter().map(entry));
    let rule = (0..headings.len()).map(|it| if numeric.contains(&it) { "--:|" } else { "---|" });
    let top = [line(headings), format!("|{}", String::from_iter(rule))];
    Vec::from_iter(top.into_iter().chain(rows.iter().map(line))).join("\n")
}

fn entry(entry: &Entry) -> String {
    let text = if entry.is_name { code(&entry.text) } else { prose(&entry.text) };
    let gap = if entry.below.is_empty() { "" } else { "<br>" };
    format!("{}{text}{gap}{}", entry.sign(), prose(&entry.below))
}
