//! The flags that become fields of each request, over upstream's defaults for them.

use anyhow::{Result, bail};
use clap::Args;
use serde_json::{Map, Value, json};

use super::dataset::DatasetFlags;
use crate::config::Backend;

const DEFAULT_BOT_TASK: &str = "think";

#[derive(Args)]
#[command(next_help_heading = "Request fields")]
pub struct RequestFlags {
    /// Generate up to the limit, past any end token; always so with the random datasets
    #[arg(long)]
    ignore_eos: bool,
    /// Sent as temperature [default: the server's, or 0 for openai-chat-omni]
    #[arg(long)]
    temperature: Option<f64>,
    /// Sent as top_p
    #[arg(long)]
    top_p: Option<f64>,
    /// Sent as top_k
    #[arg(long)]
    top_k: Option<i32>,
    /// Sent as min_p
    #[arg(long)]
    min_p: Option<f64>,
    /// Sent as frequency_penalty
    #[arg(long)]
    frequency_penalty: Option<f64>,
    /// Sent as presence_penalty
    #[arg(long)]
    presence_penalty: Option<f64>,
    /// Sent as repetition_penalty [default: the server's, or 1 for completions]
    #[arg(long)]
    repetition_penalty: Option<f64>,
    /// Sent as logprobs in completions
    #[arg(long, value_name = "N")]
    logprobs: Option<u32>,
    /// Sent as bot_task in image edits
    #[arg(long, aliases = ["bot-task", "bot_task"], value_name = "TASK", default_value = DEFAULT_BOT_TASK)]
    image_edits_bot_task: String,
    /// An object whose fields are added to each request; null leaves a field out
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    extra_body: Option<Map<String, Value>>,
}

impl RequestFlags {
    /// Whether a field of the body is only a default, which no flag asked for.
    pub fn is_implied(&self, field: &str) -> bool {
        let is_default = match field {
            "ignore_eos" => !self.ignore_eos,
            "repetition_penalty" => self.repetition_penalty.is_none(),
            "bot_task" => self.image_edits_bot_task == DEFAULT_BOT_TASK,
            other => other == "return_stage_metrics",
        };
        is_default && !self.is_in_extra_body(field)
    }

    /// Whether a flag is sent as a field that `--extra-body` has too.
    pub fn is_replaced(&self, flag: &str) -> bool {
        let is_sent = ["ignore_eos", "temperature", "logprobs"].contains(&flag)
            || ["_p", "_k", "_penalty"].iter().any(|end| flag.ends_with(end));
        is_sent && self.is_in_extra_body(flag)
    }

    fn is_in_extra_body(&self, field: &str) -> bool {
        self.extra_body.as_ref().is_some_and(|body| body.contains_key(field))
    }

    /// A null takes out a field that a gated cell would send and upstream does not.
    pub fn body(
        &self,
        backend: Backend,
        dataset: &DatasetFlags,
        stages: bool,
    ) -> Map<String, Value> {
        let defaults = match backend {
            Backend::Completions => {
                json!({ "temperature": null, "repetition_penalty": 1.0, "logprobs": self.logprobs })
            }
            Backend::Chat => json!({ "temperature": null }),
            Backend::OmniChat => json!({ "return_stage_metrics": stages.then_some(true) }),
            Backend::ImageEdits => json!({ "bot_task": self.image_edits_bot_task }),
            _ => json!({}),
        };
        let ignores_eos = (self.ignore_eos || dataset.is_random())
            && !backend.is_visual()
            && !backend.has_sessions();
        let flags = [
            (
                "max_tokens",
                json!(
                    dataset
                        .overriding_output_len()
                        .filter(|_| backend.writes() && !backend.has_sessions())
                ),
            ),
            (
                "max_new_tokens",
                json!(
                    dataset.speech_output_len().filter(|_| [
                        Backend::Speech,
                        Backend::SpeechStream
                    ]
                    .contains(&backend))
                ),
            ),
            ("ignore_eos", json!(ignores_eos.then_some(true))),
            ("temperature", json!(self.temperature)),
            ("top_p", json!(self.top_p)),
            ("top_k", json!(self.top_k)),
            ("min_p", json!(self.min_p)),
            ("frequency_penalty", json!(self.frequency_penalty)),
            ("presence_penalty", json!(self.presence_penalty)),
            ("repetition_penalty", json!(self.repetition_penalty)),
        ];
        let mut body = defaults.as_object().cloned().unwrap_or_default();
        let given = flags.into_iter().filter(|(_, value)| !value.is_null());
        body.extend(given.map(|(key, value)| (key.to_owned(), value)));
        body.extend(self.extra_body.clone().unwrap_or_default());
        body
    }
}

fn json_object(text: &str) -> Result<Map<String, Value>> {
    match serde_json::from_str(text) {
        Ok(Value::Object(fields)) => Ok(fields),
        _ => bail!(r#"give a JSON object, such as '{{"voice": "Vivian"}}'"#),
    }
}
