//! The keys of the image and video backends.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::values::{json_object, refuse};
use crate::config::keys::{Axis, CaseKeys};
use crate::config::model::visual::{DEFAULT_SIZE, Inputs, Size};
use crate::config::source::Source;
use crate::config::{Backend, Takes, Visual};

const MAX_INPUTS: i64 = 16;

/// One value for each size, and none for a backend that draws nothing.
pub fn axis(source: Source, case: &CaseKeys) -> Result<Vec<Visual>> {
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
        Takes::Images => MAX_INPUTS,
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
