//! Seed-TTS's `meta.lst`: lines of `id|reference text|reference WAV|text[|voice description]`.

use anyhow::{Result, bail, ensure};

use super::index::{Index, Place};
use crate::config::{Layout, Modality, Row};

pub fn read(index: &Index, layout: Layout) -> Result<Vec<(Place, Row)>> {
    index.each_line(|line| (!line.starts_with('#')).then(|| row(index, layout, line)).transpose())
}

fn row(index: &Index, layout: Layout, line: &str) -> Result<Row> {
    ensure!(!line.contains('\0'), "this line is not UTF-8 text; save the file as UTF-8");
    let fields: Vec<&str> = line.split('|').map(str::trim).collect();
    ensure!(
        !fields.iter().all(|field| field.starts_with('"') && field.ends_with('"')),
        "every field is in quotes, which would be sent as text; save the list without them"
    );
    let [id, reference_text, recording, text, rest @ ..] = fields.as_slice() else {
        bail!("a row needs four fields; write it as id|reference text|reference WAV|text to speak");
    };
    let is_header = is_title(id, &["id", "utt", "name", "filename"]) && is_title(text, &["text"]);
    ensure!(!is_header, "this looks like a header, which would be spoken; start it with #");
    ensure!(!text.is_empty(), "the fourth field is empty; give it the text to speak");
    let mut row = Row { text: (*text).to_owned(), ..Row::default() };
    match layout {
        Layout::SeedTts(_) => {
            ensure!(
                !reference_text.is_empty() && !recording.is_empty(),
                "cloning a voice needs its text and its WAV in the second and third fields; \
                 fill them in, or use the dataset `seed-tts-text`"
            );
            row.reference = Some(index.file(Modality::Audio, recording));
            row.fields.insert("ref_text".to_owned(), (*reference_text).into());
        }
        Layout::SeedTtsDesign(_) => {
            let Some(voice) = rest.first().filter(|voice| !voice.is_empty()) else {
                bail!("designing a voice needs its description; add it as a fifth field");
            };
            row.fields.insert("instructions".to_owned(), (*voice).into());
        }
        _ => {}
    }
    Ok(row)
}

/// Whether `field` is a column's title that ends in one of `words`, as `utt_id` and `target text` do.
fn is_title(field: &str, words: &[&str]) -> bool {
    let parts: Vec<&str> = field.split(['_', ' ']).collect();
    let is_last = |word: &&str| parts.last().is_some_and(|last| last.eq_ignore_ascii_case(word));
    parts.len() <= 2 && words.iter().any(is_last)
}
