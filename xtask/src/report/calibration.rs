//! What `calibrate` prints: the noise, what it leaves room to catch, and settings to paste.

use std::collections::BTreeMap;

use super::figures::{count, name, percent};
use super::wording::SIMULATED;
use crate::baseline::Calibration;
use crate::console::table;
use crate::record::{Method, MetricNoise, case_of};

/// What the suggested settings spend on confirming a slowdown.
const ROUNDS: usize = 4;
const SIZES: [f64; 6] = [0.02, 0.03, 0.05, 0.10, 0.20, 0.50];

type Row<'a> = (&'a str, &'a str, &'a MetricNoise);

pub fn render(calibration: &Calibration) -> String {
    let cells = calibration.cells.iter();
    let rows: Vec<Row> = cells
        .flat_map(|(id, cell)| {
            cell.metrics.iter().map(move |(metric, noise)| (&**id, &**metric, noise))
        })
        .collect();
    let how = if calibration.comparison == Method::Interleave {
        "interleaved"
    } else {
        "started in turn"
    };
    let rounds = rows.iter().map(|(.., noise)| noise.rounds).max().unwrap_or(0);
    let mut sections = vec![format!(
        "{} on {}: one build against itself, {how}, in {}.",
        name(&calibration.suite),
        name(&calibration.hardware),
        count(rounds, "round")
    )];
    sections.extend(calibration.simulated.then(|| SIMULATED.to_owned()));
    sections.push(noise(&rows));
    sections.extend(rows.iter().filter_map(clusters));
    let noisiest = rows.iter().map(|(.., noise)| *noise).max_by(|a, b| a.round.total_cmp(&b.round));
    sections.extend(noisiest.map(|noise| costs(noise, calibration.minutes_per_round)));
    sections.push(settings(calibration, &rows));
    sections.join("\n\n")
}

fn noise(rows: &[Row]) -> String {
    let tenths = |fraction: f64| format!("{:.1}%", 100.0 * fraction);
    let line = |(cell, metric, noise): &Row| {
        let request = noise.request.map_or("-".to_owned(), tenths);
        vec![
            (*cell).to_owned(),
            (*metric).to_owned(),
            request,
            tenths(noise.start),
            tenths(noise.caught_in(ROUNDS)),
        ]
    };
    let caught = format!("Caught in {ROUNDS} rounds");
    table(
        &["Cell", "Metric", "Noise by request", "Noise by start", &caught],
        rows.iter().map(line),
        2..5,
    )
}

fn clusters((cell, metric, noise): &Row) -> Option<String> {
    Some(format!(
        "Starts fall into clusters about {:.0}% apart, in {} of {}. Find what differs between starts, such as the kernels chosen; until then smaller changes stay inconclusive.",
        100.0 * noise.clusters?.exp_m1(),
        name(metric),
        name(cell)
    ))
}

fn costs(noisiest: &MetricNoise, minutes_per_round: f64) -> String {
    let cost = |rounds: usize| {
        format!("{}, {:.1} min", count(rounds, "round"), rounds as f64 * minutes_per_round)
    };
    let line = |size: f64| match noisiest.rounds_for(size) {
        Some((clear, confirm)) => vec![percent(size), cost(clear), cost(confirm)],
        None => vec![percent(size), "out of reach".to_owned(), "out of reach".to_owned()],
    };
    let table = table(&["Slowdown", "To rule it out", "To catch it"], SIZES.map(line), 0..3);
    format!(
        "By the noisiest metric, and at most, since only open cells are measured again:\n{table}"
    )
}

fn settings(calibration: &Calibration, rows: &[Row]) -> String {
    let mut by_case: BTreeMap<&str, f64> = BTreeMap::new();
    for (cell, _, noise) in rows {
        let size = by_case.entry(case_of(cell)).or_insert(SIZES[0]);
        *size = size.max(noise.caught_in(ROUNDS));
    }
    let lines = |(case, size): (&str, f64)| {
        let size = (100.0 * size).ceil();
        format!(
            "  # In the case {case}\n  default_tolerance = \"{:.0}%\"\n  must_detect = \"{size}%\"",
            0.6 * size
        )
    };
    let advice = (calibration.comparison != Method::Interleave)
        .then(|| "  # In the suite, if two servers fit: far less noise. Then calibrate again.\n  # comparison = \"interleave\"".to_owned());
    let lines = Vec::from_iter(by_case.into_iter().map(lines).chain(advice)).join("\n");
    format!("The finest settings that this machine supports:\n{lines}")
}
