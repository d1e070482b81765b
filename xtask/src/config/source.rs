//! Errors that point at a place in a TOML file.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use anyhow::{Error, Result};
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::nearest;
use crate::record::file::Stamp;

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

/// A fault in a file, with its parts kept for a caller whose user never saw that file.
#[derive(Debug)]
pub struct Located {
    pub offset: usize,
    pub message: String,
    shown: String,
}

impl Source<'_> {
    /// Parses the file, once its `format` is known to be one that this version reads.
    pub fn parse<T: DeserializeOwned>(self) -> Result<T> {
        if let Ok(stamp) = toml::from_str::<Stamp>(self.text) {
            stamp.check(self.path)?;
        }
        toml::from_str(self.text).map_err(|error| {
            self.error_at(error.span().unwrap_or_default(), reword(error.message()))
        })
    }

    pub fn error<T>(self, at: &Spanned<T>, message: impl Display) -> Error {
        self.error_at(at.span(), message)
    }

    /// Converts a value, and points at it if that fails.
    pub fn read<T, U>(self, at: &Spanned<T>, convert: impl FnOnce(&T) -> Result<U>) -> Result<U> {
        convert(at.get_ref()).map_err(|error| self.error(at, format!("{error:#}")))
    }

    fn error_at(self, span: Range<usize>, message: impl Display) -> Error {
        let (before, after) = self.text.split_at(self.text.floor_char_boundary(span.start));
        let number = before.matches('\n').count() + 1;
        let head = before.rsplit('\n').next().unwrap_or_default();
        let tail = after.lines().next().unwrap_or_default();
        let column = head.chars().count();
        let marks = "^".repeat(span.len().min(tail.chars().count()).max(1));
        let shown = format!(
            "{}:{number}:{}: {message}\n{number:>5} | {head}{tail}\n      | {:column$}{marks}",
            self.path.display(),
            column + 1,
            "",
        );
        Located { offset: span.start, message: message.to_string(), shown }.into()
    }
}

impl Display for Located {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.shown)
    }
}

impl std::error::Error for Located {}

/// "unknown KIND `x`; did you mean `y`?"
pub fn unknown<'a>(kind: &str, spelt: &str, valid: impl IntoIterator<Item = &'a str>) -> String {
    match nearest(spelt, valid) {
        Some(name) => format!("unknown {kind} `{spelt}`; did you mean `{name}`?"),
        None => format!("unknown {kind} `{spelt}`; there is none"),
    }
}

/// Serde lists every valid name after an unknown one; a person wants the nearest.
fn reword(message: &str) -> String {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match quoted.split_first() {
        Some((spelt, valid)) if message.starts_with("unknown field") => {
            unknown("key", spelt, valid.iter().copied())
        }
        Some((spelt, valid)) if message.starts_with("unknown variant") => {
            format!(
                "{} Valid: {}",
                unknown("value", spelt, valid.iter().copied()),
                valid.join(", ")
            )
        }
        Some((key, _)) if message.starts_with("missing field") => format!("add the key `{key}`"),
        _ => message.replace("u32", "a whole number").replace("f64", "a number"),
    }
}
