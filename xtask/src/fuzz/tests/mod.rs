//! Seeded properties of the parsers: a valid input reads back as what made it, wherever it is cut
//! into reads; part of one is never taken for the whole; and a damaged one does no harm.

mod audio;
mod damage;
mod datasets;
mod events;
mod matrices;
mod prometheus;
mod records;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Tries the same `cases` values on every run, and shrinks the first that panics.
#[track_caller]
fn for_all<S: Strategy>(cases: u32, values: S, property: impl Fn(S::Value)) {
    let rng_seed = RngSeed::Fixed(1);
    let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&values, |value| {
        property(value);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

/// Never empty, and rich in what the formats give a meaning to.
fn text() -> impl Strategy<Value = String> {
    let awkward =
        ["a", "b c", "é", "语", "🙂", "\"", "\\", "\n", "\r", "}", "=", ",", "data:", "NaN"];
    let parts = prop::collection::vec(prop::sample::select(awkward.to_vec()), 1..4);
    parts.prop_map(|parts| parts.concat())
}

/// As two reads for each place to cut, and then byte by byte.
fn cuts(bytes: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
    let pairs = (0..=bytes.len()).map(|at| vec![&bytes[..at], &bytes[at..]]);
    pairs.chain([bytes.chunks(1).collect()])
}

/// Every start of it that lacks something other than white space.
fn truncations(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    (0..bytes.trim_ascii_end().len()).map(|length| &bytes[..length])
}

/// The file of that name among those that fuzzing starts from.
fn seed(path: &str) -> Vec<u8> {
    std::fs::read(format!("{SEEDS}/{path}")).unwrap()
}

const SEEDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../fuzz/seeds");
