//! The `scenes` dataset: things to draw, film or paint in, put together from parts of equal length.

use rand_chacha::ChaCha8Rng;

use super::pick;

#[rustfmt::skip]
const PARTS: [&[&str]; 5] = [
    &["A photograph of", "A watercolor of", "A sketch of", "A painting of", "A poster of",
      "A woodcut of", "A mural of", "A postcard of"],
    &["a red fox", "an old tram", "a paper boat", "a white horse", "a brass robot", "a gray heron",
      "a small tractor", "a striped balloon", "a young cyclist", "a black cat", "a steam engine",
      "a fishing boat"],
    &["passing", "circling", "leaving", "approaching", "facing", "guarding"],
    &["a stone lighthouse", "a frozen lake", "a crowded market", "a wooden bridge", "a pine forest",
      "a desert town", "a glass tower", "a ruined castle", "a rice field", "a quiet harbor"],
    &["at sunrise", "in fog", "at midnight", "in autumn", "under snow", "at noon", "in rain",
      "at dusk"],
];

pub fn text(rng: &mut ChaCha8Rng) -> String {
    PARTS.map(|choices| pick(choices, rng)).join(" ") + "."
}
