//! The ways in which the simulator can be told to misbehave.

use std::num::NonZeroU64;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::values::{duration, factor};
use crate::config::nearest;

pub const FAILURE: &str = "Simulated fault: the engine failed";
pub const RUNAWAY: &str =
    "Simulated fault: the speech reached its token limit without an end token";

/// Name, value and effect.
const CATALOGUE: [(&str, &str, &str); 27] = [
    ("http-500", "[=N]", "every Nth request gets status 500"),
    ("error-event", "[=N]", "every Nth stream ends early with an error"),
    ("cut-stream", "[=N]", "every Nth stream loses its connection"),
    ("close-early", "[=N]", "every Nth request's WebSocket is closed cleanly in place of its end"),
    ("failed-status", "[=N]", "every Nth request on a WebSocket ends as failed, with no error"),
    ("cancelled-status", "[=N]", "every Nth request on a WebSocket ends as cancelled, unasked"),
    ("runaway", "[=N]", "every Nth speech request talks on to its token limit, and then fails"),
    ("no-audio", "[=N]", "every Nth request succeeds without audio"),
    ("skipped-audio", "[=N]", "every Nth request is counted as skipped, yet has audio"),
    ("silent-audio", "[=N]", "every Nth request's samples are all zero"),
    ("torn-frame", "[=N]", "every Nth request's audio lacks its last byte"),
    ("swap-words", "[=N]", "every Nth word is spoken after the next"),
    ("drop-sentence", "", "the last of several sentences is hummed, not spoken"),
    ("hang", "[=N]", "every Nth request never produces anything"),
    ("hang-after", "=N", "no request after the Nth produces anything, yet /health gives 200"),
    ("trickle", "[=N]", "every Nth request keeps producing, slowly and for ever"),
    ("stall", "[=DURATION[/N]]", "every Nth stream pauses midway (1s)"),
    ("cold-shape", "=DURATION", "each new batch size or image size stalls once"),
    ("cold-start", "=DURATION", "the first request stalls"),
    ("die-after", "=N", "the process exits at the request after the Nth"),
    ("unhealthy-after", "=N", "after N requests, /health gives 503 and requests fail"),
    ("never-ready", "", "connections are refused for ever"),
    ("ignore-cancel", "", "a request runs on after its client has left or interrupted it"),
    ("slow-cancel", "=DURATION", "a response goes on for this long after an interruption"),
    ("drop-for-slow-reader", "[=DURATION]", "audio that waits this long to be sent is lost (50ms)"),
    ("drift", "[=FRACTION]", "times grow by this much a second (0.1)"),
    ("leak", "[=MIB]", "each request keeps this much memory (4), up to 1 GiB in all"),
];

#[derive(Default)]
pub struct Faults {
    pub http_500: Every,
    pub error_event: Every,
    pub cut_stream: Every,
    pub close_early: Every,
    failed_status: Every,
    cancelled_status: Every,
    pub runaway: Every,
    pub no_audio: Every,
    pub skipped_audio: Every,
    pub silent_audio: Every,
    pub torn_frame: Every,
    pub swap_words: Every,
    pub drop_sentence: bool,
    pub hang: Every,
    pub hang_after: Option<u64>,
    pub trickle: Every,
    pub stall: Every,
    pub stall_length: Duration,
    pub cold_shape: Duration,
    pub cold_start: Duration,
    pub die_after: Option<u64>,
    pub unhealthy_after: Option<u64>,
    pub never_ready: bool,
    pub ignore_cancel: bool,
    pub slow_cancel: Duration,
    pub reader_patience: Option<Duration>,
    pub drift_per_second: f64,
    pub leak_bytes: usize,
}

/// Every Nth request, counting from one; by default none.
#[derive(Clone, Copy, Default)]
pub struct Every(Option<NonZeroU64>);

impl Every {
    pub fn hits(self, request_number: u64) -> bool {
        self.0.is_some_and(|period| request_number % period == 0)
    }
}

