//! Where a cell's time goes, stage by stage, before and now. Stored in `verdict.json`.

use serde::{Deserialize, Serialize};

use super::Basis;
use crate::record::{StageName, Values};

/// What the stages of a speech pipeline are called, counting back from the last.
const SPEECH_ROLES: [&str; 3] = ["code2wav", "talker", "thinker"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Breakdown {
    /// What `before` is, wherever there is one.
    pub basis: Basis,
    /// In the order that a request meets them.
    pub stages: Vec<StageTimes>,
    /// The part of the first packet's latency that is in no stage: encoding and the network.
    pub delivery_ms: Pair,
    /// Whether the stages ran at the same time on one side only, which moves time between them.
    pub overlap_changed: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StageTimes {
    pub id: u32,
    pub name: String,
    /// From the previous stage's first output to its own. These add up.
    pub first_packet_ms: Pair,
    /// From the previous stage's end to its own. These add up too.
    pub whole_request_ms: Pair,
    pub queue_ms: Pair,
    pub token_ms: Pair,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    pub before: Option<f64>,
    pub now: Option<f64>,
}

/// A cell's values on both sides.
#[derive(Clone, Copy)]
pub struct Sides<'a> {
    pub basis: Basis,
    pub before: &'a Values,
    pub now: &'a Values,
}

impl Sides<'_> {
    pub fn pair(self, metric: &str) -> Pair {
        Pair { before: self.before.get(metric).copied(), now: self.now.get(metric).copied() }
    }

    /// To the first audio, or without audio to the first token. `statistic` is the metric's prefix.
    pub(super) fn first_packet(self, statistic: &str) -> Pair {
        let audio = self.pair(&format!("{statistic}_audio_ttfp_ms"));
        if audio.now.is_some() { audio } else { self.pair(&format!("{statistic}_ttft_ms")) }
    }
}

impl Pair {
    /// What is left of this after `other`, on each side that has both.
    fn beyond(self, other: Self) -> Self {
        let rest = |whole: Option<f64>, part: Option<f64>| Some((whole? - part?).max(0.0));
        Self { before: rest(self.before, other.before), now: rest(self.now, other.now) }
    }

    fn sum(pairs: &[Self]) -> Self {
        let total = |side: fn(&Self) -> Option<f64>| pairs.iter().map(side).sum();
        Self { before: total(|pair| pair.before), now: total(|pair| pair.now) }
    }
}

impl Breakdown {
    /// `None` unless the server accounted for every stage: the time of one that is left out would
    /// be laid on the next.
    pub fn new(names: &[StageName], sides: Sides) -> Option<Self> {
        names.iter().map(|name| name.id).eq(0..names.len() as u32).then_some(())?;
        let [before, now] = ends(names, sides);
        let overlap = now.as_ref().is_some_and(|ends| ends.overlap);
        let (shares, first_packet) = first_packet_shares(names, sides, overlap);
        let is_speech = sides.now.contains_key("median_audio_ttfp_ms");
        let times = |(index, name @ StageName { id, key }): (usize, &StageName)| {
            let snapshot_pace = sides.pair(&format!("median_stage_{key}_engine_tpot_ms"));
            let pace = sides.pair(&format!("server_stage_{id}_itl_ms"));
            // With chunking a stage is handed the request at once, and queues until it has input.
            let without_input = Pair::sum(if overlap { &shares[..index] } else { &[] });
            StageTimes {
                id: *id,
                name: label(name, names.len(), is_speech),
                first_packet_ms: shares[index],
                whole_request_ms: Pair {
                    before: before.as_ref().map(|ends| ends.own_ms[index]),
                    now: now.as_ref().map(|ends| ends.own_ms[index]),
                },
                queue_ms: sides.pair(&format!("server_stage_{id}_queue_ms")).beyond(without_input),
                token_ms: if snapshot_pace.now.is_some() { snapshot_pace } else { pace },
            }
        };
        let stages: Vec<StageTimes> = names.iter().enumerate().map(times).collect();
        let in_stages = Pair::sum(&shares);
        let is_known = !names.is_empty() && (now.is_some() || in_stages.now.is_some());
        let overlap_changed = before.zip(now).is_some_and(|(a, b)| a.overlap != b.overlap);
        let (basis, delivery_ms) = (sides.basis, first_packet.beyond(in_stages));
        is_known.then_some(Self { basis, stages, delivery_ms, overlap_changed })
    }
}

/// Each stage's share, and the latency that they are shares of: the snapshots' medians, or else
/// Prometheus's means. Those count from a stage's submission, so they serve only where all stages
/// are submitted at once.
fn first_packet_shares(names: &[StageName], sides: Sides, overlap: bool) -> (Vec<Pair>, Pair) {
    let share =
        |name: &StageName| sides.pair(&format!("median_stage_{}_first_packet_share_ms", name.key));
    let shares: Vec<Pair> = names.iter().map(share).collect();
    if !overlap || Pair::sum(&shares).now.is_some() {
        return (shares, sides.first_packet("median"));
    }
    let first_output = |id: u32| sides.pair(&format!("server_stage_{id}_first_output_ms"));
    let share = |&StageName { id, .. }: &StageName| match id {
        0 => first_output(0),
        _ => first_output(id).beyond(first_output(id - 1)),
    };
    (names.iter().map(share).collect(), sides.first_packet("mean"))
}

/// Prometheus gives no names, but a speech pipeline's stages can be told by their places.
fn label(name: &StageName, stages: usize, is_speech: bool) -> String {
    if name.key != name.id.to_string() {
        return name.key.clone();
    }
    match is_speech && (2..=SPEECH_ROLES.len()).contains(&stages) {
        true => SPEECH_ROLES[stages - 1 - name.id as usize].to_owned(),
        false => format!("stage {}", name.id),
    }
}

/// How long after the stage before it each stage ended.
struct Ends {
    own_ms: Vec<f64>,
    overlap: bool,
}

/// Before and now, from one source: the snapshots' medians, or else Prometheus's means.
fn ends(names: &[StageName], sides: Sides) -> [Option<Ends>; 2] {
    let both = |whole: &str, metric: fn(&StageName) -> String| {
        [sides.before, sides.now].map(|values| {
            let times = names.iter().map(|name| values.get(&metric(name)).copied());
            Some(Ends::new(&times.collect::<Option<Vec<_>>>()?, *values.get(whole)?))
        })
    };
    let sources = [
        both("server_e2el_ms", |name| format!("server_stage_{}_gen_time_ms", name.id)),
        both("median_e2el_ms", |name| format!("median_stage_{}_gen_time_ms", name.key)),
    ];
    let fullest = sources.into_iter().max_by_key(|[before, now]| (now.is_some(), before.is_some()));
    fullest.unwrap_or_default()
}

impl Ends {
    /// A generation time runs from submission, waiting included. With chunking all stages are
    /// submitted at once, so the longest spans the request; without, they add up to it.
    fn new(generation_ms: &[f64], request_ms: f64) -> Self {
        let longest = generation_ms.iter().copied().fold(0.0, f64::max);
        let sum: f64 = generation_ms.iter().sum();
        let overlap = (longest - request_ms).abs() < (sum - request_ms).abs();
        let mut reached = 0.0;
        let own = |&time: &f64| {
            let own = if overlap { (time - reached).max(0.0) } else { time };
            reached += own;
            own
        };
        Self { own_ms: generation_ms.iter().map(own).collect(), overlap }
    }
}
