//! Prints what `--against` catches on the first day, with no baseline, on a runner that drifts.
//!
//! `cargo run --release --example interleaved [RUNS [FIRST_SEED]]`

#[path = "../calibrate/seeds.rs"]
mod seeds;
mod trial;
mod world;

use std::ops::Range;
use std::thread;

use anyhow::Result;

use trial::{Setting, tally};
use world::Noise;

/// False claims are counted at each, and the table gives the worst.
const SLOWDOWNS: [f64; 5] = [0.02, 0.03, 0.04, 0.05, 0.10];

const NOISE: Noise = Noise { drift: 0.04, start: 0.01, request: 0.03, slow_starts: 0.0 };
const USUAL: Setting =
    Setting { interleaves: true, is_calibrated: false, noise: NOISE, metrics_hit: 3 };
const UNEVEN: Setting = Setting { noise: Noise { start: 0.02, ..NOISE }, ..USUAL };
const RESTART: Setting = Setting { interleaves: false, ..USUAL };

const ROWS: [(&str, Setting); 9] = [
    ("**`interleave`**", USUAL),
    ("… after `calibrate`", Setting { is_calibrated: true, ..USUAL }),
    ("… one metric slows alone", Setting { metrics_hit: 1, ..USUAL }),
    ("… requests vary 10%", Setting { noise: Noise { request: 0.10, ..NOISE }, ..USUAL }),
    ("… starts vary 2%", UNEVEN),
    ("… starts vary 2%, after `calibrate`", Setting { is_calibrated: true, ..UNEVEN }),
    (
        "… 2% of starts are 5 to 20% slow",
        Setting { noise: Noise { slow_starts: 0.02, ..NOISE }, ..USUAL },
    ),
    ("**`restart`**", RESTART),
    ("… after `calibrate`", Setting { is_calibrated: true, ..RESTART }),
];

fn main() -> Result<()> {
    let seeds = seeds::from_arguments("interleaved")?;
    let (runs, first) = (seeds.end - seeds.start, seeds.start);
    println!("Simulated: {runs} gate runs a figure, from seed {first}. Figures in percent.\n");
    println!(
        "| Comparison | False alarms | Inconclusive | Cost, passes | 5%: caught / green | \
         10%: caught / green | False claims |"
    );
    println!("| --- |{}", " ---: |".repeat(6));
    for (name, setting) in ROWS {
        println!("| {name} | {} |", row(setting, &seeds));
    }
    Ok(())
}

fn row(setting: Setting, seeds: &Range<u64>) -> String {
    thread::scope(|scope| {
        let slower = SLOWDOWNS.map(|size| scope.spawn(move || tally(setting, size, seeds.clone())));
        let same = tally(setting, 0.0, seeds.clone());
        let slower = slower.map(|thread| thread.join().expect("the simulation does not panic"));
        let false_claims = slower.iter().map(|tally| tally.false_claims).fold(0.0, f64::max);
        let [.., five, ten] = slower.map(|it| format!("{:.0} / {:.1}", it.regressed, it.green));
        format!(
            "{:.1} | {:.1} | {:.1} | {five} | {ten} | {false_claims:.1}",
            same.regressed, same.inconclusive, same.passes
        )
    })
}

/// The table's promises on few runs, with bounds that leave room for the sampling error.
#[cfg(test)]
mod tests {
    use super::seeds::FIRST_SEED;
    use super::*;

    const SEEDS: Range<u64> = FIRST_SEED..FIRST_SEED + 40;

    #[test]
    fn an_unchanged_build_passes_cheaply() {
        let same = tally(USUAL, 0.0, SEEDS);
        assert!(same.green > 94.0 && same.passes < 5.0, "{same:?}");
    }

    #[test]
    fn five_percent_in_one_cell_is_caught_and_not_claimed_to_be_ruled_out() {
        let slower = tally(USUAL, 0.05, SEEDS);
        assert!(slower.regressed > 84.0 && slower.false_claims < 8.0, "{slower:?}");
    }

    #[test]
    fn the_drift_is_enough_to_hide_it_from_starts_in_turn_which_do_not_deny_it() {
        let slower = tally(RESTART, 0.05, SEEDS);
        assert!(slower.regressed < 60.0 && slower.false_claims < 10.0, "{slower:?}");
    }
}