impl Faults {
    pub fn parse(flags: &[String]) -> Result<Self> {
        let mut faults = Self::default();
        for flag in flags {
            let (name, value) = split(flag, '=');
            faults.set(name, value).with_context(|| format!("bad `--fault {flag}`"))?;
        }
        Ok(faults)
    }

    /// What is spoken in place of `text`.
    pub fn misspeak(&self, text: &str) -> String {
        let shortened = text.rsplit_once(". ").filter(|_| self.drop_sentence);
        let mut words: Vec<&str> = shortened.map_or(text, |(start, _)| start).split(' ').collect();
        for number in (1..words.len()).filter(|number| self.swap_words.hits(*number as u64)) {
            words.swap(number - 1, number);
        }
        words.join(" ")
    }

    /// The status that a request on a WebSocket ends with, although nothing went wrong.
    pub fn false_status(&self, request_number: u64) -> Option<&'static str> {
        let failed = self.failed_status.hits(request_number).then_some("failed");
        failed.or(self.cancelled_status.hits(request_number).then_some("cancelled"))
    }

    fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let required = value.unwrap_or_default();
        match name {
            "http-500" => self.http_500 = every(value)?,
            "error-event" => self.error_event = every(value)?,
            "cut-stream" => self.cut_stream = every(value)?,
            "close-early" => self.close_early = every(value)?,
            "failed-status" => self.failed_status = every(value)?,
            "cancelled-status" => self.cancelled_status = every(value)?,
            "runaway" => self.runaway = every(value)?,
            "no-audio" => self.no_audio = every(value)?,
            "skipped-audio" => self.skipped_audio = every(value)?,
            "silent-audio" => self.silent_audio = every(value)?,
            "torn-frame" => self.torn_frame = every(value)?,
            "swap-words" => self.swap_words = every(value)?,
            "drop-sentence" => self.drop_sentence = switch(value)?,
            "hang" => self.hang = every(value)?,
            "hang-after" => self.hang_after = Some(count(required)?),
            "trickle" => self.trickle = every(value)?,
            "stall" => {
                let (length, period) = split(value.unwrap_or("1s"), '/');
                (self.stall_length, self.stall) = (duration(length)?, every(period)?);
            }
            "cold-shape" => self.cold_shape = duration(required)?,
            "cold-start" => self.cold_start = duration(required)?,
            "die-after" => self.die_after = Some(count(required)?),
            "unhealthy-after" => self.unhealthy_after = Some(count(required)?),
            "never-ready" => self.never_ready = switch(value)?,
            "ignore-cancel" => self.ignore_cancel = switch(value)?,
            "slow-cancel" => self.slow_cancel = duration(required)?,
            "drop-for-slow-reader" => {
                self.reader_patience = Some(duration(value.unwrap_or("50ms"))?);
            }
            "drift" => self.drift_per_second = factor(value.unwrap_or("0.1"))?,
            "leak" => self.leak_bytes = (factor(value.unwrap_or("4"))? * 1_048_576.0) as usize,
            _ => {
                let meant = nearest(name, CATALOGUE.map(|(name, ..)| name)).unwrap_or_default();
                bail!("there is no such fault; did you mean `{meant}`? `sim --help` lists them");
            }
        }
        Ok(())
    }
}

pub fn help() -> String {
    let lines = CATALOGUE.map(|(name, value, effect)| format!("{name}{value}: {effect}"));
    format!("Misbehave; may be repeated. An optional N is 1 unless given.\n\n{}", lines.join("\n"))
}

fn split(text: &str, separator: char) -> (&str, Option<&str>) {
    text.split_once(separator).map_or((text, None), |(head, tail)| (head, Some(tail)))
}

fn every(value: Option<&str>) -> Result<Every> {
    let period = value.unwrap_or("1").parse();
    let expected = |_| anyhow!("expected a whole number from 1; 3 means every third request");
    Ok(Every(Some(period.map_err(expected)?)))
}

fn count(value: &str) -> Result<u64> {
    value.parse().map_err(|_| anyhow!("expected a number of requests, such as 10"))
}

fn switch(value: Option<&str>) -> Result<bool> {
    ensure!(value.is_none(), "this fault takes no value");
    Ok(true)
}
