//! OmegaConf's `${path.to.key}` references.
//!
//! The server resolves them in each file before it merges anything, so they must not survive into
//! the merged config, where they could name another value. Resolver calls such as `${oc.env:NAME}`
//! depend on the server's environment and are left for it.

use anyhow::{Result, bail, ensure};

use super::node::{Node, Value};
use super::write;

/// Bounds on references, which may form a cycle or double at every step.
const MAX_DEPTH: usize = 32;
const MAX_SIZE: usize = 1 << 20;

pub fn references(root: &Node) -> Result<Node> {
    Resolver { root, depth: 0, size: 0 }.resolve(root, &[])
}

struct Resolver<'a> {
    root: &'a Node,
    depth: usize,
    size: usize,
}

impl Resolver<'_> {
    fn resolve(&mut self, node: &Node, path: &[String]) -> Result<Node> {
        self.size += 1 + node.text().map_or(0, str::len);
        let below = |step: String| [path, &[step]].concat();
        let value = match &node.value {
            Value::Text(text) => self.substitute(text, node, path)?,
            Value::List(items) => {
                let resolve = |(at, item)| self.resolve(item, &below(usize::to_string(&at)));
                Value::List(items.iter().enumerate().map(resolve).collect::<Result<_>>()?)
            }
            Value::Map(map) => {
                let mut resolved = map.clone();
                for (key, child) in &mut resolved {
                    self.size += key.len();
                    *child = self.resolve(child, &below(key.clone()))?;
                }
                Value::Map(resolved)
            }
            scalar => scalar.clone(),
        };
        Ok(node.with(value))
    }

    fn substitute(&mut self, text: &str, node: &Node, path: &[String]) -> Result<Value> {
        let is_path = |each: char| each.is_alphanumeric() || "_-.[] ".contains(each);
        let mut pieces = text.split("${");
        let mut result = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let reference = piece.split_once('}').filter(|(name, _)| name.chars().all(is_path));
            let Some((name, rest)) = reference.filter(|_| !result.ends_with('\\')) else {
                result += &format!("${{{piece}");
                continue;
            };
            let target = self.follow(name.trim(), node, path)?;
            if text == format!("${{{name}}}") {
                return Ok(target.value);
            }
            // Each level of quoting doubles the backslashes, so the text made counts too.
            let made = target.text().map_or_else(|| write::inline(&target), str::to_owned);
            self.size += made.len();
            self.check_bounds(name.trim(), node, path)?;
            result += &made;
            result += rest;
        }
        Ok(Value::Text(result))
    }

    fn check_bounds(&self, name: &str, from: &Node, path: &[String]) -> Result<()> {
        let (place, key) = (&from.place, path.last().map_or("", String::as_str));
        ensure!(
            self.depth < MAX_DEPTH && self.size < MAX_SIZE,
            "{place}: `{key}` refers to `${{{name}}}`, which never ends; write one of the values out"
        );
        Ok(())
    }

    fn follow(&mut self, name: &str, from: &Node, path: &[String]) -> Result<Node> {
        self.check_bounds(name, from, path)?;
        let (place, key) = (&from.place, path.last().map_or("", String::as_str));
        // Each leading dot goes one level up; without any, the path starts at the top.
        let dots = name.len() - name.trim_start_matches('.').len();
        let kept = if dots == 0 { 0 } else { path.len().saturating_sub(dots) };
        let steps = name.split(['.', '[', ']']).filter(|step| !step.is_empty()).map(str::to_owned);
        let path: Vec<_> = path[..kept].iter().cloned().chain(steps).collect();
        let target = path.iter().try_fold(self.root, |node, step| match &node.value {
            Value::List(items) => items.get(step.parse::<usize>().ok()?),
            _ => node.get(step).or_else(|| node.get(&format!("\"{step}\""))),
        });
        let Some(target) = target else {
            bail!(
                "{place}: `{key}` refers to `${{{name}}}`, which is not in this file; \
                 name one of its keys, or write `${{oc.env:{name}}}` for an environment variable"
            );
        };
        self.depth += 1;
        let resolved = self.resolve(target, &path);
        self.depth -= 1;
        resolved
    }
}
