//! Calls to GitHub's REST API, each bounded in time, size and tries.
//!
//! octocrab's typed calls are not used: one null user fails a whole page of comments, its update is
//! not a PATCH, and its paging follows a link to any host.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::header::LINK;
use hyper::{HeaderMap, Method, Request, Response};
use octocrab::Octocrab;
use serde_json::Value;

use super::fault::{Fault, Kind, quote};
use super::{connection, variable};
use crate::http::{block_on, within};
use crate::interrupt;

const TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// What GitHub asks for when a rate limit names no time.
const FIRST_RATE_LIMIT_PAUSE: Duration = Duration::from_secs(60);
/// For all the waits of one post together, since they may be holding a GPU runner.
const PATIENCE: Duration = Duration::from_secs(200);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_PAGES: usize = 100;
const LARGEST_REPLY: usize = 64 << 20;

pub struct Github {
    client: Octocrab,
    /// `/api/v3` on an Enterprise Server.
    base_path: String,
    timeout: Duration,
    patience: Cell<Duration>,
}

pub struct Reply {
    /// Null if the body was not JSON.
    pub json: Value,
    headers: HeaderMap,
}

impl Github {
    pub fn from_environment() -> Result<Self> {
        let token = variable("GITHUB_TOKEN").context(
            "GITHUB_TOKEN is not set; give the job a token that may write pull request comments \
             and commit statuses",
        )?;
        let base = variable("GITHUB_API_URL");
        let base = connection::parse_base(base.as_deref().unwrap_or("https://api.github.com"))?;
        let timeout = match variable("PERF_GATE_GITHUB_TIMEOUT") {
            None => DEFAULT_TIMEOUT,
            Some(text) => (humantime::parse_duration(&text).ok().filter(|time| !time.is_zero()))
                .context("PERF_GATE_GITHUB_TIMEOUT must be a duration such as 30s")?,
        };
        Ok(Self {
            client: connection::connect(&base, &token)?,
            base_path: base.path().trim_end_matches('/').to_owned(),
            timeout,
            patience: Cell::new(PATIENCE),
        })
    }

    /// Repeats `attempt` after a server error, a lost answer or a rate limit. Nothing else retries.
    pub fn persist<T>(&self, mut attempt: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
        let mut tries = 0;
        loop {
            let mut fault = match attempt() {
                Ok(value) => return Ok(value),
                Err(fault) => fault,
            };
            let growth = 1 << tries;
            let pause = match fault.kind {
                Kind::Transient => FIRST_PAUSE * growth,
                Kind::RateLimit(Some(asked)) => asked.max(FIRST_PAUSE * growth),
                Kind::RateLimit(None) => FIRST_RATE_LIMIT_PAUSE * growth,
                Kind::Refused(_) | Kind::Permanent => return Err(fault),
            };
            tries += 1;
            if tries == TRIES {
                fault.message += &format!("; gave up after {TRIES} tries");
                return Err(fault);
            }
            let Some(left) = self.patience.get().checked_sub(pause) else {
                let pause = humantime::format_duration(pause);
                fault.message += &format!("; run `publish` again in {pause}");
                return Err(fault);
            };
            self.patience.set(left);
            until_interrupted(async { tokio::time::sleep(pause).await })?;
        }
    }

    /// Null if the server lacks this route or the token may not use it.
    pub fn get_if_offered(&self, route: &str) -> Result<Value, Fault> {
        match self.send(Method::GET, route, None) {
            Err(fault) if fault.status().is_some() => Ok(Value::Null),
            reply => Ok(reply?.json),
        }
    }

    /// The items of every page.
    pub fn list(&self, route: &str) -> Result<Vec<Value>, Fault> {
        let mut items = Vec::new();
        let mut query = "per_page=100".to_owned();
        for _ in 0..MAX_PAGES {
            let reply = self.send(Method::GET, &format!("{route}?{query}"), None)?;
            let Value::Array(page) = reply.json else {
                let fix = "is GITHUB_API_URL the address of the API?";
                return Err(Fault::permanent(format!("GET {route} gave no list; {fix}")));
            };
            items.extend(page);
            match next_query(&reply.headers) {
                Some(next) => query = next.to_owned(),
                None => return Ok(items),
            }
        }
        Err(Fault::permanent(format!("GET {route} has more than {MAX_PAGES} pages")))
    }

    /// One request, sent once.
    pub fn send(&self, method: Method, route: &str, json: Option<&Value>) -> Result<Reply, Fault> {
        let call = format!("{method} {}", route.split('?').next().unwrap_or(route));
        let exchange = within(self.timeout, self.exchange(method, route, json));
        let response = until_interrupted(exchange)?.map_err(|error| {
            let cause = quote(&error.root_cause().to_string());
            Fault { kind: Kind::Transient, message: format!("{call} got no answer ({cause})") }
        })?;
        let (head, body) = response.into_parts();
        let json = serde_json::from_slice(&body).unwrap_or_default();
        if head.status.is_success() {
            return Ok(Reply { json, headers: head.headers });
        }
        let said = complaint(&json).or(head.status.canonical_reason().map(str::to_owned));
        let said = said.unwrap_or_default();
        Err(Fault::of_reply(&call, head.status, &head.headers, &said))
    }

    async fn exchange(
        &self,
        method: Method,
        route: &str,
        json: Option<&Value>,
    ) -> Result<Response<Bytes>> {
        let request = Request::builder().method(method).uri(format!("{}{route}", self.base_path));
        let request = self.client.build_request(request, json)?;
        let (head, body) = self.client.execute(request).await?.into_parts();
        let body = Limited::new(body, LARGEST_REPLY).collect().await.map_err(|e| anyhow!(e))?;
        Ok(Response::from_parts(head, body.to_bytes()))
    }
}

/// `value`, escaped for a query string.
pub fn query(value: &str) -> String {
    let escape = |byte: u8| match byte {
        b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' | b'-' | b'.' | b'_' => char::from(byte).into(),
        _ => format!("%{byte:02X}"),
    };
    value.bytes().map(escape).collect()
}

/// Only the query of the `next` link is taken, so paging cannot leave the route or the host.
fn next_query(headers: &HeaderMap) -> Option<&str> {
    let values = headers.get_all(LINK).iter().filter_map(|value| value.to_str().ok());
    let links = values.flat_map(|value| value.split('<'));
    let (url, _) =
        links.filter_map(|link| link.split_once('>')).find(|link| link.1.contains("next"))?;
    Some(url.split_once('?').map_or("", |(_, query)| query))
}

/// A validation failure gives its reasons in `errors`.
fn complaint(json: &Value) -> Option<String> {
    let errors = json["errors"].as_array().into_iter().flatten();
    let reasons = errors.filter_map(|error| error["message"].as_str().or(error.as_str()));
    let message = json["message"].as_str()?.to_owned();
    Some(reasons.fold(message, |message, reason| format!("{message}: {reason}")))
}

fn until_interrupted<T>(work: impl Future<Output = T>) -> Result<T, Fault> {
    block_on(async {
        let mut work = std::pin::pin!(work);
        loop {
            interrupt::check().map_err(Fault::permanent)?;
            if let Ok(value) = tokio::time::timeout(Duration::from_millis(50), &mut work).await {
                return Ok(value);
            }
        }
    })
}
