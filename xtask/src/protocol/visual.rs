//! The image and video routes: their requests, and their answers, which come whole.

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use hyper::StatusCode;
use imagesize::ImageType;
use serde_json::{Map, Value, json};

use super::event::error_message;
use super::{Body, form};
use crate::config::{Backend, Modality, Picture, Visual, Workload};
use crate::record::{Cause, Caused, Clip, Image, Rendering};
use crate::workload::{Attachment, Prompt};

/// Left to the server, the seed would be random, and a new default of steps a change in speed.
const SEED: u32 = 42;
const STEPS: u32 = 20;
/// Fields that name the input, in place of a file.
const REFERENCES: [&str; 3] = ["url", "image_reference", "video_reference"];

pub(super) fn fields(
    model: &str,
    workload: &Workload,
    visual: &Visual,
    prompt: &Prompt,
) -> Map<String, Value> {
    let mut fields = Map::new();
    let mut set = |key: &str, value: Value| fields.insert(key.to_owned(), value);
    set("model", json!(model));
    set("prompt", json!(prompt.text));
    set("size", json!(visual.size.to_string()));
    set("num_inference_steps", json!(STEPS));
    set("seed", json!(SEED));
    set("return_stage_metrics", json!(true));
    if workload.backend != Backend::Videos {
        set("response_format", json!("b64_json"));
    }
    fields.extend(workload.extra_body.clone());
    fields.retain(|_, value| !value.is_null());
    fields.extend(prompt.fields.clone());
    fields
}

pub(super) fn body(
    mut fields: Map<String, Value>,
    workload: &Workload,
    visual: &Visual,
    prompt: &Prompt,
) -> Body {
    // The video route has no `url`, and would quietly draw from the text alone.
    if workload.backend == Backend::Videos
        && let Some(url) = fields.remove("url")
    {
        fields.insert("image_reference".to_owned(), json!({ "image_url": url }));
    }
    let of_case = Vec::from_iter(visual.pictures.iter().map(attachment));
    let has_own =
        !prompt.media.is_empty() || REFERENCES.iter().any(|key| fields.contains_key(*key));
    let pictures = if has_own { &prompt.media } else { &of_case };
    match workload.backend {
        Backend::ImageEdits => form::body(&fields, "image", pictures),
        Backend::Videos => form::body(&fields, "input_reference", pictures),
        _ => Body::new("application/json", Value::Object(fields).to_string()),
    }
}

fn attachment(Picture { format, bytes }: &Picture) -> Attachment {
    let media_type = Some(format!("image/{format}"));
    Attachment { modality: Modality::Image, content: bytes.clone().into(), media_type }
}

/// Fails with the server's own words, unless the status is 200.
pub fn accepted(status: StatusCode, body: &[u8]) -> Result<()> {
    let code = status.as_u16();
    let said =
        || if body.is_empty() { String::new() } else { format!(": {}", error_message(body)) };
    ensure!(code == 200, Caused(Cause::of_status(code), format!("HTTP {code}{}", said())));
    Ok(())
}

pub fn read_images(workload: &Workload, body: &[u8]) -> Result<Rendering> {
    let answer = parse(body)?;
    ensure!(answer["error"].is_null(), "error in the answer: {}", error_message(body));
    let entries = answer["data"].as_array().map_or(&[][..], Vec::as_slice);
    let wanted = workload.extra_body.get("n").and_then(Value::as_u64).unwrap_or(1);
    ensure!(!entries.is_empty(), "no image");
    ensure!(entries.len() as u64 >= wanted, "only {} of {wanted} images", entries.len());
    let images = entries.iter().map(read_image).collect::<Result<_>>()?;
    Ok(Rendering { images, ..costs(&answer["metrics"], &answer["metrics"]) })
}

fn read_image(entry: &Value) -> Result<Image> {
    let text = entry["b64_json"].as_str().filter(|text| !text.is_empty()).context("no image")?;
    let file = BASE64_STANDARD.decode(text).ok().context("the image is not base64")?;
    let size = imagesize::blob_size(&file).ok().filter(|size| size.width > 0 && size.height > 0);
    let size = size.context("the bytes are not a PNG, JPEG or WebP image")?;
    ensure!(is_whole(&file), "the image is cut short");
    Ok(Image { width: size.width.try_into()?, height: size.height.try_into()? })
}

