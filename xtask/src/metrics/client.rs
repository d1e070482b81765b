//! What the load generator saw of itself, and whether that spoils a measurement.

use super::Direction::Lower;
use super::definition::Formula::Observed;
use super::definition::Needs::Nothing;
use super::definition::{Definition, define};
use crate::record::{ClientLoad, Phase, RequestRecord, Values};

/// The client may account for this much of a figure: the finest tolerance in common use.
const SHARE: f64 = 0.05;
/// With this much of its one core in use, the client sets the pace and the server waits.
const SATURATED: f64 = 0.9;
/// Half a piece of speech. Later than that, the server no longer gets it as it is spoken.
const LATE_INPUT_MS: f64 = 100.0;

#[rustfmt::skip]
pub(super) const TABLE: &[Definition] = &[
    define("client_cpu_share", "", Lower, Nothing, Observed).floor(0.1),
    define("client_lag_ms", "ms", Lower, Nothing, Observed).floor(5.0),
    define("client_max_lag_ms", "ms", Lower, Nothing, Observed).floor(50.0),
];

pub fn client_values(client_load: ClientLoad) -> Values {
    let figures = [client_load.cpu_share, client_load.mean_lag_ms, client_load.max_lag_ms];
    TABLE.iter().map(|definition| definition.name.to_owned()).zip(figures).collect()
}

/// How the client distorted the measured requests, if it did. A mean delay of up to `slack_ms` is
/// never a distortion.
pub fn distortion(
    records: &[RequestRecord],
    client_load: ClientLoad,
    slack_ms: f64,
) -> Option<String> {
    let counts =
        |record: &&RequestRecord| record.phase == Phase::Measured && record.failure().is_none();
    let records: Vec<&RequestRecord> = records.iter().filter(counts).collect();
    let last_sent_ms = records.iter().map(|record| record.sent_ms).reduce(f64::max)?;
    let count = records.len() as f64;
    let mean = |of: fn(&RequestRecord) -> f64| records.iter().map(|r| of(r)).sum::<f64>() / count;
    let (held_ms, doubt_ms) = (mean(|r| r.held_ms), mean(|r| r.doubt_ms));
    let (first_ms, whole_ms) =
        (mean(|r| r.response.first_output_ms()), mean(|r| r.response.end_ms));
    let input_lag_ms = mean(|r| r.response.session.as_ref().map_or(0.0, |turn| turn.input_lag_ms));
    let pieces = mean(|r| r.response.text_chunks.len().max(r.response.audio_chunks.len()) as f64);
    let gap_ms = (pieces >= 2.0).then(|| (whole_ms - first_ms) / (pieces - 1.0));
    let ClientLoad { cpu_share, mean_lag_ms: lag_ms, .. } = client_load;

    if lag_ms > slack_ms && cpu_share >= SATURATED {
        Some(format!("used {:.0}% of its core and fell {lag_ms:.0} ms behind", 100.0 * cpu_share))
    } else if doubt_ms > slack_ms.max(SHARE * first_ms) {
        Some(format!("may have timed first outputs {doubt_ms:.0} ms late, on average"))
    } else if held_ms > slack_ms.max(SHARE * whole_ms.max(last_sent_ms / count)) {
        // A delay changes the load only if it is long beside both a request and the gap to the next.
        Some(format!("sent requests {held_ms:.0} ms late, on average"))
    } else if input_lag_ms > slack_ms.max(LATE_INPUT_MS) {
        Some(format!("sent input up to {input_lag_ms:.0} ms late, in an average turn"))
    } else if gap_ms.is_some_and(|gap_ms| lag_ms > slack_ms.max(gap_ms).max(SHARE * first_ms)) {
        Some(format!("read {lag_ms:.0} ms late on average, which ran chunks together"))
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{Response, TextChunk};

    /// Ten requests one after another: the first token at 200 ms, then one every 20 ms up to 1 s.
    fn judge(held_ms: f64, doubt_ms: f64, mean_lag_ms: f64, cpu_share: f64) -> Option<String> {
        let chunk = |n| TextChunk { at_ms: 200.0 + 20.0 * f64::from(n), tokens: None };
        let text_chunks = (0..=40).map(chunk).collect();
        let response = Response { text_chunks, end_ms: 1000.0, ..Default::default() };
        let record = |n| RequestRecord {
            sent_ms: 1000.0 * f64::from(n),
            held_ms,
            doubt_ms,
            response: response.clone(),
            ..Default::default()
        };
        let records: Vec<_> = (0..10).map(record).collect();
        distortion(&records, ClientLoad { cpu_share, mean_lag_ms, max_lag_ms: 500.0 }, 5.0)
    }

    #[test]
    fn a_delay_distorts_only_what_it_is_a_real_share_of() {
        assert_eq!(judge(49.0, 9.0, 19.0, 0.8), None);
        assert_eq!(judge(0.0, 0.0, 4.0, 1.0), None);
        let found = [
            (51.0, 0.0, 0.0, 0.1),
            (0.0, 11.0, 0.0, 0.1),
            (0.0, 0.0, 21.0, 0.1),
            (0.0, 0.0, 6.0, 0.95),
        ];
        assert_eq!(
            found.map(|(held, doubt, lag, cpu)| judge(held, doubt, lag, cpu).unwrap()),
            [
                "sent requests 51 ms late, on average",
                "may have timed first outputs 11 ms late, on average",
                "read 21 ms late on average, which ran chunks together",
                "used 95% of its core and fell 6 ms behind",
            ]
        );
    }
}
