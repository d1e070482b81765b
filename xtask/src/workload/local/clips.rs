//! Videos that vLLM would refuse to take the sound from.

use std::collections::{BTreeMap, BTreeSet};

use crate::config::{Cell, Dataset, Layout, Location, Modality, Row};

const LIMIT_VARIABLE: &str = "VLLM_MAX_AUDIO_CLIP_FILESIZE_MB";
const DEFAULT_LIMIT_MIB: u64 = 25;

/// vLLM holds the whole video file to its limit on an audio clip. `env` is the suite's.
pub fn size_warning(cell: &Cell, env: &BTreeMap<String, String>) -> Option<String> {
    let Dataset::Local(local) = &cell.workload.dataset else { return None };
    let (rows, extra_body) = (&local.contents.as_ref()?.rows, &cell.workload.extra_body);
    let takes_sound = |row: &Row| {
        let options = [&row.fields, extra_body].map(|fields| fields.get("mm_processor_kwargs"));
        let asked = options.into_iter().flatten().find_map(|it| it["use_audio_in_video"].as_bool());
        asked.unwrap_or(local.layout == Layout::WorldSense)
    };
    let limit = env.get(LIMIT_VARIABLE).cloned().or(std::env::var(LIMIT_VARIABLE).ok());
    let limit_mib = limit.and_then(|text| text.trim().parse().ok()).unwrap_or(DEFAULT_LIMIT_MIB);
    let sent = rows.iter().take((cell.workload.requests + cell.warmup) as usize);
    let clips = sent.filter(|row| takes_sound(row)).flat_map(|row| &row.media);
    let sizes = clips.filter_map(|clip| match (&clip.location, clip.modality) {
        (Location::File(path), Modality::Video) => {
            Some((path.metadata().ok()?.len().div_ceil(1 << 20), path))
        }
        _ => None,
    });
    let large: BTreeSet<_> = sizes.filter(|(mib, _)| *mib > limit_mib).collect();
    let (mib, largest) = large.last()?;
    Some(format!(
        "`{}` sends {} clip(s) over the {limit_mib} MiB from which vLLM takes sound, such as {}; \
         set {LIMIT_VARIABLE} to {mib} or more for the server",
        cell.id,
        large.len(),
        largest.display()
    ))
}
