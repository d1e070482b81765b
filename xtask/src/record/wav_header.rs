//! WAV headers. A stream's header arrives in pieces and declares no true size, which the WAV
//! crates do not allow for.

use std::io::Read;
use std::ops::{Range, RangeInclusive};

use anyhow::{Context, Result, bail, ensure};

const LARGEST_HEADER: usize = 1 << 20;
/// A header is read anew as each part of it arrives, so that must stay quick.
const MAX_CHUNKS: usize = 64;
/// Sizes outside this are what streams write when they do not know yet.
const TRUE_SIZES: Range<usize> = 1..500_000_000;
/// Those that can be resampled.
const RATES: RangeInclusive<u32> = 4_000..=384_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Integer { bytes: usize },
    Float,
}

#[derive(Debug, Clone, Copy)]
pub struct Header {
    pub sample_rate: u32,
    pub channels: u16,
    pub encoding: Encoding,
    /// Where the samples start.
    pub length: usize,
    /// How many bytes of samples follow, unless the size is a placeholder.
    pub declared: Option<usize>,
    /// How many bytes of the file follow those: padding and tags.
    pub trailer: usize,
}

impl Encoding {
    pub fn bytes(self) -> usize {
        match self {
            Self::Integer { bytes } => bytes,
            Self::Float => 4,
        }
    }
}

impl Header {
    pub fn frame_bytes(self) -> usize {
        self.encoding.bytes() * usize::from(self.channels)
    }

    /// How much of a whole file is samples.
    pub fn sound_bytes(self, file_bytes: usize) -> usize {
        self.declared.unwrap_or(usize::MAX).min(file_bytes.saturating_sub(self.length))
    }
}

/// Of a whole file whose sound can be resampled. Reads little more than the header.
pub fn of_file(mut file: impl Read) -> Result<Header> {
    let mut head = Vec::new();
    loop {
        let count = file.by_ref().take(4096).read_to_end(&mut head)?;
        ensure!(head.starts_with(b"RIFF"), "it is not a WAV file");
        ensure!(count > 0, "a WAV header is cut short");
        if let Some(header) = header(&head)? {
            let rate = header.sample_rate;
            ensure!(header.channels > 0, "a WAV header is damaged");
            ensure!(RATES.contains(&rate), "audio at {rate} Hz cannot be resampled");
            return Ok(header);
        }
    }
}

/// `None` while the header is incomplete.
pub fn header(bytes: &[u8]) -> Result<Option<Header>> {
    let mut format = None;
    let mut at = 12;
    for _ in 0..MAX_CHUNKS {
        let Some((name, size)) = chunk_head(bytes, at) else { return Ok(None) };
        at += 8;
        match &name {
            b"data" => {
                let format: Header = format.context("a WAV header has no format")?;
                let declared = Some(size).filter(|size| TRUE_SIZES.contains(size));
                let whole = chunk_head(bytes, 0).map(|(_, whole)| whole);
                let sizes = whole.filter(|whole| TRUE_SIZES.contains(whole)).zip(declared);
                let trailer =
                    sizes.map_or(0, |(whole, size)| (8 + whole).saturating_sub(at + size));
                return Ok(Some(Header { length: at, declared, trailer, ..format }));
            }
            b"fmt " => format = bytes.get(at..at + size).map(read_format).transpose()?,
            _ => {}
        }
        at += size + size % 2;
        ensure!(at < LARGEST_HEADER, "a WAV header is damaged");
    }
    bail!("a WAV header is damaged")
}

/// Where the next file in a stream starts, or may: the bytes can end inside its first twelve.
pub fn next_start(bytes: &[u8]) -> Option<usize> {
    let could_start = |at: &usize| {
        let (rest, matches) = (&bytes[*at..], |(a, b): (&u8, &u8)| a == b);
        rest.iter().zip(b"RIFF").chain(rest.iter().skip(8).zip(b"WAVE")).all(matches)
    };
    let at_the_end = bytes.len().saturating_sub(3)..bytes.len();
    memchr::memmem::find_iter(bytes, b"RIFF").chain(at_the_end).find(could_start)
}

/// The name and the size of the chunk that starts at `at`.
fn chunk_head(bytes: &[u8], at: usize) -> Option<([u8; 4], usize)> {
    let [a, b, c, d, size @ ..] = *bytes.get(at..)?.first_chunk::<8>()?;
    Some(([a, b, c, d], u32::from_le_bytes(size) as usize))
}

fn read_format(chunk: &[u8]) -> Result<Header> {
    const EXTENSIBLE: u16 = 0xFFFE;
    ensure!(chunk.len() >= 16, "a WAV header is damaged");
    let word = |at: usize| u16::from_le_bytes([chunk[at], chunk[at + 1]]);
    let tag = if word(0) == EXTENSIBLE && chunk.len() >= 26 { word(24) } else { word(0) };
    let encoding = match (tag, word(14)) {
        (1, bits @ (16 | 24 | 32)) => Encoding::Integer { bytes: usize::from(bits / 8) },
        (3, 32) => Encoding::Float,
        (tag, bits) => bail!("cannot read WAV format {tag} with {bits} bits a sample"),
    };
    let sample_rate = u32::from(word(4)) | u32::from(word(6)) << 16;
    Ok(Header { sample_rate, channels: word(2), encoding, length: 0, declared: None, trailer: 0 })
}
