//! The HTTP interface: which route does what, and the routes that generate nothing.

mod chat;
mod completions;
mod form;
mod images;
mod profiler;
mod reply;
mod sockets;
mod speech;
mod text;
mod transcriptions;
mod videos;

use std::sync::Arc;

use http_body_util::{BodyExt, Limited};
use hyper::Request;
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::engine::{Call, Engine, Job};
use super::timing::Work;
use super::tokenizer::Vocabulary;
use reply::{Answer, Refusal, Reply};

const LARGEST_BODY: usize = 256 << 20;
const CONTEXT_TOKENS: usize = 65_536;

pub struct Server {
    pub engine: Arc<Engine>,
    vocabulary: Mutex<Vocabulary>,
    videos: videos::Library,
    profiler: profiler::Profiler,
}

impl Server {
    pub fn new(engine: Arc<Engine>) -> Self {
        let (vocabulary, videos, profiler) = Default::default();
        Self { engine, vocabulary, videos, profiler }
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Reply {
        let mut reply = self.route(request).await.unwrap_or_else(Refusal::into_reply);
        reply.headers_mut().insert("x-perf-gate-sim", HeaderValue::from_static("1"));
        reply
    }

    async fn route(&self, request: Request<Incoming>) -> Answer {
        let (engine, arrived) = (&self.engine, Instant::now());
        let (head, body) = request.into_parts();
        let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
        // Read even when it will be refused, or the client might see a reset and no answer.
        let body = Limited::new(body, LARGEST_BODY).collect().await.map_err(Refusal::bad)?;
        let (path, body) = (head.uri.path(), body.to_bytes());
        if let Some(key) = engine.options.api_key.as_ref().filter(|_| path.starts_with("/v1"))
            && header(AUTHORIZATION) != Some(&format!("Bearer {key}"))
        {
            return Ok(reply::json(401, &json!({"error": "Unauthorized"})));
        }
        let content_type = header(CONTENT_TYPE).unwrap_or_default();
        let json = || self.call(path, parse_json(content_type, &body)?, arrived);
        let form = async {
            self.call(path, form::parse(content_type, body.clone()).await?.fields, arrived)
        };
        let segments: Vec<&str> = path.split('/').skip(1).collect();
        match (head.method.as_str(), &segments[..]) {
            ("GET", ["health"]) => Ok(health(engine)),
            ("GET", ["version"]) => Ok(reply::json(200, &json!({"version": "0.30.0+sim"}))),
            ("GET", ["v1", "models"]) => Ok(models(engine)),
            ("GET", ["metrics"]) if !engine.options.no_metrics => {
                Ok(reply::whole("text/plain; version=0.0.4; charset=utf-8", engine.metrics()))
            }
            ("GET", ["v1", "realtime"] | ["v1", "audio", "speech", "stream"]) => {
                sockets::accept(engine, &head)
            }
            ("POST", ["tokenize"]) => self.tokenize(&json()?).await,
            ("POST", ["detokenize"]) => self.detokenize(&json()?).await,
            ("POST", ["v1", "audio", "speech"]) => speech::answer(engine, &json()?).await,
            ("POST", ["v1", "audio", "transcriptions"]) => {
                let form::Form { fields, last_file } =
                    form::parse(content_type, body.clone()).await?;
                self.call(path, fields, arrived).and_then(|_| transcriptions::answer(last_file))
            }
            ("POST", ["v1", "chat", "completions"]) => chat::answer(engine, &json()?).await,
            ("POST", ["v1", "completions"]) => completions::answer(engine, &json()?).await,
            ("POST", ["v1", "images", "generations"]) => images::generate(engine, &json()?).await,
            ("POST", ["v1", "images", "edits"]) => images::edit(engine, &form.await?).await,
            ("POST", ["v1", "videos"]) => self.videos.create(engine, &form.await?).await,
            ("GET", ["v1", "videos", id]) => self.videos.status(id).await,
            ("GET", ["v1", "videos", id, "content"]) => self.videos.content(id).await,
            ("DELETE", ["v1", "videos", id]) => self.videos.delete(id).await,
            ("POST", ["start_profile"]) if profiler::exists(engine) => {
                self.profiler.start(engine, &body).await
            }
            ("POST", ["stop_profile"]) if profiler::exists(engine) => {
                self.profiler.stop(engine, &body).await
            }
            _ => Ok(reply::json(404, &json!({"detail": "Not Found"}))),
        }
    }

    fn call(&self, route: &str, body: Value, arrived: Instant) -> Result<Call, Refusal> {
        match self.engine.unknown_model(body["model"].as_str()) {
            Some(why) => Err(Refusal::not_found("model", why)),
            None => Ok(Call { route: route.to_owned(), body, arrived }),
        }
    }

    async fn tokenize(&self, call: &Call) -> Answer {
        let text = match call.body["prompt"].as_str() {
            Some(prompt) => prompt.to_owned(),
            None => chat::Prompt::read(&call.body["messages"])?.text,
        };
        let tokens = self.vocabulary.lock().await.encode(&text);
        let answer = json!({
            "count": tokens.len(), "max_model_len": CONTEXT_TOKENS, "tokens": tokens, "token_strs": null,
        });
        Ok(reply::json(200, &answer))
    }

    async fn detokenize(&self, call: &Call) -> Answer {
        let tokens: Vec<usize> = required(&call.body, "tokens")?;
        Ok(reply::json(200, &json!({"prompt": self.vocabulary.lock().await.decode(&tokens)})))
    }
}

fn health(engine: &Engine) -> Reply {
    let (code, status) = if engine.is_healthy() { (200, "healthy") } else { (503, "unhealthy") };
    reply::json(code, &json!({"status": status}))
}

fn models(engine: &Engine) -> Reply {
    let model = json!({
        "id": engine.model(), "object": "model", "created": now(), "owned_by": "perf-gate sim",
        "root": engine.model(), "parent": null, "max_model_len": CONTEXT_TOKENS,
    });
    reply::json(200, &json!({"object": "list", "data": [model]}))
}

fn parse_json(content_type: &str, body: &[u8]) -> Result<Value, Refusal> {
    if !content_type.starts_with("application/json") {
        return Err(Refusal::bad("the Content-Type must be application/json"));
    }
    let text = str::from_utf8(body).map_err(Refusal::bad)?;
    text.parse().map_err(|error| Refusal::bad(format!("JSON decode error: {error}")))
}

fn submit(engine: &Arc<Engine>, call: &Call, work: &Work) -> Result<Job, Refusal> {
    engine.submit(call, work).ok_or_else(Refusal::engine_failure)
}

/// A field that may be missing or null.
fn optional<'a, T: Deserialize<'a>>(body: &'a Value, key: &str) -> Result<Option<T>, Refusal> {
    Option::deserialize(&body[key]).map_err(|error| Refusal::bad(format!("`{key}`: {error}")))
}

fn required<'a, T: Deserialize<'a>>(body: &'a Value, key: &str) -> Result<T, Refusal> {
    optional(body, key)?.ok_or_else(|| Refusal::bad(format!("`{key}` is required")))
}

/// An optional count, from 1 to `most`.
fn count(body: &Value, key: &str, most: usize) -> Result<Option<usize>, Refusal> {
    match optional(body, key)? {
        Some(count) if !(1..=most).contains(&count) => {
            Err(Refusal::bad(format!("`{key}` must be from 1 to {most}, not {count}")))
        }
        count => Ok(count),
    }
}

fn flag(body: &Value, key: &str) -> Result<bool, Refusal> {
    Ok(optional(body, key)?.unwrap_or(false))
}

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}
