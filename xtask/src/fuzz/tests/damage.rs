//! The seeds of the fuzz targets, damaged at random and given to those targets.

use std::fs;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{SEEDS, for_all, seed};
use crate::fuzz::{self, sessions, split};
use crate::record::Ending;

const EXTREMES: [&str; 9] =
    ["0", "-1", "1e308", "5e-324", "65535", "4294967295", "18446744073709551615", "null", "NaN"];

#[derive(Debug, Clone)]
enum Damage {
    Byte(u8),
    Remove(usize),
    Repeat(usize),
    /// The next number becomes this. It keeps a document readable, and so reaches furthest.
    Number(&'static str),
}

fn survives_damage(target: &str, cases: u32, read: fn(&[u8])) {
    let entries = fs::read_dir(format!("{SEEDS}/{target}")).unwrap();
    let mut seeds: Vec<_> = entries.map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect();
    seeds.sort();
    seeds.iter().for_each(|seed| read(seed));
    let damage = prop_oneof![
        2 => any::<u8>().prop_map(Damage::Byte),
        1 => (1..20_usize).prop_map(Damage::Remove),
        1 => (1..200_usize).prop_map(Damage::Repeat),
        8 => select(&EXTREMES[..]).prop_map(Damage::Number),
    ];
    let damages = prop::collection::vec((any::<Index>(), damage), 1..4);
    for_all(cases, (select(seeds), damages), |(seed, damages)| {
        let (format, document) = split(&seed);
        let damaged = damages.iter().fold(document.to_vec(), apply);
        read(&[format, b"\n", &damaged].concat());
    });
}

fn apply(bytes: Vec<u8>, (place, damage): &(Index, Damage)) -> Vec<u8> {
    let (before, rest) = bytes.split_at(place.index(bytes.len() + 1));
    let split = |length: usize| rest.split_at(length.min(rest.len()));
    match *damage {
        Damage::Byte(byte) => [before, &[byte], split(1).1].concat(),
        Damage::Remove(length) => [before, split(length).1].concat(),
        Damage::Repeat(length) => [before, split(length).0, rest].concat(),
        Damage::Number(number) => {
            let opens = |pair: &[u8]| b":[, ".contains(&pair[0]) && pair[1].is_ascii_digit();
            let (lead, rest) = split(rest.windows(2).position(opens).map_or(0, |at| at + 1));
            let digits = rest.iter().take_while(|byte| b"0123456789.".contains(byte)).count();
            [before, lead, number.as_bytes(), &rest[digits..]].concat()
        }
    }
}

/// One that is refused at once would leave the code behind the refusal untried.
#[test]
fn the_seeds_of_sessions_are_whole_turns() {
    for name in ["stream", "segment", "segments", "turns", "interrupted", "duplex", "duplex-speech"]
    {
        let seed = seed(&format!("session/{name}"));
        let (protocol, lines) = split(&seed);
        assert_eq!(sessions::check_turn(protocol, lines), Some(Ending::Completed), "{name}");
    }
}

#[test]
fn framing() {
    survives_damage("framing", 300, fuzz::framing);
}

#[test]
fn sessions() {
    survives_damage("session", 50, fuzz::session);
}

#[test]
fn upstream() {
    survives_damage("upstream", 50, fuzz::upstream);
}

#[test]
fn configs() {
    survives_damage("config", 50, fuzz::config);
}

#[test]
fn events() {
    survives_damage("events", 200, fuzz::events);
}

#[test]
fn audio() {
    survives_damage("audio", 200, fuzz::audio);
}

#[test]
fn prometheus() {
    survives_damage("prometheus", 200, fuzz::prometheus);
}

#[test]
fn devices() {
    survives_damage("devices", 300, fuzz::devices);
}

#[test]
fn datasets() {
    survives_damage("dataset", 300, fuzz::dataset);
}

#[test]
fn records() {
    survives_damage("record", 150, fuzz::record);
}
