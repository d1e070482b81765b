//! What a run's page draws, gathered from its folder within a fixed allowance.

use std::collections::BTreeMap;

use super::clips::ClipReader;
use crate::baseline::BaselinePass;
use crate::history;
use crate::judge::ReadyRun;
use crate::metrics::Score;
use crate::record::{
    CellInfo, Ending, Identity, Manifest, Measurement, Phase, Purpose, RunFolder, Values, medians,
};
use crate::report::history::{Point, Series, State};
use crate::report::html::{self, CellDetails, Details, Observed, PairedSeries, Sweep};
use crate::report::{CellReport, Report};
use crate::verdict::{Finding, Status};

const MAX_CELLS: usize = 40;
const TRENDS_A_CELL: usize = 3;
/// Of request records, for the whole page and for one measurement.
const MAX_BYTES: usize = 6 << 20;
const MAX_BYTES_EACH: usize = 1 << 20;

pub fn gather(folder: &RunFolder, run: &ReadyRun, report: &Report) -> Details {
    let manifest = &run.manifest;
    let infos: BTreeMap<&str, &CellInfo> =
        manifest.cells.iter().map(|info| (info.id.as_str(), info)).collect();
    let cells: Vec<(&CellReport, &CellInfo)> = html::in_order(report)
        .into_iter()
        .filter_map(|cell| Some((cell, *infos.get(cell.outcome.id.as_str())?)))
        .collect();
    let mut reader = Reader { folder, bytes_left: MAX_BYTES };
    let mut clip_reader = ClipReader::new(folder);
    let mut details =
        Details { sweeps: sweeps(cells.iter().map(|(_, info)| *info)), ..Details::default() };
    for (cell, info) in cells.into_iter().take(MAX_CELLS) {
        let past = run.baseline_passes(info);
        let last = |of_base: bool| {
            let taken = manifest.measurements_of(&info.id);
            taken.filter(|taken| (taken.purpose == Purpose::Base) == of_base).last()
        };
        let now = last(false).map(|taken| reader.observe(taken)).unwrap_or_default();
        let base = last(true).map(|taken| reader.observe(taken));
        let before_is_base = base.is_some();
        let before = base.unwrap_or_else(|| Observed {
            values: medians(past.iter().map(|(_, values)| values)),
            ..Observed::default()
        });
        let trends = trends(report, cell, &past);
        let is_transcribed = now.values.contains_key(Score::Wer.name());
        let is_worth_hearing = is_transcribed || cell.outcome.verdict.is_trouble();
        let clips = if is_worth_hearing { clip_reader.of_cell(&info.id) } else { Vec::new() };
        details.cells.insert(
            info.id.clone(),
            CellDetails {
                now,
                before,
                before_is_base,
                trends,
                clips,
                curve: info.curve.clone(),
                base_curve: info.base_curve.clone(),
                pairs: pairs(manifest, cell),
            },
        );
    }
    details
}

fn pairs(manifest: &Manifest, cell: &CellReport) -> Vec<PairedSeries> {
    let id = &cell.outcome.id;
    let taken_for =
        |purpose| manifest.measurements_of(id).filter(move |taken| taken.purpose == purpose);
    let series = |Finding { metric, .. }: &Finding| {
        let round = |(base, own): (&Measurement, &Measurement)| match manifest
            .pairing_of(own)
            .and_then(|pairing| pairing.differences.get(&metric.name))
        {
            Some(difference) => Some((difference.change, difference.error)),
            None => Some((metric.log_ratio(&base.values, &own.values)?, 0.0)),
        };
        let rounds: Vec<_> =
            taken_for(Purpose::Base).zip(taken_for(Purpose::Candidate)).filter_map(round).collect();
        (!rounds.is_empty()).then(|| PairedSeries { metric: metric.name.clone(), rounds })
    };
    let mut gated: Vec<&Finding> =
        cell.outcome.findings.iter().filter(|it| it.role.can_block()).collect();
    gated.sort_by_key(|finding| !matches!(finding.status, Status::Regressed | Status::Suspect));
    gated.into_iter().filter_map(series).take(TRENDS_A_CELL).collect()
}

