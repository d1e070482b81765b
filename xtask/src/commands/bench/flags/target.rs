//! The flags that say which server to measure, and in which protocol.

use anyhow::{Context, Result, bail};
use clap::Args;

use super::{set, split_pair};
use crate::commands::bench::case::Setting;
use crate::config::{Backend, unknown};

#[derive(Args)]
#[command(next_help_heading = "Server")]
pub struct TargetFlags {
    /// The server's URL, in place of --host and --port; OPENAI_API_KEY holds its key, if any
    #[arg(long, alias = "url", value_name = "URL")]
    base_url: Option<String>,
    /// The server's host
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The server's port
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// Headers to send with every request; their values are never shown or saved
    #[arg(long, value_name = "KEY=VALUE", num_args = 0..)]
    header: Vec<String>,
    /// Wait this long for the server to come up
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    pub ready_check_timeout_sec: u64,
    /// The model [default: the first that the server lists]
    #[arg(long)]
    pub model: Option<String>,
    /// The model's name in requests, where that differs
    #[arg(long, value_name = "NAME")]
    pub served_model_name: Option<String>,
    /// The protocol: openai (or vllm), openai-chat, openai-chat-omni, openai-audio-speech[-stream],
    /// openai-realtime-chat, openai-realtime-tts (or -duplex), /v1/images/generations, /v1/images/edits or /v1/videos [default: openai, or an image or video --endpoint]
    #[arg(long, aliases = ["endpoint-type", "endpoint_type"])]
    backend: Option<String>,
    /// The route to post to [default: the backend's]
    #[arg(long, value_name = "PATH")]
    endpoint: Option<String>,
    /// Not needed: audio, images and video are always measured
    #[arg(long)]
    pub omni: bool,
}

impl TargetFlags {
    pub fn url(&self) -> String {
        let Self { host, port, .. } = self;
        match &self.base_url {
            Some(url) => url.clone(),
            None if host.contains(':') && !host.starts_with('[') => {
                format!("http://[{host}]:{port}")
            }
            None => format!("http://{host}:{port}"),
        }
    }

    /// Not a value parser, because clap would quote the value in its error.
    pub fn headers(&self) -> Result<Vec<(String, String)>> {
        let pairs: Option<_> = self.header.iter().map(|text| split_pair(text)).collect();
        pairs.context("--header: write each as KEY=VALUE, such as x-team=speech")
    }

    /// As it was spelt.
    pub fn backend_name(&self) -> &str {
        let draws = |path: &&str| Backend::named(path).is_some_and(Backend::is_visual);
        self.backend.as_deref().or(self.endpoint.as_deref().filter(draws)).unwrap_or("openai")
    }

    pub fn backend(&self) -> Result<Backend> {
        let name = self.backend_name();
        let is_kind = |kinds: &[&str]| kinds.iter().any(|kind| name.contains(kind));
        let problem = match (name, Backend::named(name)) {
            (_, Some(backend)) => return Ok(backend),
            ("openai-image-edits-omni", _) => return Ok(Backend::ImageEdits),
            ("daily-omni", _) => return Ok(Backend::OmniChat),
            ("openai-audio", _) => {
                format!("`{name}` is not supported: transcription is not measured.")
            }
            _ if is_kind(&["embeddings", "pooling", "rerank"]) => {
                format!("`{name}` is not supported: pooling models are not measured.")
            }
            _ => unknown("backend", name, Backend::NAMES),
        };
        bail!("--backend: {problem} Valid: {}", Backend::NAMES.join(", "))
    }

    pub fn settings(&self, backend: Backend) -> Vec<Setting> {
        vec![
            set("backend", "--backend", Some(backend.name())),
            set("endpoint", "--endpoint", self.endpoint.as_deref()),
        ]
    }
}
