//! The chart of one request's audio chunks against what a listener has heard.

use maud::{Markup, html};

use super::details::Observed;
use super::latency::source;
use super::plot::{Axis, Place, Plot, Shape, area_key, line_key, mark, mark_key};
use crate::metrics::Playback;
use crate::record::Response;
use crate::report::figures::{self, count};

/// More marks than this would merge into a line.
const MAX_MARKS: usize = 60;

/// In seconds since sending, and seconds of audio.
#[derive(Debug, PartialEq)]
struct Course {
    arrivals: Vec<Place>,
    played: Vec<Place>,
    stalls: Vec<(f64, f64)>,
}

/// Of the request that stalled the longest, or else of one with a typical first packet.
pub fn chart(observed: &Observed) -> Option<Markup> {
    let with_playback = |response| Some((response, Playback::of(response)?));
    let mut heard: Vec<(&Response, Playback)> =
        observed.responses.iter().filter_map(with_playback).collect();
    heard.sort_by(|(_, a), (_, b)| a.first_ms.total_cmp(&b.first_ms));
    let stalled = heard.iter().filter(|(_, playback)| !playback.stalls_ms.is_empty());
    let worst =
        stalled.clone().max_by(|(_, a), (_, b)| a.underrun_ms().total_cmp(&b.underrun_ms()));
    let (response, playback) = worst.or(heard.get(heard.len() / 2))?;
    let remark = match stalled.count() {
        0 => format!("No stall in {}. This is a typical one.", source(observed)),
        stalled => format!(
            "{stalled} stalled, of {}. This is the worst: {}, {} of silence.",
            source(observed),
            count(playback.stalls_ms.len(), "stall"),
            figures::value(playback.underrun_ms(), "ms"),
        ),
    };
    Some(draw(&course(response, playback)?, &remark))
}

fn course(response: &Response, playback: &Playback) -> Option<Course> {
    let rate = f64::from(response.audio_format?.sample_rate);
    let arrivals = response.audio_chunks.iter().scan(0.0, |received, chunk| {
        *received += chunk.samples as f64 / rate;
        Some((chunk.at_ms / 1000.0, *received))
    });
    let lengths = playback.resumed_ms.iter().zip(&playback.stalls_ms);
    let stalls: Vec<(f64, f64)> =
        lengths.map(|(end, length)| ((end - length) / 1000.0, end / 1000.0)).collect();
    let (mut since, mut heard) = (playback.first_ms / 1000.0, 0.0);
    let mut played = vec![(since, heard)];
    for &(from, to) in &stalls {
        (since, heard) = (to, heard + from - since);
        played.extend([(from, heard), (to, heard)]);
    }
    let duration = playback.duration_ms / 1000.0;
    played.push((since + duration - heard, duration));
    Some(Course { arrivals: arrivals.collect(), played, stalls })
}

fn draw(Course { arrivals, played, stalls }: &Course, remark: &str) -> Markup {
    let plot = Plot::new(
        Axis::from_zero("s since sending", played.iter().map(|(time, _)| *time)),
        Axis::from_zero("s of audio", played.iter().map(|(_, audio)| *audio)),
    );
    let mut received = Vec::new();
    for &(time, audio) in arrivals {
        received.extend([(time, received.last().map_or(0.0, |(_, audio)| *audio)), (time, audio)]);
    }
    received.extend(played.last());
    let is_marked = arrivals.len() <= MAX_MARKS;
    let content = html! {
        @for &(from, to) in stalls { (plot.area("beyond", (from, 0.0), (to, plot.y.values.1))) }
        (plot.line("before", played.clone()))
        (plot.line("now", received))
        @if is_marked { @for &chunk in arrivals { (mark(Shape::Dot, "now", plot.at(chunk), "")) } }
        @for &(from, to) in stalls.iter().take(MAX_MARKS) {
            @let hint = format!("stall of {}", figures::value((to - from) * 1000.0, "ms"));
            (mark(Shape::Triangle, "bad", plot.at((from.midpoint(to), 0.0)), &hint))
        }
    };
    let key = html! {
        (line_key("now", "received"))
        (line_key("before", "played"))
        @if is_marked { (mark_key(Shape::Dot, "now", "chunk")) }
        @if !stalls.is_empty() { (mark_key(Shape::Triangle, "bad", "stall")) (area_key("beyond", "silence")) }
    };
    plot.figure("Chunk arrivals against playback", content, key, remark)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{AudioChunk, AudioFormat, RateSource};

    #[test]
    fn playback_stands_still_from_running_dry_to_the_next_chunk() {
        let second = |at_ms| AudioChunk { at_ms, samples: 8000, ..Default::default() };
        let format = AudioFormat { sample_rate: 8000, channels: 1, rate_from: RateSource::Case };
        let response = Response {
            audio_format: Some(format),
            audio_chunks: [500.0, 1000.0, 3250.0, 3500.0].map(second).to_vec(),
            ..Default::default()
        };
        let expected = Course {
            arrivals: vec![(0.5, 1.0), (1.0, 2.0), (3.25, 3.0), (3.5, 4.0)],
            played: vec![(0.5, 0.0), (2.5, 2.0), (3.25, 2.0), (5.25, 4.0)],
            stalls: vec![(2.5, 3.25)],
        };
        assert_eq!(course(&response, &Playback::of(&response).unwrap()), Some(expected));
    }
}
