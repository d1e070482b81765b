//! Stages, the server's own figures, references and the profile, as every renderer words them.

use super::figures::{self, ABSENT, name};
use super::{CellReport, Figure, ReferenceFigure, Report};
use crate::verdict::{Breakdown, Clock, Pair, StageTimes};

const MAX_TRACES: usize = 6;

/// The sentence that names the stage behind a cell's regression.
pub fn culprit(cell: &CellReport) -> Option<String> {
    let culprit = cell.explanation.culprit.as_ref()?;
    let what = match culprit.clock {
        Clock::FirstPacket => "its share of the first packet",
        Clock::WholeRequest => "its share of a request",
        Clock::Queue => "the wait in its queue",
        Clock::Token => "its time for a token",
    };
    let (before, now) = (milliseconds(culprit.before_ms), milliseconds(culprit.now_ms));
    Some(format!("{} explains it: {what} went from {before} to {now} ms", name(&culprit.stage)))
}

/// One line for the first packet and one for the whole request, where they are known.
pub fn breakdown(cell: &CellReport) -> Vec<String> {
    let Some(Breakdown { stages, delivery_ms, .. }) = &cell.explanation.breakdown else {
        return Vec::new();
    };
    let line = |label: &str, time: fn(&StageTimes) -> Pair, rest: Pair| {
        let parts =
            stages.iter().map(|stage| Some(format!("{} {}", stage.name, pair(time(stage))?)));
        let mut parts: Vec<String> = parts.flatten().collect();
        parts.extend(pair(rest).map(|rest| format!("delivery {rest}")));
        (!parts.is_empty()).then(|| format!("{label} by stage, ms: {}", parts.join(", ")))
    };
    let first_packet = line("first packet", |stage| stage.first_packet_ms, *delivery_ms);
    let whole = line("whole request", |stage| stage.whole_request_ms, Pair::default());
    first_packet.into_iter().chain(whole).collect()
}

fn pair(Pair { before, now }: Pair) -> Option<String> {
    let before = before.map_or(String::new(), |before| milliseconds(before) + " → ");
    Some(before + &milliseconds(now?))
}

pub fn milliseconds(time: f64) -> String {
    if time < 10.0 { format!("{time:.1}") } else { format!("{time:.0}") }
}

/// The server's figures that a reader is likely to want. `verdict.json` has them all.
pub fn of_server(cell: &CellReport) -> Vec<String> {
    let all = &cell.explanation.server_figures;
    let phrase = |label: &str, start: &str, end: &str, hide_zero: bool| {
        let part = |figure: &Figure| {
            let key = figure.name.strip_prefix(start)?.strip_suffix(end)?;
            let value = match figure.unit.is_empty() && figure.value.fract() == 0.0 {
                true => figure.value.to_string(),
                false => figures::value(figure.value, &figure.unit),
            };
            (figure.value > 0.0 || !hide_zero).then(|| format!("{key} {value}").trim().to_owned())
        };
        let parts: Vec<String> = all.iter().filter_map(part).collect();
        (!parts.is_empty()).then(|| format!("{label} {}", parts.join(", ")))
    };
    let lines = [
        vec![
            phrase("pace:", "median_stage_", "_tokens_per_s", false),
            phrase("steady RTF without MTP and codec", "median_partial_steady_rtf", "", false),
        ],
        vec![
            phrase("server's latency", "server_e2el_ms", "", false),
            phrase("queued", "server_queue_ms", "", true),
            phrase("most in flight", "server_peak_in_flight", "", true),
            phrase("finished:", "server_finished_", "_requests", true),
        ],
    ];
    let lines = lines.map(|parts| parts.into_iter().flatten().collect::<Vec<_>>().join("; "));
    lines.into_iter().filter(|line| !line.is_empty()).collect()
}

pub const REFERENCE_HEADINGS: [&str; 5] = ["Cell", "Metric", "Now", "Reference", "Source"];

/// The columns after the cell and the metric.
pub fn reference(report: &Report, figure: &ReferenceFigure) -> [String; 3] {
    let reference = &figure.reference;
    let unit = &reference.metric.unit;
    let now = match figure.now {
        _ if report.simulated => "simulated".to_owned(),
        now => now.map_or(ABSENT.to_owned(), |now| figures::value(now, unit)),
    };
    let published = format!("{} {unit}", reference.value).replace(" ×", "×");
    [now, published.trim_end().to_owned(), reference.source.clone()]
}

pub fn profile(report: &Report) -> Vec<String> {
    let Some(profile) = &report.profile else { return Vec::new() };
    let cell = name(&profile.cell);
    let mut traces: Vec<String> = profile.traces.iter().take(MAX_TRACES).map(|t| name(t)).collect();
    let more = profile.traces.len() - traces.len();
    traces.extend((more > 0).then(|| format!("and {more} more")));
    let kept = (!traces.is_empty())
        .then(|| format!("Profile of {cell}, in the run folder: {}.", traces.join(", ")));
    let problem = profile.problem.iter().map(|problem| {
        format!("Profiling {cell} failed, which does not affect the verdict: {problem}")
    });
    kept.into_iter().chain(problem).collect()
}
