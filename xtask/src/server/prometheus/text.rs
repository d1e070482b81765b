//! One line of Prometheus's text format.
//!
//! The `prometheus-parse` crate cannot read a name with a colon, and every name here has one.

use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series {
    pub name: String,
    pub labels: BTreeMap<String, String>,
}

/// `None` for a comment, a malformed line, a value that is not finite, and a histogram's
/// bucket: buckets are most of the text, and too coarse to be of use.
pub fn sample(line: &str) -> Option<(Series, f64)> {
    let line = line.trim();
    let (name, rest) = line.split_at(line.find(|c: char| !is_name_character(c))?);
    if name.is_empty() || name.ends_with("_bucket") {
        return None;
    }
    let (labels, rest) = match rest.trim_start().strip_prefix('{') {
        Some(rest) => labels(rest)?,
        None => (BTreeMap::new(), rest.strip_prefix([' ', '\t'])?),
    };
    // A timestamp may follow the value.
    let value: f64 = rest.split_whitespace().next()?.parse().ok()?;
    value.is_finite().then(|| (Series { name: name.to_owned(), labels }, value))
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | ':')
}

/// Reads up to the closing brace, and returns what follows it.
fn labels(mut rest: &str) -> Option<(BTreeMap<String, String>, &str)> {
    let mut labels = BTreeMap::new();
    loop {
        rest = rest.trim_start_matches([' ', '\t', ',']);
        if let Some(after) = rest.strip_prefix('}') {
            return Some((labels, after));
        }
        let (key, after) = rest.split_once('=')?;
        let (value, after) = quoted(after.trim_start().strip_prefix('"')?)?;
        labels.insert(key.trim().to_owned(), value);
        rest = after;
    }
}

/// Reads up to the closing quote, and returns what follows it.
fn quoted(text: &str) -> Option<(String, &str)> {
    let mut value = String::new();
    let mut characters = text.chars();
    loop {
        match characters.next()? {
            '"' => return Some((value, characters.as_str())),
            '\\' => value.push(characters.next().map(|c| if c == 'n' { '\n' } else { c })?),
            character => value.push(character),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_may_hold_anything_and_a_timestamp_may_follow() {
        let (series, value) = sample(r#"a:b{x="q\"},\\\n é", y="",} 1.5e+03 1700000000"#).unwrap();
        assert_eq!((series.name.as_str(), value), ("a:b", 1500.0));
        assert_eq!(series.labels["x"], "q\"},\\\n é");
        assert_eq!(series.labels["y"], "");
    }

    #[test]
    fn other_lines_are_passed_over() {
        let lines = ["", "# HELP a 1", "a", "a NaN", "a +Inf", "a-1", "a{x=1} 1", "a{x=\"1} 1"];
        for line in lines.into_iter().chain(["a_bucket{le=\"1\"} 1", "<html> 1"]) {
            assert_eq!(sample(line), None, "{line}");
        }
    }
}
