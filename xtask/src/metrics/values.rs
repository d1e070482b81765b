//! A cell's request records, summed up.

use super::Statistic;
use super::catalogue::{Formula, definitions};
use crate::record::{Failure, Phase, RequestRecord, Response, Values};
use crate::stats::Sample;

/// The successful measured requests of one cell.
pub(super) struct Batch<'a> {
    completed: Vec<&'a RequestRecord>,
    /// From the start of scheduling to the last answer. Failed ones take time too, unless excusable.
    pub duration_s: f64,
}

/// The usual statistics of everything that was measured, and any other that is `named`.
pub fn values(records: &[RequestRecord], named: &[&str]) -> Values {
    let mut values = overall(records, named);
    values.extend(super::subtask::values(records, named, overall));
    // A sum of huge figures can overflow, and JSON has no way to store the result.
    values.retain(|_, value| value.is_finite());
    values
}

fn overall(records: &[RequestRecord], named: &[&str]) -> Values {
    let batch = Batch::new(records);
    let mut values = Values::new();
    for definition in definitions() {
        let requests = batch.completed.iter().copied();
        let sample = match definition.formula {
            Formula::EachRequest(formula) => Sample::new(requests.filter_map(formula)),
            Formula::Pooled(formula) => Sample::new(requests.flat_map(formula)),
            Formula::Total(formula) => {
                let total =
                    formula(&batch).filter(|v| v.is_finite() && !batch.completed.is_empty());
                values.extend(total.map(|total| (definition.name.to_owned(), total)));
                None
            }
            Formula::EachStage(formula) => {
                for (stage, numbers) in super::stages::pool(requests, formula) {
                    let series = definition.name.replace('*', &stage);
                    let sample = Sample::new(numbers);
                    values.extend(sample.iter().flat_map(|all| summarise(&series, all, named)));
                }
                None
            }
            Formula::Observed | Formula::Served(_) | Formula::Unmeasured(_) => None,
        };
        if let Some(sample) = sample {
            values.extend(summarise(definition.name, &sample, named));
        }
    }
    values
}

/// The failed requests of one phase, by reason, the commonest first.
pub fn failures(records: &[RequestRecord], phase: Phase) -> Vec<Failure> {
    let mut failures: Vec<Failure> = Vec::new();
    for reason in records.iter().filter(|r| r.phase == phase).filter_map(RequestRecord::failure) {
        match failures.iter_mut().find(|failure| failure.reason == reason) {
            Some(failure) => failure.requests += 1,
            None => failures.push(Failure { reason: reason.to_owned(), requests: 1 }),
        }
    }
    failures.sort_by_key(|failure| std::cmp::Reverse(failure.requests));
    failures
}

fn summarise(series: &str, sample: &Sample, named: &[&str]) -> Values {
    let named = named.iter().filter_map(|name| Statistic::split(name));
    let further = named.filter(|(_, of)| *of == series).map(|(statistic, _)| statistic);
    let value = |statistic: Statistic| (format!("{statistic}_{series}"), statistic.of(sample));
    Statistic::USUAL.into_iter().chain(further).map(value).collect()
}

/// The time that went to excusable failures, with each moment shared among the requests in flight.
/// A runaway holds its slot for minutes, which would otherwise read as a loss of throughput.
fn excusable_ms<'a>(records: impl Iterator<Item = &'a RequestRecord>) -> f64 {
    let edges = |record: &RequestRecord| {
        let (all, own) = (f64::from(record.count()), f64::from(record.excusable));
        [(record.sent_ms, all, own), (record.sent_ms + record.response.end_ms, -all, -own)]
    };
    let mut edges: Vec<(f64, f64, f64)> = records.flat_map(edges).collect();
    edges.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (mut total, mut since, mut in_flight, mut excusable) = (0.0, 0.0, 0.0_f64, 0.0);
    for (at, all, own) in edges {
        total += (at - since) * excusable / in_flight.max(1.0);
        (since, in_flight, excusable) = (at, in_flight + all, excusable + own);
    }
    total
}

impl<'a> Batch<'a> {
    pub fn new(records: &'a [RequestRecord]) -> Self {
        let measured = records.iter().filter(|record| record.phase == Phase::Measured);
        let ends = measured.clone().map(|record| record.sent_ms + record.response.end_ms);
        Self {
            completed: measured.clone().filter(|record| record.failure().is_none()).collect(),
            duration_s: (ends.fold(0.0, f64::max) - excusable_ms(measured)) / 1000.0,
        }
    }

    /// Absent unless every request has its amount: a partial total would read as a slowdown.
    pub fn per_second(&self, amount: impl Fn(&Response) -> Option<f64>) -> Option<f64> {
        Some(self.total(amount)? / self.duration_s)
    }

    pub fn total(&self, amount: impl Fn(&Response) -> Option<f64>) -> Option<f64> {
        let amount = |r: &&RequestRecord| Some(amount(&r.response)? * f64::from(r.count()));
        self.completed.iter().map(amount).sum()
    }

