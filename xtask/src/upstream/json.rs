//! JSON as Python writes it: one value or several in a row, with bare `NaN` and `Infinity`.

use serde_json::Value;

use crate::secrets;

const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

pub fn parse(text: &str) -> serde_json::Result<Vec<Value>> {
    serde_json::Deserializer::from_str(&quote_not_finite(text)).into_iter().collect()
}

/// A number, or one spelt as a string, as `"inf"` is.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// Upstream writes 0, null or `"inf"` for what does not apply.
pub fn positive(value: &Value) -> Option<f64> {
    number(value).filter(|number| number.is_finite() && *number > 0.0)
}

pub fn count(value: &Value) -> u32 {
    positive(value).map_or(0, |number| number as u32)
}

pub fn text(value: &Value) -> Option<String> {
    Some(secrets::excerpt(value.as_str()?, 200)).filter(|text| !text.is_empty())
}

fn quote_not_finite(text: &str) -> String {
    let mut strict = String::with_capacity(text.len());
    let (mut rest, mut in_string, mut escaped) = (text, false, false);
    while let Some(next) = rest.chars().next() {
        if let Some(word) = NOT_FINITE.iter().find(|word| !in_string && rest.starts_with(**word)) {
            strict.extend(["\"", word, "\""]);
            rest = &rest[word.len()..];
            continue;
        }
        in_string ^= next == '"' && !escaped;
        escaped = in_string && next == '\\' && !escaped;
        strict.push(next);
        rest = &rest[next.len_utf8()..];
    }
    strict
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bare_words_become_numbers_but_not_inside_strings() {
        let values = parse(r#"["a \"NaN\" \\", NaN]{"b": -Infinity}"#).unwrap();
        assert_eq!(values[0][0], r#"a "NaN" \"#);
        assert!(number(&values[0][1]).unwrap().is_nan());
        assert_eq!(number(&values[1]["b"]), Some(f64::NEG_INFINITY));
    }
}
