//! The workflows and pipelines that the repository ships, read as data.

use serde_json::Value;

use super::repository;

/// A YAML file of the repository, with its merge keys applied.
pub fn shipped(path: &str) -> Value {
    yaml(&std::fs::read_to_string(repository().join(path)).unwrap())
}

pub fn yaml(text: &str) -> Value {
    let mut yaml: serde_yaml::Value = serde_yaml::from_str(text).unwrap();
    yaml.apply_merge().unwrap();
    serde_json::to_value(yaml).unwrap()
}

/// The values of `key`, at any depth, in the order of the file's lists.
pub fn all_under<'a>(key: &str, value: &'a Value) -> Vec<&'a Value> {
    let inner: Vec<&Value> = match value {
        Value::Object(map) => map.values().collect(),
        Value::Array(list) => list.iter().collect(),
        _ => Vec::new(),
    };
    let deeper = inner.into_iter().flat_map(|value| all_under(key, value));
    value.get(key).into_iter().chain(deeper).collect()
}
