//! The limits of upstream's `--goodput`.

use anyhow::{Context, Result};

/// Upstream leaves the unit out of a name, and calls first audio `audio_ttft`.
pub fn goodput_limit(text: &str) -> Result<(String, f64)> {
    let (name, value) = text.split_once(':').context("write it as KEY:VALUE, such as ttft:200")?;
    let name = match name {
        "audio_ttft" => "audio_ttfp_ms".to_owned(),
        "ttft" | "tpot" | "e2el" | "audio_ttfp" | "playback_start" => format!("{name}_ms"),
        _ => name.to_owned(),
    };
    Ok((name, value.parse().context("a limit is a number")?))
}
