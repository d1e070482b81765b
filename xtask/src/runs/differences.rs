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
        ("the transcriber", &old.transcriber, &new.transcriber),
    ];
    let change = |(what, old, new): (&str, &Option<String>, &Option<String>)| {
        let (old, new) = old.as_ref().zip(new.as_ref()).filter(|(old, new)| old != new)?;
        let [old, new] = around_difference(old, new);
        Some(format!("{what}, from `{old}` to `{new}`"))
    };
    let is_new =
        |(cell, key): &(&String, &String)| old.answers.get(*cell).is_some_and(|it| it != *key);
    let keys =
        new.answers.iter().filter(is_new).map(|(cell, _)| format!("the right answers of `{cell}`"));
    pairs.into_iter().filter_map(change).chain(keys).collect()
}

/// Leaves out the words that two lines share at either end, but for one beside the difference.
fn around_difference(old: &str, new: &str) -> [String; 2] {
    let [old, new] = [old, new].map(|line| line.split(' ').collect::<Vec<_>>());
    let start = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let from_end = old[start..].iter().rev().zip(new[start..].iter().rev());
    let end = from_end.take_while(|(old, new)| old == new).count();
    let [before, after] = [start, end].map(|shared| shared.saturating_sub(1));
    let gap = |left_out: usize| if left_out > 0 { &["…"][..] } else { &[] };
    [old, new].map(|words| {
        [gap(before), &words[before..words.len() - after], gap(after)].concat().join(" ")
    })
}

pub fn of_stage_config(old: &Setup, new: &Setup) -> Option<String> {
    stage::diff(old.stage_config.as_deref().unwrap_or_default(), new.stage_config.as_deref()?)
}

#[cfg(test)]
mod tests {
    use super::around_difference;

    #[test]
    fn a_long_command_is_cut_down_to_what_changed() {
        for (old, new, expected) in [
            (
                "serve m --threads 2 -p 1",
                "serve m --threads 1 -p 1",
                ["… --threads 2 -p …", "… --threads 1 -p …"],
            ),
            ("serve m -v", "serve m -v -v", ["… -v", "… -v -v"]),
            ("nice serve m", "serve m", ["nice serve …", "serve …"]),
            ("0.30.0", "0.32.0", ["0.30.0", "0.32.0"]),
        ] {
            assert_eq!(around_difference(old, new), expected);
        }
    }
}
