//! What is never green: failures, invalid values, objectives, missing baselines, moved amounts.

use super::*;
use crate::config::{Comparison, Objective};
use crate::record::Failure;

#[test]
fn failed_requests_fail_the_cell_and_are_never_an_improvement() {
    let failures = vec![Failure { reason: "out of memory".into(), requests: 5 }];
    let failing = Measurement { completed: 5, failures, ..taken(run(0.5)) };
    let gated = gate(cell(&QUIET), std::slice::from_ref(&failing), &[]);
    assert_eq!((gated.verdict(), gated.steps.len()), (Verdict::Failed, 1));
    assert_eq!(gated.reason(), "5 of 10 requests failed: out of memory");
    assert_eq!(gated.finding(RTF).status, Status::Same);
    assert_eq!(gate(cell(&QUIET), &[taken(run(1.2)), failing], &[]).verdict(), Verdict::Failed);
}

#[test]
fn an_invalid_gated_value_fails_with_or_without_a_baseline() {
    let mut absent = run(1.0);
    absent.remove(TTFP);
    let invalid = [0.0, -3.0, f64::NAN, f64::INFINITY].map(|value| with(run(1.0), TTFP, value));
    for values in invalid.into_iter().chain([absent]) {
        for baseline in [&QUIET[..], &[]] {
            let gated = gate(cell(baseline), &[taken(values.clone())], &[]);
            assert_eq!(gated.verdict(), Verdict::Failed);
            assert_eq!(gated.finding(TTFP).status, Status::Invalid);
        }
    }
}

#[test]
fn zero_is_healthy_where_a_metric_has_a_floor() {
    let mut cell = cell(&QUIET);
    cell.policy.rules[0].metric.floor = 10.0;
    cell.reference.iter_mut().for_each(|run| run.values.extend([(TTFP.into(), 0.0)]));
    let gated = |value| gate(cell.clone(), &[taken(with(run(1.0), TTFP, value))], &[]);
    let verdicts = [0.0, 0.3, 20.0, -1.0].map(|value| gated(value).verdict());
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Pass, Verdict::Regressed, Verdict::Failed]);
    assert_eq!(gated(0.0).finding(TTFP).now, Some(0.0));
}

#[test]
fn an_objective_needs_no_baseline_and_a_narrow_miss_is_measured_again() {
    let mut cell = cell(&[]);
    let objective = Objective { metric: metric(RTF), comparison: Comparison::Below, limit: 0.5 };
    cell.policy.objectives.push(objective);
    for (starts, verdict) in [
        (&[0.9][..], Verdict::NoBaseline),
        (&[2.0], Verdict::Failed),
        (&[1.05, 1.05], Verdict::Failed),
        (&[1.05, 0.9, 0.9], Verdict::NoBaseline),
        (&[1.05, 0.9, 1.05], Verdict::Failed),
    ] {
        let gated = gate(cell.clone(), &server(starts), &[]);
        assert_eq!((gated.verdict(), gated.steps.len()), (verdict, starts.len()), "{starts:?}");
    }
    cell.measurements = server(&[1.05]);
    let judged = |means| judge(&Evidence { means, cells: vec![cell.clone()] }).verdict;
    assert_eq!(judged(Confirmation::SinglePass), Verdict::Failed);
    assert_eq!(judged(Confirmation::Repeats), Verdict::Inconclusive);
}

#[test]
fn an_objective_on_an_absent_metric_is_broken() {
    let mut cell = cell(&QUIET);
    let metric = metric("p95_audio_rtf");
    cell.policy.objectives.push(Objective { metric, comparison: Comparison::Below, limit: 1.0 });
    assert_eq!(gate(cell, &server(&[1.0]), &[]).verdict(), Verdict::Failed);
}

#[test]
fn a_gated_metric_that_the_baseline_lacks_is_no_baseline() {
    let mut cell = cell(&QUIET);
    cell.reference.iter_mut().for_each(|run| run.values.retain(|name, _| name != TTFP));
    let gated = gate(cell.clone(), &server(&[1.0]), &[]);
    assert_eq!((gated.verdict(), gated.finding(TTFP).status), (Verdict::NoBaseline, Status::New));
    assert_eq!(gate(cell.clone(), &server(&[1.3]), &[]).verdict(), Verdict::Regressed);
    assert_eq!(gate(cell, &server(&[1.0]), &server(&[1.0])).verdict(), Verdict::Pass);
}

#[test]
fn less_output_is_never_an_improvement_and_excuses_no_regression() {
    let shorter = |slowness| gate(cell(&QUIET), &[taken(with(run(slowness), DURATION, 4.0))], &[]);
    let faster = shorter(0.7);
    assert_eq!(faster.verdict(), Verdict::Inconclusive);
    assert_eq!(faster.finding(DURATION).status, Status::Moved);
    assert_eq!(faster.finding(RTF).status, Status::Same);
    assert_eq!(shorter(1.3).verdict(), Verdict::Regressed);
}

#[test]
fn an_amount_moves_only_beyond_both_its_noise_and_a_tenth() {
    let verdict =
        |cell, seconds| gate(cell, &[taken(with(run(1.0), DURATION, seconds))], &[]).verdict();
    assert_eq!(verdict(cell(&QUIET), 5.4), Verdict::Pass);
    assert_eq!(verdict(cell(&[1.0]), 6.0), Verdict::Inconclusive);
    let mut sampled = cell(&QUIET);
    for (run, seconds) in sampled.reference.iter_mut().zip([4.4, 5.0, 5.6].into_iter().cycle()) {
        run.values.insert(DURATION.into(), seconds);
    }
    assert_eq!(verdict(sampled, 6.0), Verdict::Pass);
}
