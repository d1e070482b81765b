//! The `sentences` dataset: plain English to read aloud, put together from parts.
//!
//! A fixed list would repeat across warm-up and cells, and measure the prefix cache. Every
//! sentence has eleven words, so texts of one length give about the same amount of audio.

use rand_chacha::ChaCha8Rng;

use super::pick;
use crate::config::Length;

#[rustfmt::skip]
const PARTS: [&[&str]; 7] = [
    &["Today", "Yesterday", "Later", "Earlier", "Finally", "Meanwhile", "Eventually", "Suddenly",
      "Luckily", "Recently", "Somehow", "Apparently", "Naturally", "Afterwards", "Happily", "Once"],
    &["a cheerful", "a patient", "a curious", "a careful", "a sleepy", "a clever", "a gentle",
      "a nervous", "the quiet", "the tired", "the young", "the famous", "the busy", "the honest",
      "the polite", "the proud", "our friendly", "our newest", "my oldest", "my favorite"],
    &["baker", "sailor", "teacher", "farmer", "painter", "doctor", "pilot", "gardener", "tailor",
      "driver", "student", "singer", "neighbor", "builder", "writer", "dancer", "plumber",
      "captain", "waiter", "cousin", "lawyer", "miner", "nurse", "ranger"],
    &["carried", "counted", "painted", "borrowed", "repaired", "collected", "delivered", "noticed",
      "polished", "measured", "ordered", "wrapped", "found", "sold", "dropped", "stacked"],
    &["two", "three", "four", "five", "six", "seven", "eight", "nine", "twelve", "twenty"],
    &["wooden boxes", "yellow lanterns", "heavy baskets", "silver spoons", "paper kites",
      "broken clocks", "empty bottles", "copper kettles", "small mirrors", "green umbrellas",
      "woolen blankets", "leather boots", "garden chairs", "rusty bicycles", "glass marbles"],
    &["near the harbor", "behind the station", "before the storm", "beside the river",
      "after the concert", "inside the library", "under the bridge", "during the festival",
      "outside the market", "across the square", "along the coast", "at the museum"],
];

pub fn text(length: Length, rng: &mut ChaCha8Rng) -> String {
    let count = match length {
        Length::Short => 1,
        Length::Medium => 4,
        Length::Long => 12,
    };
    let sentence = |_| PARTS.map(|choices| pick(choices, rng)).join(" ") + ".";
    (0..count).map(sentence).collect::<Vec<_>>().join(" ")
}
