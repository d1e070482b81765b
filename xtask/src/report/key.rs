//! What the words in a report mean, for a reader who has not seen the docs.

use std::collections::BTreeSet;

use super::Report;
use super::rows::{self, Row};

const COLUMNS: &str = "A slowdown within the tolerance never blocks. Noise can hide a larger one: \
    \"caught from\" is the size that would most likely be caught. Brackets hold the change's 95% interval.";

/// By the word in a metric's name.
const METRICS: [(&str, &str); 11] = [
    ("ttfp", "time to first audio"),
    ("ttft", "time to first token"),
    ("tpot", "time per output token"),
    ("itl", "gap between tokens"),
    ("rtf", "real-time factor, the seconds spent on a second of output"),
    ("e2el", "time for the whole request"),
    ("audible", "time until a player makes a sound"),
    ("stutter", "how long playback stalls once it is audible"),
    ("wer", "word error rate of the transcribed speech"),
    ("underrun", "how long playback stalls"),
    ("client", "measured on the gate's own load generator, not on the server"),
];
const STAGES: [(&str, &str); 3] = [
    ("thinker", "writes the text"),
    ("talker", "turns text into audio codes"),
    ("code2wav", "turns audio codes into sound"),
];

/// Only of what the reports' tables and their troubled cells show.
pub fn lines(reports: &[Report]) -> Vec<String> {
    let shown = reports
        .iter()
        .flat_map(|report| &report.cells)
        .flat_map(rows::of_cell)
        .filter(Row::is_chief);
    let shown: Vec<Row> = shown.collect();
    let words: BTreeSet<&str> =
        shown.iter().flat_map(|row| row.finding.metric.name.split('_')).collect();
    let troubled = Vec::from_iter(reports.iter().flat_map(Report::troubled_cells));
    let breakdowns = troubled.iter().filter_map(|cell| cell.explanation.breakdown.as_ref());
    let stages: BTreeSet<&str> =
        breakdowns.flat_map(|it| &it.stages).map(|stage| stage.name.as_str()).collect();
    let explain = |table: &[(&str, &str)], used: &BTreeSet<&str>, joint: &str| {
        let known = table.iter().filter(|(word, _)| used.contains(word));
        let parts: Vec<String> =
            known.map(|(word, meaning)| format!("`{word}`{joint} {meaning}")).collect();
        (!parts.is_empty()).then(|| parts.join("; "))
    };
    let lines = [
        shown.iter().any(|row| row.finding.change.is_some()).then(|| COLUMNS.to_owned()),
        explain(&METRICS, &words, ":").map(|parts| format!("In metric names, {parts}.")),
        explain(&STAGES, &stages, "").map(|parts| {
            format!("Of the model's stages, {parts}; delivery is encoding and the network.")
        }),
    ];
    lines.into_iter().flatten().collect()
}
