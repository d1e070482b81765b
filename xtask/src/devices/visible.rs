//! From a list of visible devices and a suite's `devices` to the GPUs that they mean.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::vendor::{Gpu, List};

/// Besides an empty list, schedulers write `-1`, `none` or `NoDevFiles`.
pub fn hides_all(list: &str) -> bool {
    let list = list.trim_start();
    !(list.starts_with(|first: char| first.is_ascii_digit()) || is_uuid(list))
}

pub fn is_uuid(entry: &str) -> bool {
    entry.starts_with("GPU-") || entry.starts_with("MIG-")
}

/// The GPUs as a server numbers them. Like CUDA, it reads `list` up to the first invalid entry.
pub fn among(cards: &[Gpu], slices: &[Gpu], list: Option<&List>) -> Result<Vec<Gpu>> {
    // A card in MIG mode stands for its first slice.
    let usable =
        |card: &Gpu| slices.iter().find(|it| it.index == card.index).unwrap_or(card).clone();
    let Some((list, first)) = list.zip(cards.first()) else {
        return Ok(cards.iter().map(usable).collect());
    };
    let find = |entry: &str| {
        let has_uuid = |gpu: &&Gpu| is_uuid(entry) && gpu.uuid.starts_with(entry);
        let card = cards.iter().find(|card| entry.parse() == Ok(card.index) || has_uuid(card));
        card.map(usable).or_else(|| slices.iter().find(has_uuid).cloned())
    };
    let gpus: Vec<Gpu> = list.entries.split(',').map(str::trim).map_while(find).collect();
    ensure!(
        !gpus.is_empty(),
        "{list} is out of range: of the {} GPU(s) found with {}, the first entry is none",
        cards.len(),
        first.vendor.tool
    );
    let distinct = BTreeSet::from_iter(gpus.iter().map(|gpu| &gpu.uuid)).len();
    ensure!(distinct == gpus.len(), "{list} names a GPU twice; name each once");
    Ok(gpus)
}

pub fn select(visible: Vec<Gpu>, devices: Option<&[u32]>, list: Option<&List>) -> Result<Vec<Gpu>> {
    let Some(devices) = devices else { return Ok(visible) };
    let pick = |&device: &u32| {
        visible.get(device as usize).cloned().with_context(|| {
            let source =
                list.map_or("this machine has".to_owned(), |list| format!("{list} leaves"));
            format!(
                "device {device} is out of range: {source} {} GPU(s), numbered from 0; change \
                 `devices`, or make more GPUs visible",
                visible.len()
            )
        })
    };
    devices.iter().collect::<BTreeSet<_>>().into_iter().map(pick).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::devices::VENDORS;

    fn used(list: Option<&str>, devices: Option<&[u32]>) -> Result<Vec<u32>> {
        let card = |index| Gpu::new(VENDORS[0], index, format!("GPU-{index}abc"), String::new());
        let list = list.map(|entries| List { variable: "VISIBLE", entries: entries.to_owned() });
        let visible = among(&[0, 1, 2].map(card), &[], list.as_ref())?;
        Ok(select(visible, devices, list.as_ref())?.iter().map(|gpu| gpu.index).collect())
    }

    #[test]
    fn devices_are_indices_into_the_visible_list() {
        assert_eq!(used(None, None).unwrap(), [0, 1, 2]);
        assert_eq!(used(Some("2, 0"), Some(&[1, 0, 1])).unwrap(), [2, 0]);
        assert_eq!(used(Some("GPU-1a,GPU-2abc"), Some(&[1])).unwrap(), [2]);
        assert_eq!(used(Some("1,-1,2"), None).unwrap(), [1]);
        for list in ["1", "7,0,1", "GPU-f00", "1,1"] {
            assert!(used(Some(list), Some(&[1])).is_err(), "{list}");
        }
        assert!(["", "-1", "NoDevFiles"].into_iter().all(hides_all));
    }
}