    pub fn share(&self, test: impl Fn(&Response) -> Option<bool>) -> Option<f64> {
        let answers = self.completed.iter().filter_map(|record| test(&record.response));
        Some(Sample::new(answers.map(f64::from))?.mean())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::{Playback, look_up};
    use crate::record::{AudioChunk, AudioFormat, Ending, RateSource, TextChunk};

    /// Chunks are (arrival, length), both in milliseconds.
    fn speech(chunks: &[(f64, u64)], end_ms: f64) -> Response {
        let chunk = |&(at_ms, ms)| AudioChunk { at_ms, samples: ms * 24u64, ..Default::default() };
        let format = AudioFormat { sample_rate: 24_000, channels: 1, rate_from: RateSource::Case };
        let audio_chunks = chunks.iter().map(chunk).collect();
        Response { audio_chunks, audio_format: Some(format), end_ms, ..Default::default() }
    }

    /// Chunks are (arrival, tokens).
    fn text(chunks: &[(f64, u32)], end_ms: f64) -> Response {
        Response {
            text_chunks: chunks
                .iter()
                .map(|&(at_ms, k)| TextChunk { at_ms, tokens: Some(k) })
                .collect(),
            input_tokens: Some(10),
            output_tokens: Some(chunks.iter().map(|chunk| chunk.1).sum()),
            end_ms,
            ..Default::default()
        }
    }

    fn sent(sent_ms: f64, response: Response) -> RequestRecord {
        RequestRecord { sent_ms, response, ..Default::default() }
    }

    #[track_caller]
    fn check(values: &Values, expected: &[(&str, f64)]) {
        for &(name, value) in expected {
            assert!((values[name] - value).abs() < 1e-9, "{name} is {}, not {value}", values[name]);
        }
    }

    #[test]
    fn playback_test_vector() {
        let response = speech(&[(100.0, 80), (400.0, 2000), (2350.0, 200), (3000.0, 2000)], 3000.0);
        assert_eq!(Playback::of(&response).unwrap().stalls_ms, [220.0, 400.0]);
        let expected = [
            ("median_audio_ttfp_ms", 100.0),
            ("median_playback_start_ms", 720.0),
            ("median_audio_underrun_s", 0.62),
            ("median_audio_duration_s", 4.28),
            ("median_audio_rtf", 3.0 / 4.28),
            ("audio_continuity_ok_rate", 0.0),
            ("audio_throughput", 4.28 / 3.0),
        ];
        check(&values(&[sent(0.0, response)], &[]), &expected);
    }

    #[test]
    fn an_event_of_several_tokens_shares_its_gap() {
        // The gaps are 0, then 10 three times, then 50.
        let response = text(&[(100.0, 2), (130.0, 3), (180.0, 1)], 200.0);
        let expected = [
            ("mean_ttft_ms", 100.0),
            ("mean_tpot_ms", 16.0),
            ("min_itl_ms", 0.0),
            ("median_itl_ms", 10.0),
            ("p87.5_itl_ms", 30.0),
            ("mean_e2el_ms", 200.0),
            ("mean_tokens_per_s", 6.0 / 0.18),
            ("output_throughput", 30.0),
            ("total_token_throughput", 80.0),
        ];
        check(&values(&[sent(0.0, response)], &["p87.5_itl_ms"]), &expected);
    }

    #[test]
    fn chat_audio_ends_at_its_last_chunk() {
        let audio = speech(&[(200.0, 500), (750.0, 500)], 900.0);
        let response = Response { text_chunks: text(&[(50.0, 1)], 0.0).text_chunks, ..audio };
        let expected = [
            ("mean_audio_rtf", 0.75),
            ("mean_audio_underrun_s", 0.05),
            ("audio_continuity_ok_rate", 1.0),
        ];
        check(&values(&[sent(0.0, response)], &[]), &expected);
    }

    #[test]
    fn what_was_not_measured_is_absent() {
        let values = values(&[sent(0.0, text(&[(100.0, 1)], 100.0))], &[]);
        assert!(values.contains_key("mean_ttft_ms"));
        let unmeasured = |name: &&String| ["tpot", "itl", "audio"].iter().any(|s| name.contains(s));
        assert_eq!(values.keys().find(unmeasured), None);
    }

    #[test]
    fn failures_and_warm_up_add_no_latency_but_failures_take_time() {
        let failed =
            Response { ending: Ending::Failed { reason: "x".into() }, ..text(&[(1.0, 9)], 500.0) };
        let warmup = RequestRecord { phase: Phase::Warmup, ..sent(0.0, text(&[(9e3, 1)], 9e3)) };
        let records = [warmup, sent(0.0, text(&[(100.0, 4)], 400.0)), sent(1500.0, failed)];
        let expected =
            [("mean_ttft_ms", 100.0), ("request_throughput", 0.5), ("output_throughput", 2.0)];
        check(&values(&records, &[]), &expected);
        assert_eq!(values(&records[2..], &[]), Values::new());
    }

    #[test]
    fn an_excusable_failure_makes_throughput_neither_better_nor_worse() {
        let good = |sent_ms| sent(sent_ms, text(&[(100.0, 4)], 1000.0));
        let failed = Response {
            ending: Ending::Failed { reason: "x".into() },
            end_ms: 60e3,
            ..Default::default()
        };
        // Two slots answer two requests a second, until one is lost. The other has four more to do.
        let lost = RequestRecord { excusable: true, ..sent(1000.0, failed) };
        let records = [0.0, 0.0, 1000.0, 2000.0, 3000.0, 4000.0].map(good);
        check(&values(&[&records[..], &[lost]].concat(), &[]), &[("request_throughput", 2.0)]);
    }

    #[test]
    fn names_have_one_spelling() {
        assert_eq!(look_up("p99.9_ttft_ms").unwrap().least_samples, 1000);
        for name in ["ttft_ms", "p95.0_ttft_ms", "p101_ttft_ms", "pNaN_ttft_ms", "mean_duration"] {
            assert!(look_up(name).is_none(), "{name}");
        }
    }
}
