//! What a case asks of an image or video backend: the size, and the pictures that go in.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use imagesize::ImageType;
use serde_json::Value;

use super::case::refuse;
use super::command::json_object;
use super::schema::{Axis, CaseKeys};
use super::source::Source;
use super::{Backend, Takes};
use crate::record::input::{self, Kind};
use crate::record::{Identity, file};

const DEFAULT_SIZE: Size = Size { width: 512, height: 512 };
const LONGEST_SIDE: u32 = 8192;
const MOST_INPUTS: i64 = 16;

#[derive(Debug, Clone, PartialEq)]
pub struct Visual {
    pub size: Size,
    inputs: Inputs,
    /// The same for every request. Empty until `load` has run.
    pub pictures: Vec<Picture>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub width: u32,
    pub height: u32,
}

#[derive(Debug, Clone, PartialEq)]
enum Inputs {
    Generated(u8),
    Files(Vec<PathBuf>),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Picture {
    /// `png`, `jpeg` or `webp`.
    pub format: &'static str,
    pub bytes: Bytes,
}

/// One value for each size, and none for a backend that draws nothing.
pub(super) fn axis(source: Source, case: &CaseKeys) -> Result<Vec<Visual>> {
    if !case.backend.is_visual() {
        const WHY: &str = "belongs to the image and video backends";
        refuse(source, &case.size, "size", WHY)?;
        refuse(source, &case.input_images, "input_images", WHY)?;
        return Ok(Vec::new());
    }
    refuse(source, &case.sample_rate, "sample_rate", "belongs to audio")?;
    refuse(source, &case.channels, "channels", "belongs to audio")?;
    let inputs = match &case.input_images {
        Some(key) => source.read(key, |value| inputs(case.backend, value))?,
        None => Inputs::Generated(u8::from(case.backend.takes() == Takes::Images)),
    };
    let visual = |size| Visual { size, inputs: inputs.clone(), pictures: Vec::new() };
    Ok(sizes(source, case)?.into_iter().map(visual).collect())
}

fn sizes(source: Source, case: &CaseKeys) -> Result<Vec<Size>> {
    let in_body = case.extra_body.as_ref().map(|body| source.read(body, size_in_body));
    if let Some(size) = in_body.transpose()?.flatten() {
        refuse(source, &case.size, "size", "is also set in `extra_body`; keep one")?;
        return Ok(vec![size]);
    }
    let Some(key) = &case.size else { return Ok(vec![DEFAULT_SIZE]) };
    source.read(key, |Axis(sizes)| sizes.iter().map(|size| size.parse()).collect())
}

/// Upstream's benchmarks give `width` and `height`, which the image routes themselves ignore.
fn size_in_body(body: &toml::Table) -> Result<Option<Size>> {
    let body = json_object(body)?;
    let text = match ["size", "width", "height"].map(|key| body.get(key)) {
        [None, None, None] => return Ok(None),
        [Some(Value::String(size)), None, None] => size.clone(),
        [None, Some(width), Some(height)] => format!("{width}x{height}"),
        _ => bail!("give the size once, as the case's `size`, such as \"{DEFAULT_SIZE}\""),
    };
    text.parse().map(Some)
}

fn inputs(backend: Backend, value: &toml::Value) -> Result<Inputs> {
    const FORMS: &str = "`input_images` is a number of pictures to generate, or a list of files";
    let most = match backend.takes() {
        Takes::Images => MOST_INPUTS,
        Takes::OneImageFile => 1,
        _ => bail!("this backend takes no picture; use `{}`", Backend::ImageEdits.name()),
    };
    let path = |value: &toml::Value| value.as_str().map(PathBuf::from).context(FORMS);
    let (count, inputs) = match value {
        toml::Value::Integer(count) => (*count, Inputs::Generated(*count as u8)),
        toml::Value::Array(files) => {
            (files.len() as i64, Inputs::Files(files.iter().map(path).collect::<Result<_>>()?))
        }
        file => (1, Inputs::Files(vec![path(file)?])),
    };
    let least = i64::from(backend.takes() == Takes::Images);
    ensure!((least..=most).contains(&count), "this backend takes {least} to {most} `input_images`");
    Ok(inputs)
}

impl Visual {
    /// Reads or draws the input pictures. Paths are relative to `root`.
    pub fn load(&mut self, root: &Path) -> Result<()> {
        self.pictures = match &self.inputs {
            Inputs::Generated(count) => (0..*count).map(|n| draw(self.size, n)).collect(),
            Inputs::Files(paths) => {
                paths.iter().map(|path| read(&file::near(&root.join(path)))).collect::<Result<_>>()
            }
        }?;
        Ok(())
    }

    pub(super) fn identity(&self) -> Identity {
        let digest = |picture: &Picture| file::content_id(&picture.bytes);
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
    let bytes = input::bytes(path, Kind::Picture).context("`input_images`")?;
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
