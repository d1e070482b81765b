//! The settings in which the runs differ.

use std::collections::{BTreeMap, BTreeSet};

use super::entrant::{Entrant, TEST};
use super::labels::without_shared_ends;
use crate::config::stage;
use crate::record::Manifest;
use crate::report::compare::{Setting, Source};
use crate::report::figures::short_commit;
use crate::{files, secrets};

type Values = BTreeMap<String, String>;

/// Upstream's files record these of each cell, and the cell's name already has them.
const OF_CELLS: [&str; 5] = ["backend", "endpoint_type", "model_id", "request_rate", "test_name"];

pub fn differing(entrants: &[Entrant]) -> Vec<Setting> {
    let of_stages = Vec::from_iter(entrants.iter().map(stage_config));
    let of_setup = Vec::from_iter(entrants.iter().map(|entrant| Some(setup(entrant))));
    let mut settings = table(&of_stages, Source::StageConfig);
    // What a run did not record may well have been the same.
    let known_to_differ =
        |setting: &Setting| BTreeSet::from_iter(setting.values.iter().flatten()).len() > 1;
    settings.extend(table(&of_setup, Source::Setup).into_iter().filter(known_to_differ));
    settings.iter_mut().filter(|it| it.name == "command").for_each(shorten);
    settings
}

/// Of the runs that are not `None`.
fn table(runs: &[Option<Values>], source: Source) -> Vec<Setting> {
    let known = || runs.iter().flatten();
    let names = BTreeSet::from_iter(known().flat_map(BTreeMap::keys));
    let differs = |name: &&String| BTreeSet::from_iter(known().map(|it| it.get(*name))).len() > 1;
    let setting = |name: &String| Setting {
        source,
        name: name.clone(),
        values: runs.iter().map(|run| run.as_ref()?.get(name).cloned()).collect(),
    };
    names.into_iter().filter(differs).map(setting).collect()
}

fn stage_config(entrant: &Entrant) -> Option<Values> {
    let text = entrant.manifest.setup.stage_config.as_deref()?;
    let as_a_whole = |_| Values::from([("unreadable".to_owned(), files::content_id(text))]);
    Some(stage::settings(text).unwrap_or_else(as_a_whole))
}

fn setup(entrant: &Entrant) -> Values {
    let Manifest { suite, model, hardware, commit, dirty, setup, .. } = &entrant.manifest;
    let changed = if *dirty { " with changes" } else { "" };
    let tests = BTreeSet::from_iter(entrant.cells.iter().filter_map(|it| it.workload.get(TEST)));
    let tests = tests.into_iter().cloned().reduce(|all, test| format!("{all}, {test}"));
    let facts = [
        ("suite", Some(suite.clone())),
        ("model", Some(model.clone())),
        ("hardware", Some(hardware.clone())),
        ("commit", commit.as_deref().map(|commit| short_commit(commit) + changed)),
        ("command", setup.command.clone()),
        ("release", setup.release.clone()),
        ("server_version", setup.server_version.clone()),
        ("driver", setup.driver.clone()),
        ("cuda", setup.cuda.clone()),
        ("torch", setup.torch.clone()),
        ("transcriber", setup.transcriber.clone()),
        (TEST, tests),
    ];
    let known = facts.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?)));
    recorded(entrant).into_iter().chain(known).collect()
}

/// What all of upstream's files in the run agree on.
fn recorded(entrant: &Entrant) -> Values {
    let all = || entrant.cells.iter().map(|cell| &cell.settings.recorded);
    let mut shared = all().next().cloned().unwrap_or_default();
    shared.retain(|name, value| {
        !OF_CELLS.contains(&name.as_str()) && all().all(|own| own.get(name) == Some(value))
    });
    // A server's arguments can hold its key, which only its own name gives away.
    for (path, value) in &shared {
        secrets::learn_settings(&format!("{}={value}", path.rsplit('.').next().unwrap_or(path)));
    }
    shared
}

/// A whole command line in each column would hide the flag that differs.
fn shorten(setting: &mut Setting) {
    let whole = Vec::from_iter(setting.values.iter().flatten().cloned());
    let short = without_shared_ends(&whole, &[' ']);
    for (value, short) in setting.values.iter_mut().flatten().zip(short) {
        let words = Vec::from_iter(value.split(' '));
        let kept = Vec::from_iter(short.split(' '));
        let start = words.windows(kept.len()).rposition(|it| it == kept).unwrap_or(0);
        // The word before a value is its flag.
        let from = start.saturating_sub(1);
        let gap = if from > 0 { "… " } else { "" };
        *value = format!("{gap}{}", words[from..start + kept.len()].join(" "));
    }
}
