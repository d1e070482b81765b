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

/// How often a prompt is counted before it is left at the nearest length found.
const MAX_COUNTS: usize = 12;

type Words = Vec<&'static str>;
type Count<'a> = &'a dyn Fn(&str) -> Option<u32>;

pub fn prefix(shape: RandomText, rng: &mut ChaCha8Rng, count: Count) -> Words {
    let tokens = shape.shared_prefix_tokens;
    let drawn = words(tokens as usize, rng);
    if tokens == 0 { drawn } else { fit(drawn, 0, tokens, rng, count).0 }
}

/// Words that fitting adds come from `spare_rng`, so that it never changes later prompts.
pub fn prompt(
    shape: RandomText,
    output_tokens: Option<u32>,
    prefix: &[&'static str],
    [rng, spare_rng]: [&mut ChaCha8Rng; 2],
    count: Count,
) -> Prompt {
    let length = vary(shape.tokens, shape.range_ratio, rng);
    let output_tokens = output_tokens.map(|tokens| vary(tokens, shape.range_ratio, rng));
    let drawn = [prefix, &words(length as usize, rng)].concat();
    let target = shape.shared_prefix_tokens + length;
    let (fitted, tokens) = fit(drawn, prefix.len(), target, spare_rng, count);
    Prompt { text: fitted.join(" "), tokens, output_tokens, ..Prompt::default() }
}

fn words(count: usize, rng: &mut ChaCha8Rng) -> Words {
    (0..count).map(|_| pick(&WORDS, rng)).collect()
}

/// Adds, drops or swaps words after the first `fixed` until the text has `target` tokens.
fn fit(
    mut text: Words,
    fixed: usize,
    target: u32,
    rng: &mut ChaCha8Rng,
    count: Count,
) -> (Words, Option<u32>) {
    let mut best = (text.clone(), None::<u32>);
    for _ in 0..MAX_COUNTS {
        let Some(tokens) = count(&text.join(" ")) else { break };
        if best.1.is_none_or(|best| tokens.abs_diff(target) < best.abs_diff(target)) {
            best = (text.clone(), Some(tokens));
        }
        if tokens == target {
            break;
        }
        let scale = (f64::from(target) / f64::from(tokens)).min(2.0);
        let wanted = ((text.len() as f64 * scale).round() as usize).max(fixed + 1);
        // The last word is always drawn again: it may be the one that is too long or too short.
        text.truncate(wanted.min(text.len()) - 1);
        text.extend(words(wanted - text.len(), rng));
    }
    best
}

/// Uniform from floor(L·(1 − ρ)) to ceil(L·(1 + ρ)), and at least 1.
fn vary(length: u32, ratio: f64, rng: &mut ChaCha8Rng) -> u32 {
    let low = ((f64::from(length) * (1.0 - ratio)).floor() as u32).max(1);
    let high = (f64::from(length) * (1.0 + ratio)).ceil() as u32;
    low + below((high - low + 1) as usize, rng) as u32
}
