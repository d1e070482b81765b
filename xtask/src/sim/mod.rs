//! A simulated model server: vLLM-Omni's wire formats over a timing model, with no model behind.
//!
//! It shares no wire types with the client, so that a mistake in one cannot cancel one in the other.

mod accounts;
mod audio;
mod engine;
mod faults;
mod kind;
mod options;
mod pipeline;
mod prometheus;
mod routes;
mod timing;
mod tokenizer;
mod trace;
mod values;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::{TcpSocket, TcpStream};

use crate::console;
use engine::Engine;
use routes::Server;

pub use options::Options;

/// Small enough that a client which stops reading is soon felt. With room for fewer than two
/// loopback segments, delayed acknowledgements would hold up a fast reader too.
const TIGHT_SOCKET_BYTES: u32 = 64 << 10;
/// The least that hyper allows.
const TIGHT_HTTP_BYTES: usize = 8192;

/// Serves until the process is ended. Each line printed ends with the server's URL.
pub fn serve(options: Options) -> Result<()> {
    let server = Arc::new(Server::new(Engine::new(options)?));
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(2).enable_all().build()?.block_on(listen(server))
}

async fn listen(server: Arc<Server>) -> Result<()> {
    let Engine { options, faults, .. } = &*server.engine;
    let wanted = SocketAddr::new(options.host, options.port);
    let cannot_listen = || format!("cannot listen on {wanted}; `--port 0` picks a free port");
    let socket = if wanted.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    if faults.reader_patience.is_some() {
        socket.set_send_buffer_size(TIGHT_SOCKET_BYTES)?;
    }
    socket.bind(wanted).with_context(cannot_listen)?;
    let address = socket.local_addr()?;

    // The real server also holds its port, and refuses connections, until every stage has loaded.
    let delay = if faults.never_ready { Duration::MAX } else { options.startup_delay };
    if !delay.is_zero() {
        console::show(&format!("Simulated server loading at http://{address}"));
        tokio::time::sleep(delay).await;
    }
    let listener = socket.listen(4096).with_context(cannot_listen)?;
    console::show(&format!("Simulated server ready at http://{address}"));
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(converse(server.clone(), stream))),
            Err(error) => {
                // Running out of file descriptors passes as other connections close.
                console::tell(&format!("cannot accept a connection: {error}"));
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// A connection that fails is the client's to report, so its error is not printed.
async fn converse(server: Arc<Server>, stream: TcpStream) {
    let _ = stream.set_nodelay(true);
    let mut http = http1::Builder::new();
    if server.engine.faults.reader_patience.is_some() {
        http.max_buf_size(TIGHT_HTTP_BYTES);
    }
    let service = service_fn(|request| {
        let server = server.clone();
        async move { Ok::<_, Infallible>(server.answer(request).await) }
    });
    let _ = http.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
}
