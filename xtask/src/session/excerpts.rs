//! Choosing the requests that are worth listening to, and the base's answers to the same prompts.

use anyhow::Result;

use crate::metrics::Playback;
use crate::record::{EXCERPTS, Measurement, Phase, Purpose, RequestRecord, Response, RunFolder};

/// Each picks the worst of the requests that are left, if any is bad in that way at all.
const FAULTS: [fn(&Response) -> Option<f64>; 5] = [
    wrong_words,
    |response| Playback::of(response)?.stutter_ms(),
    wrong_words,
    |response| Playback::of(response)?.audible_ms,
    |response| Some(response.sound.as_ref()?.noisiness.into()),
];

/// Of one cell. Either build may be measured first.
#[derive(Default)]
pub struct Excerpts {
    /// The indices of the candidate's worst requests.
    chosen: Vec<u32>,
    of_base: Vec<RequestRecord>,
}

impl Excerpts {
    pub fn renew(
        &mut self,
        folder: &RunFolder,
        of: &Measurement,
        mut requests: Vec<RequestRecord>,
    ) -> Result<()> {
        requests.retain(|it| it.phase == Phase::Measured && it.response.recording.is_some());
        if of.purpose == Purpose::Base {
            self.of_base = requests;
        } else {
            self.chosen = worst(&requests);
            self.save(folder, &of.cell, false, &requests)?;
        }
        self.save(folder, &of.cell, true, &self.of_base)
    }

    fn save(
        &self,
        folder: &RunFolder,
        cell: &str,
        is_base: bool,
        requests: &[RequestRecord],
    ) -> Result<()> {
        for (rank, index) in self.chosen.iter().enumerate() {
            let found = requests.iter().find(|request| request.index == *index);
            found.map_or(Ok(()), |request| folder.save_excerpt(cell, is_base, rank, request))?;
        }
        Ok(())
    }
}

fn worst(requests: &[RequestRecord]) -> Vec<u32> {
    let mut chosen = Vec::new();
    for fault in FAULTS {
        let left = requests.iter().filter(|request| !chosen.contains(&request.index));
        let sized = left.filter_map(|request| Some((fault(&request.response)?, request.index)));
        let worst = sized.filter(|(size, _)| *size > 0.0).max_by(|a, b| a.0.total_cmp(&b.0));
        chosen.extend(worst.map(|(_, index)| index));
    }
    chosen.truncate(EXCERPTS);
    chosen
}

fn wrong_words(response: &Response) -> Option<f64> {
    Some(response.score.as_ref().filter(|score| score.is_of_speech)?.value)
}
