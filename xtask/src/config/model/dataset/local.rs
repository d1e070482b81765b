//! Datasets in the user's files. A config only names one; it is read when a cell is about to run.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::config::Modality;

#[derive(Debug, Clone, PartialEq)]
pub struct Local {
    pub layout: Layout,
    /// As written, since its variables may be set only on the machines that have the data.
    pub path: String,
    pub shuffle: bool,
    /// Filled in by `workload::open`.
    pub contents: Option<Arc<Contents>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    SeedTts(Locale),
    SeedTtsText(Locale),
    SeedTtsDesign(Locale),
    WorldSense,
    DailyOmni,
    JsonLines,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Locale {
    En,
    Zh,
}

/// A dataset as one cell uses it.
#[derive(Debug, PartialEq)]
pub struct Contents {
    /// Never empty. The first are measured.
    pub rows: Vec<Arc<Row>>,
    /// Of the measured rows and their media.
    pub digest: String,
    /// Of the measured rows, sorted.
    pub subtasks: Vec<String>,
    /// The choices of its questions run from A to this.
    pub last_choice: char,
}

#[derive(Debug, Default, PartialEq)]
pub struct Row {
    pub text: String,
    pub output_tokens: Option<u32>,
    pub subtask: Option<String>,
    /// As written. It is not sent, and matters only to a case that scores accuracy.
    pub answer: Option<Value>,
    pub media: Vec<Media>,
    /// A recording of the voice to imitate.
    pub reference: Option<Media>,
    /// Merged into the top level of its request, overriding.
    pub fields: Map<String, Value>,
    /// Sent in place of those `fields`, which stay as written since they are part of its identity.
    pub numbers: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Media {
    pub modality: Modality,
    pub location: Location,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Location {
    File(PathBuf),
    /// Sent as it is, for the server to fetch.
    Url(String),
}

impl Row {
    /// The letter of its answer, which may be written as `b`, `(B)` or `B. A dog`. It is at most H,
    /// since a reply's "I" would be taken for a choice.
    pub fn right_choice(&self) -> Option<char> {
        let answer = self.answer.as_ref()?.as_str()?.trim().trim_start_matches('(');
        let letter = answer.split(['.', ')', ':']).next()?.parse::<char>().ok()?;
        Some(letter.to_ascii_uppercase()).filter(|letter| ('A'..='H').contains(letter))
    }

    pub fn all_media(&self) -> impl Iterator<Item = &Media> {
        self.media.iter().chain(&self.reference)
    }
}

impl Layout {
    pub fn name(self) -> &'static str {
        match self {
            Self::SeedTts(_) => "seed-tts",
            Self::SeedTtsText(_) => "seed-tts-text",
            Self::SeedTtsDesign(_) => "seed-tts-design",
            Self::WorldSense => "worldsense",
            Self::DailyOmni => "daily-omni",
            Self::JsonLines => "jsonl",
        }
    }

    pub fn locale(self) -> Option<Locale> {
        match self {
            Self::SeedTts(locale) | Self::SeedTtsText(locale) | Self::SeedTtsDesign(locale) => {
                Some(locale)
            }
            Self::WorldSense | Self::DailyOmni | Self::JsonLines => None,
        }
    }
}

impl Locale {
    pub fn code(self) -> &'static str {
        match self {
            Self::En => "en",
            Self::Zh => "zh",
        }
    }

    pub fn language(self) -> &'static str {
        match self {
            Self::En => "English",
            Self::Zh => "Chinese",
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())?;
        self.locale().map_or(Ok(()), |locale| write!(f, ", {}", locale.code()))
    }
}
