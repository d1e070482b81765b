//! A request on its way out, of which only a little is in memory at a time.

use std::io;

use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::task::spawn_blocking;

use crate::workload::Piece;

/// Pieces up to this size are copied together, so that most requests are one write.
const SMALL: u64 = 64 << 10;
const READ_SIZE: u64 = 1 << 20;

pub struct Request {
    /// The request line and the headers, with the blank line after them.
    pub head: Vec<u8>,
    pub pieces: Vec<Piece>,
}

pub async fn write(stream: &mut (impl AsyncWrite + Unpin), request: Request) -> io::Result<()> {
    let mut gathered = request.head;
    for piece in request.pieces {
        if let Piece::Held(bytes) = &piece
            && piece.size() <= SMALL
        {
            gathered.extend_from_slice(bytes);
            continue;
        }
        stream.write_all(&std::mem::take(&mut gathered)).await?;
        match piece {
            Piece::Held(bytes) => stream.write_all(&bytes).await?,
            spooled => write_spooled(stream, spooled).await?,
        }
    }
    stream.write_all(&gathered).await?;
    stream.flush().await
}

/// Each part is read on another thread while the last is sent, so a slow disk delays no other request.
async fn write_spooled(stream: &mut (impl AsyncWrite + Unpin), mut piece: Piece) -> io::Result<()> {
    let mut read_ahead = || {
        let part = (piece.size() > 0).then(|| piece.split_to(READ_SIZE))?;
        Some(spawn_blocking(move || part.read()))
    };
    let mut next = read_ahead();
    while let Some(reading) = next {
        let bytes = reading.await??;
        next = read_ahead();
        stream.write_all(&bytes).await?;
    }
    Ok(())
}
