//! A request's body, ready to be sent.

use crate::workload::Piece;

#[derive(Debug, Clone)]
pub struct Body {
    pub content_type: String,
    /// Sent one after another. Media is a piece of its own, shared by the requests that carry it.
    pub pieces: Vec<Piece>,
}

impl Body {
    pub fn new(content_type: &str, content: impl Into<Piece>) -> Self {
        Self { content_type: content_type.to_owned(), pieces: vec![content.into()] }
    }
}
