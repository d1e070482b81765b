//! Media as requests carry it: each file encoded once, and most of it kept on disk.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::BASE64_STANDARD;
use base64::write::EncoderWriter;
use serde_json::Value;

use super::Piece;
use crate::config::{Backend, Location, Media, Modality, Takes};

/// Of one phase's media, this much stays in memory.
const HELD_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone)]
pub struct Attachment {
    pub modality: Modality,
    /// A file for a form, if it has a `media_type`; else a URL, as the inside of a JSON string.
    pub content: Piece,
    pub media_type: Option<String>,
}

#[derive(Default)]
pub struct Encoder {
    /// A form and a session take files as they are, where JSON takes data URLs.
    for_form: bool,
    known: BTreeMap<Media, Attachment>,
    held: u64,
    /// It has no name, so it is gone however the gate ends.
    spool: Option<Arc<File>>,
}

impl Encoder {
    pub fn new(backend: Backend) -> Self {
        Self {
            for_form: backend.is_visual() || backend.takes() == Takes::Speech,
            ..Self::default()
        }
    }

    pub fn media(&mut self, media: &Media) -> Result<Attachment> {
        if let Some(known) = self.known.get(media) {
            return Ok(known.clone());
        }
        let modality = media.modality;
        let attachment = match &media.location {
            Location::Url(url) => {
                let quoted = Value::from(url.as_str()).to_string();
                let url = if self.for_form { url } else { &quoted[1..quoted.len() - 1] };
                Attachment { modality, content: url.to_owned().into(), media_type: None }
            }
            Location::File(path) => {
                let cannot = || format!("cannot read {}", path.display());
                let file = File::open(path).with_context(cannot)?;
                let size = file.metadata().with_context(cannot)?.len();
                self.content(modality, &media_type(modality, path)?, file, size)?
            }
        };
        self.known.insert(media.clone(), attachment.clone());
        Ok(attachment)
    }

    pub fn content(
        &mut self,
        modality: Modality,
        media_type: &str,
        content: impl Read,
        size: u64,
    ) -> Result<Attachment> {
        let url_type = (!self.for_form).then_some(media_type);
        let encoded_size = size.div_ceil(3) * 4;
        let content = if self.held + encoded_size <= HELD_BYTES {
            self.held += encoded_size;
            let mut bytes = Vec::with_capacity(encoded_size as usize + 64);
            write(&mut bytes, url_type, content)?;
            bytes.into()
        } else {
            self.spooled(url_type, content).with_context(|| {
                let folder = std::env::temp_dir();
                format!(
                    "cannot keep media in {}; set TMPDIR to a folder with room",
                    folder.display()
                )
            })?
        };
        Ok(Attachment {
            modality,
            content,
            media_type: self.for_form.then(|| media_type.to_owned()),
        })
    }

    fn spooled(&mut self, url_type: Option<&str>, content: impl Read) -> io::Result<Piece> {
        let spool = match &self.spool {
            Some(spool) => spool,
            None => self.spool.insert(Arc::new(tempfile::tempfile()?)),
        };
        let mut writer = BufWriter::with_capacity(1 << 20, &**spool);
        let start = writer.stream_position()?;
        write(&mut writer, url_type, content)?;
        Ok(Piece::Spooled(spool.clone(), start..writer.stream_position()?))
    }
}

/// As a data URL of the type given, or else unchanged.
fn write(out: &mut impl Write, url_type: Option<&str>, mut content: impl Read) -> io::Result<()> {
    let Some(media_type) = url_type else { return io::copy(&mut content, out).map(drop) };
    write!(out, "data:{media_type};base64,")?;
    let mut encoder = EncoderWriter::new(out, &BASE64_STANDARD);
    io::copy(&mut content, &mut encoder)?;
    encoder.finish().map(drop)
}

pub fn media_type(modality: Modality, path: &Path) -> Result<String> {
    let extension = path.extension().and_then(|extension| extension.to_str());
    let plain = |text: &&str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric());
    let extension = extension.filter(plain).map(str::to_lowercase).with_context(|| {
        format!("{} does not tell its format; give it an extension", path.display())
    })?;
    let subtype = match extension.as_str() {
        "jpg" => "jpeg",
        "tif" => "tiff",
        "mp3" => "mpeg",
        "m4a" => "mp4",
        "mov" => "quicktime",
        "mkv" => "x-matroska",
        "avi" => "x-msvideo",
        same => same,
    };
    Ok(format!("{}/{subtype}", modality.name()))
}
