//! Where a case's prompts come from.

mod local;
mod random;

use std::fmt;

use anyhow::Result;
use serde::Deserialize;

pub use local::{Contents, Layout, Local, Locale, Location, Media, Row};
pub use random::{Bucket, Item, RandomMedia, RandomText};

use super::Makes;
use super::case::refuse;
use super::schema::{CaseKeys, Key};
use super::source::Source;

#[derive(Debug, Clone, PartialEq)]
pub enum Dataset {
    /// Built-in descriptions, for images and video.
    Scenes,
    /// Built-in English sentences, for speech.
    Sentences(Length),
    Random(RandomText),
    RandomMedia(RandomText, RandomMedia),
    /// Rows in the user's files.
    Local(Local),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DatasetName {
    Scenes,
    Sentences,
    Random,
    RandomMm,
    SeedTts,
    SeedTtsText,
    SeedTtsDesign,
    Worldsense,
    DailyOmni,
    #[serde(alias = "custom", alias = "custom_image", alias = "custom_audio")]
    Jsonl,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Length {
    Short,
    Medium,
    Long,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Modality {
    Image,
    Audio,
    Video,
}

/// The case's datasets, one for each value of its length axis, with their labels.
pub(super) fn axis(source: Source, case: &CaseKeys) -> Result<Vec<(String, Dataset)>> {
    let name = case.dataset.as_ref().map_or_else(|| implied_name(case), |name| *name.get_ref());
    refuse_foreign_keys(source, case, name)?;
    check_backend(source, case, name)?;
    let local = |layout| Ok(vec![(String::new(), local::read(source, case, layout)?)]);
    let locale = case.locale.as_ref().map_or(Locale::En, |locale| *locale.get_ref());
    match name {
        DatasetName::Scenes => Ok(vec![("scenes".to_owned(), Dataset::Scenes)]),
        DatasetName::Sentences => Ok(sentences(case)),
        DatasetName::Random => random::axis(source, case, None),
        DatasetName::RandomMm => random::axis(source, case, Some(random::media(source, case)?)),
        DatasetName::SeedTts => local(Layout::SeedTts(locale)),
        DatasetName::SeedTtsText => local(Layout::SeedTtsText(locale)),
        DatasetName::SeedTtsDesign => local(Layout::SeedTtsDesign(locale)),
        DatasetName::Worldsense => local(Layout::WorldSense),
        DatasetName::DailyOmni => local(Layout::DailyOmni),
        DatasetName::Jsonl => local(Layout::JsonLines),
    }
}

fn implied_name(case: &CaseKeys) -> DatasetName {
    match case.backend.makes() {
        _ if case.dataset_path.is_some() => DatasetName::Jsonl,
        _ if case.length.is_some() => DatasetName::Sentences,
        _ if case.input_tokens.is_some() => DatasetName::Random,
        Makes::Audio => DatasetName::Sentences,
        Makes::Images | Makes::Video => DatasetName::Scenes,
        Makes::Text | Makes::TextAndAudio => DatasetName::Random,
    }
}

fn refuse_foreign_keys(source: Source, case: &CaseKeys, name: DatasetName) -> Result<()> {
    use DatasetName::*;
    fn only<T>(source: Source, key: &Key<T>, name: &str, owner: (bool, &str)) -> Result<()> {
        let why = format!("belongs to {}; remove it, or change `dataset`", owner.1);
        if owner.0 { Ok(()) } else { refuse(source, key, name, &why) }
    }
    let random = (matches!(name, Random | RandomMm), "the datasets `random` and `random-mm`");
    let media = (name == RandomMm, "the dataset `random-mm`");
    let local = (
        !matches!(name, Scenes | Sentences | Random | RandomMm),
        "datasets that are read from files",
    );
    let seed_tts = (matches!(name, SeedTts | SeedTtsText | SeedTtsDesign), "the Seed-TTS datasets");
    only(source, &case.length, "length", (name == Sentences, "the dataset `sentences`"))?;
    only(source, &case.input_tokens, "input_tokens", random)?;
    only(source, &case.range_ratio, "range_ratio", random)?;
    only(source, &case.shared_prefix_tokens, "shared_prefix_tokens", random)?;
    only(source, &case.media_buckets, "media_buckets", media)?;
    only(source, &case.media_items, "media_items", media)?;
    only(source, &case.media_range_ratio, "media_range_ratio", media)?;
    only(source, &case.media_limits, "media_limits", media)?;
    only(source, &case.dataset_path, "dataset_path", local)?;
    only(source, &case.shuffle, "shuffle", local)?;
    only(source, &case.locale, "locale", seed_tts)
}

fn check_backend(source: Source, case: &CaseKeys, name: DatasetName) -> Result<()> {
    use DatasetName::*;
    let chats = case.backend.chats();
    if !chats {
        refuse(source, &case.system_prompt, "system_prompt", "needs a chat backend")?;
    }
    let needs = match name {
        RandomMm | Worldsense | DailyOmni if !chats => "`openai-chat-omni` or `openai-chat`",
        SeedTts | SeedTtsText | SeedTtsDesign if !case.backend.speaks() => {
            "`openai-audio-speech` or `openai-chat-omni`"
        }
        _ => return Ok(()),
    };
    refuse(source, &case.dataset, "dataset", &format!("is one that needs the backend {needs}"))
}

fn sentences(case: &CaseKeys) -> Vec<(String, Dataset)> {
    let lengths = case.length.as_ref().map_or(vec![Length::Short], |axis| axis.get_ref().0.clone());
    lengths.into_iter().map(|length| (length.to_string(), Dataset::Sentences(length))).collect()
}

impl Dataset {
    /// Whether its texts are to be spoken as they are, rather than answered.
    pub fn is_read_aloud(&self) -> bool {
        match self {
            Self::Local(local) => local.layout.locale().is_some(),
            _ => matches!(self, Self::Sentences(_)),
        }
    }

    pub fn is_random(&self) -> bool {
        matches!(self, Self::Random(_) | Self::RandomMedia(..))
    }

    pub fn random_media(&self) -> Option<&RandomMedia> {
        let Self::RandomMedia(_, media) = self else { return None };
        Some(media)
    }

    /// What was read from its files, once that has happened.
    pub fn contents(&self) -> Option<&Contents> {
        let Self::Local(local) = self else { return None };
        local.contents.as_deref()
    }
}

impl Modality {
    pub fn name(self) -> &'static str {
        match self {
            Self::Image => "image",
            Self::Audio => "audio",
            Self::Video => "video",
        }
    }
}

impl fmt::Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Short => "short",
            Self::Medium => "medium",
            Self::Long => "long",
        })
    }
}

/// Stored as part of a cell's identity: rewording it orphans baselines.
impl fmt::Display for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scenes => f.write_str("scenes"),
            Self::Sentences(length) => write!(f, "sentences, {length}"),
            Self::Random(text) => write!(f, "random, {text}"),
            Self::RandomMedia(text, _) => write!(f, "random-mm, {text}"),
            Self::Local(local) => local.layout.fmt(f),
        }
    }
}
