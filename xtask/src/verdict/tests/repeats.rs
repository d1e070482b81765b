//! The stored baseline, with repeats and no base build.

use super::*;

#[test]
fn an_unchanged_cell_passes_at_the_screen() {
    let gated = gate(cell(&QUIET), &server(&[1.01]), &[]);
    assert_eq!((gated.verdict(), gated.reason(), gated.steps.len()), (Verdict::Pass, "", 1));
    assert_eq!(gated.outcome.notes, Vec::<String>::new());
}

#[test]
fn a_suspect_that_survives_every_repeat_is_regressed() {
    let gated = gate(cell(&QUIET), &server(&[1.2]), &[]);
    assert_eq!((gated.verdict(), gated.steps.len()), (Verdict::Regressed, 4));
    assert!(gated.notes("stored baseline alone"));
    for (name, expected) in [(TTFP, 0.2), (THROUGHPUT, 1.0 / 1.2 - 1.0)] {
        let Change { estimate, low, high } = gated.finding(name).change.unwrap();
        assert!((estimate - expected).abs() < 1e-3 && low < estimate && estimate < high);
        assert_eq!(gated.finding(name).status, Status::Regressed);
    }
}

#[test]
fn what_is_open_when_time_runs_out_is_inconclusive() {
    let gated = gate(cell(&QUIET), &server(&[1.2]), &[]);
    assert_eq!(gated.cut_short(0).cells[0].reason, "not measured");
    for measurements in 0..4 {
        assert_eq!(gated.cut_short(measurements).verdict, Verdict::Inconclusive);
    }
    assert!(gated.cut_short(2).notes[0].contains("--budget"));
}

#[test]
fn one_slow_start_is_cleared_by_a_repeat() {
    let gated = gate(cell(&QUIET), &server(&[2.0, 1.0]), &[]);
    assert_eq!((gated.verdict(), gated.steps.len()), (Verdict::Pass, 2));
    assert_eq!(gated.finding(RTF).status, Status::Cleared);
}

#[test]
fn only_the_suspect_cells_are_repeated() {
    let screened = |id: &str, slowness| CellEvidence {
        id: id.into(),
        measurements: server(&[slowness]),
        ..cell(&QUIET)
    };
    let cells = vec![screened("fine", 1.0), screened("slow", 1.2)];
    let step = next_step(&Evidence { means: Confirmation::Repeats, cells });
    assert_eq!(step, Some(Step::Repeat { cells: vec!["slow".into()] }));
}

#[test]
fn a_slowdown_of_one_metric_is_not_lost_in_the_pool() {
    let gated = gate(cell(&QUIET), &[taken(with(run(1.0), TTFP, 112.0))], &[]);
    assert_eq!(gated.reason(), "median_audio_ttfp_ms is 12% worse than the baseline");
    assert_eq!(gated.finding(RTF).status, Status::Same);
}

#[test]
fn nothing_within_the_tolerance_blocks() {
    let verdict = |slowness| gate(cell(&[1.0; 12]), &server(&[slowness]), &[]).verdict();
    assert_eq!((verdict(1.045), verdict(1.06)), (Verdict::Pass, Verdict::Regressed));
}

#[test]
fn a_thin_baseline_assumes_more_noise_and_says_so() {
    assert_eq!(gate(cell(&QUIET), &server(&[1.08]), &[]).verdict(), Verdict::Regressed);
    for thin in [cell(&[1.0]), in_one_job(cell(&QUIET[..3])), in_one_job(cell(&QUIET))] {
        let slight = gate(thin.clone(), &server(&[1.06]), &[]);
        assert_eq!(slight.verdict(), Verdict::Pass);
        assert!(slight.notes("baseline record --extend") && slight.notes("finer than the noise"));
        assert!(slight.finding(RTF).detectable.unwrap() > 0.06);
        assert_eq!(gate(thin, &server(&[1.25]), &[]).verdict(), Verdict::Regressed);
    }
}

#[test]
fn on_a_busy_host_only_a_real_slowdown_blocks() {
    // Five identical runs of vLLM on two shared cores, by their time per output token.
    let runs = [1.98, 1.0, 1.01, 0.92, 1.28];
    for first in 0..runs.len() {
        let mut turn = runs;
        turn.rotate_left(first);
        let baseline = in_one_job(cell(&turn[..3]));
        turn.rotate_left(3);
        assert_eq!(gate(baseline, &server(&turn), &[]).verdict(), Verdict::Pass, "{turn:?}");
        let slow = server(&turn.map(|slowness| 2.0 * slowness));
        assert_eq!(gate(in_one_job(cell(&runs)), &slow, &[]).verdict(), Verdict::Regressed);
    }
}

#[test]
fn four_scattered_requests_settle_nothing_that_a_hundred_tight_ones_do() {
    let few = gate(cell(&QUIET), &[four_requests(1.12)], &[]);
    assert_eq!(few.verdict(), Verdict::Inconclusive);
    assert!(few.steps.len() > 1 && few.reason().contains("4 requests are too few"));
    assert_eq!(gate(cell(&QUIET), &[four_requests(2.0)], &[]).verdict(), Verdict::Regressed);
    let many = Measurement { completed: 100, ..taken(run(1.25)) };
    assert_eq!(gate(cell(&[1.0]), &[many], &[]).verdict(), Verdict::Regressed);
}

#[test]
fn an_improvement_must_be_far_beyond_the_noise() {
    let status = |cell, slowness| gate(cell, &server(&[slowness]), &[]).finding(THROUGHPUT).status;
    assert_eq!(status(cell(&QUIET), 0.85), Status::Improved);
    assert_eq!(status(cell(&[1.0, 1.0]), 0.85), Status::Same);
    assert_eq!(status(cell(&[1.0, 1.0]), 0.5), Status::Improved);
    assert_eq!(status(cell(&[1.0]), 0.5), Status::Same);
}

#[test]
fn a_noisy_metric_that_its_cell_carries_is_explained() {
    let mut noisy = cell(&QUIET);
    for (run, ttfp) in noisy.reference.iter_mut().zip([75.0, 133.0].into_iter().cycle()) {
        run.values.insert(TTFP.into(), ttfp);
    }
    let gated = gate(noisy, &server(&[1.15]), &[]);
    assert_eq!(gated.finding(TTFP).status, Status::Regressed);
    assert!(gated.finding(TTFP).change.unwrap().low < 0.0 && gated.notes("taken together"));
    assert!(!gate(cell(&QUIET), &server(&[1.15]), &[]).notes("taken together"));
}

#[test]
fn a_throughput_cut_to_a_quarter_outranks_a_doubled_latency() {
    let gated = gate(cell(&QUIET), &[taken(with(run(2.0), THROUGHPUT, 2.0))], &[]);
    assert_eq!(gated.reason(), "audio_throughput is 75% worse than the baseline");
}

#[test]
fn advisory_and_informing_metrics_neither_block_nor_cost_a_start() {
    let mut cell = cell(&QUIET);
    cell.policy.rules[0].role = Role::Advisory { tolerance: 0.05 };
    cell.policy.rules[1].role = Role::Informs;
    let gated = gate(cell, &[taken(with(run(2.0), THROUGHPUT, 8.0))], &[]);
    assert_eq!((gated.verdict(), gated.steps.len()), (Verdict::Pass, 1));
    assert_eq!(gated.finding(TTFP).status, Status::Worse);
    assert!(gated.finding(RTF).change.unwrap().low > 0.9);
}
