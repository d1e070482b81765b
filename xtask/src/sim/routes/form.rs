//! `multipart/form-data`, read into the JSON that the other routes take.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use multer::Multipart;
use serde_json::{Map, Value, json};

use super::reply::Refusal;

/// A form has only text, so these fields are never taken for numbers or booleans.
const TEXT_FIELDS: [&str; 3] = ["model", "prompt", "negative_prompt"];

/// A file becomes `{"filename", "bytes"}`. A repeated field keeps its last value.
pub async fn parse(content_type: &str, body: Bytes) -> Result<Value, Refusal> {
    let boundary = multer::parse_boundary(content_type)
        .map_err(|_| Refusal::bad("the Content-Type must be multipart/form-data"))?;
    let form = Multipart::new(Full::new(body).into_data_stream(), boundary);
    fields(form).await.map(Value::Object).map_err(|_| Refusal::bad("the form is malformed"))
}

async fn fields(mut form: Multipart<'_>) -> multer::Result<Map<String, Value>> {
    let mut fields = Map::new();
    while let Some(field) = form.next_field().await? {
        let name = field.name().unwrap_or_default().to_owned();
        let value = match field.file_name().map(str::to_owned) {
            Some(filename) => json!({"filename": filename, "bytes": field.bytes().await?.len()}),
            None => scalar(&name, &field.text().await?),
        };
        fields.insert(name, value);
    }
    Ok(fields)
}

fn scalar(name: &str, text: &str) -> Value {
    match text.parse() {
        Ok(value @ (Value::Number(_) | Value::Bool(_))) if !TEXT_FIELDS.contains(&name) => value,
        _ => json!(text),
    }
}
