//! Rounds against the base build on the same machine.

use super::*;
use crate::record::Failure;

#[test]
fn a_slow_commit_is_blamed_in_alternating_rounds() {
    let gated = gate(cell(&QUIET), &server(&[1.2]), &server(&[1.0]));
    assert_eq!(gated.verdict(), Verdict::Regressed);
    assert_eq!(gated.finding(RTF).basis, Basis::BaseBuild);
    assert!(!gated.notes("stored baseline alone"));
    let round = |base_first| Step::Compare { cells: vec!["c1".into()], base_first };
    assert_eq!(gated.steps[2..], [round(false), round(true)]);
    for measurements in 0..gated.evidence.cells[0].measurements.len() {
        assert_eq!(gated.cut_short(measurements).verdict, Verdict::Inconclusive);
    }
}

#[test]
fn a_slow_runner_is_cleared_but_hides_no_slow_commit() {
    let gated = gate(cell(&QUIET), &server(&[1.3, 1.31]), &server(&[1.31, 1.3]));
    assert_eq!((gated.verdict(), gated.finding(RTF).status), (Verdict::Pass, Status::BaseSlowToo));
    assert!(gated.notes("main was already slow, or this runner is"));
    assert_eq!(gate(cell(&QUIET), &server(&[1.5]), &server(&[1.3])).verdict(), Verdict::Regressed);
}

#[test]
fn with_no_baseline_the_first_round_is_the_screen() {
    for (slowness, verdict) in [(1.0, Verdict::Pass), (1.15, Verdict::Regressed)] {
        let gated = gate(cell(&[]), &server(&[slowness]), &server(&[1.01, 0.99]));
        assert_eq!(gated.verdict(), verdict);
        assert!(gated.steps.iter().all(|step| matches!(step, Step::Compare { .. })));
    }
}

#[test]
fn one_accident_neither_blames_nor_clears() {
    let (steady, stumbling) = (server(&[1.0]), server(&[2.0, 1.0, 1.0, 1.0, 1.0, 1.0]));
    assert_eq!(gate(cell(&[]), &stumbling, &steady).verdict(), Verdict::Pass);
    assert_eq!(gate(cell(&QUIET), &server(&[1.3]), &stumbling).verdict(), Verdict::Regressed);
}

#[test]
fn a_failing_base_neither_blames_nor_clears() {
    let failures = vec![Failure { reason: "HTTP 500".into(), requests: 10 }];
    let failing =
        [1.0, 1.3].map(|slow| Measurement { failures: failures.clone(), ..taken(run(slow)) });
    for base in failing.into_iter().chain([taken(Values::new())]) {
        let gated = gate(cell(&QUIET), &server(&[1.3]), &[base]);
        assert_eq!((gated.verdict(), gated.steps.len()), (Verdict::Inconclusive, 3));
        assert!(gated.reason().starts_with("the base build failed"));
        assert!(gated.outcome.cells[0].failures.is_empty());
    }
}

#[test]
fn an_amount_is_held_to_the_base_build_once_it_has_left_the_baseline() {
    let shorter = |slowness| [taken(with(run(slowness), DURATION, 3.0))];
    let verdict = |candidate: &[_], base: &[_]| gate(cell(&QUIET), candidate, base).verdict();
    assert_eq!(verdict(&shorter(0.6), &shorter(0.6)), Verdict::Pass);
    assert_eq!(verdict(&shorter(1.0), &shorter(0.6)), Verdict::Regressed);
    assert_eq!(verdict(&shorter(1.0), &server(&[1.0])), Verdict::Inconclusive);
}

#[test]
fn an_amount_that_only_the_base_build_shows_is_no_pass_and_no_gain() {
    let mut untold = run(0.5);
    untold.remove(DURATION);
    for baseline in [&[][..], &QUIET] {
        let gated = gate(cell(baseline), &[taken(untold.clone())], &server(&[1.0]));
        assert_eq!(gated.verdict(), Verdict::Inconclusive);
        assert_eq!(gated.finding(RTF).status, Status::Same);
    }
}

#[test]
fn the_loop_ends_however_wild_the_servers_are() {
    let levels = [0.5, 1.0, 1.06, 1.3, 4.0, f64::NAN];
    for pick in 0..levels.len().pow(4) {
        let level = |place: u32| levels[pick / levels.len().pow(place) % levels.len()];
        let (candidate, base) = (server(&[level(0), level(1)]), server(&[level(2), level(3), 1.0]));
        let gated = gate(cell(&QUIET[..pick % 5]), &candidate, &base);
        assert_eq!(
            gated.reason().is_empty(),
            gated.verdict() == Verdict::Pass && !gated.notes("just as slow")
        );
        let changes = gated.outcome.cells[0].findings.iter().filter_map(|found| found.change);
        assert!(
            changes.into_iter().all(|change| change.low.is_finite() && change.high.is_finite())
        );
    }
}
