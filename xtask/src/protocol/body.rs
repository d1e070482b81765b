//! A request's body, ready to be sent.

use anyhow::Result;

use crate::workload::Piece;

#[derive(Debug, Clone)]
pub struct Body {
    pub content_type: String,
    /// Sent one after another. Media is a piece of its own, shared by the requests that carry it.
    pub pieces: Vec<Piece>,
}

impl Body {
    /// Whole, for a WebSocket message.
    pub fn text(&self) -> Result<String> {
        let pieces = self.pieces.iter().map(Piece::read).collect::<Result<Vec<_>, _>>()?;
        Ok(String::from_utf8(pieces.concat())?)
    }

    pub fn new(content_type: &str, content: impl Into<Piece>) -> Self {
        Self { content_type: content_type.to_owned(), pieces: vec![content.into()] }
    }
}
