//! Links between the pages, and from them into the repository.

use std::collections::BTreeMap;

use markdown::mdast::{Definition, Image, Link, Node};

use super::{Files, assert_none, files, read};
use crate::support::{markdown_nodes, repository};

#[test]
fn links_and_their_anchors_resolve() {
    assert_none(broken(&read(&["README.md", "docs"], &[".md"])));
}

#[test]
fn a_missing_page_picture_or_heading_is_found() {
    let pages = files(&[
        ("a.md", "# A\n[1](docs/b.md#the---url-flags-use) [2](docs/c.md) [3](#b) [4](LICENSE)"),
        (
            "docs/b.md",
            "# The `--url` flag's use\n\n| B |\n| - |\n| [5](../a.md#a) [6](../a.md#z) |\n\n\
             ![7](none.png) [8](https://example.com/#x) `[9](code.md)`",
        ),
    ]);
    let mut found = broken(&pages);
    found.sort();
    assert_eq!(
        found,
        ["a.md: #b", "a.md: docs/c.md", "docs/b.md: ../a.md#z", "docs/b.md: none.png"]
    );
}

fn broken(pages: &Files) -> Vec<String> {
    let parse = |(page, text): (&String, &String)| (page.clone(), markdown_nodes(text));
    let pages: BTreeMap<String, Vec<Node>> = pages.iter().map(parse).collect();
    let resolves = |page: &str, url: &str| {
        let (path, anchor) = url.split_once('#').map_or((url, None), |(p, a)| (p, Some(a)));
        let target = if path.is_empty() { page.to_owned() } else { beside(page, path) };
        match (pages.get(&target), anchor) {
            (Some(nodes), Some(anchor)) => nodes.iter().filter_map(slug).any(|it| it == anchor),
            (Some(_), None) => true,
            (None, _) => anchor.is_none() && repository().join(target).exists(),
        }
    };
    let links = pages
        .iter()
        .flat_map(|(page, nodes)| nodes.iter().filter_map(url).map(move |url| (page, url)));
    let dead = links.filter(|(page, url)| !url.contains("://") && !resolves(page, url));
    dead.map(|(page, url)| format!("{page}: {url}")).collect()
}

fn url(node: &Node) -> Option<&str> {
    match node {
        Node::Link(Link { url, .. })
        | Node::Image(Image { url, .. })
        | Node::Definition(Definition { url, .. }) => Some(url),
        _ => None,
    }
}

/// A heading's anchor, as GitHub makes it.
fn slug(node: &Node) -> Option<String> {
    let title = matches!(node, Node::Heading(_)).then(|| node.to_string().to_lowercase())?;
    let is_kept = |character: &char| character.is_alphanumeric() || "-_".contains(*character);
    Some(title.replace(' ', "-").chars().filter(is_kept).collect())
}

fn beside(page: &str, path: &str) -> String {
    let mut parts: Vec<&str> = page.split('/').collect();
    parts.pop();
    for part in path.split('/') {
        if part == ".." && !parts.is_empty() {
            parts.pop();
        } else {
            parts.push(part);
        }
    }
    parts.join("/")
}
