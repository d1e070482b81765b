//! Who may name whom: the order of `lib.rs`, and the last column of `docs/architecture.md`.

use super::paths::{Mention, mentions};
use super::{Files, assert_none, files, read};

const SOURCES: &str = "xtask/src";

/// Each is a run of whole segments, anywhere in a path. A `Path` can ask the disk, so it counts.
const CLOCKS_AND_FILES: &str = "now elapsed Instant SystemTime std::thread std::fs std::path \
    std::env std::process stdin stdout stderr print! println! eprint! eprintln! tempfile xshell \
    rustix nix crate::interrupt crate::files crate::console RunFolder Config Plan";
const NETWORK: &str = "std::net unix::net tokio tokio_rustls hyper::client hyper::server \
    hyper_util reqwest octocrab";

/// Modules, and what they never name outside their tests.
const NEVER: &[(&str, &str)] = &[
    ("stats metrics protocol verdict", CLOCKS_AND_FILES),
    ("stats record metrics config workload protocol baseline verdict report upstream", NETWORK),
    ("stats", "crate::interrupt"),
    ("server", "crate::workload crate::protocol"),
    ("verdict", "crate::workload crate::load crate::server crate::baseline"),
    ("publish", "crate::stats crate::metrics crate::config crate::baseline crate::verdict"),
    ("upstream", "crate::load crate::server crate::baseline crate::report crate::publish"),
    ("http devices", "Cell Plan Suite crate::config"),
    ("runs", "Config Suite Plan"),
    ("judge", "crate::server crate::load crate::console crate::publish"),
    ("measure", "crate::baseline crate::runs crate::judge RunFolder"),
    ("session", "Report crate::report::html"),
    ("runs project judge measure session history compare bisect release output", "clap"),
    ("sim", "crate::record crate::metrics crate::workload crate::protocol crate::load"),
    ("sim", "crate::server crate::upstream crate::measure Backend Workload"),
];

#[test]
fn a_module_names_only_those_declared_above_it() {
    assert_none(upward(&read(&[SOURCES], &[".rs"])));
}

#[test]
fn no_module_names_what_it_must_never_know() {
    let sources = read(&[SOURCES], &[".rs"]);
    let layers = layers(&sources);
    let mut named = NEVER.iter().flat_map(|(modules, _)| modules.split_whitespace());
    assert_eq!(named.find(|module| !layers.contains(module)), None);
    assert_none(forbidden(&sources));
}

#[test]
fn the_architecture_page_has_a_row_for_each_module_in_order() {
    let (sources, page) = (read(&[SOURCES], &[".rs"]), read(&["docs/architecture.md"], &[".md"]));
    let lines = page.values().flat_map(|text| text.lines());
    let rows: Vec<&str> =
        lines.filter_map(|it| it.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!(rows, layers(&sources));
}

#[test]
fn an_upward_path_is_found_however_it_is_written() {
    let sources = files(&[
        ("xtask/src/lib.rs", "mod low;\n\npub mod high;\npub use high::main;"),
        ("xtask/src/high.rs", "use crate::{high::A, low::B}; use super::low;"),
        ("xtask/src/low/a.rs", "use super::{super::high::A, B};"),
        ("xtask/src/low/b.rs", "fn b() { crate::main() } use crate::*;"),
        ("xtask/src/low/mod.rs", "pub(crate) mod a; use crate::{high, low::b};"),
    ]);
    let found = [
        "low::a names crate::high::A",
        "low::b names crate::main",
        "low::b names crate::*",
        "low names crate::high",
    ];
    assert_eq!(upward(&sources), found.map(|it| format!("{it}, which is not above it in lib.rs")));
}

#[test]
fn a_clock_a_file_a_socket_and_a_shared_wire_type_are_found() {
    let sources = files(&[
        ("xtask/src/metrics/a.rs", "use std::{fmt, fs}; mod tests { use std::net; }"),
        ("xtask/src/protocol/a.rs", "use hyper::StatusCode; use std::net::TcpStream;"),
        ("xtask/src/sim/a.rs", "use crate::{config::stage, protocol::Body};"),
        ("xtask/src/verdict/a.rs", "fn known(now: f64) { jiff::Timestamp::now(); }"),
    ]);
    let found = [
        "metrics::a names std::fs",
        "protocol::a names std::net::TcpStream",
        "sim::a names crate::protocol::Body",
        "verdict::a names jiff::Timestamp::now",
    ];
    assert_eq!(forbidden(&sources), found.map(|it| format!("{it}, which it must never know")));
}

fn upward(sources: &Files) -> Vec<String> {
    let layers = layers(sources);
    let problem = |Mention { module, path }| {
        let named = path.strip_prefix("crate::")?.split("::").next()?;
        let own = layers.iter().position(|layer| *layer == module[0]).unwrap();
        (!layers[..=own].contains(&named))
            .then(|| format!("{} names {path}, which is not above it in lib.rs", module.join("::")))
    };
    all_mentions(sources).filter_map(problem).collect()
}

fn forbidden(sources: &Files) -> Vec<String> {
    let problem = |Mention { module, path }| {
        let applies = |modules: &str| modules.split_whitespace().any(|name| name == module[0]);
        let rules = NEVER.iter().filter(|(modules, _)| applies(modules));
        let mut never = rules.flat_map(|(_, never)| never.split_whitespace());
        let is_named = never.any(|part| format!("::{path}::").contains(&format!("::{part}::")));
        (is_named && !module.iter().any(|part| part == "tests"))
            .then(|| format!("{} names {path}, which it must never know", module.join("::")))
    };
    all_mentions(sources).filter_map(problem).collect()
}

fn layers(sources: &Files) -> Vec<&str> {
    let lines = sources[&format!("{SOURCES}/lib.rs")].lines();
    let declared = lines.filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod "));
    declared.filter_map(|rest| rest.strip_suffix(';')).collect()
}

fn all_mentions(sources: &Files) -> impl Iterator<Item = Mention> {
    let named = sources.iter().map(|(path, text)| (&path[SOURCES.len() + 1..], text));
    let in_modules = named.filter(|(file, _)| !["lib.rs", "main.rs"].contains(file));
    in_modules.flat_map(|(file, text)| mentions(file, text))
}
