//! A cell's request records, summed up.

use std::collections::BTreeMap;

use super::Statistic;
use super::batch::Batch;
use super::catalogue::{definitions, look_up_subtask};
use super::definition::Formula;
use crate::record::{Failure, Phase, RequestRecord, Values, tally};
use crate::stats::Sample;

/// The usual statistics of everything that was measured, and any other that is `named`.
pub fn values(records: &[RequestRecord], named: &[&str]) -> Values {
    let mut values = overall(records, named);
    values.extend(by_subtask(records, named));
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
            Formula::Observed | Formula::FromServer(_) | Formula::Unmeasured(_) => None,
        };
        if let Some(sample) = sample {
            values.extend(summarise(definition.name, &sample, named));
        }
    }
    values
}

/// The failed requests of one phase, by reason, the commonest first.
pub fn failures(records: &[RequestRecord], phase: Phase) -> Vec<Failure> {
    let reasons = records.iter().filter(|r| r.phase == phase).filter_map(RequestRecord::failure);
    tally(reasons.map(|reason| (reason, 1)))
}

fn summarise(series: &str, sample: &Sample, named: &[&str]) -> Values {
    let named = named.iter().filter_map(|name| Statistic::split(name));
    let further = named.filter(|(_, of)| *of == series).map(|(statistic, _)| statistic);
    let value = |statistic: Statistic| (format!("{statistic}_{series}"), statistic.of(sample));
    Statistic::USUAL.into_iter().chain(further).map(value).collect()
}

/// What `overall` makes of each subtask's requests alone.
fn by_subtask(records: &[RequestRecord], named: &[&str]) -> Values {
    let mut groups: BTreeMap<&str, Vec<RequestRecord>> = BTreeMap::new();
    for record in records {
        if let Some(subtask) = &record.subtask {
            groups.entry(subtask).or_default().push(record.clone());
        }
    }
    let named: Vec<&str> =
        named.iter().map(|name| super::subtask::split(name).map_or(*name, |it| it.0)).collect();
    let of_group = |(subtask, records): (&str, Vec<RequestRecord>)| {
        let rename = |(name, value): (String, f64)| {
            Some((look_up_subtask(&name, subtask)?.metric.name, value))
        };
        overall(&records, &named).into_iter().filter_map(rename).collect::<Vec<_>>()
    };
    groups.into_iter().flat_map(of_group).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::metrics::{Playback, look_up};
    use crate::record::{AudioChunk, AudioFormat, Ending, RateSource, Response, TextChunk};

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
