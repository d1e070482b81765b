//! Server-sent events, framed on bytes so that a read may end anywhere, even inside a character.

use anyhow::{Result, ensure};

const LARGEST_EVENT: usize = 256 << 20;

#[derive(Default)]
pub struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    after_carriage_return: bool,
}

impl Events {
    /// The data of each event that these bytes complete.
    pub fn feed(&mut self, mut bytes: &[u8]) -> Result<Vec<Vec<u8>>> {
        let mut events = Vec::new();
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            self.line.extend_from_slice(&bytes[..end.unwrap_or(bytes.len())]);
            let Some(end) = end else { break };
            self.after_carriage_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
            events.extend(self.end_line());
        }
        ensure!(self.line.len() + self.data.len() < LARGEST_EVENT, "an event never ended");
        Ok(events)
    }

    /// A last event whose line is whole but whose blank line never came.
    pub fn finish(&mut self) -> Option<Vec<u8>> {
        if self.line.ends_with(b"[DONE]") {
            self.end_line();
        }
        self.line.clear();
        self.end_line()
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        if self.line.is_empty() {
            return Some(std::mem::take(&mut self.data)).filter(|data| !data.is_empty());
        }
        // Comments and other fields carry nothing that the data does not.
        if let Some(value) = self.line.strip_prefix(b"data:") {
            if !self.data.is_empty() {
                self.data.push(b'\n');
            }
            self.data.extend_from_slice(value.strip_prefix(b" ").unwrap_or(value));
        }
        self.line.clear();
        None
    }
}
