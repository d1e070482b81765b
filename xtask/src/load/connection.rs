//! One HTTP/1.1 connection, driven by whoever waits on it.
//!
//! With no task of its own it reads only when asked for a frame, so the socket's last arrival is
//! that frame's, and dropping it hangs up at once.

use std::future::poll_fn;
use std::io;
use std::pin::{Pin, pin};
use std::task::{self, Poll, Waker};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use hyper::body::{Body, Incoming};
use hyper::client::conn::http1;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::rustls::pki_types::ServerName;

use super::http::{Reply, Target};
use super::socket::{READ_SIZE, Socket};
use super::upload::Upload;

pub struct Connection {
    sender: http1::SendRequest<Upload>,
    driver: Driver,
    pub(super) socket: Socket,
}

/// What moves the bytes; `None` once the connection has ended.
struct Driver(Option<Pin<Box<dyn Future<Output = hyper::Result<()>> + Send>>>);

impl Connection {
    pub(super) async fn open(target: &Target) -> Result<Self> {
        Self::open_with(target, None).await
    }

    /// For a reader whose pauses must reach the server as back-pressure. Left to itself, the
    /// kernel would buffer minutes of audio.
    pub(super) async fn open_narrow(target: &Target) -> Result<Self> {
        Self::open_with(target, Some(READ_SIZE as u32)).await
    }

    async fn open_with(target: &Target, buffer: Option<u32>) -> Result<Self> {
        let stream = connect(target, buffer).await.context("cannot connect")?;
        let socket = Socket::new(stream)?;
        let Some(tls) = &target.tls else { return Self::over(socket.clone(), socket).await };
        let name = ServerName::try_from(target.bare_host().to_owned())?;
        // Boxed, so that a plain request's future is not the size of a TLS session.
        let secure = Box::pin(async {
            let stream = tls.connect(name, socket.clone()).await.context("TLS failed")?;
            Self::over(stream, socket).await
        });
        secure.await
    }

    async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        socket: Socket,
    ) -> Result<Self> {
        let mut builder = http1::Builder::new();
        builder.read_buf_exact_size(Some(READ_SIZE));
        let (sender, driver) = builder.handshake(TokioIo::new(stream)).await?;
        Ok(Self { sender, driver: Driver(Some(Box::pin(driver))), socket })
    }

    /// Whether it can take a request now, as far as is known.
    pub(super) async fn is_ready(&mut self) -> bool {
        let once = poll_fn(|context| {
            self.driver.drive(context);
            Poll::Ready(self.sender.is_ready())
        });
        // Out of its share of the runtime's time, a sound connection would look busy.
        tokio::task::unconstrained(once).await
    }

    /// Writes the request without first yielding, and returns once the headers are in.
    pub(super) async fn send(&mut self, request: Request<Upload>) -> Result<Response<Incoming>> {
        let mut response = pin!(self.sender.send_request(request));
        self.driver.until(|context| response.as_mut().poll(context)).await.context("no response")
    }

    /// The next bytes of a response's body, or `None` at its end.
    pub(super) async fn read(&mut self, body: &mut Incoming) -> hyper::Result<Option<Bytes>> {
        let frame = self.driver.until(|context| Pin::new(&mut *body).poll_frame(context)).await;
        // Trailers carry nothing that is measured.
        Ok(frame.transpose()?.map(|frame| frame.into_data().unwrap_or_default()))
    }

    /// A whole exchange, with an answer of at most `largest` bytes.
    pub(super) async fn fetch(
        &mut self,
        request: Request<Upload>,
        largest: usize,
    ) -> Result<Reply> {
        const DROPPED: &str = "the connection dropped before the answer ended";
        let (head, mut body) = self.send(request).await?.into_parts();
        let mut whole = Vec::new();
        while let Some(bytes) = self.read(&mut body).await.ok().context(DROPPED)? {
            let size = body.size_hint().lower().saturating_add((whole.len() + bytes.len()) as u64);
            ensure!(size <= largest as u64, "the answer is larger than {} MiB", largest >> 20);
            whole.extend_from_slice(&bytes);
        }
        Ok(Reply { status: head.status, headers: head.headers, body: whole.into() })
    }
}

impl Driver {
    fn drive(&mut self, context: &mut task::Context) {
        // An error reaches whoever waits for the response or its body.
        if self.0.as_mut().is_some_and(|driver| driver.as_mut().poll(context).is_ready()) {
            self.0 = None;
        }
    }

    async fn until<T>(&mut self, mut wanted: impl FnMut(&mut task::Context) -> Poll<T>) -> T {
        poll_fn(|context| {
            // Without a waker, which the driver would only use to wake the task that it runs in.
            if let Poll::Ready(found) = wanted(&mut task::Context::from_waker(Waker::noop())) {
                return Poll::Ready(found);
            }
            self.drive(context);
            wanted(context)
        })
        .await
    }
}

async fn connect(target: &Target, buffer: Option<u32>) -> io::Result<TcpStream> {
    let mut failure = io::ErrorKind::AddrNotAvailable.into();
    for address in tokio::net::lookup_host((target.bare_host(), target.port)).await? {
        let attempt = async {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // Before connecting, which is when the window is agreed.
            buffer.map_or(Ok(()), |size| socket.set_recv_buffer_size(size))?;
            socket.connect(address).await
        };
        match attempt.await {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}
