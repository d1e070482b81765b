//! One HTTP/1.1 connection. It reads only when asked, and dropping it hangs up at once.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{self, Poll, Waker, ready};

use anyhow::{Context, Result, anyhow, ensure};
use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::{TcpSocket, TcpStream};
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::ServerName;

use super::socket::Socket;
use super::{Reply, Request, Seen, Target, upload};
use crate::protocol::{Framer, Part};
use crate::record::{Cause, Caused};

const READ_SIZE: usize = 256 << 10;
/// Left to itself, the kernel would buffer minutes of audio.
const NARROW_BUFFER: u32 = 64 << 10;

const DROPPED: &str = "the connection dropped before the answer ended";

thread_local! {
    /// One buffer for all connections stays in the processor's cache, and costs no memory a stream.
    static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; READ_SIZE]);
}

pub struct Connection {
    stream: Stream,
    /// Of the answer to the last request.
    pub framer: Framer,
    /// Why the last request could not be written whole, if it could not.
    unsent: Option<io::Error>,
}

enum Stream {
    Plain(Socket),
    Secure(Box<TlsStream<Socket>>),
}

impl Connection {
    pub async fn open(target: &Target) -> Result<Self> {
        Self::open_with(target, None).await
    }

    /// For a reader whose pauses must reach the server as back-pressure.
    pub async fn open_narrow(target: &Target) -> Result<Self> {
        Self::open_with(target, Some(NARROW_BUFFER)).await
    }

    async fn open_with(target: &Target, buffer: Option<u32>) -> Result<Self> {
        let socket = Socket::new(connect(target, buffer).await.context("cannot connect")?)?;
        let stream = match &target.tls {
            None => Stream::Plain(socket),
            Some(tls) => {
                let name = ServerName::try_from(target.bare_host().to_owned())?;
                // Boxed, so that a plain request's future is not the size of a TLS session.
                let secure = Box::pin(tls.connect(name, socket)).await.context("TLS failed")?;
                Stream::Secure(Box::new(secure))
            }
        };
        Ok(Self { stream, framer: Framer::default(), unsent: None })
    }

    pub fn socket(&self) -> &Socket {
        match &self.stream {
            Stream::Plain(socket) => socket,
            Stream::Secure(secure) => secure.get_ref().0,
        }
    }

    /// Whether the server has left it alone, as far as is known.
    pub fn is_idle(&mut self) -> bool {
        let context = &mut task::Context::from_waker(Waker::noop());
        self.poll_read(context, &mut ReadBuf::new(&mut [0])).is_pending()
    }

    pub fn is_reusable(&self) -> bool {
        self.framer.is_reusable() && self.unsent.is_none()
    }

    /// A server may refuse a request before it has all of it, so a failure here waits for `read`
    /// to find out whether there is an answer.
    pub async fn send(&mut self, request: Request) -> Result<()> {
        use io::ErrorKind::{BrokenPipe, ConnectionReset};
        self.framer = Framer::default();
        let written = match &mut self.stream {
            Stream::Plain(socket) => upload::write(socket, request).await,
            Stream::Secure(secure) => upload::write(secure, request).await,
        };
        self.unsent = match written {
            Err(error) if matches!(error.kind(), BrokenPipe | ConnectionReset) => Some(error),
            other => other.map(|()| None).context("cannot send the request")?,
        };
        self.socket().acknowledge_at_once();
        Ok(())
    }

    /// More bytes on a connection that was upgraded.
    pub async fn write(&mut self, bytes: Vec<u8>) -> io::Result<()> {
        let bytes = Request { head: bytes, pieces: Vec::new() };
        match &mut self.stream {
            Stream::Plain(socket) => upload::write(socket, bytes).await?,
            Stream::Secure(secure) => upload::write(secure, bytes).await?,
        }
        self.socket().acknowledge_at_once();
        Ok(())
    }

    /// Reads once, and hands over each part of the answer that this completes.
    pub async fn read(&mut self, mut each: impl FnMut(Part, Seen) -> Result<()>) -> Result<()> {
        poll_fn(|context| {
            BUFFER.with_borrow_mut(|buffer| {
                let mut buffer = ReadBuf::new(buffer);
                let read = ready!(self.poll_read(context, &mut buffer));
                let mut bytes = buffer.filled();
                if bytes.is_empty() {
                    return Poll::Ready(self.end(read.err()));
                }
                while let Some(part) = self.framer.next(&mut bytes)? {
                    each(part, self.socket().seen)?;
                }
                Poll::Ready(Ok(()))
            })
        })
        .await
    }

    /// A whole exchange, with an answer of at most `largest` bytes.
    pub async fn fetch(&mut self, request: Request, largest: usize) -> Result<Reply> {
        self.send(request).await?;
        let (mut head, mut body) = (None, Vec::new());
        while !self.framer.is_done() {
            let keep = |part: Part, _| {
                match part {
                    Part::Head(whole) => head = Some(whole),
                    Part::Data(bytes) => body.extend_from_slice(bytes),
                }
                Ok(())
            };
            self.read(keep).await?;
            let size = self.framer.promised().saturating_add(body.len() as u64);
            ensure!(size <= largest as u64, "the answer is larger than {} MiB", largest >> 20);
        }
        let head = head.context("no response")?;
        Ok(Reply { status: head.status, headers: head.headers, body: body.into() })
    }

    fn poll_read(
        &mut self,
        context: &mut task::Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        match &mut self.stream {
            Stream::Plain(socket) => Pin::new(socket).poll_read(context, buffer),
            Stream::Secure(secure) => Pin::new(secure).poll_read(context, buffer),
        }
    }

    fn end(&mut self, error: Option<io::Error>) -> Result<()> {
        if !self.framer.has_head() {
            let cause = self.unsent.take().or(error).map(anyhow::Error::from);
            let cause = cause.unwrap_or_else(|| anyhow!("the server closed the connection"));
            return Err(cause.context("no response"));
        }
        if error.is_none() {
            self.framer.close();
        }
        ensure!(self.framer.is_done(), Caused(Some(Cause::Dropped), DROPPED.to_owned()));
        Ok(())
    }
}

async fn connect(target: &Target, buffer: Option<u32>) -> io::Result<TcpStream> {
    // The first address is the likeliest, so its failure says most.
    let mut failure = None;
    for address in super::names::addresses(target.bare_host(), target.port).await? {
        let attempt = async {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // Before connecting, which is when the window is agreed.
            buffer.map_or(Ok(()), |size| socket.set_recv_buffer_size(size))?;
            socket.connect(address).await
        };
        match attempt.await {
            Ok(stream) => return Ok(stream),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    Err(failure.unwrap_or_else(|| io::ErrorKind::AddrNotAvailable.into()))
}
