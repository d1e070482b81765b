//! What a case asks of an image or video backend: the size, and the pictures that go in.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use imagesize::ImageType;

use crate::files::{self, Kind};
use crate::record::Identity;

pub const DEFAULT_SIZE: Size = Size { width: 512, height: 512 };
const LONGEST_SIDE: u32 = 8192;

#[derive(Debug, Clone, PartialEq)]
pub struct Visual {
    pub size: Size,
    pub inputs: Inputs,
    /// The same for every request. Empty until `load` has run.
    pub pictures: Vec<Picture>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Inputs {
    Generated(u8),
    Files(Vec<PathBuf>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Picture {
    /// `png`, `jpeg` or `webp`.
    pub format: &'static str,
    pub bytes: Bytes,
}

impl Visual {
    /// Reads or draws the input pictures. Paths are relative to `root`.
    pub fn load(&mut self, root: &Path) -> Result<()> {
        self.pictures = match &self.inputs {
            Inputs::Generated(count) => (0..*count).map(|n| draw(self.size, n)).collect(),
            Inputs::Files(paths) => {
                paths.iter().map(|path| read(&files::near(&root.join(path)))).collect::<Result<_>>()
            }
        }?;
        Ok(())
    }

    pub fn identity(&self) -> Identity {
        let digest = |picture: &Picture| files::content_id(&picture.bytes);
        let inputs = match self.inputs {
            Inputs::Generated(0) => None,
            Inputs::Generated(count) => Some(format!("{count} generated")),
            Inputs::Files(_) => Some(Vec::from_iter(self.pictures.iter().map(digest)).join(", ")),
        };
        let settings = [("size", Some(self.size.to_string())), ("input_images", inputs)];
        settings.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
    }
}

fn read(path: &Path) -> Result<Picture> {
    let shown = path.display();
    let bytes = files::bytes(path, Kind::Picture).context("`input_images`")?;
    let format = match imagesize::image_type(&bytes) {
        Ok(ImageType::Png) => "png",
        Ok(ImageType::Jpeg) => "jpeg",
        Ok(ImageType::Webp) => "webp",
        _ => bail!("`input_images`: {shown} is not a picture; give a PNG, JPEG or WebP file"),
    };
    Ok(Picture { format, bytes: bytes.into() })
}

/// Bands of colour, different for each `number`. What a picture shows does not change the work.
fn draw(size: Size, number: u8) -> Result<Picture> {
    let row = |band: u32| -> Vec<u8> {
        let pixel = |x: u32| [(x * 255 / size.width) as u8, band as u8 * 32, number * 16];
        (0..size.width).flat_map(pixel).collect()
    };
    let bands: Vec<Vec<u8>> = (0..8).map(row).collect();
    let rows = (0..size.height).map(|y| bands[(y * 8 / size.height) as usize].as_slice());
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, size.width, size.height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fastest);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&Vec::from_iter(rows).concat())?;
    writer.finish()?;
    Ok(Picture { format: "png", bytes: bytes.into() })
}

impl std::str::FromStr for Size {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let side = |side: &str| side.parse().ok().filter(|side| (1..=LONGEST_SIDE).contains(side));
        let sides = text.split_once('x').and_then(|(width, height)| side(width).zip(side(height)));
        let (width, height) = sides.with_context(|| {
            format!("`{text}` is not a size; write it like \"{DEFAULT_SIZE}\", up to {LONGEST_SIDE} a side")
        })?;
        Ok(Self { width, height })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}
