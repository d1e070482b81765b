//! A suite's edits to its stage config, by dotted path, made before anything else reads the file.

use anyhow::{Context, Result, bail};

use super::node::{Node, Value};
use super::{Tuning, read, write};

/// Deletions, then updates, as upstream's tests make them.
pub fn apply(file: &mut Node, tuning: &Tuning, warnings: &mut Vec<String>) -> Result<()> {
    for path in &tuning.delete {
        if delete(file, path).is_none() {
            warnings.push(format!("`stage_delete`: the stage config has no `{path}`"));
        }
    }
    for (path, value) in &tuning.update {
        let place = format!("`stage_update` of `{path}`");
        let value = read::json(value, &place)?;
        let target = path.split('.').try_fold(&mut *file, |node, name| reach(node, name, &place));
        *target.context(place.clone())? = value;
    }
    Ok(())
}

fn delete(file: &mut Node, path: &str) -> Option<Node> {
    let mut names = path.split('.');
    let last = names.next_back()?;
    let parent = names.try_fold(file, find)?;
    let key = key(parent, last);
    match &mut parent.value {
        Value::List(items) => Some(items.remove(position(items, last)?)),
        Value::Map(map) => map.remove(&key),
        _ => None,
    }
}

fn find<'a>(node: &'a mut Node, name: &str) -> Option<&'a mut Node> {
    let key = key(node, name);
    match &mut node.value {
        Value::List(items) => position(items, name).map(|at| &mut items[at]),
        Value::Map(map) => map.get_mut(&key),
        _ => None,
    }
}

/// As `find`, but a key that a map lacks is added.
fn reach<'a>(node: &'a mut Node, name: &str, place: &str) -> Result<&'a mut Node> {
    let key = key(node, name);
    match &node.value {
        _ if name.is_empty() => bail!("a part of the path is empty; remove the extra dot"),
        Value::Map(_) | Value::Null if node.get(&key).is_none() => {
            node.set(&key, Node::new(Value::Null, place));
        }
        Value::Map(_) | Value::List(_) => {}
        _ => bail!("{} holds a single value, so it has no `{name}`; shorten the path", node.place),
    }
    find(node, name)
        .with_context(|| format!("the file lists no stage or item `{name}`; correct the number"))
}

/// In a list of stages a number is an id, and in any other list a position from 0.
fn position(items: &[Node], name: &str) -> Option<usize> {
    let number: u32 = name.parse().ok()?;
    if items.iter().any(|item| item.stage_id().is_some()) {
        return items.iter().position(|item| item.stage_id() == Some(number));
    }
    Some(number as usize).filter(|at| *at < items.len())
}

/// A name is text, unless the map already has it as a number.
fn key(map: &Node, name: &str) -> String {
    match map.get(name) {
        Some(_) => name.to_owned(),
        None => write::inline(&map.with(Value::Text(name.to_owned()))),
    }
}
