//! A waiver excuses its own metric, and is said to only when it did.

use super::*;
use crate::sign_off::{append, waiver};

const RTF: &str = "median_audio_rtf";

#[test]
fn a_waiver_leaves_the_other_metrics_as_they_are_without_its_own() {
    let project = project();
    project.edit(
        "perf-gate.toml",
        "tolerance = { ",
        &format!("tolerance = {{ {RTF} = '5%', audio_throughput = '5%', "),
    );
    // Each of two metrics is noisy alone, and only together do they show a slowdown.
    let set = |time: f64, rtf: f64, throughput: f64| {
        move |run: &mut Value| {
            for taken in run["measurements"].as_array_mut().unwrap().iter_mut() {
                let (own, values) = (taken["cell"] == "c/c1", &mut taken["values"]);
                let [time, rtf, throughput] =
                    if own { [time, rtf, throughput] } else { [100.0, 1.0, 10.0] };
                (values[TTFP], values[RTF], values["audio_throughput"]) =
                    (json!(time), json!(rtf), json!(throughput));
            }
        }
    };
    for night in 1..=10 {
        let swing = if night % 2 == 0 { 1.4 } else { 1.0 / 1.4 };
        store(&project, &format!("nights/{night}"), night, &[0.0], set(100.0, swing, 10.0 * swing));
    }
    project.run("baseline update nights --replace").exits(0);
    store(&project, "slow", 20, &[0.0; 4], set(100.0, 1.55, 10.0 / 1.55));
    append(&project, &waiver("70%", "2999-01-01"));
    project.run("check slow").exits(1).says("Waiver unused");
}

/// Its baseline alternates between 80 and 125 ms.
fn noisy_project() -> Project {
    let project = project();
    for night in 1..=10 {
        store(
            &project,
            &format!("nights/{night}"),
            night,
            &[[80.0, 125.0][usize::from(night % 2)]],
            |_| {},
        );
    }
    project.run("baseline update nights --replace").exits(0);
    project
}

#[test]
fn a_waiver_is_used_only_where_the_run_would_not_pass_without_it() {
    let project = noisy_project();
    append(&project, &waiver("900%", "2999-01-01"));
    let only_first =
        |time: f64| move |run: &mut Value| run["measurements"][0]["values"][TTFP] = json!(time);
    store(&project, "noise", 20, &[100.0], only_first(110.0));
    project.run("check noise").exits(0).says("Waiver unused").never_says("only because");
    store(&project, "slow", 20, &[100.0], only_first(400.0));
    project.run("check slow").exits(0).says("Waiver used").says("only because of a waiver");
}

#[test]
fn a_change_beyond_the_tolerance_that_noise_explains_is_not_called_ok() {
    let project = noisy_project();
    store(&project, "noise", 20, &[115.0], |_| {});
    project.run("check noise").exits(0).says("worse, but within noise");
}

#[test]
fn a_waiver_raises_what_must_be_detected_only_as_far_as_its_bound() {
    let project = noisy_project();
    project.edit("perf-gate.toml", "[[suite.s.case]]", "must_detect = '5%'\n[[suite.s.case]]");
    let config = project.read("perf-gate.toml");
    store(&project, "slow", 20, &[125.0; 6], |_| {});
    for (bound, status) in [("1%", 3), ("10%", 3), ("100%", 0)] {
        let of_case = waiver(bound, "2999-01-01").replace("cell = 'c/c1'", "case = 'c'");
        project.write("perf-gate.toml", config.clone() + &of_case);
        project.run("check slow").exits(status);
    }
}
