//! Recordings that the gate itself decodes, to speak them into a session.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};

use crate::config::{LONGEST_INPUT_S, Location, Row};
use crate::record::wav_header;

const FIX: &str = "convert it, as with `ffmpeg -i FILE -c:a pcm_s16le -ar 24000 NEW.wav`";

pub fn check(row: &Row) -> Result<()> {
    row.all_media().try_for_each(|media| match &media.location {
        Location::File(path) => check_file(path),
        Location::Url(_) => Ok(()),
    })
}

fn check_file(path: &Path) -> Result<()> {
    let shown = path.display();
    let file = File::open(path).with_context(|| format!("cannot read {shown}"))?;
    let header = wav_header::of_file(&file).map_err(|why| anyhow!("{shown}: {why}; {FIX}"))?;
    let frames = header.sound_bytes(file.metadata()?.len() as usize) / header.frame_bytes();
    let seconds = frames as f64 / f64::from(header.sample_rate);
    ensure!(
        (0.01..=LONGEST_INPUT_S).contains(&seconds),
        "{shown} lasts {seconds:.1} s; give speech of up to {LONGEST_INPUT_S} s, or remove the row"
    );
    Ok(())
}
