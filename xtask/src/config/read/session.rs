//! The keys of a case whose requests are turns on a WebSocket.

use std::ops::RangeInclusive;

use anyhow::{Result, ensure};

use super::values::refuse;
use crate::config::keys::{CaseKeys, Key};
use crate::config::source::Source;
use crate::config::{Backend, LONGEST_INPUT_S, SessionShape};

const MAX_TURNS: u32 = 100;

pub fn read(source: Source, case: &CaseKeys) -> Result<SessionShape> {
    let needs = |backend: Backend| format!("needs the backend `{}`", backend.name());
    if case.backend != Backend::RealtimeChat {
        refuse(source, &case.input_seconds, "input_seconds", &needs(Backend::RealtimeChat))?;
    }
    if case.backend != Backend::SpeechStream {
        refuse(source, &case.words_per_second, "words_per_second", &needs(Backend::SpeechStream))?;
    }
    if ![Backend::RealtimeChat, Backend::SpeechStream].contains(&case.backend) {
        let why =
            format!("{}, or `{}`", needs(Backend::RealtimeChat), Backend::SpeechStream.name());
        refuse(source, &case.turns, "turns", &why)?;
    }
    if case.rate.is_some() {
        refuse(
            source,
            &case.turns,
            "turns",
            "follow each other, so they need `concurrency` without a `rate`",
        )?;
    }
    Ok(SessionShape {
        turns: within(source, &case.turns, 1..=MAX_TURNS)?,
        input_seconds: within(source, &case.input_seconds, 0.2..=LONGEST_INPUT_S)?,
        words_per_second: within(source, &case.words_per_second, 0.5..=1000.0)?,
    })
}

fn within<T>(source: Source, key: &Key<T>, range: RangeInclusive<T>) -> Result<Option<T>>
where
    T: Copy + PartialOrd + std::fmt::Display,
{
    let check = |value: &T| {
        ensure!(range.contains(value), "give a number from {} to {}", range.start(), range.end());
        Ok(*value)
    };
    key.as_ref().map(|key| source.read(key, check)).transpose()
}
