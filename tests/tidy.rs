//! The repository's own rules: layers, file sizes and links. Each check returns what it objects
//! to, and is also run on a sample that breaks it.

mod circles;
mod layers;
mod links;
mod paths;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use crate::support::repository;

const MAX_LINES: usize = 500;

/// Texts by their paths from the repository's root.
type Files = BTreeMap<String, String>;

#[test]
fn source_files_are_short_and_say_what_they_are() {
    let sources = read(&["xtask/src", "xtask/examples", "tests"], &[".rs", ".py", ".sh", ".css"]);
    assert_none(misshapen(&sources));
}

#[test]
fn a_long_or_unexplained_file_is_found() {
    let (longest, too_long) = ("//! A.\n".repeat(MAX_LINES), "#\n".repeat(MAX_LINES + 1));
    assert_eq!(
        misshapen(&files(&[("a.rs", &longest), ("b.py", &too_long), ("c.rs", "fn c() {}")])),
        ["b.py has 501 lines; split it by job", "c.rs must open with a `//!` line"]
    );
}

fn misshapen(sources: &Files) -> Vec<String> {
    let problem = |(path, text): (&String, &String)| match text.lines().count() {
        lines if lines > MAX_LINES => Some(format!("{path} has {lines} lines; split it by job")),
        _ if path.ends_with(".rs") && !text.starts_with("//! ") => {
            Some(format!("{path} must open with a `//!` line"))
        }
        _ => None,
    };
    sources.iter().filter_map(problem).collect()
}

/// The files with these endings, at or under these paths.
fn read(paths: &[&str], endings: &[&str]) -> Files {
    let mut pending: Vec<String> = paths.iter().map(ToString::to_string).collect();
    let mut found = Files::new();
    while let Some(path) = pending.pop() {
        let whole = repository().join(&path);
        if whole.is_dir() {
            let names = fs::read_dir(whole).unwrap().map(|entry| entry.unwrap().file_name());
            let names = names.filter(|name| !is_generated(Path::new(name)));
            pending.extend(names.map(|name| format!("{path}/{}", name.display())));
        } else if endings.iter().any(|ending| path.ends_with(ending)) {
            found.insert(path, fs::read_to_string(whole).unwrap());
        }
    }
    assert!(!found.is_empty(), "no {endings:?} in {paths:?}");
    found
}

fn is_generated(name: &Path) -> bool {
    name == "target" || name.to_string_lossy().starts_with('.')
}

fn files(samples: &[(&str, &str)]) -> Files {
    samples.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect()
}

#[track_caller]
fn assert_none(problems: Vec<String>) {
    assert!(problems.is_empty(), "\n{}", problems.join("\n"));
}
