//! A YAML tree whose values remember where they were written, through every merge.

use std::collections::BTreeMap;
use std::rc::Rc;

/// Keys are in their canonical spelling, which keeps the number `1` apart from the text `"1"`.
pub type Map = BTreeMap<String, Node>;

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    /// `file:line`, or the name of the override.
    pub place: Rc<str>,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    List(Vec<Node>),
    Map(Map),
}

impl Node {
    pub fn new(value: Value, place: &str) -> Self {
        Self { value, place: place.into() }
    }

    /// Another value from the same place.
    pub fn with(&self, value: Value) -> Self {
        Self { value, place: self.place.clone() }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    /// Whether the server computes this value when it loads the file.
    pub fn is_interpolation(&self) -> bool {
        self.text().is_some_and(|text| text.contains("${"))
    }

    pub fn flag(&self) -> Option<bool> {
        if let Value::Bool(flag) = self.value { Some(flag) } else { None }
    }

    pub fn count(&self) -> Option<u32> {
        if let Value::Integer(integer) = self.value { integer.try_into().ok() } else { None }
    }

    pub fn number(&self) -> Option<f64> {
        match self.value {
            Value::Integer(integer) => Some(integer as f64),
            Value::Float(float) => Some(float),
            _ => None,
        }
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Text(text) = &self.value { Some(text) } else { None }
    }

    /// A list of whole numbers, or a text that has them between commas.
    pub fn counts(&self) -> Option<Vec<u32>> {
        match &self.value {
            Value::List(items) => items.iter().map(Self::count).collect(),
            _ => self.text()?.split(',').map(|count| count.trim().parse().ok()).collect(),
        }
    }

    /// A `devices` value: one index, indices between commas, or `cpu`.
    pub fn devices(&self) -> Option<Vec<u32>> {
        match self.text() {
            Some("cpu") => Some(Vec::new()),
            Some(_) => self.counts(),
            None => self.count().map(|index| vec![index]),
        }
    }

    pub fn stage_id(&self) -> Option<u32> {
        self.get("stage_id")?.count()
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        if let Value::Map(map) = &self.value { map.get(key) } else { None }
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Node> {
        if let Value::Map(map) = &mut self.value { map.get_mut(key) } else { None }
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Node)> {
        let map = if let Value::Map(map) = &self.value { Some(map) } else { None };
        map.into_iter().flatten().map(|(key, node)| (key.as_str(), node))
    }

    pub fn into_entries(self) -> Map {
        if let Value::Map(map) = self.value { map } else { Map::new() }
    }

    /// The list under `key`; empty if there is none.
    pub fn items(&self, key: &str) -> &[Node] {
        match self.get(key).map(|node| &node.value) {
            Some(Value::List(items)) => items,
            _ => &[],
        }
    }

    pub fn items_mut(&mut self, key: &str) -> &mut [Node] {
        match self.get_mut(key).map(|node| &mut node.value) {
            Some(Value::List(items)) => items,
            _ => &mut [],
        }
    }

    pub fn take(&mut self, key: &str) -> Option<Node> {
        if let Value::Map(map) = &mut self.value { map.remove(key) } else { None }
    }

    pub fn retain(&mut self, keep: impl Fn(&str, &Node) -> bool) {
        if let Value::Map(map) = &mut self.value {
            map.retain(|key, node| keep(key, node));
        }
    }

    /// Sets a key, making this a map if it was not one.
    pub fn set(&mut self, key: &str, node: Node) {
        match &mut self.value {
            Value::Map(map) => drop(map.insert(key.to_owned(), node)),
            other => *other = Value::Map(Map::from([(key.to_owned(), node)])),
        }
    }

    /// The node under `key`, which is added as an empty map if absent.
    pub fn child(&mut self, key: &str) -> &mut Node {
        if self.get(key).is_none() {
            self.set(key, self.with(Value::Map(Map::new())));
        }
        self.get_mut(key).expect("the key was just set")
    }

    /// Two maps merge key by key, at any depth; anything else is replaced.
    pub fn merge(&mut self, later: Node) {
        if self.is_map() && later.is_map() {
            for (key, node) in later.into_entries() {
                self.merge_key(&key, node);
            }
        } else {
            *self = later;
        }
    }

    pub fn merge_key(&mut self, key: &str, later: Node) {
        match self.get_mut(key) {
            Some(earlier) => earlier.merge(later),
            None => self.set(key, later),
        }
    }
}
