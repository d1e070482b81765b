//! A reader that pauses, and whether it still gets all of its audio.
//!
//! Omni chat says how much audio it made. Nothing in another stream says how long it should be, so
//! each seeded request is first read quickly, twice. The two readings give its length, and show
//! whether the server repeats it.

use std::time::Duration;

use anyhow::Result;

use super::{Probing, any_failed, recast};
use crate::load::{Reading, SendOptions};
use crate::metrics::audio_duration_s;
use crate::record::{Phase, RequestRecord, Response};
use crate::stats::median;
use crate::workload::RequestPlan;

/// Where lengths vary, this many times their widest disagreement is put down to sampling.
const ALLOWANCE: f64 = 3.0;
/// An allowance of this share of the audio would excuse almost any loss.
const USELESS_ALLOWANCE: f64 = 0.5;

pub fn measure(
    probing: &mut Probing,
    plan: &RequestPlan,
    pause: Duration,
) -> Result<Vec<RequestRecord>> {
    let quick = recast(plan, Phase::Reference);
    let (first, second) = (probing.play(&quick)?, probing.play(&quick)?);
    if any_failed(&first) || any_failed(&second) {
        return Ok([first, second].concat());
    }
    let options = SendOptions { reading: Reading::Pausing(pause), ..SendOptions::default() };
    let slow = probing.send(plan, options)?.records;
    if !any_failed(&slow) {
        let made: Option<Vec<f64>> = slow.iter().map(|record| made_s(&record.response)).collect();
        let compared = match made {
            Some(made) => Lengths::compare(&made, &made, &lengths(&slow)),
            None => Lengths::compare(&lengths(&first), &lengths(&second), &lengths(&slow)),
        };
        note_lengths(probing, &compared);
        note_lag(probing, &second, &slow, pause);
    }
    Ok([first, second, slow].concat())
}

fn lengths(records: &[RequestRecord]) -> Vec<f64> {
    records.iter().map(|record| audio_duration_s(&record.response).unwrap_or(0.0)).collect()
}

/// By the server's own account. A seed cannot fix this on chat, where it reaches only the thinker.
fn made_s(response: &Response) -> Option<f64> {
    let mut counts = response.stages.iter().filter_map(|stage| stage.figures.get("audio_frames"));
    Some(counts.rfind(|samples| **samples > 0.0)? / f64::from(response.audio_format?.sample_rate))
}

fn note_lengths(probing: &mut Probing, lengths: &Lengths) {
    probing.note("audio_delivered_share", Some(lengths.delivered));
    probing.note("audio_mismatch_s", Some(lengths.mismatch_s));
    let percent = 100.0 * lengths.allowance;
    let doubt = format!(
        "got audio of different lengths for the same seed, so a loss under {percent:.0}% would \
         pass; seed the stage config, or use longer texts"
    );
    if lengths.allowance >= USELESS_ALLOWANCE {
        probing.fault = Some(format!("the probe {doubt}"));
    } else if lengths.allowance > 0.0 {
        probing.warnings.push(doubt + ".");
    }
}

fn note_lag(
    probing: &mut Probing,
    quick: &[RequestRecord],
    slow: &[RequestRecord],
    pause: Duration,
) {
    let lags =
        quick.iter().zip(slow).map(|(quick, slow)| slow.response.end_ms - quick.response.end_ms);
    let lag_s = median(lags).map(|ms| ms.max(0.0) / 1000.0);
    probing.note("reader_lag_s", lag_s);
    // The pauses in the last chunk delay the end even for a reader that keeps up.
    if lag_s.is_some_and(|lag_s| lag_s < 3.0 * pause.as_secs_f64()) {
        let warning = "hardly fell behind the server, which may have felt no back-pressure; \
                       raise `pause`, or use longer texts.";
        probing.warnings.push(warning.to_owned());
    }
}

#[derive(Debug, PartialEq)]
struct Lengths {
    /// The slow reader's audio, as a share of a quick reader's.
    delivered: f64,
    /// The share by which sampling alone could move that.
    allowance: f64,
    /// Audio missing or in excess, beyond the allowance.
    mismatch_s: f64,
}

impl Lengths {
    /// Each list holds one reading's seconds of audio, by prompt.
    fn compare(first: &[f64], second: &[f64], slow: &[f64]) -> Self {
        // Below any sample's length, and above the error of adding up differently cut reads.
        let exact = |seconds: f64| (seconds * 1e6).round() / 1e6;
        let pairs = || first.iter().zip(second);
        let spread =
            pairs().map(|(a, b)| exact((a - b).abs()) / a.midpoint(*b)).fold(0.0, f64::max);
        let expected: f64 = pairs().map(|(a, b)| a.midpoint(*b)).sum();
        let (got, allowance) = (slow.iter().sum::<f64>(), ALLOWANCE * spread);
        let mismatch_s = exact(((got - expected).abs() - allowance * expected).max(0.0));
        Self { delivered: exact(got / expected), allowance, mismatch_s }
    }
}

#[cfg(test)]
mod tests {
    use super::Lengths;

    #[test]
    fn a_server_that_repeats_its_lengths_is_held_to_the_sample() {
        let mismatch = |slow| Lengths::compare(&[8.0, 12.0], &[8.0, 12.0], slow).mismatch_s;
        assert_eq!(mismatch(&[8.0, 12.0]), 0.0);
        assert_eq!(mismatch(&[8.0, 11.999]), 0.001);
        assert_eq!(mismatch(&[10.0, 12.0]), 2.0);
    }

    #[test]
    fn sampled_lengths_excuse_only_three_times_their_disagreement() {
        // They disagree by 1 s in 32, of 64 s in all, which excuses 6 s.
        let compare = |slow| Lengths::compare(&[31.5, 32.0], &[32.5, 32.0], slow);
        assert_eq!(compare(&[30.0, 31.0]).mismatch_s, 0.0);
        let expected = Lengths { delivered: 0.75, allowance: 3.0 / 32.0, mismatch_s: 10.0 };
        assert_eq!(compare(&[24.0, 24.0]), expected);
    }
}
