//! `multipart/form-data` bodies.

use serde_json::{Map, Value};

use super::Body;
use crate::workload::{Attachment, Piece};

/// Long enough that no picture or prompt holds it by chance.
const BOUNDARY: &str = "perf-gate-5f0c8e1d7a3b4c69b2e4d08f6a917c35";

/// Each attachment is a file under the name `file_field`, or else a `url`. A field that is not text goes as JSON.
pub fn body(fields: &Map<String, Value>, file_field: &str, attachments: &[Attachment]) -> Body {
    let opening = |name: &str| {
        let name = name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A");
        format!("--{BOUNDARY}\r\nContent-Disposition: form-data; name=\"{name}\"")
    };
    let mut pieces: Vec<Piece> = Vec::new();
    for (name, value) in fields {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        pieces.push(format!("{}\r\n\r\n{text}\r\n", opening(name)).into());
    }
    for (number, Attachment { content, media_type, .. }) in attachments.iter().enumerate() {
        let head = match media_type {
            Some(media_type) => {
                let format = media_type.rsplit('/').next().unwrap_or_default();
                let file = format!("filename=\"{number}.{format}\"\r\nContent-Type: {media_type}");
                format!("{}; {file}", opening(file_field))
            }
            None => opening("url"),
        };
        pieces.extend([format!("{head}\r\n\r\n").into(), content.clone(), "\r\n".into()]);
    }
    pieces.push(format!("--{BOUNDARY}--\r\n").into());
    Body { content_type: format!("multipart/form-data; boundary={BOUNDARY}"), pieces }
}
