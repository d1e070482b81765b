//! `POST /v1/audio/transcriptions`, which understands only the simulator's own voice.

use bytes::Bytes;
use serde_json::json;

use super::reply::{self, Answer, Refusal};
use crate::sim::audio;

/// `file` is the form's.
pub fn answer(file: Option<Bytes>) -> Answer {
    let file = file.ok_or_else(|| Refusal::bad("`file` is required"))?;
    let rate = file.get(24..28).and_then(|bytes| Some(u32::from_le_bytes(bytes.try_into().ok()?)));
    let is_plain = |rate: &u32| {
        let size = file.len().saturating_sub(44) as u32;
        (8_000..=192_000).contains(rate) && file.starts_with(&audio::wav_header(*rate, size))
    };
    let rate =
        rate.filter(is_plain).ok_or_else(|| Refusal::bad("only mono 16-bit WAV is simulated"))?;
    let (text, seconds) =
        (audio::transcribe(rate, &file[44..]), (file.len() - 44).div_ceil(2 * rate as usize));
    Ok(reply::json(200, &json!({"text": text, "usage": {"type": "duration", "seconds": seconds}})))
}
