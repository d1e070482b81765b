//! A statistic over the requests of one subtask, named like `median_ttft_ms[counting]`.

use std::collections::BTreeMap;

use super::{Entry, Statistic};
use crate::record::{RequestRecord, Values};

/// The overall metric's name, and the subtask.
pub fn split(name: &str) -> Option<(&str, &str)> {
    name.strip_suffix(']')?.split_once('[').filter(|(_, subtask)| !subtask.contains(['[', ']']))
}

pub fn join(overall: &str, subtask: &str) -> String {
    format!("{overall}[{subtask}]")
}

/// Subtasks share the cell's time and memory, so only figures of single requests can be split.
pub(super) fn look_up(overall: &str, subtask: &str) -> Option<Entry> {
    let mut entry = super::look_up(overall).filter(|_| Statistic::split(overall).is_some())?;
    entry.metric.name = join(overall, subtask);
    Some(entry)
}

/// What `overall` makes of each subtask's requests alone.
pub(super) fn values(
    records: &[RequestRecord],
    named: &[&str],
    overall: impl Fn(&[RequestRecord], &[&str]) -> Values,
) -> Values {
    let mut groups: BTreeMap<&str, Vec<RequestRecord>> = BTreeMap::new();
    for record in records {
        if let Some(subtask) = &record.subtask {
            groups.entry(subtask).or_default().push(record.clone());
        }
    }
    let named: Vec<&str> = named.iter().map(|name| split(name).map_or(*name, |it| it.0)).collect();
    let of_group = |(subtask, records): (&str, Vec<RequestRecord>)| {
        let rename =
            |(name, value): (String, f64)| Some((look_up(&name, subtask)?.metric.name, value));
        overall(&records, &named).into_iter().filter_map(rename).collect::<Vec<_>>()
    };
    groups.into_iter().flat_map(of_group).collect()
}
