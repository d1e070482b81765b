//! Image and video metrics, as `vllm bench serve --omni` defines them.

use super::Direction::{Higher, Lower, Neither};
use super::batch::Batch;
use super::definition::Formula::{EachRequest, Total};
use super::definition::Needs::{Image, ImageOrVideo, Video};
use super::definition::{Definition, define};
use crate::record::{Rendering, Response};

#[rustfmt::skip]
pub(super) const TABLE: &[Definition] = &[
    define("image_throughput", "img/s", Higher, Image, Total(|b| b.per_second(image_count))),
    define("average_pixels_per_image", "px", Neither, Image, Total(average_pixels)),
    define("image_generation_ms", "ms", Lower, Image, EachRequest(|r| images(&r.response)?.generation_ms)),
    define("denoise_step_latency_ms", "ms", Lower, ImageOrVideo, EachRequest(|r| r.response.rendering.as_ref()?.denoise_step_ms)),
    define("peak_memory_mb", "MiB", Lower, ImageOrVideo, EachRequest(|r| r.response.rendering.as_ref()?.peak_memory_mb)),

    define("video_throughput", "×", Higher, Video, Total(|b| b.per_second(|r| r.clip()?.duration_s))),
    define("video_duration_s", "s", Neither, Video, EachRequest(|r| r.response.clip()?.duration_s)),
    define("video_frames", "", Neither, Video, EachRequest(|r| r.response.clip()?.frames.map(f64::from))),
    define("video_generation_ms", "ms", Lower, Video, EachRequest(|r| video_generation_ms(&r.response))),
    define("video_rtf", "", Lower, Video, EachRequest(|r| video_rtf(&r.response))),
];

fn images(response: &Response) -> Option<&Rendering> {
    response.rendering.as_ref().filter(|rendering| !rendering.images.is_empty())
}

fn image_count(response: &Response) -> Option<f64> {
    Some(images(response)?.images.len() as f64)
}

fn average_pixels(batch: &Batch) -> Option<f64> {
    let pixels = |response: &Response| {
        let each = images(response)?.images.iter();
        Some(each.map(|image| f64::from(image.width) * f64::from(image.height)).sum())
    };
    Some(batch.total(pixels)? / batch.total(image_count)?)
}

fn video_generation_ms(response: &Response) -> Option<f64> {
    response.clip().and(response.rendering.as_ref()?.generation_ms)
}

fn video_rtf(response: &Response) -> Option<f64> {
    Some(video_generation_ms(response)? / 1000.0 / response.clip()?.duration_s?)
}
