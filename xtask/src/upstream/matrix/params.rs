//! One of upstream's objects, taken apart key by key, so that whatever is left over gets named.

use std::cell::RefCell;

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};

/// Each warning, with the places that it is about.
#[derive(Default)]
pub struct Notes(RefCell<Vec<(String, Vec<String>)>>);

impl Notes {
    pub fn into_warnings(self) -> Vec<String> {
        let line = |(message, places): (String, Vec<String>)| match places.as_slice() {
            [first, rest @ ..] if rest.len() > 2 && !message.starts_with("left out") => {
                format!("{first} and {} more: {message}", rest.len())
            }
            _ => format!("{}: {message}", places.join(", ")),
        };
        self.0.into_inner().into_iter().map(line).collect()
    }
}

pub struct Params<'a> {
    pub place: String,
    fields: Map<String, Value>,
    notes: &'a Notes,
}

impl<'a> Params<'a> {
    pub fn new(value: Value, place: &str, notes: &'a Notes) -> Result<Self> {
        let Value::Object(fields) = value else { bail!("this must be an object, in braces") };
        Ok(Self { place: place.to_owned(), fields, notes })
    }

    /// An object inside this one.
    pub fn child(&self, value: Value, name: &str) -> Result<Self> {
        Self::new(value, &self.place, self.notes).context(name.to_owned())
    }

    pub fn note(&self, message: impl Into<String>) {
        let (message, mut notes) = (message.into(), self.notes.0.borrow_mut());
        match notes.iter_mut().find(|(known, _)| *known == message) {
            Some((_, places)) if places.contains(&self.place) => {}
            Some((_, places)) => places.push(self.place.clone()),
            None => notes.push((message, vec![self.place.clone()])),
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.spelling(key).is_some()
    }

    /// `key` has underscores; upstream writes hyphens too. A null is no value.
    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.fields.remove(&self.spelling(key)?).filter(|value| !value.is_null())
    }

    pub fn text(&mut self, key: &str) -> Result<Option<String>> {
        let text = |value: Value| value.as_str().map(str::to_owned);
        let read = |value| text(value).with_context(|| format!("`{key}` must be text, in quotes"));
        self.take(key).map(read).transpose()
    }

    pub fn flag(&mut self, key: &str) -> Result<Option<bool>> {
        let read = |v: Value| v.as_bool().with_context(|| format!("`{key}` must be true or false"));
        self.take(key).map(read).transpose()
    }

    /// An object, which as a flag's value may also be written as JSON text.
    pub fn object(&mut self, key: &str) -> Result<Map<String, Value>> {
        let value = match self.take(key) {
            None => return Ok(Map::new()),
            Some(Value::String(text)) => serde_json::from_str(&text).unwrap_or_default(),
            Some(value) => value,
        };
        Ok(self.child(value, &format!("`{key}`"))?.fields)
    }

    /// Moves each of upstream's keys that is there into `table`, under our name for it.
    pub fn carry(&mut self, table: &mut toml::Table, names: &[(&str, &str)]) {
        for (theirs, ours) in names {
            let value = self.take(theirs).and_then(|value| self.to_toml(theirs, value));
            table.extend(value.map(|value| ((*ours).to_owned(), value)));
        }
    }

    /// TOML has no null, so each is left out and named.
    pub fn to_toml(&self, path: &str, value: Value) -> Option<toml::Value> {
        let entry = |(key, value): (String, Value)| {
            self.to_toml(&format!("{path}.{key}"), value).map(|value| (key, value))
        };
        match value {
            Value::Object(fields) => {
                Some(toml::Table::from_iter(fields.into_iter().filter_map(entry)).into())
            }
            other => serde_json::from_value(other).ok().or_else(|| {
                self.note(format!(
                    "`{path}` is not carried over: TOML cannot hold a null or so large a number"
                ));
                None
            }),
        }
    }

    pub fn pass_over(&mut self, keys: &[&str], why: &str) {
        for key in keys {
            if let Some(spelt) = self.spelling(key) {
                self.fields.remove(&spelt);
                self.note(format!("`{spelt}` is not carried over: {why}"));
            }
        }
    }

    /// Names every key that nothing took.
    pub fn finish(self) {
        for key in self.fields.keys() {
            self.note(format!("`{key}` is not carried over: it has no counterpart here"));
        }
    }

    fn spelling(&self, key: &str) -> Option<String> {
        self.fields.keys().find(|spelt| spelt.replace('-', "_") == key).cloned()
    }
}
