//! The server under test as an HTTP/1.1 address, connections to it, and untimed exchanges.
//!
//! There is no proxy, so proxy variables cannot divert traffic.

mod connection;
mod names;
mod socket;
mod tls;
mod upload;
mod websocket;

pub use connection::Connection;
pub use names::{loopback, use_built_in_resolvers};
pub use socket::Seen;
pub use tls::cryptography;
pub use upload::Request;
pub use websocket::WebSocket;

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use hyper::header::{
    AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HOST, HeaderName, HeaderValue, USER_AGENT,
};
use hyper::{HeaderMap, Method, StatusCode, Uri};
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsConnector;

use crate::interrupt::POLL;
use crate::protocol::Body;
use crate::workload::Piece;

const AGENT: &str = concat!("perf-gate/", env!("CARGO_PKG_VERSION"));
const LARGEST_REPLY: usize = 64 << 20;

/// Runs `future` on the runtime for untimed work. The rest of the gate is synchronous.
pub fn block_on<F: Future>(future: F) -> F::Output {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        Builder::new_current_thread().enable_all().build().expect("the OS can give an event queue")
    });
    RUNTIME.block_on(future)
}

/// As [`block_on`], for at most `limit`, and only while `check_stop` allows.
pub fn wait_for<T>(
    work: impl Future<Output = Result<T>>,
    limit: Duration,
    check_stop: impl Fn() -> Result<()>,
) -> Result<T> {
    block_on(async {
        let mut work = std::pin::pin!(within(limit, work));
        loop {
            check_stop()?;
            if let Ok(done) = tokio::time::timeout(POLL, &mut work).await {
                return done;
            }
        }
    })
}

/// Where a server listens.
#[derive(Clone)]
pub struct Target {
    host: String,
    port: u16,
    /// Without any last `/v1`, since the routes about the server itself are not below that.
    base_path: String,
    had_v1: bool,
    tls: Option<TlsConnector>,
    /// They replace the usual headers of the same name.
    headers: HeaderMap,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Target {
    pub fn loopback(port: u16) -> Self {
        let host = "127.0.0.1".to_owned();
        Self {
            host,
            port,
            base_path: String::new(),
            had_v1: false,
            tls: None,
            headers: HeaderMap::new(),
        }
    }

    pub fn parse(url: &str) -> Result<Self> {
        const EXAMPLE: &str = "write it like http://127.0.0.1:8000";
        // Checked first, so that no message repeats a password.
        ensure!(
            !url.contains(['@', '?']),
            "the URL holds credentials or a query; put the key in OPENAI_API_KEY"
        );
        let uri: Uri = url.parse().map_err(|_| anyhow!("`{url}` is not a URL; {EXAMPLE}"))?;
        let (tls, default_port) = match uri.scheme_str() {
            Some("http") => (None, 80),
            Some("https") => (Some(tls::connector()?), 443),
            _ => bail!("`{url}` must start with http:// or https://; {EXAMPLE}"),
        };
        let host = uri.host().with_context(|| format!("`{url}` has no host; {EXAMPLE}"))?;
        let has_port = uri.authority().is_some_and(|authority| authority.as_str() != host);
        ensure!(!has_port || uri.port_u16().is_some(), "`{url}` has no valid port; {EXAMPLE}");
        let path = uri.path().trim_end_matches('/');
        Ok(Self {
            host: host.to_owned(),
            port: uri.port_u16().unwrap_or(default_port),
            base_path: path.strip_suffix("/v1").unwrap_or(path).to_owned(),
            had_v1: path.ends_with("/v1"),
            tls,
            headers: HeaderMap::new(),
        })
    }

    pub fn with_api_key(self, key: &str) -> Result<Self> {
        self.with_header(AUTHORIZATION.as_str(), &format!("Bearer {}", key.trim()))
            .map_err(|_| anyhow!("the API key holds characters that a header cannot carry"))
    }

    /// No message repeats the value, which may be a secret.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self> {
        let known =
            HeaderName::try_from(name).map_err(|_| anyhow!("`{name}` is not a header's name"))?;
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| anyhow!("the value of `{name}` holds characters that a header cannot"))?;
        value.set_sensitive(true);
        self.headers.insert(known, value);
        Ok(self)
    }

    pub fn is_loopback(&self) -> bool {
        let address = self.bare_host().parse::<std::net::IpAddr>();
        self.host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    }

    pub fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}:{}{}", self.host, self.port, self.base_path)
    }

    /// The path of a case's endpoint. OpenAI's clients are given a URL that ends in `/v1`, so that
    /// may stand in the URL, in the endpoint, or in both.
    pub fn route(&self, endpoint: &str) -> String {
        let lacks_v1 = self.had_v1 && !endpoint.starts_with("/v1/");
        format!("{}{endpoint}", if lacks_v1 { "/v1" } else { "" })
    }

    /// A whole, untimed exchange on a connection of its own.
    pub async fn fetch(&self, method: Method, path: &str, json: Option<Bytes>) -> Result<Reply> {
        let content = json.map(|json| Body::new("application/json", json));
        self.exchange(self.request(method, path, content)?).await
    }

    pub async fn exchange(&self, request: Request) -> Result<Reply> {
        Connection::open(self).await?.fetch(request, LARGEST_REPLY).await
    }

    /// Without the brackets that a URL puts around an IPv6 address.
    pub fn bare_host(&self) -> &str {
        self.host.trim_matches(['[', ']'])
    }

    pub fn request(&self, method: Method, path: &str, body: Option<Body>) -> Result<Request> {
        let path = format!("{}{path}", self.base_path);
        // Part of a path may come from the server, as a video job's id does.
        ensure!(path.bytes().all(|byte| byte.is_ascii_graphic()), "{path:?} is not a valid path");
        let mut headers = HeaderMap::new();
        headers.insert(HOST, format!("{}:{}", self.host, self.port).try_into()?);
        headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
        if let Some(body) = &body {
            headers.insert(CONTENT_TYPE, body.content_type.as_str().try_into()?);
        }
        headers.extend(self.headers.clone());
        let pieces = body.map_or(Vec::new(), |body| body.pieces);
        if method == Method::POST {
            headers.insert(CONTENT_LENGTH, pieces.iter().map(Piece::size).sum::<u64>().into());
        }
        let mut head = format!("{method} {path} HTTP/1.1\r\n").into_bytes();
        for (name, value) in &headers {
            head.extend(
                [name.as_ref(), &b": "[..], value.as_bytes(), b"\r\n"].into_iter().flatten(),
            );
        }
        head.extend(b"\r\n");
        Ok(Request { head, pieces })
    }
}

/// Fails when `work` takes longer than `limit`.
pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let expired = |_| anyhow!("timed out after {}", humantime::format_duration(limit));
    tokio::time::timeout(limit, work).await.map_err(expired)?
}
