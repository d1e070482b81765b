//! Readers for the kinds of value that many keys share.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::limits::check_count;
use crate::config::keys::{Axis, Key};
use crate::config::parse_duration;
use crate::config::source::Source;

pub fn positive_axis(source: Source, key: &Key<Axis<u32>>) -> Result<Option<Vec<u32>>> {
    let check = |Axis(values): &Axis<u32>| {
        values.iter().try_for_each(|&value| check_count(value)).map(|()| values.clone())
    };
    key.as_ref().map(|key| source.read(key, check)).transpose()
}

pub fn at_least_one<T: Copy + Into<u32>>(source: Source, key: &Key<T>) -> Result<Option<T>> {
    let check = |&value: &T| check_count(value.into()).map(|()| value);
    key.as_ref().map(|key| source.read(key, check)).transpose()
}

/// A key that would be ignored is an error, since its author expects it to do something.
pub fn refuse<T>(source: Source, key: &Key<T>, name: &str, why: &str) -> Result<()> {
    key.as_ref().map_or(Ok(()), |key| Err(source.error(key, format!("`{name}` {why}"))))
}

pub fn duration(source: Source, key: &Key<String>, default: Duration) -> Result<Duration> {
    const LONGEST: Duration = Duration::from_secs(100 * 365 * 24 * 3600);
    let Some(key) = key else { return Ok(default) };
    source.read(key, |text| {
        let duration = parse_duration(text)?;
        ensure!(
            !duration.is_zero() && duration < LONGEST,
            "give a time above zero and under 100 years"
        );
        Ok(duration)
    })
}

pub fn json_object(table: &toml::Table) -> Result<serde_json::Map<String, serde_json::Value>> {
    Ok(serde_json::from_value(serde_json::to_value(table)?)?)
}
