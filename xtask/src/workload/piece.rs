//! A run of bytes that many requests can share, in memory or in a temporary file.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use bytes::Bytes;

/// Cloning one copies no content.
#[derive(Debug, Clone)]
pub enum Piece {
    Held(Bytes),
    Spooled(Arc<File>, Range<u64>),
}

impl Piece {
    pub fn size(&self) -> u64 {
        match self {
            Self::Held(bytes) => bytes.len() as u64,
            Self::Spooled(_, range) => range.end - range.start,
        }
    }

    /// Takes up to `most` bytes off the front.
    pub fn split_to(&mut self, most: u64) -> Self {
        let size = most.min(self.size());
        match self {
            Self::Held(bytes) => Self::Held(bytes.split_to(size as usize)),
            Self::Spooled(file, range) => {
                range.start += size;
                Self::Spooled(file.clone(), range.start - size..range.start)
            }
        }
    }

    /// May wait for the disk.
    pub fn read(&self) -> io::Result<Bytes> {
        match self {
            Self::Held(bytes) => Ok(bytes.clone()),
            Self::Spooled(file, range) => {
                let mut bytes = vec![0; self.size() as usize];
                file.read_exact_at(&mut bytes, range.start)?;
                Ok(bytes.into())
            }
        }
    }
}

impl<T: Into<Bytes>> From<T> for Piece {
    fn from(bytes: T) -> Self {
        Self::Held(bytes.into())
    }
}
