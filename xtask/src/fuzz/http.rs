//! An HTTP response, read whole, in small reads, and by a plain reader that has all of it at once.

use super::read_sizes;
use crate::protocol::{Framer, Head, Part};

#[derive(Debug, Default, PartialEq)]
struct Reading {
    status: Option<u16>,
    body: Vec<u8>,
    /// Before the server hangs up.
    is_done: bool,
    is_reusable: bool,
    error: Option<String>,
}

pub fn check(response: &[u8]) {
    let (whole, head) = read(response, usize::MAX);
    for size in read_sizes(response) {
        assert_eq!(read(response, size).0, whole);
    }
    let Some((head, rest)) = head.filter(|_| whole.is_done) else { return };
    let (body, unasked) = plain_body(&head, rest).expect("a cut or damaged body passed for whole");
    assert_eq!(whole.body, body);
    assert!(unasked.is_empty() || !whole.is_reusable);
    let cut = &response[..response.len() - unasked.len() - 1];
    assert!(!read(cut, usize::MAX).0.is_done);
}

/// Also gives the head, with what followed it in its read.
fn read(response: &[u8], size: usize) -> (Reading, Option<(Head, &[u8])>) {
    let (mut framer, mut body, mut first) = (Framer::default(), Vec::new(), None);
    let outcome = response.chunks(size).try_for_each(|mut bytes| {
        while let Some(part) = framer.next(&mut bytes)? {
            match part {
                Part::Head(head) => assert!(first.replace((*head, bytes)).is_none()),
                Part::Data(data) => {
                    assert!(first.is_some() && !data.is_empty());
                    body.extend_from_slice(data);
                }
            }
        }
        anyhow::Ok(())
    });
    let reading = Reading {
        status: first.as_ref().map(|(head, _)| head.status.as_u16()),
        body,
        is_done: framer.is_done(),
        is_reusable: framer.is_reusable(),
        error: outcome.err().map(|error| error.to_string()),
    };
    (reading, first)
}

/// The body and what follows it, by RFC 9112. `None` if it has no end of its own.
fn plain_body<'a>(head: &Head, mut rest: &'a [u8]) -> Option<(Vec<u8>, &'a [u8])> {
    let mut body = Vec::new();
    if [204, 304].contains(&head.status.as_u16()) {
        return Some((body, rest));
    }
    if !head.headers.contains_key("transfer-encoding") {
        let length = number(head.text("content-length")?.as_bytes(), 10)?;
        return rest.split_at_checked(length).map(|(body, rest)| (body.to_vec(), rest));
    }
    loop {
        let size = line(&mut rest)?.split(|byte| *byte == b';').next()?;
        let size = number(size.trim_ascii_end(), 16)?;
        if size == 0 {
            while !line(&mut rest)?.is_empty() {}
            return Some((body, rest));
        }
        body.extend_from_slice(rest.split_off(..size)?);
        line(&mut rest).filter(|after| after.is_empty())?;
    }
}

fn line<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let end = memchr::memchr(b'\n', rest)?;
    let line = &rest.split_off(..=end)?[..end];
    Some(line.strip_suffix(b"\r").unwrap_or(line))
}

fn number(digits: &[u8], radix: u32) -> Option<usize> {
    let digits = str::from_utf8(digits).ok().filter(|digits| !digits.starts_with('+'))?;
    usize::from_str_radix(digits, radix).ok()
}
