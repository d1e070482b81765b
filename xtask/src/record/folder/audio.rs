//! The audio in a run folder. A later measurement replaces its build's earlier files, so repeats
//! take no more room.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{RunFolder, stem};
use crate::files;
use crate::record::{Measurement, Phase, Purpose, RequestRecord};

/// How many of a cell's worst requests are kept.
pub const EXCERPTS: usize = 2;
/// About 87 s of 16-bit audio at 24 kHz.
const LARGEST: usize = 4 << 20;

/// What goes with the audio of one of the worst requests.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Excerpt {
    /// What it was meant to say.
    pub words: String,
    pub request: RequestRecord,
}

impl RunFolder {
    pub fn save_warm_up_audio(&self, of: &Measurement, requests: &[RequestRecord]) -> Result<()> {
        for request in requests.iter().filter(|it| matches!(it.phase, Phase::Warmup | Phase::Cold))
        {
            let Some(wav) = request.response.wav(LARGEST) else { continue };
            let build = build(of.purpose == Purpose::Base);
            let name =
                format!("{build}{}-{}-{}.wav", stem(&of.cell), request.phase.name(), request.index);
            files::write(&self.path.join("audio").join(name), wav?)?;
        }
        Ok(())
    }

    pub fn save_excerpt(
        &self,
        cell: &str,
        is_base: bool,
        rank: usize,
        request: &RequestRecord,
    ) -> Result<()> {
        let response = &request.response;
        let Some((wav, recording)) = response.wav(LARGEST).zip(response.recording.as_ref()) else {
            return Ok(());
        };
        files::write(&self.excerpt_path(cell, is_base, rank, "wav"), wav?)?;
        let excerpt = Excerpt { words: recording.words.clone(), request: request.clone() };
        files::write_json(&self.excerpt_path(cell, is_base, rank, "json"), &excerpt)
    }

    /// With its WAV file.
    pub fn excerpt(&self, cell: &str, is_base: bool, rank: usize) -> Result<(Excerpt, Vec<u8>)> {
        let path = |ending| self.excerpt_path(cell, is_base, rank, ending);
        Ok((files::read_json(&path("json"))?, files::bytes(&path("wav"), files::Kind::Clip)?))
    }

    fn excerpt_path(&self, cell: &str, is_base: bool, rank: usize, ending: &str) -> PathBuf {
        self.path.join(Self::WORST_CLIPS).join(format!(
            "{}{}-{rank}.{ending}",
            build(is_base),
            stem(cell)
        ))
    }
}

fn build(is_base: bool) -> &'static str {
    if is_base { "base-" } else { "" }
}
