//! YAML text to a tree, read as the server's YAML 1.1 parser reads it.
//!
//! `serde_yaml::Value` forgets both lines and quotes. The parser does lend out slices of its input,
//! though, and where a slice lies gives its line and whether a quote came before it.

use std::cell::Cell;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::node::{Map, Node, Value};
use super::{interpolate, write};
use crate::config::source::odd_space;
use crate::files::{self, Kind};

/// Each alias is a copy, so a few lines can stand for more than memory holds.
const MAX_VALUES: usize = 100_000;
const MAX_TEXT_MIB: usize = 1;
/// The parser refuses this depth too, but only after a scan that costs the depth's square.
const MAX_LEVELS: usize = 128;

/// Reads a stage config's files, and notes whether the server could read them as they are.
#[derive(Default)]
pub struct Files {
    pub need_copy: bool,
    pub paths: Vec<PathBuf>,
}

impl Files {
    pub fn read(&mut self, path: &Path) -> Result<Node> {
        let name = path.display().to_string();
        let bytes = files::bytes(path, Kind::StageConfig).context("the stage config")?;
        // The server reads only UTF-8, and would find a pipe empty.
        self.need_copy |= str::from_utf8(&bytes).is_err() || !path.is_file();
        self.paths.push(path.to_owned());
        let root = yaml(&files::decode(path, &bytes)?, &name)?;
        ensure!(
            root.is_map(),
            "{name}:1: this is not a stage config; expected keys such as `stages:`"
        );
        interpolate::references(&root)
    }
}

pub fn yaml(text: &str, name: &str) -> Result<Node> {
    check_spaces(text, name)?;
    check_brackets(text, name)?;
    let line_ends = Vec::from_iter(text.match_indices('\n').map(|(at, _)| at));
    let reader = Reader { name, text, line_ends: &line_ends, made: &Cell::default() };
    reader.deserialize(serde_yaml::Deserializer::from_str(text)).map_err(|error| {
        let line = error.location().map(|at| format!(":{}", at.line())).unwrap_or_default();
        let is_at_tab =
            error.location().is_some_and(|at| text.as_bytes().get(at.index()) == Some(&b'\t'));
        match error.to_string() {
            _ if is_at_tab => anyhow!("{name}{line}: invalid YAML: a tab; indent with spaces"),
            message if message.starts_with("recursion limit") => anyhow!(
                "{name}{line}: this is nested over {MAX_LEVELS} levels deep, the limit; \
                 look for an alias inside its own anchor"
            ),
            message if message.starts_with("repetition limit") => {
                anyhow!("{name}{line}: the aliases repeat each other too often; use fewer aliases")
            }
            message => anyhow!("{name}{line}: invalid YAML: {message}"),
        }
    })
}

pub fn json(value: &serde_json::Value, name: &str) -> Result<Node> {
    let reader = Reader { name, text: "", line_ends: &[], made: &Cell::default() };
    Ok(reader.deserialize(value)?)
}

/// As indentation or after a colon, a special space would silently become part of a key or value.
fn check_spaces(text: &str, name: &str) -> Result<()> {
    for (number, line) in (1..).zip(text.lines()) {
        let Some((key, value)) = line.split_once(':') else { continue };
        let is_key = key.trim().chars().all(|each| {
            each.is_ascii_alphanumeric() || "_-".contains(each) || each.is_whitespace()
        });
        let gap = &value[..value.len() - value.trim_start().len()];
        if let Some(hint) = odd_space(&[key, gap].concat()).filter(|_| is_key) {
            bail!("{name}:{number}: {hint}");
        }
    }
    Ok(())
}

fn check_brackets(text: &str, name: &str) -> Result<()> {
    let mut open = 0_usize;
    for (number, line) in (1..).zip(text.lines()) {
        for byte in line.bytes() {
            match byte {
                b'[' | b'{' if open == MAX_LEVELS => bail!(
                    "{name}:{number}: this is nested over {MAX_LEVELS} levels deep, the limit; \
                     close the brackets"
                ),
                b'[' | b'{' => open += 1,
                b']' | b'}' => open = open.saturating_sub(1),
                _ => {}
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    name: &'a str,
    text: &'a str,
    line_ends: &'a [usize],
    /// The values so far, and the bytes of their text.
    made: &'a Cell<(usize, usize)>,
}

impl Reader<'_> {
    fn node<E: Error>(self, value: Value) -> Result<Node, E> {
        self.node_at(value, self.name)
    }

    fn node_at<E: Error>(self, value: Value, place: &str) -> Result<Node, E> {
        let node = Node::new(value, place);
        let (values, bytes) = self.made.get();
        let (values, bytes) = (values + 1, bytes + node.text().map_or(0, str::len));
        self.made.set((values, bytes));
        if values > MAX_VALUES || bytes > MAX_TEXT_MIB << 20 {
            return Err(E::custom(format_args!(
                "with each alias written out, this is over the limit of {MAX_VALUES} values or \
                 {MAX_TEXT_MIB} MiB of text; use fewer aliases"
            )));
        }
        Ok(node)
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
        let line = self.line_ends.partition_point(|end| *end < before.len()) + 1;
        let place = format!("{}:{line}", self.name);
        self.node_at(value.unwrap_or_else(|| Value::Text(text.to_owned())), &place)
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
        self.node_at(Value::Map(map), first_place.as_deref().unwrap_or(self.name))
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
    let integer = sign * i128::from(magnitude);
    (integer >= i64::MIN.into()).then_some(Value::Integer(integer))
}
