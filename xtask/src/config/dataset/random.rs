//! The keys of the datasets `random` and `random-mm`.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;

use anyhow::{Result, bail, ensure};

use super::{Dataset, Modality};
use crate::config::case::{at_least_one, positive_axis};
use crate::config::schema::{CaseKeys, Key};
use crate::config::source::Source;

const DEFAULT_INPUT_TOKENS: u32 = 100;
const DEFAULT_BUCKETS: [Bucket; 2] = [
    Bucket { item: Item::Image { height: 256, width: 256 }, weight: 0.5 },
    Bucket { item: Item::Image { height: 720, width: 1280 }, weight: 0.5 },
];
const MOST_ITEMS: u32 = 255;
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

pub fn axis(
    source: Source,
    case: &CaseKeys,
    media: Option<RandomMedia>,
) -> Result<Vec<(String, Dataset)>> {
    let range_ratio = case.range_ratio.as_ref().map_or(Ok(0.0), |ratio| {
        source.read(ratio, |&ratio| {
            ensure!((0.0..1.0).contains(&ratio), "`range_ratio` must be at least 0 and below 1");
            Ok(ratio)
        })
    })?;
    let shared_prefix_tokens = at_least_one(source, &case.shared_prefix_tokens)?.unwrap_or(0);
    let lengths = positive_axis(source, &case.input_tokens)?.unwrap_or(vec![DEFAULT_INPUT_TOKENS]);
    let dataset = |tokens| {
        let text = RandomText { tokens, range_ratio, shared_prefix_tokens };
        media.clone().map_or(Dataset::Random(text), |media| Dataset::RandomMedia(text, media))
    };
    Ok(lengths.into_iter().map(|tokens| (format!("in{tokens}"), dataset(tokens))).collect())
}

pub fn media(source: Source, case: &CaseKeys) -> Result<RandomMedia> {
    let buckets = buckets(source, case)?;
    let limit = |bucket: &Bucket| {
        let modality = bucket.item.modality();
        let given = case.media_limits.as_ref().and_then(|limits| limits.get_ref().get(&modality));
        let default = if modality == Modality::Video { 1 } else { MOST_ITEMS };
        (modality, given.map_or(default, |&limit| limit.min(MOST_ITEMS)))
    };
    let limits: BTreeMap<Modality, u32> = buckets.iter().map(limit).collect();
    let room: u32 = limits.values().sum();
    let nominal = f64::from(case.media_items.as_ref().map_or(1, |items| *items.get_ref()));
    let ratio = item_ratio(source, &case.media_range_ratio)?;
    let fewest = (nominal * (1.0 - ratio)).floor() as u32;
    if fewest > room {
        let message = format!(
            "a request needs {fewest} media items, but `media_limits` allows {room}; \
             raise that, or lower `media_items`"
        );
        return Err(source.error(&case.name, message));
    }
    let most = ((nominal * (1.0 + ratio)).ceil() as u32).min(room);
    Ok(RandomMedia { items: fewest..=most, buckets, limits })
}

fn item_ratio(source: Source, key: &Key<f64>) -> Result<f64> {
    key.as_ref().map_or(Ok(0.0), |key| {
        source.read(key, |&ratio| {
            ensure!((0.0..=1.0).contains(&ratio), "`media_range_ratio` must be from 0 to 1");
            Ok(ratio)
        })
    })
}

fn buckets(source: Source, case: &CaseKeys) -> Result<Vec<Bucket>> {
    let Some(key) = &case.media_buckets else { return Ok(DEFAULT_BUCKETS.to_vec()) };
    source.read(key, |weights| {
        let mut buckets = Vec::new();
        for (name, &weight) in weights {
            ensure!(
                (0.0..=1e9).contains(&weight),
                "the weight of \"{name}\" must be from 0 to 1e9"
            );
            buckets.push(Bucket { item: Item::parse(name)?, weight });
        }
        buckets.retain(|bucket| bucket.weight > 0.0);
        ensure!(!buckets.is_empty(), "give at least one bucket a weight above 0");
        buckets.sort_by_key(|bucket| bucket.item);
        Ok(buckets)
    })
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
    fn parse(name: &str) -> Result<Self> {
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
