//! An HTTP/1.1 response, taken apart where it was read.
//!
//! `httparse` reads the head and the chunk sizes. A whole HTTP client would copy each read into a
//! buffer of the connection's own and pass it through a channel, which costs as much as the read.

use anyhow::{Context, Result, bail, ensure};
use hyper::header::{CONNECTION, CONTENT_LENGTH, HeaderName, HeaderValue, TRANSFER_ENCODING};
use hyper::{HeaderMap, StatusCode};

/// Of the head, and of any other line.
const LARGEST_HEAD: usize = 64 << 10;
const MAX_HEADERS: usize = 100;

pub struct Head {
    pub status: StatusCode,
    pub headers: HeaderMap,
}

pub enum Part<'a> {
    Head(Box<Head>),
    /// Never empty, and never from two chunks.
    Data(&'a [u8]),
}

#[derive(Default)]
pub struct Framer {
    state: State,
    /// The head so far, or the start of another line.
    pending: Vec<u8>,
    keeps_alive: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum State {
    #[default]
    Head,
    Sized(u64),
    ChunkSize,
    Chunk(u64),
    ChunkEnd,
    Trailers,
    UntilClose,
    Done,
}

impl Framer {
    /// Takes the next part off the front of `bytes`; `None` once they are used up.
    pub fn next<'a>(&mut self, bytes: &mut &'a [u8]) -> Result<Option<Part<'a>>> {
        while !bytes.is_empty() {
            let (data, next) = match self.state {
                State::Sized(left) => take(bytes, left, State::Sized, State::Done),
                State::Chunk(left) => take(bytes, left, State::Chunk, State::ChunkEnd),
                State::UntilClose => (std::mem::take(bytes), State::UntilClose),
                State::Done => {
                    // Nobody asked for these, and the next request must not take them as its answer.
                    (self.keeps_alive, *bytes) = (false, &[]);
                    continue;
                }
                _ => match self.read_line(bytes)? {
                    Some(head) => return Ok(Some(Part::Head(head))),
                    None => continue,
                },
            };
            self.state = next;
            return Ok(Some(Part::Data(data)));
        }
        Ok(None)
    }

    /// The server has closed the connection, which ends only a body that has no other end.
    pub fn close(&mut self) {
        if self.runs_to_close() {
            self.state = State::Done;
        }
    }

    pub fn has_head(&self) -> bool {
        self.state != State::Head
    }

    pub fn runs_to_close(&self) -> bool {
        self.state == State::UntilClose
    }

    /// How much of the body is sure to come.
    pub fn promised(&self) -> u64 {
        if let State::Sized(left) | State::Chunk(left) = self.state { left } else { 0 }
    }

    pub fn is_done(&self) -> bool {
        self.state == State::Done
    }

    /// Whether the connection may carry another request.
    pub fn is_reusable(&self) -> bool {
        self.is_done() && self.keeps_alive
    }

    fn read_line(&mut self, bytes: &mut &[u8]) -> Result<Option<Box<Head>>> {
        let end = memchr::memchr(b'\n', bytes).map(|at| at + 1);
        let (line, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
        *bytes = rest;
        ensure!(
            self.pending.len() + line.len() <= LARGEST_HEAD,
            "the answer has over {} KiB of headers",
            LARGEST_HEAD >> 10
        );
        if self.state != State::Head && end.is_some() && self.pending.is_empty() {
            return self.after_line(line).map(|()| None);
        }
        self.pending.extend_from_slice(line);
        if self.state == State::Head {
            let is_whole = self.pending.ends_with(b"\n\r\n") || self.pending.ends_with(b"\n\n");
            return if is_whole { self.read_head() } else { Ok(None) };
        }
        if end.is_some() {
            let line = std::mem::take(&mut self.pending);
            self.after_line(&line)?;
        }
        Ok(None)
    }

    fn after_line(&mut self, line: &[u8]) -> Result<()> {
        let is_blank = matches!(line, b"\r\n" | b"\n");
        // `httparse` takes a size without digits for 0, which would end the body there.
        let has_digit = line.first().is_some_and(u8::is_ascii_hexdigit);
        self.state = match (self.state, is_blank) {
            (State::ChunkEnd, true) => State::ChunkSize,
            (State::Trailers, true) => State::Done,
            (State::Trailers, false) => State::Trailers,
            (State::ChunkSize, _) if has_digit => match httparse::parse_chunk_size(line) {
                Ok(httparse::Status::Complete((_, 0))) => State::Trailers,
                Ok(httparse::Status::Complete((_, size))) => State::Chunk(size),
                _ => bail!("the answer's chunks are damaged"),
            },
            _ => bail!("the answer's chunks are damaged"),
        };
        Ok(())
    }

    /// `None` for an interim head, such as 103, which the real one follows.
    fn read_head(&mut self) -> Result<Option<Box<Head>>> {
        let text = std::mem::take(&mut self.pending);
        let (head, is_version_1_1) = parse_head(&text).context("the answer is not HTTP/1.1")?;
        if head.status.is_informational() && head.status != StatusCode::SWITCHING_PROTOCOLS {
            return Ok(None);
        }
        self.state = head.first_state()?;
        let stays = is_version_1_1 && !head.lists(CONNECTION, "close");
        self.keeps_alive = stays && !self.runs_to_close();
        Ok(Some(Box::new(head)))
    }
}

