//! The arithmetic: from a run's records to its figures, and from pairs of runs to ratios.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::mock::{Log, Times};
use crate::reply;
use crate::scenario::Workload;
use crate::session::Piece;

/// Of the whole command, children included.
pub struct Cost {
    pub started: SystemTime,
    pub cpu_seconds: f64,
    pub peak_kibibytes: f64,
}

#[derive(Default)]
pub struct Figures {
    pub cpu_seconds: f64,
    pub chunks: usize,
    pub peak_megabytes: f64,
    pub first_request_ms: f64,
    pub median_error_ms: f64,
    pub p99_error_ms: f64,
    pub mock_lateness_ms: f64,
    /// Zero where the input is not paced.
    pub input_lateness_ms: f64,
    pub most_streams: usize,
}

#[derive(Clone, Copy)]
pub enum Figure {
    Cpu,
    CpuPerChunks,
    Memory,
    FirstRequest,
    MedianError,
    P99Error,
    MockLateness,
    InputLateness,
    MostStreams,
}

pub struct Pair {
    pub subject: Figures,
    pub reference: Option<Figures>,
}

impl Figure {
    pub fn of(self, run: &Figures) -> f64 {
        match self {
            Self::Cpu => run.cpu_seconds,
            Self::CpuPerChunks => run.cpu_seconds * 100_000.0 / run.chunks as f64,
            Self::Memory => run.peak_megabytes,
            Self::FirstRequest => run.first_request_ms,
            Self::MedianError => run.median_error_ms,
            Self::P99Error => run.p99_error_ms,
            Self::MockLateness => run.mock_lateness_ms,
            Self::InputLateness => run.input_lateness_ms,
            Self::MostStreams => run.most_streams as f64,
        }
    }

    /// Of absolute values, since an error in either direction is an error.
    pub fn ratios(self, pairs: &[Pair]) -> Vec<f64> {
        let ratio = |pair: &Pair| Some(self.of(&pair.subject) / self.of(pair.reference.as_ref()?));
        pairs.iter().filter_map(ratio).map(f64::abs).collect()
    }
}

/// `saved` is the result that the client wrote.
pub fn of_run(workload: &Workload, cost: &Cost, log: &Log, saved: &Value) -> Result<Figures> {
    check_complete(workload, log, saved)?;
    let quantile_of = |span: fn(&Times) -> f64, rank| {
        quantile(log.requests.iter().map(span).collect(), rank).context("no request was served")
    };
    let metric = workload.protocol.first_output();
    let error = |statistic: &str, rank| {
        let truth = quantile_of(|times| milliseconds(times.arrived, times.written), rank)?;
        anyhow::Ok(number(saved, &format!("{statistic}_{metric}"))? - truth)
    };
    let first = log.requests.iter().map(|times| times.arrived).min();
    Ok(Figures {
        cpu_seconds: cost.cpu_seconds,
        chunks: workload.requests * workload.chunks,
        peak_megabytes: cost.peak_kibibytes * 1024.0 / 1e6,
        first_request_ms: milliseconds(cost.started, first.context("no request was served")?),
        median_error_ms: error("median", 0.5)?,
        p99_error_ms: error("p99", 0.99)?,
        mock_lateness_ms: quantile_of(|times| milliseconds(times.due, times.written), 0.99)?,
        input_lateness_ms: quantile(log.pieces.iter().map(off_time_ms).collect(), 0.99)
            .unwrap_or_default(),
        most_streams: log.most_streams,
    })
}

/// Client and mock must speak of the same requests, and the client must have read all of them.
fn check_complete(workload: &Workload, log: &Log, saved: &Value) -> Result<()> {
    let (requests, served) = (workload.requests, log.requests.len());
    let each = [
        ("completed", 1.0),
        ("total_output_tokens", reply::tokens(workload) as f64),
        ("total_audio_duration_s", reply::audio_seconds(workload)),
    ];
    for (key, each) in each.into_iter().filter(|(_, each)| *each > 0.0) {
        let (reported, expected) = (number(saved, key)?, each * requests as f64);
        ensure!((reported - expected).abs() < 0.01, "its `{key}` is {reported}, not {expected}");
    }
    ensure!(served == requests, "the mock served {served} requests, not {requests}");
    Ok(())
}

/// Interpolates linearly, as all three clients do.
pub fn quantile(mut values: Vec<f64>, rank: f64) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    let position = values.len().checked_sub(1)? as f64 * rank;
    let (below, above) = (values[position.floor() as usize], values[position.ceil() as usize]);
    Some(below + (above - below) * position.fract())
}

/// A piece that comes early counts too, or a client that did not pace would be perfect.
fn off_time_ms(piece: &Piece) -> f64 {
    milliseconds(piece.due, piece.arrived).max(milliseconds(piece.arrived, piece.due))
}

fn number(saved: &Value, key: &str) -> Result<f64> {
    saved[key].as_f64().with_context(|| format!("its result has no `{key}`"))
}

pub fn milliseconds(from: SystemTime, to: SystemTime) -> f64 {
    to.duration_since(from).unwrap_or_default().as_secs_f64() * 1000.0
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, UNIX_EPOCH};

    use serde_json::json;

    use super::*;
    use crate::scenario::{Load, Protocol};

    /// Of three requests, which the mock answered after 50, 52 and 60 ms.
    fn figures(requests: usize, completed: usize, tokens: usize) -> Result<Figures> {
        let at = |milliseconds| UNIX_EPOCH + Duration::from_millis(milliseconds);
        let times = |(start, wait)| Times {
            arrived: at(start),
            due: at(start + 50),
            written: at(start + wait),
        };
        let pieces = [201, 197].map(|arrived| Piece { due: at(200), arrived: at(arrived) }).into();
        let log = Log {
            requests: [(40, 52), (30, 60), (90, 50)].map(times).into(),
            pieces,
            most_streams: 2,
        };
        let cost = Cost { started: at(10), cpu_seconds: 0.003, peak_kibibytes: 1000.0 };
        let saved = json!({
            "completed": completed, "total_output_tokens": tokens,
            "median_ttft_ms": 53.0, "p99_ttft_ms": 59.0,
        });
        of_run(&Workload::new(Protocol::Text, Load::Streams(2), requests), &cost, &log, &saved)
    }

    #[test]
    fn an_error_is_the_reported_quantile_minus_the_true_one() {
        let run = figures(3, 3, 150).unwrap();
        for (figure, expected) in [
            (Figure::MedianError, 1.0),
            (Figure::P99Error, -0.84),
            (Figure::MockLateness, 9.84),
            (Figure::InputLateness, 2.98),
            (Figure::FirstRequest, 20.0),
            (Figure::CpuPerChunks, 2.0),
            (Figure::Memory, 1.024),
        ] {
            assert!((figure.of(&run) - expected).abs() < 1e-9, "{} {expected}", figure.of(&run));
        }
    }

    #[test]
    fn an_incomplete_run_has_no_figures() {
        let error = |run: Result<Figures>| run.err().unwrap().to_string();
        assert_eq!(error(figures(3, 2, 100)), "its `completed` is 2, not 3");
        assert_eq!(error(figures(3, 3, 149)), "its `total_output_tokens` is 149, not 150");
        assert_eq!(error(figures(2, 2, 100)), "the mock served 3 requests, not 2");
    }
}
