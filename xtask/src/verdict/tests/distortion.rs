//! Measurements that the load generator spoilt.

use super::*;

fn distorted(slowness: f64) -> Measurement {
    Measurement { distortion: Some("fell behind".into()), ..taken(run(slowness)) }
}

#[test]
fn one_accident_is_measured_again_and_counts_for_nothing() {
    let gated = gate(cell(&QUIET), &[distorted(3.0), taken(run(1.0))], &[]);
    assert_eq!((gated.verdict(), gated.steps.len()), (Verdict::Pass, 2));
    assert_eq!(gated.cut_short(1).cells[0].reason, "the load generator fell behind");

    let slow = [vec![distorted(1.0)], server(&[1.5; 9])].concat();
    assert_eq!(gate(cell(&QUIET), &slow, &[]).verdict(), Verdict::Regressed);
}

#[test]
fn a_cell_that_stays_distorted_is_neither_red_nor_green() {
    for slowness in [0.3, 1.0, 3.0] {
        let mut gated = gate(cell(&QUIET), &[distorted(slowness)], &[]);
        assert_eq!((gated.verdict(), gated.steps.len()), (Verdict::Inconclusive, 2));
        assert!(![Status::Regressed, Status::Improved].contains(&gated.finding(RTF).status));
        assert!(gated.notes("a core of its own"));
        gated.evidence.means = Confirmation::SinglePass;
        assert_eq!(gated.cut_short(1).verdict, Verdict::Inconclusive);
    }
}

#[test]
fn a_distorted_base_takes_its_round_with_it() {
    let base = [vec![distorted(0.3)], server(&[1.0; 9])].concat();
    let gated = gate(cell(&[]), &server(&[1.0]), &base);
    assert_eq!(gated.verdict(), Verdict::Pass);
    assert_eq!(gated.outcome.cells[0].measurements as usize, gated.steps.len() - 1);
    assert_eq!(gate(cell(&[]), &server(&[1.0]), &base[..1]).verdict(), Verdict::Inconclusive);
}

#[test]
fn failed_requests_still_fail() {
    let failures = vec![crate::record::Failure { reason: "HTTP 500".into(), requests: 1 }];
    let spoilt = [Measurement { failures, ..distorted(1.0) }, taken(run(1.0))];
    assert_eq!(gate(cell(&QUIET), &spoilt, &[]).verdict(), Verdict::Failed);
}