impl Head {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn lists(&self, name: HeaderName, word: &str) -> bool {
        let values = self.headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
        values.flat_map(|value| value.split(',')).any(|item| item.trim().eq_ignore_ascii_case(word))
    }

    /// RFC 9112, section 6.3.
    fn first_state(&self) -> Result<State> {
        if self.status == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(State::UntilClose);
        }
        if matches!(self.status, StatusCode::NO_CONTENT | StatusCode::NOT_MODIFIED) {
            return Ok(State::Done);
        }
        if self.headers.contains_key(TRANSFER_ENCODING) {
            let is_chunked = self.lists(TRANSFER_ENCODING, "chunked");
            return Ok(if is_chunked { State::ChunkSize } else { State::UntilClose });
        }
        let number = |value: &HeaderValue| {
            let digits = value.to_str().ok()?.trim();
            digits.parse::<u64>().ok().filter(|_| !digits.starts_with('+'))
        };
        let mut lengths = self.headers.get_all(CONTENT_LENGTH).into_iter().map(number);
        let Some(first) = lengths.next() else { return Ok(State::UntilClose) };
        let length = first.filter(|_| lengths.all(|other| other == first));
        Ok(match length.context("the answer's Content-Length is not one number")? {
            0 => State::Done,
            length => State::Sized(length),
        })
    }
}

fn parse_head(text: &[u8]) -> Option<(Head, bool)> {
    let mut fields = [httparse::EMPTY_HEADER; MAX_HEADERS];
    let mut parsed = httparse::Response::new(&mut fields);
    parsed.parse(text).ok().filter(httparse::Status::is_complete)?;
    let mut headers = HeaderMap::with_capacity(parsed.headers.len());
    for field in parsed.headers.iter() {
        headers.append(HeaderName::try_from(field.name).ok()?, field.value.try_into().ok()?);
    }
    let status = StatusCode::from_u16(parsed.code?).ok()?;
    Some((Head { status, headers }, parsed.version? == 1))
}

/// Up to `left` bytes, and the state that follows them.
fn take<'a>(
    bytes: &mut &'a [u8],
    left: u64,
    more: fn(u64) -> State,
    after: State,
) -> (&'a [u8], State) {
    let (data, rest) = bytes.split_at(left.min(bytes.len() as u64) as usize);
    *bytes = rest;
    (data, Some(left - data.len() as u64).filter(|left| *left > 0).map_or(after, more))
}

#[cfg(test)]
mod tests {
    use super::*;

