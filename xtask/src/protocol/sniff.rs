//! What bytes are, whatever their label. Anything that is counted as 16-bit samples and is not
//! would give a wrong duration and no error.

/// Enough for two frames of any MP3 or AAC stream.
const SAMPLE_BYTES: usize = 4096;

const OPENINGS: [(&[u8], Opening); 3] =
    [(b"RIFF", Opening::Wav), (b"data:", Opening::Events), (b"event:", Opening::Events)];
/// Where a format's mark is, the mark, and its name.
const MARKS: [(usize, &[u8], &str); 12] = [
    (0, b"fLaC", "FLAC"),
    (0, b"OggS", "Ogg"),
    (0, b"ID3\x02", "MP3"),
    (0, b"ID3\x03", "MP3"),
    (0, b"ID3\x04", "MP3"),
    (0, b"\x1a\x45\xdf\xa3", "WebM"),
    (4, b"ftyp", "MP4"),
    (8, b"AIF", "AIFF"),
    (8, b"WAVE", "a kind of WAV that cannot be read"),
    (0, b".snd", "AU"),
    (0, b"caff", "CAF"),
    (0, b"#!AMR", "AMR"),
];
/// Parts of content types whose bytes may have no mark of their own.
const OTHER_LABELS: [&str; 12] = [
    "text/plain",
    "mpeg",
    "mp3",
    "aac",
    "opus",
    "basic",
    "pcma",
    "pcmu",
    "law",
    "/l8",
    "/l24",
    "f32",
];
const MP3_KILOBITS: [[usize; 15]; 2] = [
    [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160],
    [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320],
];

#[derive(Clone, Copy)]
pub enum Opening {
    Wav,
    Events,
    Other,
    TooShort,
}

pub fn opening(bytes: &[u8]) -> Opening {
    match OPENINGS.iter().find(|(mark, _)| bytes.starts_with(mark) || mark.starts_with(bytes)) {
        Some((mark, kind)) if bytes.len() >= mark.len() => *kind,
        Some(_) => Opening::TooShort,
        None => Opening::Other,
    }
}

pub fn denies_pcm(content_type: &str) -> bool {
    OTHER_LABELS.iter().any(|label| content_type.contains(label))
}

/// Tells what a stream without a WAV header is, from its first bytes after any silence.
#[derive(Default)]
pub struct Sniffer {
    start: Vec<u8>,
    /// Once enough has come. The bytes are then let go, since hundreds of streams hold them.
    settled: Option<Option<&'static str>>,
}

impl Sniffer {
    pub fn take(&mut self, mut bytes: &[u8]) {
        while self.settled.is_none() && !bytes.is_empty() {
            let (part, rest) = bytes.split_at(bytes.len().min(SAMPLE_BYTES - self.start.len()));
            bytes = rest;
            self.start.reserve_exact(SAMPLE_BYTES - self.start.len());
            self.start.extend_from_slice(part);
            // Zeros go four at a time, so that floats stay whole.
            let zeros = self.start.iter().take_while(|byte| **byte == 0).count();
            self.start.drain(..zeros - zeros % 4);
            if self.start.len() == SAMPLE_BYTES {
                self.settled = Some(other_format(&std::mem::take(&mut self.start)));
            }
        }
    }

    /// `None` for raw samples.
    pub fn other_format(&self) -> Option<&'static str> {
        self.settled.unwrap_or_else(|| other_format(&self.start))
    }
}

fn other_format(start: &[u8]) -> Option<&'static str> {
    let has = |at: usize, mark| start.get(at..).is_some_and(|rest| rest.starts_with(mark));
    let marked = MARKS.iter().find(|(at, mark, _)| has(*at, mark)).map(|(.., name)| *name);
    let guesses = [
        (is_framed(start, mp3_frame), "MP3"),
        (is_framed(start, aac_frame), "AAC"),
        (is_text(start), "text"),
        (is_floats(start), "32-bit floats"),
    ];
    marked.or(guesses.into_iter().find(|(fits, _)| *fits).map(|(_, name)| name))
}

/// Samples can look like one frame's header, but not also like the next, where that says it is.
fn is_framed(bytes: &[u8], length: fn(&[u8]) -> Option<usize>) -> bool {
    let second = length(bytes).and_then(|first| bytes.get(first..));
    second.is_some_and(|second| second.get(..2) == bytes.get(..2) && length(second).is_some())
        && bytes[..2] != bytes[2..4]
}

fn mp3_frame(bytes: &[u8]) -> Option<usize> {
    let &[0xff, kind, rates, ..] = bytes else { return None };
    // Layer III of MPEG 1, 2 and 2.5, with or without a checksum.
    let halvings = [0xfb, 0xf3, 0xe3].iter().position(|known| *known == kind | 1)?;
    let kilobits = MP3_KILOBITS[usize::from(halvings == 0)].get(usize::from(rates >> 4))?;
    let rate = [44_100, 48_000, 32_000].get(usize::from(rates >> 2 & 3))? >> halvings;
    let length = if halvings == 0 { 144_000 } else { 72_000 } * kilobits / rate;
    (length > 0).then_some(length + usize::from(rates >> 1 & 1))
}

fn aac_frame(bytes: &[u8]) -> Option<usize> {
    let &[0xff, 0xf0 | 0xf1 | 0xf8 | 0xf9, _, a, b, c, ..] = bytes else { return None };
    Some(usize::from(a & 3) << 11 | usize::from(b) << 3 | usize::from(c >> 5)).filter(|n| *n > 7)
}

fn is_text(bytes: &[u8]) -> bool {
    let is_printable = |byte: &u8| byte.is_ascii_graphic() || byte.is_ascii_whitespace();
    bytes.iter().all(is_printable) && std::collections::BTreeSet::from_iter(bytes).len() >= 8
}

/// Read as floats, 16-bit samples are huge or vanishing, unless they all stay in two narrow bands.
fn is_floats(bytes: &[u8]) -> bool {
    let levels = || bytes.as_chunks().0.iter().map(|four| f32::from_le_bytes(*four));
    let count = |test: fn(f32) -> bool| levels().filter(|level| test(*level)).count();
    levels().all(|level| level.abs() <= 2.0)
        && count(|level| level > 1e-9).min(count(|level| level < -1e-9)) >= 8
        && 10 * count(|level| level != 0.0 && level.abs() <= 1e-9) < levels().count()
        && bytes.as_chunks::<4>().0.iter().any(|four| four[1] & 0x7f < 0x20)
}
