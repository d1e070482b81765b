//! `multipart/form-data`, read into the JSON that the other routes take.

use memchr::memmem;
use serde_json::{Map, Value, json};

use super::reply::Refusal;

/// A form has only text, so these fields are never taken for numbers or booleans.
const TEXT_FIELDS: [&str; 3] = ["model", "prompt", "negative_prompt"];

/// A file becomes `{"filename", "bytes"}`. A repeated field keeps its last value.
pub fn parse(content_type: &str, body: &[u8]) -> Result<Value, Refusal> {
    let boundary = parameter(content_type, "boundary")
        .filter(|_| content_type.starts_with("multipart/form-data"))
        .ok_or_else(|| Refusal::bad("the Content-Type must be multipart/form-data"))?;
    fields(boundary, body).map(Value::Object).ok_or_else(|| Refusal::bad("the form is malformed"))
}

fn fields(boundary: &str, body: &[u8]) -> Option<Map<String, Value>> {
    let delimiter = format!("\r\n--{boundary}");
    let mut rest = split(body, &delimiter[2..])?.1;
    let mut fields = Map::new();
    while !rest.starts_with(b"--") {
        let (part, after) = split(rest, &delimiter)?;
        let (headers, content) = split(part, "\r\n\r\n")?;
        let mut headers = str::from_utf8(headers).ok()?.lines();
        let disposition = headers.find(|h| h.to_lowercase().starts_with("content-disposition:"))?;
        let name = parameter(disposition, "name")?;
        let value = match parameter(disposition, "filename") {
            Some(filename) => json!({"filename": filename, "bytes": content.len()}),
            None => scalar(name, str::from_utf8(content).ok()?),
        };
        fields.insert(name.to_owned(), value);
        rest = after;
    }
    Some(fields)
}

fn scalar(name: &str, text: &str) -> Value {
    match text.parse() {
        Ok(value @ (Value::Number(_) | Value::Bool(_))) if !TEXT_FIELDS.contains(&name) => value,
        _ => json!(text),
    }
}

fn parameter<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    let value = header.split(';').find_map(|part| part.trim().strip_prefix(key)?.strip_prefix('='));
    value.map(|value| value.trim_matches('"'))
}

fn split<'a>(bytes: &'a [u8], separator: &str) -> Option<(&'a [u8], &'a [u8])> {
    let at = memmem::find(bytes, separator.as_bytes())?;
    Some((&bytes[..at], &bytes[at + separator.len()..]))
}
