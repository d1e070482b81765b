//! Server-sent events, framed on bytes so that a read may end anywhere, even inside a character.

use anyhow::{Result, ensure};

/// Over a quarter of an hour of 24 kHz audio, in base64.
const LARGEST_EVENT: usize = 64 << 20;

#[derive(Default)]
pub struct Events {
    line: Vec<u8>,
    data: Vec<u8>,
    after_carriage_return: bool,
}

impl Events {
    /// Hands over the data of each event that these bytes complete.
    pub fn feed(
        &mut self,
        mut bytes: &[u8],
        mut each: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        while let Some(&first) = bytes.first() {
            if std::mem::take(&mut self.after_carriage_return) && first == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let (line, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
            ensure!(
                self.line.len() + self.data.len() + line.len() <= LARGEST_EVENT,
                "an event is larger than {} MiB",
                LARGEST_EVENT >> 20
            );
            // Nearly every event is one line that comes whole, and is then read where it lies.
            if self.line.is_empty()
                && self.data.is_empty()
                && let Some(rest) = rest.strip_prefix(b"\n\n")
            {
                value(line).filter(|data| !data.is_empty()).map_or(Ok(()), &mut each)?;
                bytes = rest;
                continue;
            }
            self.line.extend_from_slice(line);
            let Some((ending, rest)) = rest.split_first() else { break };
            (self.after_carriage_return, bytes) = (*ending == b'\r', rest);
            self.end_line().map_or(Ok(()), |data| each(&data))?;
        }
        Ok(())
    }

    /// A last event whose line break or blank line never came. It may be cut short.
    pub fn finish(&mut self) -> Option<Vec<u8>> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        // Taken, so that a stream does not hold on to the room of its largest event.
        let line = std::mem::take(&mut self.line);
        if line.is_empty() {
            return Some(std::mem::take(&mut self.data)).filter(|data| !data.is_empty());
        }
        let value = value(&line)?;
        if !self.data.is_empty() {
            self.data.push(b'\n');
        }
        self.data.extend_from_slice(value);
        None
    }
}

/// Comments and other fields carry nothing that the data does not.
fn value(line: &[u8]) -> Option<&[u8]> {
    // A stream may open with a byte order mark.
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    let value = line.strip_prefix(b"data:")?;
    Some(value.strip_prefix(b" ").unwrap_or(value))
}
