//! Prints how often the gate cries wolf, and how often it catches a slowdown, on simulated noise.
//!
//! `cargo run --release --example calibrate [RUNS [FIRST_SEED]]`

mod seeds;
mod trial;
mod world;

use std::ops::Range;
use std::thread;

use anyhow::Result;
use perf_gate::decision::Means;

use trial::{Decider, Setting, tally};
use world::Slowdown;

const WITH_BASE: Setting = Setting::new(Decider::Gate(Means::BaseBuild));
const WITHOUT_BASE: Setting = Setting::new(Decider::Gate(Means::Repeats));
const THIN: Setting = Setting { baseline_runs: 5, one_job: true, ..WITHOUT_BASE };

const ROWS: [(&str, Setting); 13] = [
    ("Flat 5%", Setting::new(Decider::Flat { threshold: 0.05, retries: 0 })),
    ("Flat 10%", Setting::new(Decider::Flat { threshold: 0.10, retries: 0 })),
    ("Flat 10%, one retry", Setting::new(Decider::Flat { threshold: 0.10, retries: 1 })),
    ("**With a base build**", WITH_BASE),
    ("… noise halved", Setting { noise: 0.5, ..WITH_BASE }),
    ("… runner 10% slow", Setting { drift: 0.10, ..WITH_BASE }),
    ("… 5 baseline runs, one job", Setting { baseline_runs: 5, one_job: true, ..WITH_BASE }),
    ("… no baseline", Setting { baseline_runs: 0, ..WITH_BASE }),
    ("**Without a base build**", WITHOUT_BASE),
    ("… 5 baseline runs, one job", THIN),
    ("… 1 baseline run", Setting { baseline_runs: 1, ..WITHOUT_BASE }),
    ("… runner 10% slow", Setting { drift: 0.10, ..WITHOUT_BASE }),
    ("**Single pass**", Setting::new(Decider::Gate(Means::SinglePass))),
];

const SLOWDOWNS: [(&str, Slowdown); 5] = [
    ("5%, one cell", Slowdown::OneCell(0.05)),
    ("10%, one cell", Slowdown::OneCell(0.10)),
    ("30%, one cell", Slowdown::OneCell(0.30)),
    ("5%, all cells", Slowdown::AllCells(0.05)),
    ("10%, two metrics", Slowdown::FirstAudio(0.10)),
];

fn main() -> Result<()> {
    let seeds = seeds::from_arguments("calibrate")?;
    let (runs, first) = (seeds.end - seeds.start, seeds.start);
    println!(
        "Simulated: {runs} unchanged gate runs a row, from seed {first}. Figures in percent.\n"
    );
    let slowdowns = SLOWDOWNS.map(|(name, _)| name).join(" | ");
    println!("| Rule | False alarms | Inconclusive | Cost, passes | {slowdowns} |");
    println!("| --- |{}", " ---: |".repeat(3 + SLOWDOWNS.len()));
    for (name, setting) in ROWS {
        println!("| {name} | {} |", row(setting, &seeds));
    }
    Ok(())
}

fn row(setting: Setting, seeds: &Range<u64>) -> String {
    // Power is shown in whole percent, which takes fewer runs.
    let half = &(seeds.start..seeds.start + (seeds.end - seeds.start).div_ceil(2));
    thread::scope(|scope| {
        let caught = SLOWDOWNS
            .map(|(_, slowdown)| scope.spawn(move || tally(setting, slowdown, half.clone())));
        let quiet = tally(setting, Slowdown::None, seeds.clone());
        let caught = caught.map(|thread| thread.join().expect("the simulation does not panic"));
        let caught = caught.map(|tally| format!("{:.0}", tally.regressed)).join(" | ");
        format!(
            "{:.1} | {:.1} | {:.2} | {caught}",
            quiet.regressed, quiet.inconclusive, quiet.passes
        )
    })
}

/// The table's promises on few runs, with bounds that leave room for the sampling error.
#[cfg(test)]
mod tests {
    use super::seeds::FIRST_SEED;
    use super::*;

    const QUIET_SEEDS: Range<u64> = FIRST_SEED..FIRST_SEED + 100;
    const SLOW_SEEDS: Range<u64> = FIRST_SEED..FIRST_SEED + 30;

    fn caught(setting: Setting, slowdown: Slowdown) -> f64 {
        tally(setting, slowdown, SLOW_SEEDS).regressed
    }

    #[test]
    fn with_a_base_build_alarms_are_rare_and_slowdowns_are_caught() {
        let quiet = tally(WITH_BASE, Slowdown::None, QUIET_SEEDS);
        assert!(quiet.regressed < 3.5 && quiet.inconclusive < 3.5, "{quiet:?}");
        assert!(quiet.passes < 4.0, "{quiet:?}");
        assert!(caught(WITH_BASE, Slowdown::OneCell(0.10)) > 85.0);
        assert!(caught(WITH_BASE, Slowdown::AllCells(0.05)) > 85.0);
    }

    #[test]
    fn without_one_alarms_are_still_rare() {
        assert!(tally(WITHOUT_BASE, Slowdown::None, QUIET_SEEDS).regressed < 6.5);
        assert!(caught(WITHOUT_BASE, Slowdown::OneCell(0.10)) > 78.0);
    }

    #[test]
    fn a_thin_baseline_still_catches_a_gross_slowdown() {
        assert!(tally(THIN, Slowdown::None, QUIET_SEEDS).regressed < 5.5);
        assert!(caught(THIN, Slowdown::OneCell(0.30)) > 95.0);
    }

    #[test]
    fn the_noise_is_enough_to_trip_a_flat_rule() {
        let flat = Setting::new(Decider::Flat { threshold: 0.10, retries: 0 });
        assert!(tally(flat, Slowdown::None, QUIET_SEEDS).regressed > 60.0);
    }
}
