//! A toy tokenizer: a word is one token with the spaces before it, and a long word is two.

use std::collections::HashMap;

const LONGEST_SINGLE_TOKEN: usize = 7;
const REPLY: [&str; 9] =
    [" no", " model", " wrote", " this", " text", " it", " is", " made", " up"];

pub fn count(text: &str) -> usize {
    pieces(text).len()
}

/// The text of a reply's token. Each is one short word, so it tokenizes back to one token.
pub fn reply_token(index: usize) -> &'static str {
    REPLY[index % REPLY.len()]
}

/// Gives ids to pieces of text as it first sees them.
#[derive(Default)]
pub struct Vocabulary {
    ids: HashMap<String, usize>,
    pieces: Vec<String>,
}

impl Vocabulary {
    pub fn encode(&mut self, text: &str) -> Vec<usize> {
        let id = |piece: &str| {
            *self.ids.entry(piece.to_owned()).or_insert_with(|| {
                self.pieces.push(piece.to_owned());
                self.pieces.len() - 1
            })
        };
        pieces(text).into_iter().map(id).collect()
    }

    /// An id not yet given out reads as some word, as any id does in a real vocabulary.
    pub fn decode(&self, ids: &[usize]) -> String {
        let piece = |&id: &usize| self.pieces.get(id).map_or(reply_token(id), String::as_str);
        ids.iter().map(piece).collect()
    }
}

fn pieces(mut text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    while !text.is_empty() {
        let start = text.len() - text.trim_start().len();
        let word = text[start..].split(char::is_whitespace).next().unwrap_or_default();
        let (piece, rest) = text.split_at(start + word.len());
        match word.char_indices().nth(LONGEST_SINGLE_TOKEN) {
            Some((cut, _)) => pieces.extend([&piece[..start + cut], &piece[start + cut..]]),
            None => pieces.push(piece),
        }
        text = rest;
    }
    pieces
}
