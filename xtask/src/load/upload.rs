//! A request's body on its way out, of which only a little is in memory at a time.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use hyper::body::{Body, Frame, SizeHint};
use tokio::task::{JoinHandle, spawn_blocking};

use crate::workload::Piece;

const READ_SIZE: u64 = 1 << 20;

#[derive(Default)]
pub struct Upload {
    pieces: VecDeque<Piece>,
    /// On a thread of its own, so that a slow disk never delays the timing of other requests.
    reading: Option<JoinHandle<io::Result<Bytes>>>,
    left: u64,
}

impl Upload {
    pub fn new(pieces: Vec<Piece>) -> Self {
        Self { left: pieces.iter().map(Piece::size).sum(), pieces: pieces.into(), reading: None }
    }

    /// Starts on the next part of a spooled piece while the last is being sent.
    fn read_ahead(&mut self) {
        if self.reading.is_none()
            && let Some(piece @ Piece::Spooled(..)) = self.pieces.front_mut()
        {
            let part = piece.split_to(READ_SIZE);
            if piece.size() == 0 {
                self.pieces.pop_front();
            }
            self.reading = Some(spawn_blocking(move || part.read()));
        }
    }
}

impl Body for Upload {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        self.read_ahead();
        let bytes = match &mut self.reading {
            Some(reading) => ready!(Pin::new(reading).poll(context))??,
            None => match self.pieces.pop_front() {
                Some(held) => held.read()?,
                None => return Poll::Ready(None),
            },
        };
        self.reading = None;
        self.left -= bytes.len() as u64;
        self.read_ahead();
        Poll::Ready(Some(Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        self.left == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left)
    }
}