struct Reader<'a> {
    folder: &'a RunFolder,
    bytes_left: usize,
}

impl Reader<'_> {
    /// Without its requests, as in upstream's results, a measurement still has its percentiles.
    fn observe(&mut self, taken: &Measurement) -> Observed {
        // A cancelled job is about to be killed.
        let may_read = self.bytes_left > 0 && crate::interrupt::signal().is_none();
        let read = may_read.then(|| self.folder.some_requests(taken, MAX_BYTES_EACH).ok());
        let (requests, bytes) = read.flatten().unwrap_or_default();
        self.bytes_left = self.bytes_left.saturating_sub(bytes);
        let measured = requests.into_iter().filter(|request| request.phase == Phase::Measured);
        let responses = measured.map(|request| request.response);
        Observed {
            values: taken.values.clone(),
            completed: taken.completed,
            responses: responses.filter(|response| response.ending == Ending::Completed).collect(),
        }
    }
}

/// Of the metrics that can block, those that changed first.
fn trends(report: &Report, cell: &CellReport, past: &[(&BaselinePass, Values)]) -> Vec<Series> {
    let mut findings =
        Vec::from_iter(cell.outcome.findings.iter().filter(|it| it.role.can_block()));
    findings.sort_by_key(|finding| {
        (finding.status != Status::Regressed, finding.status == Status::Same)
    });
    let series = |finding: &Finding| {
        let readings = past.iter().filter_map(|(run, values)| {
            Some((run.date, &run.commit, finding.metric.valid_in(values)?))
        });
        let now = finding.now.filter(|_| finding.status != Status::Invalid)?;
        let point = |(run, (date, commit, value))| {
            let commit = Option::clone(commit);
            Point { run, date, commit, state: State::Measured, value: Some(value), spike: None }
        };
        let readings = readings.chain([(report.started, &report.commit, now)]);
        let mut series = Series {
            cell: cell.outcome.id.clone(),
            workload: Identity::new(),
            metric: finding.metric.clone(),
            role: finding.role,
            noise: None,
            points: readings.enumerate().map(point).collect(),
            segments: Vec::new(),
        };
        // This run is judged by the verdict, and must not move the level that it is held against.
        let this = series.points.pop().filter(|_| !series.points.is_empty())?;
        history::analyse(&mut series, report.cells.len() * TRENDS_A_CELL);
        series.points.push(this);
        Some(series)
    };
    findings.into_iter().filter_map(series).take(TRENDS_A_CELL).collect()
}

/// In the order of their first cells.
fn sweeps<'a>(cells: impl Iterator<Item = &'a CellInfo>) -> Vec<Sweep> {
    let (mut sweeps, mut places) = (Vec::new(), BTreeMap::new());
    for cell in cells {
        let Some((concurrency, rest)) = split_load(&cell.workload) else { continue };
        let name = cell.id_without_load();
        let place = *places.entry((name, rest)).or_insert_with(|| {
            sweeps.push(Sweep { name: name.to_owned(), cells: Vec::new() });
            sweeps.len() - 1
        });
        sweeps[place].cells.push((concurrency, cell.id.clone()));
    }
    let finish = |mut sweep: Sweep| {
        sweep.cells.sort();
        sweep.cells.dedup_by_key(|(concurrency, _)| *concurrency);
        (sweep.cells.len() > 1).then_some(sweep)
    };
    sweeps.into_iter().filter_map(finish).collect()
}

/// A closed loop's concurrency, as we or upstream spell it, and the rest of the workload.
fn split_load(workload: &Identity) -> Option<(u32, Identity)> {
    let mut rest = workload.clone();
    rest.remove("requests");
    let load = rest.remove("load").or(rest.remove("concurrency"))?;
    let concurrency = load.trim_start_matches("concurrency ").parse().ok()?;
    (concurrency > 0 && !rest.contains_key("rate")).then_some((concurrency, rest))
}
