//! What one chat event adds to a reply, in whichever field the server puts it.

use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::event::Text;

/// Fields that are known to carry tokens, beside `content`.
const WRITTEN: [&str; 5] = ["reasoning", "thinking", "tool_calls", "function_call", "refusal"];
/// Words about an output, at any depth, which the model did not write.
const LABELS: [&str; 5] = ["id", "type", "index", "format", "signature"];

#[derive(Default)]
pub struct Delta<'a> {
    /// Text, or in an audio event base64.
    pub content: Option<Text<'a>>,
    /// Base64, as OpenAI sends it.
    pub audio: Option<String>,
    /// All other text: reasoning, tool calls, a transcript, content in parts.
    pub other: String,
    pub is_reasoning: bool,
}

/// Text is borrowed, since nearly every event is a plain `content`.
#[derive(Deserialize)]
#[serde(untagged)]
enum Content<'a> {
    Plain(#[serde(borrow)] Text<'a>),
    Parts(Value),
}

impl<'de: 'a, 'a> Deserialize<'de> for Delta<'a> {
    fn deserialize<D: Deserializer<'de>>(fields: D) -> Result<Self, D::Error> {
        fields.deserialize_map(Fields)
    }
}

struct Fields;

impl<'a> Visitor<'a> for Fields {
    type Value = Delta<'a>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut fields: A) -> Result<Delta<'a>, A::Error> {
        let (mut delta, mut unknown, mut has_role) = (Delta::default(), String::new(), false);
        while let Some(name) = fields.next_key::<Text>()? {
            match &*name {
                "role" => has_role = fields.next_value::<Option<IgnoredAny>>()?.is_some(),
                "content" => match fields.next_value()? {
                    Content::Plain(text) => delta.content = Some(text),
                    Content::Parts(parts) => delta.write(&parts),
                },
                "audio" => {
                    let mut audio: Value = fields.next_value()?;
                    delta.write(&audio["transcript"]);
                    if let Some(Value::String(data)) = audio.get_mut("data").map(Value::take) {
                        delta.audio = Some(data);
                    }
                }
                name if WRITTEN.iter().any(|known| name.starts_with(known)) => {
                    delta.write(&fields.next_value()?);
                    delta.is_reasoning |= name.starts_with("reasoning") && !delta.other.is_empty();
                }
                _ => unknown += &words(&fields.next_value()?),
            }
        }
        // What comes with the role may only describe the reply, and would pass for a quick first token.
        if !has_role && delta.other.is_empty() && delta.content.as_deref().is_none_or(str::is_empty)
        {
            delta.other = unknown;
        }
        Ok(delta)
    }
}

impl Delta<'_> {
    /// A server may send its reasoning under an old name and a new one at once.
    fn write(&mut self, value: &Value) {
        let text = words(value);
        if text != self.other {
            self.other += &text;
        }
    }
}

fn words(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(words).collect(),
        Value::Object(fields) => {
            let is_text = |name: &str| !LABELS.contains(&name) && !name.ends_with("_url");
            fields.iter().filter(|(name, _)| is_text(name)).map(|(_, value)| words(value)).collect()
        }
        _ => String::new(),
    }
}
