//! A comparison for a terminal. The ranking comes last, where the eye lands.

use super::layout::{self, Entry, Section, Table};
use super::{Comparison, wording};
use crate::console::{self, one_line};

pub fn terminal(comparison: &Comparison) -> String {
    let parts = [
        layout::runs,
        layout::cells,
        layout::settings,
        layout::notes,
        layout::flags,
        layout::ranking,
    ];
    let sections = parts.map(|part| part(comparison));
    let mut blocks = vec![format!("perf-gate: {}", one_line(&wording::title(comparison)))];
    blocks.extend(sections.iter().filter(|it| !it.is_empty()).map(section));
    blocks.extend(wording::simulated(comparison).map(|it| format!("Simulated. {}", one_line(&it))));
    blocks.push(one_line(&wording::headline(comparison)));
    blocks.join("\n\n")
}

fn section(Section { title, table, sentences }: &Section) -> String {
    let mut lines = vec![(*title).to_owned()];
    lines.extend((!table.rows.is_empty()).then(|| columns(table)));
    lines.extend(sentences.iter().map(|sentence| format!("  {}", one_line(sentence))));
    lines.join("\n")
}

/// Changes go on a line of their own, so that five runs fit a wide terminal.
fn columns(Table { headings, rows, numeric }: &Table) -> String {
    let headings = Vec::from_iter(headings.iter().map(|heading| one_line(&heading.text)));
    let lines = |row: &Vec<Entry>| {
        let above = row.iter().map(|entry| format!("{}{}", entry.sign(), entry.text)).collect();
        let below = Vec::from_iter(row.iter().map(|entry| entry.below.clone()));
        [above].into_iter().chain(below.iter().any(|it| !it.is_empty()).then_some(below))
    };
    let headings = Vec::from_iter(headings.iter().map(String::as_str));
    console::table(&headings, rows.iter().flat_map(lines), numeric.clone())
}
