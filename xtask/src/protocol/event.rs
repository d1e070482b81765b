//! Reading an event's JSON without copying it, and quoting what could not be read.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::LazyLock;

use anyhow::{Context, Result, anyhow};
use base64::Engine;
use base64::engine::Simd;
use base64::engine::general_purpose::PAD;
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::secrets;

const LONGEST_MESSAGE: usize = 300;

/// A string that is copied only if it holds escapes. Inside an `Option`, a bare `Cow` always is.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// A list's first item, read without allocating the list.
pub struct First<T>(pub Option<T>);

impl<'a, T: Deserialize<'a>> Deserialize<'a> for First<T> {
    fn deserialize<D: Deserializer<'a>>(list: D) -> Result<Self, D::Error> {
        list.deserialize_seq(FirstOf(PhantomData))
    }
}

struct FirstOf<T>(PhantomData<T>);

impl<'a, T: Deserialize<'a>> Visitor<'a> for FirstOf<T> {
    type Value = First<T>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut items: A) -> Result<First<T>, A::Error> {
        let first = items.next_element()?;
        while first.is_some() && items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(First(first))
    }
}

/// An event that is not the JSON expected, with its beginning.
#[derive(Debug)]
pub struct Unreadable(String);

impl std::fmt::Display for Unreadable {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "unreadable event: {}", self.0)
    }
}

pub fn parse_event<'a, T: Deserialize<'a>>(data: &'a [u8]) -> Result<T> {
    // Checking the whole event at once is quicker than checking each of its strings.
    let event = str::from_utf8(data).ok().and_then(|text| serde_json::from_str(text).ok());
    event.ok_or_else(|| anyhow!(Unreadable(excerpt(data))))
}

pub static BASE64: LazyLock<Simd> = LazyLock::new(|| Simd::standard(PAD));

pub fn decode_base64(text: &str) -> Result<Vec<u8>> {
    BASE64.decode(text).ok().context("the audio is not base64")
}

/// The server's own words, from any of the usual error shapes.
pub fn error_message(body: &[u8]) -> String {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let places = [&json["error"]["message"], &json["error"], &json["message"], &json["detail"]];
    excerpt(places.into_iter().find_map(Value::as_str).map_or(body, str::as_bytes))
}

fn excerpt(bytes: &[u8]) -> String {
    let text = secrets::redact(&String::from_utf8_lossy(bytes));
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match text.char_indices().nth(LONGEST_MESSAGE) {
        Some((end, _)) => {
            format!("{} …", text[..end].rsplit_once(' ').map_or(&text[..end], |cut| cut.0))
        }
        None => text,
    }
}
