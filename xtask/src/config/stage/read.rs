//! YAML text to a tree, read as the server's YAML 1.1 parser reads it.
//!
//! `serde_yaml::Value` forgets both lines and quotes. The parser does lend out slices of its input,
//! though, and where a slice lies gives its line and whether a quote came before it.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::node::{Map, Node, Value};
use super::{interpolate, write};

pub fn file(path: &Path) -> Result<Node> {
    let name = path.display().to_string();
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read the stage config {name}"))?;
    // YAML allows a byte order mark, but this parser counts it as indentation.
    let text = text.trim_start_matches('\u{feff}');
    let reader = Reader { name: &name, text };
    let root = reader.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| {
        let line = error.location().map(|at| format!(":{}", at.line())).unwrap_or_default();
        anyhow!("{name}{line}: invalid YAML: {error}")
    })?;
    ensure!(root.is_map(), "{name}:1: this is not a stage config; expected keys such as `stages:`");
    interpolate::references(&root)
}

pub fn json(value: &serde_json::Value, name: &str) -> Result<Node> {
    Ok(Reader { name, text: "" }.deserialize(value)?)
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    name: &'a str,
    text: &'a str,
}

impl Reader<'_> {
    fn node<E>(self, value: Value) -> Result<Node, E> {
        Ok(Node::new(value, self.name))
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = Node;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = Node;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a value without a `!tag`, and at most 64 bits if it is a number")
    }

    fn visit_unit<E: Error>(self) -> Result<Node, E> {
        self.node(Value::Null)
    }

    fn visit_none<E: Error>(self) -> Result<Node, E> {
        self.node(Value::Null)
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Node, E> {
        self.node(Value::Bool(flag))
    }

    fn visit_i64<E: Error>(self, integer: i64) -> Result<Node, E> {
        self.node(Value::Integer(integer.into()))
    }

    fn visit_u64<E: Error>(self, integer: u64) -> Result<Node, E> {
        self.node(Value::Integer(integer.into()))
    }

    fn visit_f64<E: Error>(self, float: f64) -> Result<Node, E> {
        self.node(Value::Float(float))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Node, E> {
        self.node(Value::Text(text.to_owned()))
    }

    fn visit_borrowed_str<E: Error>(self, text: &'de str) -> Result<Node, E> {
        let offset = text.as_ptr().addr().checked_sub(self.text.as_ptr().addr());
        let before = offset.filter(|at| *at < self.text.len()).and_then(|at| self.text.get(..at));
        let Some(before) = before else { return self.visit_str(text) };
        let is_bare = !before.ends_with(['"', '\'']) && !before.trim_end().ends_with("!!str");
        let value = is_bare.then(|| bare_scalar(text)).flatten();
        let line = before.matches('\n').count() + 1;
        let place = format!("{}:{line}", self.name);
        Ok(Node::new(value.unwrap_or_else(|| Value::Text(text.to_owned())), &place))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = access.next_element_seed(self)? {
            items.push(item);
        }
        self.node(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Node, A::Error> {
        let mut map = Map::new();
        let mut first_place = None;
        while let Some(key) = access.next_key_seed(self)? {
            let Node { value, .. } = access.next_value_seed(self)?;
            let name = write::inline(&key);
            first_place.get_or_insert_with(|| key.place.clone());
            if let Some(first) = map.insert(name.clone(), key.with(value)) {
                return Err(Error::custom(format_args!(
                    "`{name}` is set at both {} and {}; keep one in the map",
                    first.place, key.place
                )));
            }
        }
        apply_merge_key(&mut map).map_err(Error::custom)?;
        Ok(Node::new(Value::Map(map), first_place.as_deref().unwrap_or(self.name)))
    }
}

/// `<<: *other` supplies the keys that the map lacks; in a list of them, the earlier wins.
fn apply_merge_key(map: &mut Map) -> Result<()> {
    let sources = match map.remove("\"<<\"") {
        Some(Node { value: Value::List(sources), .. }) => sources,
        source => Vec::from_iter(source),
    };
    for source in sources {
        ensure!(source.is_map(), "`<<` takes a map, such as `*defaults`, or a list of maps");
        for (key, node) in source.into_entries() {
            map.entry(key).or_insert(node);
        }
    }
    Ok(())
}

/// Unquoted words that YAML 1.2 leaves as text, but 1.1 reads as a boolean or a number.
fn bare_scalar(text: &str) -> Option<Value> {
    match text {
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" => return Some(Value::Bool(true)),
        "no" | "No" | "NO" | "off" | "Off" | "OFF" => return Some(Value::Bool(false)),
        _ => {}
    }
    let sign = if text.starts_with('-') { -1 } else { 1 };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !unsigned.starts_with(|first: char| first.is_ascii_digit()) {
        return None;
    }
    let digits = unsigned.replace('_', "");
    let magnitude = if digits.contains('.') {
        return text.replace('_', "").parse().ok().map(Value::Float);
    } else if digits.starts_with('0') {
        u64::from_str_radix(&digits, 8).ok()?
    } else {
        // `1:30` is 90, in base 60.
        let mut parts = digits.split(':').map(|part| part.parse::<u64>().ok());
        let first = parts.next()??;
        parts.try_fold(first, |sum, part| {
            sum.checked_mul(60)?.checked_add(part.filter(|part| *part < 60)?)
        })?
    };
    Some(Value::Integer(sign * i128::from(magnitude)))
}
