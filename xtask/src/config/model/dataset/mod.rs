//! Where a case's prompts come from.

mod local;
mod random;

use std::fmt;

use serde::Deserialize;

pub use local::{Contents, Layout, Local, Locale, Location, Media, Row};
pub use random::{Bucket, Item, RandomMedia, RandomText};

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
