//! Errors that point at a place in a TOML file.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use anyhow::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, Deserializer, ValueDeserializer};

use super::unknown;
use crate::{files, secrets};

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
        let located = |error: toml::de::Error| {
            self.error_at(error.span().unwrap_or_default(), reword(error.message()))
        };
        let table = DeTable::parse(self.text).map_err(located)?;
        let format = table.get_ref().get("format").cloned().map(ValueDeserializer::from);
        if let Some(Ok(format)) = format.map(u32::deserialize) {
            files::check_format(format, self.path)?;
        }
        T::deserialize(Deserializer::from(table)).map_err(located)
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
        let (head, tail) = (
            before.rsplit('\n').next().unwrap_or_default(),
            after.lines().next().unwrap_or_default(),
        );
        let (number, column) = (before.matches('\n').count() + 1, head.chars().count() + 1);
        let (line, message) = ([head, tail].concat(), message.to_string());
        secrets::learn_settings(&line);
        let key = key_before(head)
            .filter(|key| !message.contains(key))
            .map(|key| format!("the key is `{key}`"));
        let hints: String =
            key.into_iter().chain(odd_space(&line)).map(|hint| format!(" ({hint})")).collect();
        // Hidden first, since the quotation is cut to fit a terminal.
        let [head, marked, line] =
            [head, &line[..line.floor_char_boundary(head.len() + span.len())], &line]
                .map(secrets::redact);
        let mark = line.floor_char_boundary(head.len())
            ..line.floor_char_boundary(marked.len().max(head.len()));
        let snippet = Snippet::source(&line)
            .line_start(number)
            .annotation(AnnotationKind::Primary.span(mark));
        let quoted = Renderer::plain().render(&[Group::with_level(Level::ERROR).element(snippet)]);
        let shown =
            format!("{}:{number}:{column}: {message}{hints}\n{quoted}", self.path.display());
        Located { offset: span.start, message, shown }.into()
    }
}

impl Display for Located {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.shown)
    }
}

impl std::error::Error for Located {}

/// Text from a web page or an input method may have spaces that only look like plain ones.
pub(super) fn odd_space(line: &str) -> Option<String> {
    let space = line.chars().find(|each| each.is_whitespace() && !each.is_ascii())?;
    Some(format!("this line has the special space U+{:04X}; type a plain one", u32::from(space)))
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
        _ if message.starts_with("invalid type: string")
            && message.ends_with("expected a sequence") =>
        {
            r#"this must be a list; in a command each word is an entry, as in ["server", "--port", "{port}"]"#
                .to_owned()
        }
        _ if message.starts_with("recursion limit") || message.starts_with("cannot recurse") => {
            "this is nested over 80 levels deep, the limit; flatten it".to_owned()
        }
        _ => match message.rsplit_once(", expected ") {
            Some((found, "u16" | "u32" | "u64")) => format!("{found}, expected a whole number"),
            Some((found, "f64")) => format!("{found}, expected a number"),
            _ => message.to_owned(),
        },
    }
}

/// The last `key =` in the start of a line.
fn key_before(head: &str) -> Option<&str> {
    let key = head.rsplit_once('=')?.0.trim_end().rsplit([' ', '{', ',']).next()?;
    Some(key).filter(|key| {
        key.len() < 60 && key.starts_with(char::is_alphabetic) && !key.contains(['"', '\''])
    })
}
