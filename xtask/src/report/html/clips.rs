//! A cell's worst clips: a player, the sound with its stalls marked, and the words that were heard.

use audio_codec_algorithms::encode_ulaw;
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};
use similar::ChangeTag;

use super::details::{Clip, ClipPair};
use super::plot::tenths;
use crate::console::one_line;
use crate::metrics::Playback;
use crate::protocol::SPEECH_RATE;
use crate::record::{Scored, mu_law_file};
use crate::report::figures::{self, count};
use crate::score::{is_chinese, words};

const WIDTH: usize = 400;
const HALF_HEIGHT: u32 = 20;
const MAX_STALLS: usize = 60;
const MAX_CHARACTERS: usize = 1000;

pub fn section(pairs: &[ClipPair]) -> Markup {
    html! {
        @if !pairs.is_empty() { h3 { "The worst clips, as a listener heard them" } }
        @for ClipPair { now, base } in pairs {
            @let longest = base.iter().chain([now]).map(|clip| clip.samples.len()).max().unwrap_or(1);
            div.clips {
                p { span.quiet { "Request " (now.excerpt.request.index) ": " } (one_line(&abridged(&now.excerpt.words))) }
                (figure("This run", now, longest))
                @if let Some(base) = base { (figure("Base build", base, longest)) }
            }
        }
    }
}

/// `longest` is the samples that fill the width, so that the two of a pair share a scale.
fn figure(title: &str, clip: &Clip, longest: usize) -> Markup {
    let bytes = Vec::from_iter(clip.samples.iter().copied().map(encode_ulaw));
    let source = format!(
        "data:audio/wav;base64,{}",
        BASE64_STANDARD.encode(mu_law_file(SPEECH_RATE, &bytes))
    );
    let score = clip.excerpt.request.response.score.as_ref().filter(|score| score.is_of_speech);
    html! {
        figure {
            h4 { (title) }
            (waveform(clip, longest.div_ceil(WIDTH).max(1)))
            audio controls="controls" preload="metadata" src=(source) {}
            @if let Some(score) = score { p.transcript { span.quiet { "Heard: " } (transcript(score)) } }
            figcaption { (caption(clip, score.map(|score| score.value))) }
        }
    }
}

fn waveform(clip: &Clip, samples_a_bar: usize) -> Markup {
    let bar = |(x, samples): (usize, &[i16])| {
        let peak = samples.iter().map(|sample| u32::from(sample.unsigned_abs())).max().unwrap_or(0);
        let height = (peak * HALF_HEIGHT).div_ceil(32_768);
        format!("M{x} {}v{}", HALF_HEIGHT - height, 2 * height)
    };
    let bars: String = clip.samples.chunks(samples_a_bar).enumerate().map(bar).collect();
    let (span, bar_ms) = (&clip.span_ms, samples_a_bar as f64 * 1000.0 / f64::from(SPEECH_RATE));
    let x = |ms: f64| (ms.clamp(span.start, span.end.max(span.start)) - span.start) / bar_ms;
    let stalls = clip.stalls.iter().filter(|stall| x(stall.end) > x(stall.start));
    html! {
        svg.waveform viewBox=(format!("0 0 {WIDTH} {}", 2 * HALF_HEIGHT)) preserveAspectRatio="none" role="img" aria-label="The sound, and its stalls" {
            path.level d=(bars) {}
            @for stall in stalls.take(MAX_STALLS) {
                rect.beyond x=(tenths(x(stall.start))) width=(tenths((x(stall.end) - x(stall.start)).max(1.0))) height=(2 * HALF_HEIGHT) {
                    title { "stall of " (figures::value(stall.end - stall.start, "ms")) }
                }
            }
        }
    }
}

/// The words as they were scored: those that were missed are struck out, and wrong ones marked.
fn transcript(Scored { expected, got, .. }: &Scored) -> Markup {
    let by_character = is_chinese(expected);
    let [expected, got] = [expected, got].map(|text| words(&abridged(text), by_character));
    let [expected, got] =
        [&expected, &got].map(|words| Vec::from_iter(words.iter().map(String::as_str)));
    let edits = crate::diff::edits(&expected, &got);
    html! {
        @for change in edits.iter().flat_map(|edit| edit.iter_changes(&expected, &got)) {
            @let word = one_line(change.value_ref());
            @match change.tag() {
                ChangeTag::Equal => (word),
                ChangeTag::Delete => del { (word) },
                ChangeTag::Insert => ins { (word) },
            }
            @if !by_character { " " }
        }
    }
}

fn caption(clip: &Clip, error_rate: Option<f64>) -> String {
    let playback = Playback::of(&clip.excerpt.request.response).unwrap_or_default();
    let (ms, whole_ms) =
        (|ms| figures::value(ms, "ms"), playback.duration_ms + playback.underrun_ms());
    let (start, end) = (clip.span_ms.start / 1000.0, clip.span_ms.end / 1000.0);
    let parts = [
        error_rate.map(|rate| format!("Word error rate {}.", figures::value(rate, ""))),
        playback.audible_ms.map(|audible_ms| format!("Audible after {}.", ms(audible_ms))),
        Some(match clip.stalls.len() {
            0 => "No stall.".to_owned(),
            stalls => format!(
                "{}, shaded: {} of silence.",
                count(stalls, "stall"),
                ms(playback.underrun_ms())
            ),
        }),
        (end - start < whole_ms / 1000.0 - 0.1)
            .then(|| format!("This is {start:.0} to {end:.0} s of {:.0}.", whole_ms / 1000.0)),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(" ")
}

fn abridged(text: &str) -> String {
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
