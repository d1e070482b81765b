//! A tree to canonical YAML that means the same under YAML 1.1 and 1.2.
//!
//! `serde_yaml` writes for 1.2 alone: it leaves `on` and `1_000` bare, which the server would misread.

use super::node::{Node, Value};

pub fn document(root: &Node) -> String {
    block(root).iter().map(|line| format!("{line}\n")).collect()
}

/// A value on one line.
pub fn inline(node: &Node) -> String {
    match &node.value {
        Value::Null => "null".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Integer(integer) => integer.to_string(),
        Value::Float(number) => float(*number),
        Value::Text(text) if is_safe_bare(text) => text.clone(),
        Value::Text(text) => quoted(text),
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", ")),
        Value::Map(map) => {
            let entries = map.iter().map(|(key, node)| format!("{key}: {}", inline(node)));
            format!("{{{}}}", Vec::from_iter(entries).join(", "))
        }
    }
}

fn block(node: &Node) -> Vec<String> {
    if fits_one_line(node) {
        return vec![inline(node)];
    }
    let mut lines = Vec::new();
    if let Value::List(items) = &node.value {
        for (index, line) in items.iter().flat_map(|item| block(item).into_iter().enumerate()) {
            lines.push(format!("{} {line}", if index == 0 { '-' } else { ' ' }));
        }
    }
    let mut entries: Vec<_> = node.entries().collect();
    entries.sort_by_key(|(key, _)| (*key != "stage_id", matches!(*key, "stages" | "stage_args")));
    for (key, child) in entries {
        if fits_one_line(child) {
            lines.push(format!("{key}: {}", inline(child)));
        } else {
            lines.push(format!("{key}:"));
            lines.extend(block(child).iter().map(|line| format!("  {line}")));
        }
    }
    lines
}

fn fits_one_line(node: &Node) -> bool {
    match &node.value {
        Value::Map(map) => map.is_empty(),
        Value::List(items) => !items.iter().any(Node::is_map),
        _ => true,
    }
}

/// YAML 1.1 wants a point in every float, and a sign on its exponent.
fn float(number: f64) -> String {
    let shortest = format!("{number:?}");
    match shortest.split_once('e') {
        _ if !number.is_finite() => shortest.replace("inf", ".inf").replace("NaN", ".nan"),
        None => shortest,
        Some((digits, exponent)) => {
            let point = if digits.contains('.') { "" } else { ".0" };
            let sign = if exponent.starts_with('-') { "" } else { "+" };
            format!("{digits}{point}e{sign}{exponent}")
        }
    }
}

fn is_safe_bare(text: &str) -> bool {
    const KEYWORDS: [&str; 9] = ["true", "false", "yes", "no", "on", "off", "y", "n", "null"];
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.chars().all(|each| each.is_ascii_alphanumeric() || "_./-".contains(each))
        && !KEYWORDS.contains(&text.to_lowercase().as_str())
}

fn quoted(text: &str) -> String {
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        '\n' => "\\n".to_owned(),
        '\0'..='\u{1f}'
        | '\u{7f}'..='\u{9f}'
        | '\u{2028}'
        | '\u{2029}'
        | '\u{feff}'
        | '\u{fffe}'
        | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(character))
        }
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
