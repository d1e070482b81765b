//! The routes that say whether a server is up and what it is. One of `/health` and `/v1/models`
//! must exist.

use std::time::Duration;

use anyhow::{Result, bail, ensure};
use hyper::{Method, StatusCode};
use serde_json::Value;

use crate::http::{Reply, Target, wait_for};
use crate::interrupt;
use crate::secrets;

pub const HEALTH_LIMIT: Duration = Duration::from_secs(10);
/// How long a server that stopped answering gets to recover, or to show how it exited.
pub const DYING_TIME: Duration = Duration::from_secs(1);
const LIMIT: Duration = Duration::from_secs(10);
const KEY_ADVICE: &str = "set OPENAI_API_KEY to the server's key";
const NO_SUCH_ROUTE: [StatusCode; 3] =
    [StatusCode::NOT_FOUND, StatusCode::METHOD_NOT_ALLOWED, StatusCode::NOT_IMPLEMENTED];

pub struct Health {
    pub is_simulated: bool,
}

/// A server that has no `/health` is healthy while it lists its models.
pub fn health(target: &Target, limit: Duration) -> Result<Health> {
    let (mut route, mut reply) = ("/health", get(target, "/health", limit)?);
    if NO_SUCH_ROUTE.contains(&reply.status) {
        (route, reply) = ("there is no /health, and /v1/models", get(target, "/v1/models", limit)?);
    }
    ensure!(!is_refusal(&reply), "{route} answered {}; {KEY_ADVICE}", reply.status);
    ensure!(reply.status.is_success(), "{route} answered {}", reply.status);
    Ok(Health { is_simulated: reply.headers.contains_key("x-perf-gate-sim") })
}

/// Any answer will do, except that the server is unavailable.
pub fn presence(target: &Target, limit: Duration) -> Result<Health> {
    let reply = get(target, "/health", limit)?;
    ensure!(reply.status != StatusCode::SERVICE_UNAVAILABLE, "/health answered {}", reply.status);
    Ok(Health { is_simulated: reply.headers.contains_key("x-perf-gate-sim") })
}

pub fn first_model(target: &Target) -> Result<String> {
    let reply = get(target, "/v1/models", LIMIT)?;
    ensure!(!is_refusal(&reply), "/v1/models answered {}; {KEY_ADVICE}", reply.status);
    match json(&reply).unwrap_or_default()["data"][0]["id"].as_str() {
        Some(model) => Ok(quote(model)),
        None => bail!("/v1/models lists none"),
    }
}

/// Fails if the server lists its models and `model` is not among them.
pub fn check_model(target: &Target, model: &str) -> Result<()> {
    let url = target.url();
    let Ok(reply) = get(target, "/v1/models", LIMIT) else { return interrupt::check() };
    ensure!(!is_refusal(&reply), "{url}/v1/models answered {}; {KEY_ADVICE}", reply.status);
    let listing = json(&reply).unwrap_or_default();
    let entries = listing["data"].as_array().into_iter().flatten();
    let listed: Vec<&str> = entries.filter_map(|entry| entry["id"].as_str()).collect();
    if listed.is_empty() || listed.iter().any(|id| names_model(id, model)) {
        return Ok(());
    }
    bail!(
        "the server at {url} serves `{}`, not `{model}`, so it was not measured; if that is the \
         same model, serve it under the suite's name",
        quote(&listed.join("`, `"))
    )
}

pub fn version(target: &Target) -> Option<String> {
    let reply = json(&get(target, "/version", LIMIT).ok()?)?;
    Some(quote(reply["version"].as_str()?)).filter(|version| !version.is_empty())
}

/// A server that loads from disk may list the path in place of the name.
fn names_model(id: &str, model: &str) -> bool {
    let is_path = id.starts_with(['/', '.']) || id.ends_with(".gguf");
    let name = model.trim_end_matches('/').rsplit('/').next().unwrap_or(model);
    id == model || is_path && id.to_lowercase().contains(&name.to_lowercase())
}

fn get(target: &Target, path: &str, limit: Duration) -> Result<Reply> {
    wait_for(target.fetch(Method::GET, path, None), limit, interrupt::check)
}

fn is_refusal(reply: &Reply) -> bool {
    [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN].contains(&reply.status)
}

fn json(reply: &Reply) -> Option<Value> {
    serde_json::from_slice(&reply.body).ok().filter(|_| reply.status == StatusCode::OK)
}

/// A server's own words, made fit for a message or a stored file.
fn quote(text: &str) -> String {
    secrets::excerpt(text, 200)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_named_exactly_or_by_its_file() {
        assert!(names_model("Qwen/Qwen3-TTS", "Qwen/Qwen3-TTS"));
        assert!(names_model("/models/qwen3-tts", "Qwen/Qwen3-TTS"));
        assert!(names_model("SmolLM2-135M-Q8_0.gguf", "SmolLM2-135M"));
        assert!(!names_model("Qwen/Qwen3-TTS-Base", "Qwen/Qwen3-TTS"));
        assert!(!names_model("/models/llama", "Qwen/Qwen3-TTS"));
    }
}
