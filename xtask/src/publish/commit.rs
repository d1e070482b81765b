//! A commit's hash, checked before it enters a URL.

use std::fmt;

use anyhow::{Result, ensure};

use crate::console::one_line;

/// A commit's hash in lower case, perhaps abbreviated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit(String);

impl Commit {
    pub fn parse(text: &str) -> Result<Self> {
        let is_hash = (4..=64).contains(&text.len()) && text.chars().all(|c| c.is_ascii_hexdigit());
        let fix = "give the one that `git rev-parse` prints";
        ensure!(is_hash, "`{}` is not a commit hash; {fix}", one_line(text));
        Ok(Self(text.to_ascii_lowercase()))
    }

    /// Whether both are known and name one commit.
    pub fn same(one: &Option<Self>, other: &Option<Self>) -> bool {
        let (Some(Self(one)), Some(Self(other))) = (one, other) else { return false };
        one.starts_with(other) || other.starts_with(one)
    }

    pub fn short(&self) -> &str {
        self.0.get(..7).unwrap_or(&self.0)
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
