//! Saying when the machine treated the two builds differently. None of it changes a verdict: a
//! slower build can be what heats or loads the machine.

use crate::metrics::machine::{GPU_CLOCK, OTHER_CORES, STOLEN_CORES};
use crate::record::{Manifest, Purpose};
use crate::report::figures::count;
use crate::stats::median;

const CLOCKS_DIFFER: f64 = 0.02;
const CORES_DIFFER: f64 = 0.5;

pub fn notes(manifest: &Manifest) -> Vec<String> {
    let of_both = |name: &str| {
        let of = |purpose| {
            let taken = manifest.measurements.iter().filter(|taken| taken.purpose == purpose);
            median(taken.filter_map(|taken| taken.values.get(name).copied()))
        };
        of(Purpose::Base).zip(of(Purpose::Candidate))
    };
    let clocks = of_both(GPU_CLOCK).filter(|(base, own)| (own / base - 1.0).abs() > CLOCKS_DIFFER).map(|(base, own)| {
        format!(
            "The builds ran at different GPU clocks: the candidate at {own:.0} MHz, the base at {base:.0} MHz. \
             The machine may be the cause, or a build that draws more power; locked clocks would tell."
        )
    });
    let cores = [(OTHER_CORES, "Other processes used"), (STOLEN_CORES, "The host took")].map(|(name, who)| {
        let (base, own) = of_both(name).filter(|(base, own)| (own - base).abs() > CORES_DIFFER)?;
        Some(format!("{who} {own:.1} cores while the candidate was measured, and {base:.1} while the base was."))
    });
    let disturbed: u32 =
        manifest.pairs.iter().map(|pairing| pairing.disturbed).fold(0, u32::saturating_add);
    let retaken = (disturbed > 0).then(|| {
        format!(
            "Other work on the machine disturbed {}; each was taken again.",
            count(disturbed, "block")
        )
    });
    clocks.into_iter().chain(cores.into_iter().flatten()).chain(retaken).collect()
}
