//! `multipart/form-data`, read into the JSON that the other routes take.

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use multer::Multipart;
use serde_json::{Map, Value, json};

use super::reply::Refusal;

/// A form has only text, so these fields are never taken for numbers or booleans.
const TEXT_FIELDS: [&str; 3] = ["model", "prompt", "negative_prompt"];

pub struct Form {
    /// A file stands here as `{"filename", "bytes"}`. A repeated field keeps its last value.
    pub fields: Value,
    pub last_file: Option<Bytes>,
}

pub async fn parse(content_type: &str, body: Bytes) -> Result<Form, Refusal> {
    let boundary = multer::parse_boundary(content_type)
        .map_err(|_| Refusal::bad("the Content-Type must be multipart/form-data"))?;
    let parts = Multipart::new(Full::new(body).into_data_stream(), boundary);
    read(parts).await.map_err(|_| Refusal::bad("the form is malformed"))
}

async fn read(mut parts: Multipart<'_>) -> multer::Result<Form> {
    let (mut fields, mut last_file) = (Map::new(), None);
    while let Some(field) = parts.next_field().await? {
        let name = field.name().unwrap_or_default().to_owned();
        let value = match field.file_name().map(str::to_owned) {
            Some(filename) => {
                json!({"filename": filename, "bytes": last_file.insert(field.bytes().await?).len()})
            }
            None => scalar(&name, &field.text().await?),
        };
        fields.insert(name, value);
    }
    Ok(Form { fields: fields.into(), last_file })
}

fn scalar(name: &str, text: &str) -> Value {
    match text.parse() {
        Ok(value @ (Value::Number(_) | Value::Bool(_))) if !TEXT_FIELDS.contains(&name) => value,
        _ => json!(text),
    }
}
