//! A WebSocket, on the same timed connection as any other request.

use std::time::Instant;

use anyhow::{Result, bail, ensure};
use hyper::{Method, StatusCode};
use tungstenite::handshake::client::generate_key;
use tungstenite::handshake::derive_accept_key;

use super::{Connection, Seen, Target};
use crate::protocol::Part;
use crate::protocol::session::{Frames, Incoming};
use crate::record::{Cause, Caused};

pub struct WebSocket {
    connection: Connection,
    frames: Frames,
    /// What came together with the handshake's answer.
    early: Vec<u8>,
}

impl WebSocket {
    pub async fn open(target: &Target, path: &str) -> Result<Self> {
        let key = generate_key();
        let headers = [
            ("connection", "Upgrade"),
            ("upgrade", "websocket"),
            ("sec-websocket-version", "13"),
            ("sec-websocket-key", &key),
        ];
        let asking = headers
            .iter()
            .try_fold(target.clone(), |it, (name, value)| it.with_header(name, value))?;
        let (mut connection, mut early) = (Connection::open(target).await?, Vec::new());
        connection.send(asking.request(Method::GET, path, None)?).await?;
        let mut take = |part: Part, _| {
            match part {
                Part::Head(head) => {
                    let status = head.status.as_u16();
                    ensure!(
                        head.status == StatusCode::SWITCHING_PROTOCOLS,
                        "HTTP {status}: the server opens no WebSocket at this route"
                    );
                    let is_ours = head.text("sec-websocket-accept")
                        == Some(&derive_accept_key(key.as_bytes()));
                    ensure!(is_ours, "the server's answer is no WebSocket handshake");
                }
                Part::Data(bytes) => early.extend_from_slice(bytes),
            }
            Ok(())
        };
        while !connection.framer.has_head() {
            connection.read(&mut take).await?;
        }
        Ok(Self { connection, frames: Frames::default(), early })
    }

    /// It leaves with the next `flush`.
    pub fn queue(&mut self, text: String) {
        self.frames.queue(text);
    }

    /// A server that has hung up may have said why, so a failure here is left for `read` to find.
    pub async fn flush(&mut self) {
        if !self.frames.outgoing.is_empty() {
            let _ = self.connection.write(std::mem::take(&mut self.frames.outgoing)).await;
        }
    }

    /// Reads once, and hands over each message that this completes, with its time of arrival. It
    /// can be abandoned without losing anything.
    pub async fn read(
        &mut self,
        mut each: impl FnMut(Incoming, Instant) -> Result<()>,
    ) -> Result<()> {
        let Self { connection, frames, early } = self;
        if let Some(farewell) = &frames.farewell {
            bail!("the server closed the socket, with {farewell}, before it was done");
        }
        let dropped = || {
            Caused(Some(Cause::Dropped), "the socket dropped before the server was done".to_owned())
        };
        ensure!(!connection.framer.is_done(), dropped());
        if !early.is_empty() {
            let arrival = connection.socket().seen.arrival;
            return frames.feed(&std::mem::take(early), |message| each(message, arrival));
        }
        let take = |part: Part, seen: Seen| match part {
            Part::Data(bytes) => frames.feed(bytes, |message| each(message, seen.arrival)),
            Part::Head(_) => Ok(()),
        };
        connection.read(take).await
    }

    /// Says goodbye, and does not wait for the answer.
    pub async fn close(mut self) {
        self.frames.queue_close();
        self.flush().await;
    }
}
