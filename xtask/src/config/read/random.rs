//! The keys of the datasets `random` and `random-mm`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::values::{at_least_one, positive_axis};
use crate::config::keys::{CaseKeys, Key};
use crate::config::source::Source;
use crate::config::{Bucket, Dataset, Item, Modality, RandomMedia, RandomText};

const DEFAULT_INPUT_TOKENS: u32 = 100;

const DEFAULT_BUCKETS: [Bucket; 2] = [
    Bucket { item: Item::Image { height: 256, width: 256 }, weight: 0.5 },
    Bucket { item: Item::Image { height: 720, width: 1280 }, weight: 0.5 },
];

const MAX_ITEMS: u32 = 255;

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
        let default = if modality == Modality::Video { 1 } else { MAX_ITEMS };
        (modality, given.map_or(default, |&limit| limit.min(MAX_ITEMS)))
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
