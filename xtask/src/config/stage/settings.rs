//! A resolved config as single settings, to set beside those of others.

use std::collections::BTreeMap;

use anyhow::Result;

use super::node::{Node, Value};
use super::{read, write};

/// A hidden secret, which YAML would take for an alias, and a word to stand in for it.
const HIDDEN: (&str, &str) = ("***", "__hidden__");

/// Each value by its dotted path, as `stage_update` spells it.
pub fn settings(resolved: &str) -> Result<BTreeMap<String, String>> {
    let root = read::yaml(&resolved.replace(HIDDEN.0, HIDDEN.1), "the stage config")?;
    let mut found = BTreeMap::new();
    root.entries().for_each(|(key, node)| gather(key, node, &mut found));
    Ok(found)
}

fn gather(path: &str, node: &Node, found: &mut BTreeMap<String, String>) {
    match &node.value {
        Value::Map(map) => {
            map.iter().for_each(|(key, child)| gather(&format!("{path}.{key}"), child, found));
        }
        Value::List(items) if items.iter().any(Node::is_map) => {
            for (position, item) in (0..).zip(items) {
                gather(&format!("{path}.{}", item.stage_id().unwrap_or(position)), item, found);
            }
        }
        _ if path.ends_with(".stage_id") => {}
        _ => drop(found.insert(path.to_owned(), write::inline(node).replace(HIDDEN.1, HIDDEN.0))),
    }
}
