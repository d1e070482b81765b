//! `POST /v1/images/generations` and `/v1/images/edits`.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::reply::{self, Answer, Output, Refusal};
use super::{count, flag, now, optional, required, submit};
use crate::sim::accounts::{HANDOVER_MS, PEAK_MEMORY_MB};
use crate::sim::engine::{Call, Engine};
use crate::sim::timing::{Canvas, Work};
use crate::sim::tokenizer;
use crate::sim::trace::StageTrace;

pub const LONGEST_SIDE: u32 = 4096;

pub async fn generate(engine: &Arc<Engine>, call: &Call) -> Answer {
    let canvas = canvas(&call.body)?;
    let work = work(&call.body, canvas)?;
    let reports_stages = flag(&call.body, "return_stage_metrics")?;
    let job = submit(engine, call, &work)?;
    // Drawn while the request runs, so that it adds nothing to the modelled time.
    let picture = BASE64_STANDARD.encode(stripes(&canvas).map_err(Refusal::internal)?);
    let mut metrics = json!({"peak_memory_mb": PEAK_MEMORY_MB});
    for stage in Output::of(job).await?.stages {
        metrics["stage_durations"] = durations(&stage);
        if reports_stages {
            stage.report(&mut metrics, &work, engine.options.sample_rate);
        }
    }
    let image = json!({"b64_json": picture, "url": null, "revised_prompt": null});
    let answer = json!({
        "created": now(), "data": vec![image; canvas.count], "output_format": "png",
        "size": format!("{}x{}", canvas.width, canvas.height), "cot_output": null, "metrics": metrics,
    });
    Ok(reply::json(200, &answer))
}

pub async fn edit(engine: &Arc<Engine>, call: &Call) -> Answer {
    let has_file = ["image", "image[]"].iter().any(|key| call.body[key].is_object());
    if !has_file && !["url", "url[]"].iter().any(|key| call.body[key].is_string()) {
        return Err(Refusal::bad("an `image` file or a `url` is required"));
    }
    if flag(&call.body, "stream")? {
        return Err(Refusal::bad("streamed edits are not simulated"));
    }
    generate(engine, call).await
}

pub fn canvas(body: &Value) -> Result<Canvas, Refusal> {
    let size = optional(body, "size")?.filter(|&size| size != "auto").unwrap_or("512x512");
    let side = |text: &str| text.parse().ok().filter(|side| (1..=LONGEST_SIDE).contains(side));
    let sides = size.split_once('x').and_then(|(width, height)| side(width).zip(side(height)));
    let (width, height) = sides.ok_or_else(|| {
        Refusal::invalid(
            "body.size",
            format!("`size` must be like 512x512, up to {LONGEST_SIDE}, not {size}"),
        )
    })?;
    let denoise_steps = count(body, "num_inference_steps", 200)?.unwrap_or(20) as u32;
    let count = count(body, "n", 10)?.unwrap_or(1);
    Ok(Canvas { width, height, denoise_steps, count, video_frames: None })
}

pub fn work(body: &Value, canvas: Canvas) -> Result<Work, Refusal> {
    let prompt_tokens = tokenizer::count(required(body, "prompt")?);
    Ok(Work { prompt_tokens, canvas: Some(canvas), ..Work::default() })
}

pub fn durations(stage: &StageTrace) -> Value {
    json!({"queue_wait_ms": HANDOVER_MS, "stage_0_gen_ms": stage.generation_ms()})
}

/// One bit a pixel keeps even a large picture cheap.
fn stripes(canvas: &Canvas) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, canvas.width, canvas.height);
    encoder.set_depth(png::BitDepth::One);
    encoder.set_compression(png::Compression::Fastest);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&vec![0xf0; (canvas.width.div_ceil(8) * canvas.height) as usize])?;
    writer.finish()?;
    Ok(file)
}
