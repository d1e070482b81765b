//! Short names that tell the runs apart.

use std::collections::BTreeSet;
use std::path::Path;

use super::entrant::Entrant;
use crate::console::one_line;

/// A label heads a column, beside several others.
const LONGEST: usize = 24;

pub fn of(entrants: &[Entrant]) -> Vec<String> {
    let paths = Vec::from_iter(entrants.iter().map(|entrant| whole(&entrant.path)));
    let names = Vec::from_iter(entrants.iter().zip(&paths).map(|(it, path)| name(it, path)));
    let labels = if are_distinct(&names) { names } else { by_path(&paths, names) };
    // Upstream's dates have a dash in them, so dashes are cut only if that was not enough.
    let labels = shortened(shortened(labels, &['_', '/']), &['_', '/', '-']);
    numbered(labels.iter().map(|label| clipped(label)).collect())
}

/// Labels that begin alike lose what they share, if one of them is too long.
fn shortened(labels: Vec<String>, separators: &[char]) -> Vec<String> {
    let short = |(index, label): (usize, &String)| {
        let is_kin = |it: &&String| it.split(separators).next() == label.split(separators).next();
        let kin = Vec::from_iter(labels.iter().filter(is_kin).cloned());
        if are_distinct(&kin) && kin.len() > 1 && kin.iter().any(|it| it.chars().count() > LONGEST)
        {
            let own = labels[..index].iter().filter(is_kin).count();
            return without_shared_ends(&kin, separators).swap_remove(own);
        }
        label.clone()
    };
    labels.iter().enumerate().map(short).collect()
}

/// Leaves out the words that all of `texts` begin or end with, but never the whole of one.
pub fn without_shared_ends(texts: &[String], separators: &[char]) -> Vec<String> {
    let mut all = Vec::from_iter(texts.iter().map(String::as_str));
    while let Some(rests) = if_shared(&all, |text| text.split_once(separators)) {
        all = rests;
    }
    while let Some(rests) =
        if_shared(&all, |text| text.rsplit_once(separators).map(|(rest, word)| (word, rest)))
    {
        all = rests;
    }
    all.into_iter().map(str::to_owned).collect()
}

/// What is left of each text, if `split` takes the same word off all of them.
fn if_shared<'a>(
    texts: &[&'a str],
    split: impl Fn(&'a str) -> Option<(&'a str, &'a str)>,
) -> Option<Vec<&'a str>> {
    let (shared, _) = split(texts.first()?)?;
    let rest =
        |text: &&'a str| split(text).filter(|(word, rest)| *word == shared && !rest.is_empty());
    texts.iter().map(|text| Some(rest(text)?.1)).collect()
}

/// Absolute, so that `.` has a name too.
fn whole(path: &Path) -> String {
    let resolved = path.file_name().map_or(path.canonicalize(), |_| std::path::absolute(path));
    let resolved = resolved.unwrap_or(path.to_owned());
    let bare = if path.is_file() { resolved.with_extension("") } else { resolved };
    one_line(bare.to_string_lossy().trim_end_matches('/')).replace('`', "'")
}

/// A folder that the gate named by the time says less than the stage config in it.
fn name(entrant: &Entrant, path: &str) -> String {
    let own = path.rsplit('/').next().unwrap_or(path);
    let is_automatic = own.split('-').count() == 3
        && jiff::civil::DateTime::strptime("%Y%m%d-%H%M%S", own.get(..15).unwrap_or("")).is_ok();
    let config = entrant.manifest.setup.stage_config_path.as_deref().filter(|_| is_automatic);
    let stem = config.and_then(|config| Path::new(config).file_stem());
    stem.map_or(own.to_owned(), |stem| one_line(&stem.to_string_lossy()))
}

/// Only namesakes need their folders.
fn by_path(paths: &[String], names: Vec<String>) -> Vec<String> {
    let label = |(index, name): (usize, &String)| {
        let namesakes = Vec::from_iter((0..names.len()).filter(|other| names[*other] == *name));
        let theirs = Vec::from_iter(namesakes.iter().map(|other| paths[*other].clone()));
        let own = namesakes.iter().take_while(|other| **other != index).count();
        match namesakes.len() {
            1 => name.clone(),
            _ => without_shared_ends(&theirs, &['/']).swap_remove(own),
        }
    };
    names.iter().enumerate().map(label).collect()
}

/// The end is where dates and numbers are.
fn clipped(label: &str) -> String {
    match label.chars().count().checked_sub(LONGEST) {
        None | Some(0) => label.to_owned(),
        Some(excess) => String::from_iter(['…'].into_iter().chain(label.chars().skip(excess + 1))),
    }
}

/// The last resort, as for one run that is given twice.
fn numbered(labels: Vec<String>) -> Vec<String> {
    match are_distinct(&labels) {
        true => labels,
        false => (1..).zip(labels).map(|(place, label)| format!("{label} #{place}")).collect(),
    }
}

fn are_distinct(labels: &[String]) -> bool {
    BTreeSet::from_iter(labels).len() == labels.len()
}