/// A size is read from the first few bytes, which say nothing about the rest.
fn is_whole(file: &[u8]) -> bool {
    match imagesize::image_type(file) {
        Ok(ImageType::Png) => file.ends_with(b"IEND\xae\x42\x60\x82"),
        Ok(ImageType::Jpeg) => file.ends_with(b"\xff\xd9"),
        _ => (file.get(4..).and_then(|rest| rest.split_first_chunk()))
            .is_some_and(|(length, rest)| u32::from_le_bytes(*length) as usize <= rest.len()),
    }
}

/// An MP4 file is a row of boxes, each of which starts with its size.
fn has_whole_boxes(mut file: &[u8]) -> bool {
    while let Some((size, rest)) = file.split_first_chunk() {
        let size = match (u32::from_be_bytes(*size), rest.get(4..).and_then(<[u8]>::first_chunk)) {
            (0, _) => return true,
            (1, Some(long)) => u64::from_be_bytes(*long) as usize,
            (size, _) => size as usize,
        };
        let Some(after) = file.get(size..).filter(|_| size >= 8) else { return false };
        file = after;
    }
    file.is_empty()
}

/// A video job, as the server last described it.
pub struct VideoJob(Value);

impl VideoJob {
    pub fn read(body: &[u8]) -> Result<Self> {
        parse(body).map(Self)
    }

    /// It becomes part of a path.
    pub fn id(&self) -> Result<&str> {
        let is_plain = |id: &&str| {
            id.starts_with(|c: char| c.is_ascii_alphanumeric())
                && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
        };
        self.0["id"].as_str().filter(is_plain).context("the video job has no usable `id`")
    }

    /// Fails when the job has.
    pub fn is_done(&self) -> Result<bool> {
        match self.0["status"].as_str() {
            Some("completed") => Ok(true),
            Some("queued" | "in_progress") => Ok(false),
            Some("failed") if self.0["error"].is_null() => bail!("the video job failed"),
            Some("failed") => {
                bail!("the video job failed: {}", error_message(self.0.to_string().as_bytes()))
            }
            _ => bail!(
                "the video job's status is {}",
                error_message(self.0["status"].to_string().as_bytes())
            ),
        }
    }

    pub fn rendering(&self, file: &[u8]) -> Result<Rendering> {
        let job = &self.0;
        ensure!(!file.is_empty(), "no video");
        ensure!(file.get(4..8) == Some(b"ftyp"), "the bytes are not an MP4 video");
        ensure!(has_whole_boxes(file), "the video is cut short");
        let (frames, fps) = (positive(&job["num_frames"]), positive(&job["fps"]));
        ensure!(job["num_frames"] != 0, "the video has no frames");
        let clip = Clip {
            bytes: file.len() as u64,
            duration_s: positive(&job["duration_s"]).or_else(|| Some(frames? / fps?)),
            frames: frames.map(|frames| frames as u32),
        };
        let costs = costs(job, &job["metrics"]);
        let whole_ms = positive(&job["inference_time_s"]).map(|seconds| seconds * 1000.0);
        let generation_ms = costs.generation_ms.or(whole_ms);
        Ok(Rendering { video: Some(clip), generation_ms, ..costs })
    }
}

/// The server's own figures. A stage that only writes text before the drawing is left out.
fn costs(totals: &Value, metrics: &Value) -> Rendering {
    let snapshots = || {
        let draws = |stage: &&Value| {
            let kinds = [&stage["final_output_type"], &stage["output_unit_type"]];
            let mut kinds = kinds.into_iter().filter_map(Value::as_str);
            kinds.any(|kind| kind.starts_with("image") || kind.starts_with("video"))
        };
        metrics["stage_metrics"].as_object().into_iter().flat_map(Map::values).filter(draws)
    };
    let of_stages = |key| snapshots().filter_map(move |stage| positive(&stage[key]));
    let durations = totals["stage_durations"].as_object().into_iter().flatten();
    let longest = durations
        .filter(|(key, _)| key.ends_with("_gen_ms"))
        .filter_map(|(_, ms)| positive(ms))
        .reduce(f64::max);
    Rendering {
        generation_ms: of_stages("stage_gen_time_ms").reduce(|a, b| a + b).or(longest),
        denoise_step_ms: of_stages("denoise_step_latency_ms").reduce(f64::max),
        peak_memory_mb: positive(&totals["peak_memory_mb"]),
        ..Rendering::default()
    }
}

/// The server writes 0 or null for what it did not measure. Within these bounds no sum or ratio
/// overflows, which a record could not store.
fn positive(value: &Value) -> Option<f64> {
    value.as_f64().filter(|number| (1e-15..1e15).contains(number))
}

fn parse(body: &[u8]) -> Result<Value> {
    serde_json::from_slice(body).map_err(|_| anyhow!("unreadable answer: {}", error_message(body)))
}
