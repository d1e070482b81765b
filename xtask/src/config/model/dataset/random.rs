//! The datasets `random` and `random-mm`.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use anyhow::{Result, bail, ensure};

use crate::config::Modality;

/// An item is made in memory.
const LARGEST_ITEM_BYTES: u128 = 1 << 30;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RandomText {
    pub tokens: u32,
    /// Lengths are uniform within this fraction of their nominal value.
    pub range_ratio: f64,
    /// Tokens that every prompt starts with, to measure the prefix cache on purpose.
    pub shared_prefix_tokens: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct RandomMedia {
    /// How many items a request has. The limits always leave room for them.
    pub items: RangeInclusive<u32>,
    /// Sorted, each with a weight above zero.
    pub buckets: Vec<Bucket>,
    /// The most items in one request, for each modality that has a bucket.
    pub limits: BTreeMap<Modality, u32>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bucket {
    pub item: Item,
    pub weight: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Item {
    Image { height: u32, width: u32 },
    Audio { seconds: u32, channels: u16 },
    Video { height: u32, width: u32, frames: u32 },
}

impl Item {
    pub const SAMPLE_RATE: u32 = 48_000;

    pub fn modality(self) -> Modality {
        match self {
            Self::Image { .. } => Modality::Image,
            Self::Audio { .. } => Modality::Audio,
            Self::Video { .. } => Modality::Video,
        }
    }

    /// Before any compression.
    pub fn bytes(self) -> u128 {
        let factors = match self {
            Self::Image { height, width } => [height, width, 1, 3],
            Self::Audio { seconds, channels } => [seconds, channels.into(), Self::SAMPLE_RATE, 2],
            Self::Video { height, width, frames } => [height, width, frames, 3],
        };
        factors.into_iter().map(u128::from).product()
    }

    /// Reads upstream's name for a bucket.
    pub fn parse(name: &str) -> Result<Self> {
        let numbers = name.trim().trim_matches(['(', ')']).split(',');
        let numbers: Option<Vec<u32>> = numbers.map(|number| number.trim().parse().ok()).collect();
        let item = match numbers.as_deref() {
            Some(&[0, seconds @ (1..), channels @ 1..=64]) => {
                Self::Audio { seconds, channels: channels as u16 }
            }
            Some(&[height @ (1..), width @ (1..), 1]) => Self::Image { height, width },
            Some(&[height @ (1..), width @ (1..), frames @ (2..)]) => {
                let is_even = height % 2 == 0 && width % 2 == 0;
                ensure!(is_even, "\"{name}\" is a video, whose height and width must be even");
                Self::Video { height, width, frames }
            }
            _ => bail!(
                "\"{name}\" is not a bucket; write \"(HEIGHT, WIDTH, 1)\" for an image, \
                 \"(HEIGHT, WIDTH, FRAMES)\" for a video or \"(0, SECONDS, CHANNELS)\" for audio"
            ),
        };
        ensure!(item.bytes() <= LARGEST_ITEM_BYTES, "\"{name}\" is over 1 GiB; make it smaller");
        Ok(item)
    }
}

impl fmt::Display for RandomText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} tokens", self.tokens)?;
        if self.range_ratio > 0.0 {
            write!(f, ", range ratio {}", self.range_ratio)?;
        }
        if self.shared_prefix_tokens > 0 {
            write!(f, ", after {} shared", self.shared_prefix_tokens)?;
        }
        Ok(())
    }
}

/// Stored as part of a cell's identity: rewording it orphans baselines.
impl fmt::Display for RandomMedia {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} to {} of", self.items.start(), self.items.end())?;
        for Bucket { item, weight } in &self.buckets {
            match item {
                Item::Image { height, width } => write!(f, " ({height}, {width}, 1)"),
                Item::Audio { seconds, channels } => write!(f, " (0, {seconds}, {channels})"),
                Item::Video { height, width, frames } => {
                    write!(f, " ({height}, {width}, {frames})")
                }
            }?;
            write!(f, " × {weight}")?;
        }
        let mut binding = self.limits.iter().filter(|(_, limit)| *limit < self.items.end());
        binding.try_for_each(|(modality, limit)| write!(f, ", at most {limit} {}", modality.name()))
    }
}
