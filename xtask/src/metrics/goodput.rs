//! Goodput: throughput that counts only the requests inside every limit.

use std::collections::BTreeMap;

use super::Direction::{Lower, Neither};
use super::Outputs;
use super::batch::Batch;
use super::catalogue::definitions;
use super::definition::Definition;
use super::definition::Formula::EachRequest;
use crate::record::{Phase, RequestRecord, Values};

/// By the name of a metric that each request has: the worst value that is still good.
pub type Limits = BTreeMap<String, f64>;

/// Empty without limits.
pub fn goodput(records: &[RequestRecord], limits: &Limits) -> Values {
    let measured: Vec<_> = records.iter().filter(|r| r.phase == Phase::Measured).collect();
    let duration_s = Batch::new(records).duration_s;
    if limits.is_empty() || duration_s <= 0.0 {
        return Values::new();
    }
    let is_good = |request: &RequestRecord| {
        request.failure().is_none()
            && limits.iter().all(|(name, limit)| keeps(request, name, *limit))
    };
    let count = |request: &&RequestRecord| f64::from(request.count());
    // Adding zero turns the negative zero of an empty sum into a plain one.
    let good = measured.iter().filter(|request| is_good(request)).map(count).sum::<f64>() + 0.0;
    Values::from([
        ("request_goodput".to_owned(), good / duration_s),
        ("goodput_rate".to_owned(), good / measured.iter().map(count).sum::<f64>()),
    ])
}

/// The metrics that a cell with these outputs can limit.
pub fn limit_names(outputs: Outputs) -> Vec<&'static str> {
    let can_be_limited = |known: &&Definition| {
        matches!(known.formula, EachRequest(_))
            && known.better != Neither
            && known.is_produced_by(outputs)
    };
    definitions().filter(can_be_limited).map(|known| known.name).collect()
}

fn keeps(request: &RequestRecord, name: &str, limit: f64) -> bool {
    let judge = |known: &Definition| match known.formula {
        EachRequest(formula) if known.name == name => {
            formula(request).map(|v| if known.better == Lower { v <= limit } else { v >= limit })
        }
        _ => None,
    };
    // What was not measured is not known to be good, but one token has no pace to keep.
    let has_no_pace = name == "tpot_ms" && request.response.output_tokens == Some(1);
    definitions().find_map(judge).unwrap_or(has_no_pace)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Ending, Response, TextChunk};

    fn reply(first_ms: f64, end_ms: f64, tokens: u32) -> RequestRecord {
        let text_chunks = [first_ms, end_ms].map(|at_ms| TextChunk { at_ms, tokens: None }).into();
        let output_tokens = Some(tokens);
        let response = Response { text_chunks, end_ms, output_tokens, ..Default::default() };
        RequestRecord { response, ..Default::default() }
    }

    #[test]
    fn a_request_must_succeed_and_keep_every_limit() {
        let mut failed = reply(1.0, 2.0, 2);
        failed.response.ending = Ending::Failed { reason: "x".into() };
        let mut uncounted = reply(1.0, 2.0, 2);
        uncounted.response.output_tokens = None;
        let at_both_limits = reply(200.0, 300.0, 11);
        let (one_token, late, slow) =
            (reply(9.0, 9.0, 1), reply(201.0, 202.0, 9), reply(9.0, 4e3, 9));
        let warmup = RequestRecord { phase: Phase::Warmup, ..reply(1.0, 2.0, 2) };
        let records = [at_both_limits, one_token, late, slow, failed, uncounted, warmup];
        let limits = Limits::from([("ttft_ms".into(), 200.0), ("tpot_ms".into(), 10.0)]);
        let values = goodput(&records, &limits);
        assert_eq!((values["request_goodput"], values["goodput_rate"]), (2.0 / 4.0, 2.0 / 6.0));
    }

    #[test]
    fn a_limit_on_a_speed_is_the_least_allowed() {
        let records = [reply(1.0, 1000.0, 30), reply(1.0, 1000.0, 10), reply(1.0, 1000.0, 10)];
        let limits = Limits::from([("tokens_per_s".into(), 20.0)]);
        assert_eq!(goodput(&records, &limits)["request_goodput"], 1.0);
    }
}
