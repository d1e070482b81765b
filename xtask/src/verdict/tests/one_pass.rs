//! Stored results that cannot be measured again.

use super::*;

/// Judges a night whose first cells hold `odd`, and whose other cells are as usual.
fn night(baseline: &[f64], cells: usize, odd: &[Measurement]) -> Verdict {
    let measured = |index| CellEvidence {
        measurements: vec![odd.get(index).cloned().unwrap_or_else(|| taken(run(1.0)))],
        ..cell(baseline)
    };
    let evidence =
        Evidence { means: Confirmation::SinglePass, cells: (0..cells).map(measured).collect() };
    assert_eq!(next_step(&evidence), None);
    judge(&evidence).verdict
}

fn first_audio(milliseconds: f64, cells: usize) -> Vec<Measurement> {
    vec![taken(with(run(1.0), TTFP, milliseconds)); cells]
}

#[test]
fn ordinary_noise_passes() {
    assert_eq!(night(&QUIET, 10, &server(&[1.04, 0.96, 1.06])), Verdict::Pass);
}

#[test]
fn a_lone_sign_is_inconclusive_unless_it_is_overwhelming() {
    assert_eq!(night(&QUIET, 1, &first_audio(140.0, 1)), Verdict::Inconclusive);
    assert_eq!(night(&QUIET, 1, &first_audio(300.0, 1)), Verdict::Regressed);
    assert_eq!(night(&QUIET, 10, &first_audio(300.0, 1)), Verdict::Inconclusive);
    assert_eq!(night(&QUIET, 10, &first_audio(1000.0, 1)), Verdict::Regressed);
}

#[test]
fn a_lone_sign_like_those_in_the_baseline_passes() {
    let spiky = [&QUIET[..], &[1.6]].concat();
    assert_eq!(night(&spiky, 10, &first_audio(140.0, 1)), Verdict::Pass);
    assert_eq!(night(&spiky, 10, &first_audio(140.0, 10)), Verdict::Regressed);
}

#[test]
fn other_cells_bear_a_sign_out() {
    assert_eq!(night(&QUIET, 10, &first_audio(115.0, 2)), Verdict::Inconclusive);
    assert_eq!(night(&QUIET, 10, &first_audio(115.0, 5)), Verdict::Regressed);
}

#[test]
fn other_metrics_bear_a_large_sign_out() {
    assert_eq!(night(&QUIET, 10, &server(&[1.12])), Verdict::Inconclusive);
    assert_eq!(night(&QUIET, 10, &server(&[1.3])), Verdict::Regressed);
    assert_eq!(night(&QUIET[..3], 1, &server(&[1.3])), Verdict::Regressed);
}

#[test]
fn one_baseline_night_needs_a_gross_slowdown() {
    let verdicts = [1.1, 1.3, 1.6].map(|slowness| night(&[1.0], 1, &server(&[slowness])));
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Inconclusive, Verdict::Regressed]);
}

#[test]
fn four_scattered_requests_are_inconclusive() {
    for baseline in [&QUIET[..], &[1.0]] {
        assert_eq!(night(baseline, 1, &[four_requests(1.12)]), Verdict::Inconclusive);
    }
}
