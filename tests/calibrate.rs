//! `calibrate`: a build against itself.

use crate::interleave::{GATE, builds};
use crate::support::STEADY_CASE;

#[test]
fn the_noise_is_reported_stored_and_used_while_the_workload_stays() {
    let project = builds(STEADY_CASE, "", "");
    let ran = project.run("calibrate --rounds 3 --save --out out-noise").exits(0);
    println!("{}", ran.output());
    let ran = ran.says("interleaved, in 3 rounds").says("Noise by start").says("To catch it");
    let stored = project.json("baselines/s/sim/calibration.json");
    let noise = &stored["cells"]["c/c1"]["metrics"]["median_audio_ttfp_ms"];
    assert!(noise["start"].as_f64() > Some(0.0) && noise["rounds"] == 3, "{noise}");

    project.run(GATE).exits(0).says("is what `calibrate` measured");
    project.edit("perf-gate.toml", "requests = 3", "requests = 4");
    project.run(GATE).exits(0).says("Run `calibrate --save` again");

    let settings = ran.stdout.lines().filter(|line| line.contains("%\""));
    project.edit(
        "perf-gate.toml",
        "default_tolerance = 'off'",
        &Vec::from_iter(settings).join("\n"),
    );
    assert!(project.read("perf-gate.toml").contains("must_detect"));
    project.run("plan").exits(0);
    project.run("check out-noise").exits(2);
}

#[test]
fn starts_of_two_kinds_are_reported() {
    let every_third = "--slowdown $((1 + 7 * ($(wc -l < $HOME/pids) % 3 == 0)))";
    let project = builds(&STEADY_CASE.replace("warmup = 1", "warmup = 0"), "", every_third);
    project.run("calibrate --rounds 6").exits(0).says("Starts fall into clusters");
}

#[test]
fn a_build_that_fails_stores_nothing() {
    let project = builds(STEADY_CASE, "", "--fault http-500");
    project.run("calibrate --save").exits(1).says("nothing was calibrated");
    assert!(!project.path("baselines/s/sim/calibration.json").exists());
}
