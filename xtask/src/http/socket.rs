//! A TCP stream that knows when the kernel received what was last read from it.
//!
//! Times taken from the kernel do not depend on how soon the client gets round to reading, so
//! parsing, decoding and hashing one stream cannot make another look slow.

use std::io::{self, IoSliceMut};
use std::os::fd::AsRawFd;
use std::pin::Pin;

use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant, UNIX_EPOCH};

use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};
use nix::sys::time::TimeValLike;
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::TcpStream;

pub struct Socket {
    stream: TcpStream,
    pub seen: Seen,
}

#[derive(Debug, Clone, Copy)]
pub struct Seen {
    /// When the last of the bytes read so far arrived.
    pub arrival: Instant,
    /// Whether that time is the kernel's. Sandboxed kernels give none, and it is then the read's.
    pub is_stamped: bool,

    was_reset: bool,
}

impl Socket {
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        // Where this is refused, reads come without a time, which `is_stamped` reports.
        let _ = setsockopt(&stream, sockopt::ReceiveTimestamp, &true);
        let seen = Seen { arrival: Instant::now(), is_stamped: false, was_reset: false };
        Ok(Self { stream, seen })
    }

    /// After a request on a used connection, Linux delays its acknowledgements. A server without
    /// TCP_NODELAY would then hold its first chunk for 40 ms, which a new connection never shows.
    pub fn acknowledge_at_once(&self) {
        #[cfg(target_os = "linux")]
        let _ = self.stream.set_quickack(true);
    }

    /// Whether the peer threw away bytes that it had not read. Its reset may trail its goodbye by
    /// a round trip, which is what `patience` is for.
    pub async fn was_reset(&self, patience: Duration) -> bool {
        let reset = tokio::time::timeout(patience, self.stream.ready(Interest::ERROR));
        self.seen.was_reset || reset.await.is_ok()
    }

    fn note_reset<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        use io::ErrorKind::{BrokenPipe, ConnectionReset};
        let kind = result.as_ref().err().map(io::Error::kind);
        self.seen.was_reset |= matches!(kind, Some(BrokenPipe | ConnectionReset));
        result
    }
}

impl Seen {
    /// Returns whether more may be waiting.
    fn receive(&mut self, stream: &TcpStream, buffer: &mut ReadBuf) -> io::Result<bool> {
        let (count, age) = receive_stamped(stream, buffer.initialize_unfilled())?;
        buffer.advance(count);
        if count > 0 {
            self.add(age, Instant::now());
        }
        Ok(count == 0 || buffer.remaining() == 0)
    }

    /// The kernel stamps by the wall clock, which may be set at any moment. So an age that puts
    /// these bytes before the previous ones is not believed.
    fn add(&mut self, age: Option<Duration>, now: Instant) {
        const JITTER: Duration = Duration::from_millis(10);
        let stamp = age.and_then(|age| now.checked_sub(age));
        let stamp = stamp.filter(|stamp| *stamp + JITTER >= self.arrival);
        self.arrival = stamp.unwrap_or(now).max(self.arrival);
        self.is_stamped = stamp.is_some();
    }
}

/// How many bytes were read, and how long ago the last of them arrived.
fn receive_stamped(stream: &TcpStream, bytes: &mut [u8]) -> io::Result<(usize, Option<Duration>)> {
    /// The kernel lays out control messages on word boundaries.
    #[repr(align(8))]
    struct Control([u8; 64]);
    let (mut parts, mut control) = ([IoSliceMut::new(bytes)], Control([0; 64]));
    let message =
        recvmsg::<()>(stream.as_raw_fd(), &mut parts, Some(&mut control.0), MsgFlags::empty())?;
    let age = message.cmsgs().into_iter().flatten().find_map(|control| match control {
        ControlMessageOwned::ScmTimestamp(at) => (UNIX_EPOCH
            + Duration::from_micros(at.num_microseconds().try_into().ok()?))
        .elapsed()
        .ok(),
        _ => None,
    });
    Ok((message.bytes, age))
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (Self { stream, seen }, before) = (&mut *self, buffer.remaining());
        loop {
            ready!(stream.poll_read_ready(context))?;
            // A short read has emptied the socket. Saying so now saves a call that would only fail.
            let read =
                stream.try_io(Interest::READABLE, || match seen.receive(stream, buffer)? {
                    true => Ok(()),
                    false => Err(io::ErrorKind::WouldBlock.into()),
                });
            match read {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                done => return Poll::Ready(self.note_reset(done)),
            }
            if buffer.remaining() < before {
                return Poll::Ready(Ok(()));
            }
        }
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write(context, bytes));
        Poll::Ready(self.note_reset(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stamp_is_believed_unless_the_wall_clock_has_jumped() {
        let (start, ms) = (Instant::now(), Duration::from_millis);
        let mut seen = Seen { arrival: start, is_stamped: false, was_reset: false };
        seen.add(Some(ms(30)), start + ms(100));
        assert_eq!((seen.arrival, seen.is_stamped), (start + ms(70), true));
        seen.add(Some(ms(1000)), start + ms(200));
        assert_eq!((seen.arrival, seen.is_stamped), (start + ms(200), false));
        seen.add(None, start + ms(300));
        assert_eq!((seen.arrival, seen.is_stamped), (start + ms(300), false));
    }
}
