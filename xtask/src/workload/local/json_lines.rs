//! The user's own rows, one JSON object a line. Upstream's `custom` rows are a subset.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::index::{Index, Place};
use crate::config::{Location, Media, Modality, Row, likely_meant};
use crate::files;

const KEYS: [&str; 7] =
    ["prompt", "subtask", "output_tokens", "ref_audio", "width", "height", "extra_body"];
/// In the order that they are sent.
const MEDIA_KEYS: [(&str, Modality); 9] = [
    ("video", Modality::Video),
    ("videos", Modality::Video),
    ("image", Modality::Image),
    ("images", Modality::Image),
    ("image_files", Modality::Image),
    ("image_paths", Modality::Image),
    ("image_urls", Modality::Image),
    ("audio", Modality::Audio),
    ("audios", Modality::Audio),
];
/// Request fields that may stand beside the prompt, as they do in upstream's rows.
const FIELD_KEYS: [&str; 5] =
    ["ref_text", "negative_prompt", "num_inference_steps", "guidance_scale", "seed"];
const ONE_A_LINE: &str = r#"write each row on one line, like {"prompt": "Hello"}"#;

pub fn read(index: &mut Index) -> Result<Vec<(Place, Row)>> {
    ensure!(
        !index.text.trim_start().starts_with('['),
        "{}:1: this is a JSON array, not JSON Lines; write one row a line, as `jq -c '.[]'` does",
        index.name()
    );
    let mut ignored = BTreeSet::new();
    let rows = index.each_line(|line| {
        let mut keys = object(line)?;
        // A table's empty cells are exported as nulls.
        keys.retain(|_, value| !value.is_null());
        // Not among the keys that are suggested, or a column such as `answers` would be refused.
        let answer = keys.remove("answer");
        let known = || KEYS.into_iter().chain(FIELD_KEYS).chain(MEDIA_KEYS.map(|(key, _)| key));
        for key in keys.keys().filter(|key| !known().any(|known| known == *key)) {
            if let Some(meant) = likely_meant(key, known()) {
                bail!("unknown key `{key}`; did you mean `{meant}`?");
            }
            ignored.insert(format!("`{key}`"));
        }
        if keys.contains_key("width") != keys.contains_key("height") {
            ignored.insert("a `width` or `height` without the other".to_owned());
        }
        Ok(Some(Row { answer, ..row(index, &keys)? }))
    })?;
    if !ignored.is_empty() {
        let keys = Vec::from_iter(ignored).join(", ");
        let fix = match rows.iter().any(|(_, row)| row.answer.is_some()) {
            true => {
                "a question's choices belong in its `prompt`, and a request field in `extra_body`"
            }
            false => "a request field belongs in the row's `extra_body`",
        };
        index.warnings.push(format!("{}: ignoring {keys}; {fix}", index.name()));
    }
    Ok(rows)
}

fn object(line: &str) -> Result<Map<String, Value>> {
    match serde_json::from_str(line) {
        Ok(Value::Object(keys)) => Ok(keys),
        Ok(_) => bail!("the row is not a JSON object; {ONE_A_LINE}"),
        Err(error) => match files::too_deep(&error) {
            Some(why) => bail!(why),
            None => {
                let column = error.column();
                bail!("the row is not valid JSON at column {column}; {}", fix(line, &error))
            }
        },
    }
}

fn fix(line: &str, error: &serde_json::Error) -> &'static str {
    let rest = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    if rest.starts_with("NaN") || rest.starts_with("Infinity") {
        "JSON has no NaN or Infinity, which Python writes; use null for an empty cell"
    } else if rest == "," || error.to_string().starts_with("trailing comma") {
        "remove the last comma"
    } else {
        ONE_A_LINE
    }
}

