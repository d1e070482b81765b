//! The media of `random-mm`: noise, different in every item, so that no cache has seen it.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use xshell::{Shell, cmd};

use super::media::{Attachment, Encoder};
use super::{below, seeded};
use crate::config::{Bucket, Cell, Item, Modality, RandomMedia};
use crate::record::{AudioFormat, RateSource, wav_file};

/// One request's items. A modality that has reached its limit is left out of further draws.
pub fn items(media: &RandomMedia, rng: &mut ChaCha8Rng) -> Vec<Item> {
    let (fewest, most) = (*media.items.start() as usize, *media.items.end() as usize);
    let count = fewest + below(most - fewest + 1, rng);
    let mut room: BTreeMap<Modality, u32> = media.limits.clone();
    let next = |_| {
        let open = media.buckets.iter().filter(|bucket| room[&bucket.item.modality()] > 0);
        let item = by_weight(&open.collect::<Vec<_>>(), rng)?;
        room.entry(item.modality()).and_modify(|left| *left -= 1);
        Some(item)
    };
    (0..count).filter_map(next).collect()
}

fn by_weight(buckets: &[&Bucket], rng: &mut ChaCha8Rng) -> Option<Item> {
    let fraction = (rng.next_u64() >> 11) as f64 / (1_u64 << 53) as f64;
    let mut left = fraction * buckets.iter().map(|bucket| bucket.weight).sum::<f64>();
    let hit = buckets.iter().find(|bucket| {
        left -= bucket.weight;
        left < 0.0
    });
    hit.or(buckets.last()).map(|bucket| bucket.item)
}

pub fn attachment(item: Item, rng: &mut ChaCha8Rng, encoder: &mut Encoder) -> Result<Attachment> {
    let mut noise = vec![0; item.bytes() as usize];
    rng.fill_bytes(&mut noise);
    let (media_type, file) = match item {
        Item::Image { height, width } => ("image/png", png(height, width, &noise)?),
        Item::Audio { channels, .. } => ("audio/wav", wav(channels, noise)),
        Item::Video { height, width, .. } => ("video/mp4", mp4(height, width, &noise)?),
    };
    encoder.content(item.modality(), media_type, file.as_slice(), file.len() as u64)
}

/// Makes a video, since an ffmpeg that is there may still lack H.264.
pub fn check_ffmpeg() -> Result<()> {
    let item = Item::Video { height: 16, width: 16, frames: 2 };
    attachment(item, &mut seeded(0, ""), &mut Encoder::default()).map(drop)
}

/// All of a phase's media is made before its clock starts.
pub fn size_warning(cell: &Cell) -> Option<String> {
    let media = cell.workload.dataset.random_media()?;
    let weights: f64 = media.buckets.iter().map(|bucket| bucket.weight).sum();
    let bytes: f64 = media.buckets.iter().map(|b| b.item.bytes() as f64 * b.weight / weights).sum();
    let items = f64::from(media.items.start() + media.items.end()) / 2.0;
    let gib = f64::from(cell.workload.requests) * items * bytes * 4.0 / 3.0 / f64::from(1 << 30);
    (gib > 10.0).then(|| {
        format!(
            "`{}` makes about {gib:.0} GiB of media under TMPDIR; if that lacks room, lower `requests`",
            cell.id
        )
    })
}

fn png(height: u32, width: u32, pixels: &[u8]) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    // Noise does not compress.
    encoder.set_compression(png::Compression::NoCompression);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(pixels)?;
    writer.finish()?;
    Ok(file)
}

/// 16 bits, within half of full scale.
fn wav(channels: u16, mut samples: Vec<u8>) -> Vec<u8> {
    for high_byte in samples.iter_mut().skip(1).step_by(2) {
        *high_byte = (high_byte.cast_signed() >> 1).cast_unsigned();
    }
    let format =
        AudioFormat { sample_rate: Item::SAMPLE_RATE, channels, rate_from: RateSource::Case };
    wav_file(format, 2, false, &samples)
}

/// H.264 at 30 frames a second, without sound.
fn mp4(height: u32, width: u32, frames: &[u8]) -> Result<Vec<u8>> {
    const FIX: &str = "install ffmpeg with libx264, or remove the video from `media_buckets`";
    let shell = Shell::new()?;
    let folder = tempfile::TempDir::with_prefix("perf-gate-")?;
    let (input, output) = (folder.path().join("noise.rgb"), folder.path().join("noise.mp4"));
    shell.write_file(&input, frames)?;
    let size = format!("{width}x{height}");
    let ffmpeg = cmd!(
        shell,
        "ffmpeg -nostdin -loglevel error -f rawvideo -pixel_format rgb24 -video_size {size}
         -framerate 30 -i {input} -c:v libx264 -pix_fmt yuv420p -threads 1 {output}"
    );
    let ran = ffmpeg.quiet().ignore_status().output().ok();
    let ran =
        ran.with_context(|| format!("random video needs ffmpeg, which is not on PATH; {FIX}"))?;
    let complaint = String::from_utf8_lossy(&ran.stderr);
    ensure!(ran.status.success(), "ffmpeg could not make a video ({}); {FIX}", complaint.trim());
    Ok(shell.read_binary_file(&output)?)
}
