//! No files import each other in a circle, other than a parent and its children.

use std::collections::{BTreeMap, BTreeSet};

use super::paths::mentions;
use super::{Files, assert_none, files, read};

type Graph = BTreeMap<String, BTreeSet<String>>;

#[test]
fn no_files_form_a_circle() {
    assert_none(circles(&read(&["xtask/src"], &[".rs"])));
}

#[test]
fn a_circle_is_found_through_a_re_export_and_a_parent_makes_none() {
    let sources = files(&[
        ("xtask/src/m/mod.rs", "mod a; mod b; mod c; pub use a::A; use c::C; pub struct M;"),
        ("xtask/src/m/a.rs", "use super::b::B;"),
        ("xtask/src/m/b.rs", "use crate::m::A;"),
        ("xtask/src/m/c.rs", "use super::{A, M}; mod tests { use crate::m::d::D; }"),
        ("xtask/src/m/d.rs", "use super::c::C;"),
    ]);
    assert_eq!(circles(&sources), ["crate::m::a is in a circle", "crate::m::b is in a circle"]);
}

fn circles(sources: &Files) -> Vec<String> {
    let graph = imports(sources);
    let is_in_one = |start: &&String| {
        let (mut pending, mut seen) = (Vec::from_iter(&graph[*start]), BTreeSet::new());
        while let Some(next) = pending.pop() {
            pending.extend(seen.insert(next).then(|| &graph[next]).into_iter().flatten());
        }
        seen.contains(start)
    };
    graph.keys().filter(is_in_one).map(|module| format!("{module} is in a circle")).collect()
}

/// Each file's module, and the modules that it takes something from.
fn imports(sources: &Files) -> Graph {
    let mut named: Graph = Graph::new();
    for (path, text) in
        sources.iter().filter(|(path, _)| !path.ends_with("lib.rs") && !path.contains("tests"))
    {
        let file = path.trim_start_matches("xtask/src/");
        let module = format!(
            "crate::{}",
            file.trim_end_matches(".rs").trim_end_matches("/mod").replace('/', "::")
        );
        let own = mentions(file, text)
            .into_iter()
            .filter(|it| !it.module.iter().any(|part| part == "tests"));
        let whole = |path: String| {
            if path.starts_with("crate::") { path } else { format!("{module}::{path}") }
        };
        named.insert(module.clone(), own.map(|mention| whole(mention.path)).collect());
    }
    let is_within =
        |inner: &str, outer: &str| format!("{inner}::").starts_with(&format!("{outer}::"));
    let homes = |(module, paths): (&String, &BTreeSet<String>)| {
        let homes = paths.iter().filter_map(|path| home(path, &named));
        (
            module.clone(),
            homes.filter(|home| !is_within(home, module) && !is_within(module, home)).collect(),
        )
    };
    named.iter().map(homes).collect()
}

/// The module that defines what `path` names, through any re-export from a child.
fn home(path: &str, named: &Graph) -> Option<String> {
    let ends = path.rmatch_indices("::").map(|(at, _)| at);
    let module = [path.len()]
        .into_iter()
        .chain(ends)
        .map(|end| &path[..end])
        .find(|it| named.contains_key(*it))?;
    let item = path[module.len()..].split("::").nth(1).unwrap_or_default();
    let is_its_source = |source: &&String| {
        let child = source.strip_suffix(&format!("::{item}")).unwrap_or_default();
        child.starts_with(&format!("{module}::")) && named.contains_key(child)
    };
    named[module]
        .iter()
        .find(is_its_source)
        .map_or(Some(module.to_owned()), |source| home(source, named))
}
