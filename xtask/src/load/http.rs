//! HTTP/1.1 to the server under test, one connection a request.
//!
//! There is no pool, so concurrency has no hidden cap and no connection goes stale; no proxy,
//! so proxy variables cannot divert traffic; and no retry.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue, USER_AGENT};
use hyper::{HeaderMap, Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};
use tokio::runtime::Runtime;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, crypto, pki_types::ServerName};

use super::upload::Upload;
use crate::protocol::Body;

const LARGEST_REPLY: usize = 64 << 20;
/// Left to themselves, the kernel and the HTTP client would buffer minutes of audio.
const SMALL_BUFFER: u32 = 64 << 10;

/// Runs `future` on the process's one runtime. The rest of the gate is synchronous.
pub fn block_on<F: Future>(future: F) -> F::Output {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        // Few workers, because the server under test shares these cores.
        let workers = std::thread::available_parallelism().map_or(2, |n| n.get().clamp(2, 4));
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(workers).enable_all().build().expect("the OS can start threads")
    });
    RUNTIME.block_on(future)
}

/// Where a server listens.
#[derive(Clone)]
pub struct Target {
    host: String,
    port: u16,
    base_path: String,
    tls: Option<TlsConnector>,
    authorization: Option<HeaderValue>,
    headers: HeaderMap,
    buffer: Option<u32>,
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
            tls: None,
            authorization: None,
            headers: HeaderMap::new(),
            buffer: None,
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
            Some("https") => (Some(tls_connector()?), 443),
            _ => bail!("`{url}` must start with http:// or https://; {EXAMPLE}"),
        };
        let host = uri.host().with_context(|| format!("`{url}` has no host; {EXAMPLE}"))?;
        let has_port = uri.authority().is_some_and(|authority| authority.as_str() != host);
        ensure!(!has_port || uri.port_u16().is_some(), "`{url}` has no valid port; {EXAMPLE}");
        // OpenAI clients are given a base that ends in /v1, and every route here starts with it.
        let path = uri.path().trim_end_matches('/');
        Ok(Self {
            host: host.to_owned(),
            port: uri.port_u16().unwrap_or(default_port),
            base_path: path.strip_suffix("/v1").unwrap_or(path).to_owned(),
            tls,
            authorization: None,
            headers: HeaderMap::new(),
            buffer: None,
        })
    }

    pub fn with_api_key(mut self, key: &str) -> Result<Self> {
        let mut header = HeaderValue::try_from(format!("Bearer {}", key.trim()))
            .map_err(|_| anyhow!("the API key holds characters that a header cannot carry"))?;
        header.set_sensitive(true);
        self.authorization = Some(header);
        Ok(self)
    }

    /// In place of any header of that name.
    pub fn with_header(mut self, name: &str, value: &str) -> Result<Self> {
        let mut value = HeaderValue::try_from(value)?;
        value.set_sensitive(true);
        self.headers.insert(hyper::header::HeaderName::try_from(name)?, value);
        Ok(self)
    }

    /// For a reader whose pauses must reach the server as back-pressure.
    pub fn with_small_buffers(&self) -> Self {
        Self { buffer: Some(SMALL_BUFFER), ..self.clone() }
    }

    pub fn is_loopback(&self) -> bool {
        let address = self.host.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
        self.host == "localhost" || address.is_ok_and(|address| address.is_loopback())
    }

    pub fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}:{}{}", self.host, self.port, self.base_path)
    }

    /// Returns once the headers are in. Dropping the response closes the connection.
    pub async fn send(
        &self,
        method: Method,
        path: &str,
        content: Option<Body>,
    ) -> Result<Response<Incoming>> {
        let request = self.request(method, path, content)?;
        let host = self.host.trim_matches(['[', ']']);
        let tcp = self.connect(host).await.context("cannot connect")?;
        tcp.set_nodelay(true)?;
        match &self.tls {
            None => exchange(tcp, request, self.buffer).await,
            Some(tls) => {
                let name = ServerName::try_from(host.to_owned())?;
                exchange(tls.connect(name, tcp).await.context("TLS failed")?, request, self.buffer)
                    .await
            }
        }
    }

    /// A whole, untimed exchange.
    pub async fn fetch(&self, method: Method, path: &str, json: Option<Bytes>) -> Result<Reply> {
        let content = json.map(|json| Body::new("application/json", json));
        let (head, body) = self.send(method, path, content).await?.into_parts();
        let body = Limited::new(body, LARGEST_REPLY).collect().await.map_err(|e| anyhow!(e))?;
        Ok(Reply { status: head.status, headers: head.headers, body: body.to_bytes() })
    }

    pub fn get(&self, path: &str, limit: Duration) -> Result<Reply> {
        block_on(within(limit, self.fetch(Method::GET, path, None)))
    }

    async fn connect(&self, host: &str) -> std::io::Result<TcpStream> {
        let Some(buffer) = self.buffer else { return TcpStream::connect((host, self.port)).await };
        let mut failure = std::io::ErrorKind::AddrNotAvailable.into();
        for address in tokio::net::lookup_host((host, self.port)).await? {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // Before connecting, which is when the window is agreed.
            socket.set_recv_buffer_size(buffer)?;
            match socket.connect(address).await {
                Ok(stream) => return Ok(stream),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    fn request(
        &self,
        method: Method,
        path: &str,
        content: Option<Body>,
    ) -> Result<Request<Upload>> {
        let mut request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.base_path))
            .header(HOST, format!("{}:{}", self.host, self.port))
            .header(USER_AGENT, concat!("perf-gate/", env!("CARGO_PKG_VERSION")));
        if let Some(authorization) = &self.authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        let mut request = match content {
            Some(Body { content_type, pieces }) => {
                request.header(CONTENT_TYPE, content_type).body(Upload::new(pieces))?
            }
            None => request.body(Upload::default())?,
        };
        request.headers_mut().extend(self.headers.clone());
        Ok(request)
    }
}

/// Fails when `work` takes longer than `limit`.
pub async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let expired = |_| anyhow!("timed out after {}", humantime::format_duration(limit));
    tokio::time::timeout(limit, work).await.map_err(expired)?
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    request: Request<Upload>,
    buffer: Option<u32>,
) -> Result<Response<Incoming>> {
    let mut builder = hyper::client::conn::http1::Builder::new();
    builder.read_buf_exact_size(buffer.map(|bytes| bytes as usize));
    let (mut sender, connection) = builder.handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    sender.send_request(request).await.context("no response")
}

/// Trusts the system's roots, or those named by `SSL_CERT_FILE` and `SSL_CERT_DIR`.
fn tls_connector() -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let config = ClientConfig::builder_with_provider(Arc::new(cryptography()))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    Ok(TlsConnector::from(Arc::new(config)))
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time"
)]
pub fn cryptography() -> crypto::CryptoProvider {
    crypto::ring::default_provider()
}