fn row(index: &Index, keys: &Map<String, Value>) -> Result<Row> {
    let mut media = Vec::new();
    for (key, modality) in MEDIA_KEYS {
        let Some(value) = keys.get(key) else { continue };
        for name in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
            media.push(located(index, key, modality, name)?);
        }
    }
    let text = keys.get("prompt").map_or(Some(""), Value::as_str);
    let text = text.context("`prompt` must be a string; put it in quotes")?;
    ensure!(!text.trim().is_empty() || !media.is_empty(), "the row needs a `prompt`; add one");
    let reference = keys.get("ref_audio");
    Ok(Row {
        text: text.to_owned(),
        output_tokens: keys
            .get("output_tokens")
            .map(|value| count("output_tokens", value))
            .transpose()?,
        subtask: keys.get("subtask").map(subtask).transpose()?.filter(|name| !name.is_empty()),
        answer: None,
        media,
        reference: reference
            .map(|v| located(index, "ref_audio", Modality::Audio, v))
            .transpose()?,
        fields: fields(keys)?,
        numbers: numbers(keys),
    })
}

fn located(index: &Index, key: &str, modality: Modality, name: &Value) -> Result<Media> {
    let name = name.as_str().filter(|name| !name.is_empty());
    let name =
        name.with_context(|| format!("`{key}` must be a file's path or a URL, in quotes"))?;
    Ok(match ["http://", "https://", "file://", "data:"].iter().any(|s| name.starts_with(s)) {
        true => Media { modality, location: Location::Url(name.to_owned()) },
        false => index.file(modality, name),
    })
}

/// A table's export may hold 16 as "16" or 16.0.
fn count(key: &str, value: &Value) -> Result<u32> {
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    let count = number.filter(|count| count.fract() == 0.0 && (1.0..=1e6).contains(count));
    Ok(count.with_context(|| format!("`{key}` is {value}; give 1 to 1000000"))? as u32)
}

/// Of the fields beside the prompt, which a strict server refuses as "7" or 7.0. What is no number
/// is left for the server to judge.
fn numbers(keys: &Map<String, Value>) -> Map<String, Value> {
    let mut numbers = Map::new();
    for (key, is_whole) in
        [("seed", true), ("num_inference_steps", true), ("guidance_scale", false)]
    {
        let is_overridden = keys.get("extra_body").is_some_and(|extra| extra.get(key).is_some());
        let Some(value) = keys.get(key).filter(|_| !is_overridden) else { continue };
        let number = value.as_number().cloned().or_else(|| value.as_str()?.trim().parse().ok());
        let Some(number) = number else { continue };
        let whole = number.as_f64().filter(|it| is_whole && number.is_f64() && it.fract() == 0.0);
        numbers.insert(key.to_owned(), whole.map_or(number.into(), |it| (it as i64).into()));
    }
    numbers
}

fn subtask(value: &Value) -> Result<String> {
    match value {
        Value::String(name) => Ok(name.trim().to_owned()),
        Value::Number(number) => Ok(number.to_string()),
        _ => bail!("`subtask` is {value}; give a name in quotes"),
    }
}

fn fields(keys: &Map<String, Value>) -> Result<Map<String, Value>> {
    let beside = FIELD_KEYS.into_iter().filter_map(|key| keys.get_key_value(key));
    let mut fields: Map<_, _> = beside.map(|(key, value)| (key.clone(), value.clone())).collect();
    if let (Some(width), Some(height)) = (keys.get("width"), keys.get("height")) {
        let (width, height) = (count("width", width)?, count("height", height)?);
        fields.insert("size".to_owned(), format!("{width}x{height}").into());
    }
    if let Some(extra) = keys.get("extra_body") {
        fields.extend(extra.as_object().context("`extra_body` must be a JSON object")?.clone());
    }
    // These decide what is expected of every answer in the cell.
    for key in ["model", "modalities", "stream", "stream_format", "n"] {
        ensure!(!fields.contains_key(key), "`{key}` cannot differ by row; set it in the case");
    }
    Ok(fields)
}
