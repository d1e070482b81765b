//! Which stage explains a regression, if one does.

use serde::{Deserialize, Serialize};

use super::breakdown::{Breakdown, Pair, Sides, StageTimes};
use super::{Finding, Status};

/// A stage explains a slowdown when it accounts for at least this much of it.
const MIN_SHARE: f64 = 0.5;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    pub stage: String,
    pub clock: Clock,
    pub before_ms: f64,
    pub now_ms: f64,
}

/// Which of a stage's times grew.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Clock {
    FirstPacket,
    WholeRequest,
    Queue,
    Token,
}

/// Explains the worst of the regressed metrics that can be explained.
pub fn culprit(findings: &[Finding], breakdown: &Breakdown, sides: Sides) -> Option<Culprit> {
    let regressed = findings.iter().filter(|finding| finding.status == Status::Regressed);
    let mut regressed: Vec<_> = regressed.map(|f| (f.metric.name.as_str(), f.size())).collect();
    regressed.sort_by(|a, b| b.1.total_cmp(&a.1));
    regressed.into_iter().find_map(|(metric, size)| explain(metric, size, breakdown, sides))
}

/// `size` is the metric's worsening, as a logarithm.
fn explain(metric: &str, size: f64, breakdown: &Breakdown, sides: Sides) -> Option<Culprit> {
    let is_about = |words: &[&str]| words.iter().any(|word| metric.contains(word));
    let stages = breakdown.stages.as_slice();
    // Text is the first stage's work alone.
    let first = stages.get(..1)?;
    let (latency, clock, suspects) = if is_about(&["ttfp", "playback_start", "_first_"]) {
        (sides.first_packet("median"), Clock::FirstPacket, stages)
    } else if is_about(&["e2el", "rtf", "throughput", "gen_time", "duration"]) {
        (sides.pair("median_e2el_ms"), Clock::WholeRequest, stages)
    } else if is_about(&["ttft"]) {
        (sides.pair("median_ttft_ms"), Clock::FirstPacket, first)
    } else if is_about(&["tpot", "itl", "tokens_per_s"]) {
        (sides.pair("median_tpot_ms"), Clock::Token, first)
    } else {
        return None;
    };
    // The stages' times are a typical request's, and say nothing of a slow tail.
    let slowdown = Growth::of(latency).filter(|growth| growth.log() >= MIN_SHARE * size)?;
    if breakdown.overlap_changed || is_everywhere(stages, slowdown) {
        return None;
    }
    let has_shares = suspects.iter().all(|stage| Clock::FirstPacket.growth(stage).is_some());
    let clock =
        if clock == Clock::FirstPacket && !has_shares { Clock::WholeRequest } else { clock };
    // A queue also delays the outputs of its stage and of those after it, so it is asked first.
    let queues = [Clock::Queue].into_iter().filter(|_| clock != Clock::Token);
    let (clock, stage) = queues.chain([clock]).find_map(|clock| {
        let stage = largest(suspects, clock)?;
        clock.growth(stage)?.explains(slowdown).then_some((clock, stage))
    })?;
    let feeder = slow_feeder(stages, stage, clock).filter(|_| clock != Clock::WholeRequest);
    let (clock, stage) = feeder.map_or((clock, stage), |feeder| (Clock::WholeRequest, feeder));
    let Growth { before, now } = clock.growth(stage)?;
    Some(Culprit { stage: stage.name.clone(), clock, before_ms: before, now_ms: now })
}

/// Of the longest stage's time. One that takes less can double by chance.
const SLIGHT: f64 = 0.02;

/// When every stage slowed, as on a throttled GPU, the longest of them is not the cause.
fn is_everywhere(stages: &[StageTimes], slowdown: Growth) -> bool {
    let slowed = |stage| {
        Clock::WholeRequest.growth(stage).is_some_and(|own| own.log() >= MIN_SHARE * slowdown.log())
    };
    let length = |stage: &StageTimes| Clock::WholeRequest.growth(stage).map(|own| own.before);
    let longest = stages.iter().filter_map(length).fold(0.0, f64::max);
    let is_slight = |stage: &&StageTimes| length(stage).is_some_and(|ms| ms < SLIGHT * longest);
    let telling = Vec::from_iter(stages.iter().filter(|stage| !is_slight(stage)));
    telling.len() > 1 && telling.into_iter().all(slowed)
}

/// A stage queues, and holds back its first output, until it has a whole chunk from the stages
/// before it. That wait grows in step with the slowest of them.
fn slow_feeder<'a>(
    stages: &'a [StageTimes],
    stage: &StageTimes,
    clock: Clock,
) -> Option<&'a StageTimes> {
    let earlier = &stages[..stages.iter().position(|each| each.id == stage.id)?];
    let feeder = largest(earlier, Clock::WholeRequest)?;
    let (share, pace) = (clock.growth(stage)?, Clock::WholeRequest.growth(feeder)?);
    (share.before * pace.log().exp_m1() >= MIN_SHARE * share.added()).then_some(feeder)
}