    const OK: &str = "HTTP/1.1 200 OK\r\n";
    const CHUNKED: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";

    /// The status, the body, and whether it is whole and leaves the connection fit for use.
    type Read = (u16, String, bool, bool);

    fn read(reads: &[&[u8]]) -> Result<Read> {
        let (mut framer, mut status, mut body) = (Framer::default(), 0, Vec::new());
        for mut bytes in reads.iter().copied() {
            while let Some(part) = framer.next(&mut bytes)? {
                match part {
                    Part::Head(head) => status = head.status.as_u16(),
                    Part::Data(data) => body.extend_from_slice(data),
                }
            }
        }
        framer.close();
        Ok((status, String::from_utf8(body)?, framer.is_done(), framer.is_reusable()))
    }

    fn every_cut(bytes: &[u8]) -> impl Iterator<Item = Vec<&[u8]>> {
        let halves = (0..=bytes.len()).map(|at| vec![&bytes[..at], &bytes[at..]]);
        halves.chain([bytes.chunks(1).collect()])
    }

    #[test]
    fn a_response_reads_the_same_wherever_it_is_cut() {
        let cases = [
            (
                format!("{CHUNKED}2\r\na\n\r\nA;x=y\r\n0123456789\r\n0\r\nT: 1\r\n\r\n"),
                200,
                "a\n0123456789",
                true,
            ),
            (format!("HTTP/1.1 103 Hints\r\n\r\n{OK}content-length: 2\r\n\r\nab"), 200, "ab", true),
            (format!("{OK}Content-Length: 2\r\n\r\nabUNASKED"), 200, "ab", false),
            (format!("{OK}Connection: x, Close\r\nContent-Length: 0\r\n\r\n"), 200, "", false),
            (format!("{OK}\r\nto the close"), 200, "to the close", false),
            ("HTTP/1.0 404 No\nContent-Length: 1\n\na".to_owned(), 404, "a", false),
            ("HTTP/1.1 204 Empty\r\n\r\n".to_owned(), 204, "", true),
        ];
        for (response, status, body, is_reusable) in cases {
            for reads in every_cut(response.as_bytes()) {
                assert_eq!(read(&reads).unwrap(), (status, body.to_owned(), true, is_reusable));
            }
        }
    }

    #[test]
    fn a_response_cut_short_is_never_whole() {
        for whole in
            [format!("{CHUNKED}1\r\na\r\n0\r\n\r\n"), format!("{OK}Content-Length: 2\r\n\r\nab")]
        {
            for length in 0..whole.len() {
                assert!(!read(&[&whole.as_bytes()[..length]]).unwrap().2, "{length}");
            }
        }
    }

    #[test]
    fn a_damaged_response_is_refused() {
        let cases = [
            ("SSH-2.0\r\n\r\n".to_owned(), "not HTTP/1.1"),
            (format!("{OK}Content-Length: 1\r\nContent-Length: 2\r\n\r\n"), "not one number"),
            (format!("{OK}Content-Length: -1\r\n\r\n"), "not one number"),
            (format!("{OK}Content-Length: +1\r\n\r\n"), "not one number"),
            (format!("{CHUNKED}1\r\na\r\n;x\r\n\r\n"), "chunks are damaged"),
            (format!("{CHUNKED} \r\n\r\n"), "chunks are damaged"),
            (format!("{CHUNKED}1\r\nab\r\n"), "chunks are damaged"),
            (format!("{CHUNKED}\r\n"), "chunks are damaged"),
            (format!("{CHUNKED}1ffffffffffffffff\r\n"), "chunks are damaged"),
        ];
        for (response, reason) in cases {
            for reads in every_cut(response.as_bytes()) {
                assert!(read(&reads).unwrap_err().to_string().contains(reason), "{response}");
            }
        }
        let endless = read(&[OK.as_bytes(), &[b'a'; LARGEST_HEAD]]);
        assert!(endless.unwrap_err().to_string().contains("64 KiB of headers"));
    }
}
