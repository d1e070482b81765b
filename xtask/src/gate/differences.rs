//! What differs between a run and its reference, in words.

use std::collections::BTreeSet;

use crate::config::stage;
use crate::record::{Identity, Setup};

pub fn of_workload(old: &Identity, new: &Identity) -> Vec<String> {
    let keys: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    let shown =
        |value: Option<&String>| value.map_or("unset".to_owned(), |value| format!("`{value}`"));
    let changed = keys.into_iter().filter(|key| old.get(*key) != new.get(*key));
    changed
        .map(|key| format!("`{key}` went from {} to {}", shown(old.get(key)), shown(new.get(key))))
        .collect()
}

pub fn of_setup(old: &Setup, new: &Setup) -> Vec<String> {
    let pairs = [
        ("the command", &old.command, &new.command),
        ("the release", &old.release, &new.release),
        ("the server's version", &old.server_version, &new.server_version),
        ("the driver", &old.driver, &new.driver),
        ("CUDA", &old.cuda, &new.cuda),
        ("torch", &old.torch, &new.torch),
    ];
    let change = |(what, old, new): (&str, &Option<String>, &Option<String>)| {
        let (old, new) = old.as_ref().zip(new.as_ref()).filter(|(old, new)| old != new)?;
        Some(format!("{what}, from `{old}` to `{new}`"))
    };
    pairs.into_iter().filter_map(change).collect()
}

pub fn of_stage_config(old: &Setup, new: &Setup) -> Option<String> {
    stage::diff(old.stage_config.as_deref().unwrap_or_default(), new.stage_config.as_deref()?)
}
