//! The public `decision` types, spelt out in full. A field or variant more or less stops this compiling.

use perf_gate::decision::*;

fn cell(values: &[f64]) -> CellEvidence {
    let metric =
        Metric { name: "m".into(), unit: "ms".into(), better: Direction::Lower, floor: 0.0 };
    let rules = vec![Rule { metric, role: Role::Blocking { tolerance: 0.05 } }];
    let of = |value| Values::from([("m".to_owned(), value)]);
    let measurement = |(start, value): (u32, &f64)| Measurement {
        cell: "c".into(),
        purpose: if start == 1 { Purpose::Screen } else { Purpose::Repeat },
        start,
        completed: 20,
        failures: Vec::new(),
        distortion: None,
        values: of(*value),
        stages: Vec::new(),
    };
    let night = |night: u8| ReferenceRun {
        job: night.to_string(),
        values: of(100.0 + f64::from(night % 3)),
    };
    CellEvidence {
        id: "c".into(),
        policy: Policy { rules, objectives: Vec::new(), derived: Vec::new() },
        reference: (0..10).map(night).collect(),
        measurements: (1..).zip(values).map(measurement).collect(),
    }
}

#[test]
fn the_decision_keeps_its_steps_and_verdicts() {
    let decide = |values: &[f64]| {
        let evidence = Evidence { means: Means::Repeats, cells: vec![cell(values)] };
        let step = next_step(&evidence).map(|step| match step {
            Step::Screen { cells } => format!("screen {cells:?}"),
            Step::Repeat { cells } => format!("repeat {cells:?}"),
            Step::Compare { cells, base_first } => format!("compare {cells:?} {base_first}"),
        });
        (step.unwrap_or_default(), judge(&evidence).verdict)
    };
    assert_eq!(decide(&[]), (r#"screen ["c"]"#.into(), Verdict::Inconclusive));
    assert_eq!(decide(&[101.0]), (String::new(), Verdict::Pass));
    assert_eq!(decide(&[130.0]), (r#"repeat ["c"]"#.into(), Verdict::Inconclusive));
    assert_eq!(decide(&[130.0; 4]), (String::new(), Verdict::Regressed));
}

#[test]
fn an_outcome_keeps_its_fields() {
    let outcome = judge(&Evidence { means: Means::SinglePass, cells: vec![cell(&[101.0])] });
    let json = serde_json::to_value(&outcome).unwrap();
    let keys = |value: &serde_json::Value| {
        let mut keys = Vec::from_iter(value.as_object().unwrap().keys().cloned());
        keys.sort();
        keys.join(" ")
    };
    assert_eq!(keys(&json), "cells notes verdict");
    assert_eq!(
        keys(&json["cells"][0]),
        "failures findings id measurements objectives reason requests verdict"
    );
    let finding = &json["cells"][0]["findings"][0];
    assert_eq!(
        keys(finding),
        "basis change detectable metric now reference reference_runs role status"
    );
    assert_eq!(keys(&finding["change"]), "estimate high low");
}

/// The types that `decision` only reaches cannot be named here, so serde lists their variants.
#[test]
fn a_finding_keeps_its_statuses_and_bases() {
    fn variants<T: serde::de::DeserializeOwned>(_: T) -> String {
        let refusal = serde_json::from_str::<T>(r#""?""#).err().unwrap().to_string();
        refusal.split('`').skip(3).step_by(2).collect::<Vec<_>>().join(" ")
    }
    let outcome = judge(&Evidence { means: Means::SinglePass, cells: vec![cell(&[101.0])] });
    let finding = &outcome.cells[0].findings[0];
    let statuses =
        "same improved cleared base-slow-too waived worse suspect regressed moved invalid new";
    assert_eq!(variants(finding.status), statuses);
    assert_eq!(variants(finding.basis), "baseline base-build");
}

const _: fn(Means, Purpose, Direction, Role, Verdict) =
    |means, purpose, direction, role, verdict| {
        let (Means::SinglePass | Means::Repeats | Means::BaseBuild) = means;
        let (Purpose::Screen | Purpose::Repeat | Purpose::Candidate | Purpose::Base) = purpose;
        let (Direction::Lower | Direction::Higher | Direction::Neither) = direction;
        let (Role::Blocking { tolerance: _ }
        | Role::Advisory { tolerance: _ }
        | Role::Amount
        | Role::Informs) = role;
        let (Verdict::Pass
        | Verdict::NoBaseline
        | Verdict::Inconclusive
        | Verdict::Regressed
        | Verdict::Failed
        | Verdict::Error) = verdict;
    };
