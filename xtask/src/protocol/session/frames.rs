//! WebSocket framing, on bytes that somebody else reads and writes.

use std::io::{self, ErrorKind, Read, Write};

use anyhow::{Result, bail};
use tungstenite::protocol::{Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Error, Message};

const LARGEST_MESSAGE: usize = 16 << 20;
/// The crate's own 128 KiB would be most of the client's memory on hundreds of sockets.
const READ_BUFFER: usize = 8 << 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Incoming<'a> {
    Text(&'a [u8]),
    Binary(&'a [u8]),
}

pub struct Frames {
    context: WebSocketContext,
    /// What waits to be written, answers to pings among it.
    pub outgoing: Vec<u8>,
    /// Why the server said goodbye, once it has.
    pub farewell: Option<String>,
}

struct Pipe<'a> {
    incoming: &'a [u8],
    outgoing: &'a mut Vec<u8>,
}

impl Default for Frames {
    fn default() -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER)
            .write_buffer_size(0)
            .max_frame_size(Some(LARGEST_MESSAGE))
            .max_message_size(Some(LARGEST_MESSAGE));
        Self {
            context: WebSocketContext::new(Role::Client, Some(config)),
            outgoing: Vec::new(),
            farewell: None,
        }
    }
}

impl Frames {
    /// Hands over each message that these bytes complete.
    pub fn feed(
        &mut self,
        incoming: &[u8],
        mut each: impl FnMut(Incoming) -> Result<()>,
    ) -> Result<()> {
        let pipe = &mut Pipe { incoming, outgoing: &mut self.outgoing };
        while self.farewell.is_none() {
            match self.context.read(pipe) {
                Ok(Message::Text(text)) => each(Incoming::Text(text.as_bytes()))?,
                Ok(Message::Binary(bytes)) => each(Incoming::Binary(&bytes))?,
                Ok(Message::Close(frame)) => {
                    self.farewell =
                        Some(frame.map_or("no code".to_owned(), |it| format!("code {}", it.code)));
                    let _ = self.context.flush(pipe);
                }
                Ok(_) => {}
                Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => break,
                Err(Error::Capacity(_)) => {
                    bail!("a message is larger than {} MiB", LARGEST_MESSAGE >> 20)
                }
                Err(error) => bail!("the WebSocket is damaged: {error}"),
            }
        }
        Ok(())
    }

    /// Nothing can be said once either side has closed, and the next read reports that.
    pub fn queue(&mut self, text: String) {
        let _ = self
            .context
            .write(&mut Pipe { incoming: &[], outgoing: &mut self.outgoing }, Message::text(text));
    }

    pub fn queue_close(&mut self) {
        let _ = self.context.close(&mut Pipe { incoming: &[], outgoing: &mut self.outgoing }, None);
    }
}

impl Read for Pipe<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.incoming.is_empty() {
            Err(ErrorKind::WouldBlock.into())
        } else {
            self.incoming.read(buffer)
        }
    }
}

impl Write for Pipe<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.outgoing.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
