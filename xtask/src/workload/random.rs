//! The `random` dataset: common English words, each one token in the usual vocabularies.

use std::sync::LazyLock;

use rand_chacha::ChaCha8Rng;

use super::{Prompt, below, pick};
use crate::config::RandomText;

static WORDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    "air all and arm art ask bad bag bank bed big bird blue boat body book box boy bring call car \
     care case cat city class cold come cook cool cup cut dark day deep dog door down draw dream \
     drink drive dry earth east easy eat end eye face fact fall far farm fast field find fine fire \
     fish five floor fly food foot form four free fresh front full game girl give glass gold good \
     grass great green group grow hair half hand hard head hear heart heat help high hill hold home \
     hope horse hot hour house ice idea iron job join keep key kind king lake land large last late \
     lead learn left life light line list live long look love low main make man map mark meet milk \
     mind money moon move music name near need new next nice night north note now oil old open page \
     paper park part pass past pick place plan plant play point power quick rain read real red rest \
     rich ride right ring river road rock room round rule run safe salt same sand say sea seat see \
     send set ship shop short show side sign sing sit size sky sleep slow small snow soft song sound \
     south space speak stand star start stay step stone stop story sun table take talk team tell \
     test thing think three time top town train tree true try turn two use view voice wait walk wall \
     warm watch water wave way week west wheel white wide wind wood word work world write year young"
        .split_whitespace()
        .collect()
});

pub fn prompt(
    shape: RandomText,
    output_tokens: Option<u32>,
    prefix_rng: &mut ChaCha8Rng,
    rng: &mut ChaCha8Rng,
) -> Prompt {
    let length = vary(shape.tokens, shape.range_ratio, rng);
    let output_tokens = output_tokens.map(|tokens| vary(tokens, shape.range_ratio, rng));
    let prefix = (0..shape.shared_prefix_tokens).map(|_| pick(&WORDS, prefix_rng));
    let words: Vec<&str> = prefix.chain((0..length).map(|_| pick(&WORDS, rng))).collect();
    Prompt { text: words.join(" "), output_tokens }
}

/// Uniform from floor(L·(1 − ρ)) to ceil(L·(1 + ρ)), and at least 1.
fn vary(length: u32, ratio: f64, rng: &mut ChaCha8Rng) -> u32 {
    let low = ((f64::from(length) * (1.0 - ratio)).floor() as u32).max(1);
    let high = (f64::from(length) * (1.0 + ratio)).ceil() as u32;
    low + below((high - low + 1) as usize, rng) as u32
}