fn largest(stages: &[StageTimes], clock: Clock) -> Option<&StageTimes> {
    let grown = stages.iter().filter_map(|stage| Some((clock.growth(stage)?.added(), stage)));
    grown.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, stage)| stage)
}

impl Clock {
    fn growth(self, stage: &StageTimes) -> Option<Growth> {
        Growth::of(match self {
            Self::FirstPacket => stage.first_packet_ms,
            Self::WholeRequest => stage.whole_request_ms,
            Self::Queue => stage.queue_ms,
            Self::Token => stage.token_ms,
        })
    }
}

#[derive(Clone, Copy)]
struct Growth {
    before: f64,
    now: f64,
}

impl Growth {
    fn of(pair: Pair) -> Option<Self> {
        Some(Self { before: pair.before?, now: pair.now? })
    }

    fn added(self) -> f64 {
        self.now - self.before
    }

    fn log(self) -> f64 {
        const MIN_MS: f64 = 0.1;
        (self.now.max(MIN_MS) / self.before.max(MIN_MS)).ln()
    }

    /// In proportion too, or a long stage's noise would explain a short latency.
    fn explains(self, slowdown: Self) -> bool {
        self.added() >= MIN_SHARE * slowdown.added() && self.log() >= MIN_SHARE * slowdown.log()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{StageName, Values};
    use crate::verdict::Basis;

    const NAMES: [&str; 3] = ["thinker", "talker", "code2wav"];
    const TTFP: &str = "median_audio_ttfp_ms";
    const WHOLE: &str = "median_e2el_ms";

    /// From each stage's share of the first packet, and its generation time.
    fn chat(shares: [f64; 3], generation: [f64; 3], request_ms: f64) -> Values {
        let mut values = Values::from([(TTFP.into(), shares.iter().sum())]);
        values.insert(WHOLE.into(), request_ms);
        for ((name, share), time) in NAMES.iter().zip(shares).zip(generation) {
            values.insert(format!("median_stage_{name}_first_packet_share_ms"), share);
            values.insert(format!("median_stage_{name}_gen_time_ms"), time);
        }
        values
    }

    fn speech(first_ms: f64, generation: [f64; 3]) -> Values {
        let times = (0..).zip(generation);
        let times = times.map(|(id, time)| (format!("server_stage_{id}_gen_time_ms"), time));
        let last = generation[2];
        let wholes = [(TTFP, first_ms), (WHOLE, last), ("server_e2el_ms", last)];
        times.chain(wholes.map(|(name, value)| (name.to_owned(), value))).collect()
    }

    fn with(mut values: Values, name: &str, value: f64) -> Values {
        values.insert(name.to_owned(), value);
        values
    }

    fn blame(metric: &str, before: &Values, now: &Values) -> Option<String> {
        let is_named = now.contains_key("median_stage_talker_gen_time_ms");
        let key = |id: u32| if is_named { NAMES[id as usize].into() } else { id.to_string() };
        let names = [0, 1, 2].map(|id| StageName { id, key: key(id) });
        let sides = Sides { basis: Basis::Baseline, before, now };
        let size = (now[metric] / before[metric]).ln();
        let found = explain(metric, size, &Breakdown::new(&names, sides)?, sides)?;
        Some(format!("{} {:?} {} {}", found.stage, found.clock, found.before_ms, found.now_ms))
    }

    fn usual() -> Values {
        chat([30.0, 45.0, 43.0], [180.0, 500.0, 525.0], 525.0)
    }

    #[test]
    fn a_slow_talker_is_named_although_code2wav_waits_for_it() {
        let slow = chat([30.0, 135.0, 85.0], [180.0, 1440.0, 1465.0], 1465.0);
        assert_eq!(blame(TTFP, &usual(), &slow).unwrap(), "talker FirstPacket 45 135");
        assert_eq!(blame(WHOLE, &usual(), &slow).unwrap(), "talker WholeRequest 320 1260");
    }

    #[test]
    fn the_wait_for_a_long_first_chunk_is_the_talkers() {
        let before = chat([30.0, 45.0, 200.0], [180.0, 500.0, 525.0], 525.0);
        let slow = chat([30.0, 135.0, 536.0], [180.0, 1440.0, 1465.0], 1465.0);
        assert_eq!(blame(TTFP, &before, &slow).unwrap(), "talker WholeRequest 320 1260");
    }

    #[test]
    fn noise_in_a_long_talker_does_not_take_code2wavs_blame() {
        let slow = chat([30.0, 45.0, 87.0], [180.0, 530.0, 605.0], 605.0);
        assert_eq!(blame(TTFP, &usual(), &slow).unwrap(), "code2wav FirstPacket 43 87");
        let before = speech(118.0, [30.0, 4000.0, 4025.0]);
        assert_eq!(blame(TTFP, &before, &speech(162.0, [30.0, 4100.0, 4125.0])), None);
    }

    #[test]
    fn speech_is_explained_by_when_each_stage_ends() {
        let before = speech(118.0, [30.0, 334.0, 358.0]);
        for (now, expected) in [
            (speech(178.0, [90.0, 394.0, 418.0]), "thinker WholeRequest 30 90"),
            (speech(250.0, [30.0, 942.0, 966.0]), "talker WholeRequest 304 912"),
            (speech(162.0, [30.0, 334.0, 407.0]), "code2wav WholeRequest 24 73"),
        ] {
            assert_eq!(blame(TTFP, &before, &now).unwrap(), expected);
        }
    }

    #[test]
    fn noise_in_slight_stages_does_not_hide_a_slow_talker() {
        let (before, now) =
            (speech(118.0, [3.0, 568.0, 571.0]), speech(300.0, [9.0, 2002.0, 2011.0]));
        assert_eq!(blame(TTFP, &before, &now).unwrap(), "talker WholeRequest 565 1993");
    }

    #[test]
    fn without_chunking_generation_times_add_up() {
        let before = chat([30.0, 195.0, 320.0], [180.0, 325.0, 40.0], 545.0);
        let slow = chat([30.0, 195.0, 400.0], [180.0, 325.0, 120.0], 625.0);
        assert_eq!(blame(WHOLE, &before, &slow).unwrap(), "code2wav WholeRequest 40 120");
        assert_eq!(blame(TTFP, &usual(), &before), None, "only the chunking changed");
    }

    /// Speech whose stages give their first outputs at these times, after these waits in queues.
    fn queued(first: [f64; 3], queues: [f64; 3], generation: [f64; 3]) -> Values {
        let mut values = with(speech(first[2], generation), "mean_audio_ttfp_ms", first[2]);
        for id in 0..3 {
            values.insert(format!("server_stage_{id}_first_output_ms"), first[id]);
            values.insert(format!("server_stage_{id}_queue_ms"), queues[id]);
        }
        values
    }

    #[test]
    fn a_queue_is_blamed_on_its_stage_unless_it_waits_for_input() {
        let before = queued([30.0, 75.0, 118.0], [0.0, 30.0, 96.0], [30.0, 334.0, 358.0]);
        for (now, expected) in [
            (
                queued([30.0, 375.0, 418.0], [0.0, 330.0, 396.0], [30.0, 634.0, 658.0]),
                "talker Queue 0 300",
            ),
            (
                queued([30.0, 175.0, 218.0], [0.0, 30.0, 196.0], [30.0, 434.0, 458.0]),
                "talker FirstPacket 45 145",
            ),
            (
                queued([30.0, 75.0, 181.0], [0.0, 30.0, 159.0], [30.0, 1111.0, 1135.0]),
                "talker WholeRequest 304 1081",
            ),
        ] {
            assert_eq!(blame(TTFP, &before, &now).unwrap(), expected);
        }
    }

    #[test]
    fn a_partial_list_of_stages_names_none() {
        let (before, now) =
            (speech(118.0, [30.0, 334.0, 358.0]), speech(250.0, [30.0, 942.0, 966.0]));
        let sides = Sides { basis: Basis::Baseline, before: &before, now: &now };
        assert_eq!(Breakdown::new(&[StageName { id: 2, key: "2".into() }], sides), None);
        let untimed = |mut values: Values| {
            values.remove("server_stage_1_gen_time_ms").map(|_| values).unwrap()
        };
        assert_eq!(blame(TTFP, &untimed(before.clone()), &now), None);
        assert_eq!(blame(TTFP, &before, &untimed(now.clone())), None);
    }

    #[test]
    fn nothing_is_named_when_no_one_stage_explains_it() {
        let all_slow = chat([90.0, 135.0, 129.0], [540.0, 1500.0, 1575.0], 1575.0);
        assert_eq!(blame(WHOLE, &usual(), &all_slow), None);
        assert_eq!(blame(TTFP, &usual(), &with(usual(), TTFP, 300.0)), None, "lost on the way");
        let tail = "p99_audio_ttfp_ms";
        let a_little = chat([30.0, 50.0, 43.0], [180.0, 505.0, 530.0], 530.0);
        assert_eq!(blame(tail, &with(usual(), tail, 130.0), &with(a_little, tail, 900.0)), None);
        let no_stages = Values::from([(TTFP.into(), 50.0), (WHOLE.into(), 200.0)]);
        assert_eq!(blame(TTFP, &no_stages, &usual()), None);
    }
}
