//! Which GPUs a server will use, the key that names them, and whether they are free.

mod lock;
mod nvidia;
mod vitals;

use std::collections::{BTreeMap, BTreeSet};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use xshell::{Shell, cmd};

use crate::interrupt::{self, POLL};

pub use lock::DeviceLock;
pub use nvidia::{Gpu, used_mb};
pub use vitals::{Vitals, vitals};

pub const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";
/// Idle cards in CI show up to about half of this.
const IDLE_MB: f64 = 1024.0;
const DRAIN_BEFORE_START: Duration = Duration::from_secs(5);
const DRAIN_AFTER_STOP: Duration = Duration::from_secs(30);

#[derive(Clone, Debug)]
pub struct Hardware {
    /// Safe as a folder's name: `h100-80gb-hbm3-x2`, or `cpu-<model>-x<cores>`.
    pub key: String,
    pub gpus: Vec<Gpu>,
    pub driver: Option<String>,
    pub cuda: Option<String>,
}

/// `devices` are indices into `CUDA_VISIBLE_DEVICES`, which `env` may set; `None` is all of them.
pub fn detect(devices: Option<&[u32]>, env: &BTreeMap<String, String>) -> Result<Hardware> {
    let variable = |name: &str| env.get(name).cloned().or_else(|| std::env::var(name).ok());
    let list = variable(VISIBLE);
    let is_hidden = list.as_deref().is_some_and(hides_all);
    let cards = if is_hidden || devices == Some(&[]) { Vec::new() } else { nvidia::cards()? };
    let Some(driver) = cards.first().map(|card| card.driver.clone()) else {
        return Ok(Hardware { key: cpu_key(), gpus: Vec::new(), driver: None, cuda: None });
    };
    let cards: Vec<Gpu> = cards.into_iter().map(|card| card.gpu).collect();
    check_order(&cards, list.as_deref(), variable("CUDA_DEVICE_ORDER").as_deref())?;
    let visible = visible(&cards, &nvidia::mig_slices(&cards), list.as_deref())?;
    let gpus = select(visible, devices, list.as_deref())?;
    let cuda = nvidia::cuda_version();
    interrupt::check()?;
    Ok(Hardware { key: gpu_key(&gpus), gpus, driver, cuda })
}

/// Fails if something else holds memory on one of `gpus`, after a wait for it to drain.
pub fn check_idle(gpus: &[Gpu]) -> Result<()> {
    match wait_until_idle(gpus, DRAIN_BEFORE_START)? {
        Some(usage) => bail!(
            "the GPU is busy: {usage}. Wait for the job that holds it, or choose others with \
             CUDA_VISIBLE_DEVICES"
        ),
        None => Ok(()),
    }
}

/// A warning if a stopped server's memory does not come back. After a signal there is no time.
pub fn wait_for_release(gpus: &[Gpu]) -> Option<String> {
    let problem = match wait_until_idle(gpus, DRAIN_AFTER_STOP) {
        Ok(usage) => format!("did not come back in {} s: {}", DRAIN_AFTER_STOP.as_secs(), usage?),
        Err(_) if interrupt::signal().is_some() => return None,
        Err(error) => format!("could not be read: {error:#}"),
    };
    Some(format!("after the server stopped, GPU memory {problem}"))
}

/// Describes what is still in use after `limit`.
fn wait_until_idle(gpus: &[Gpu], limit: Duration) -> Result<Option<String>> {
    let since = Instant::now();
    loop {
        let describe = |(gpu, used): (&Gpu, Option<f64>)| {
            let used = used.filter(|&used| used > IDLE_MB)?;
            Some(format!("GPU {} ({}) has {used} MiB in use", gpu.index, gpu.name))
        };
        let busy: Vec<_> = gpus.iter().zip(used_mb(gpus)?).filter_map(describe).collect();
        if busy.is_empty() || since.elapsed() >= limit {
            return Ok((!busy.is_empty()).then(|| busy.join(", ")));
        }
        sleep(10 * POLL);
    }
}

/// Besides an empty list, schedulers write `-1`, `none` or `NoDevFiles`.
fn hides_all(list: &str) -> bool {
    let list = list.trim_start();
    !(list.starts_with(|first: char| first.is_ascii_digit()) || is_uuid(list))
}

fn is_uuid(entry: &str) -> bool {
    entry.starts_with("GPU-") || entry.starts_with("MIG-")
}

/// Servers are started in PCI order unless told otherwise, and equal cards are in it anyway.
fn check_order(cards: &[Gpu], list: Option<&str>, order: Option<&str>) -> Result<()> {
    let is_mixed = cards.iter().any(|card| card.name != cards[0].name);
    ensure!(
        !is_mixed || list.is_some_and(is_uuid) || order.is_none_or(|order| order == "PCI_BUS_ID"),
        "CUDA_DEVICE_ORDER makes CUDA number this machine's unequal GPUs differently from \
         nvidia-smi; set it to PCI_BUS_ID, or list UUIDs in CUDA_VISIBLE_DEVICES"
    );
    Ok(())
}

/// The GPUs as CUDA numbers them. Like CUDA, it reads `list` up to the first entry that is invalid.
fn visible(cards: &[Gpu], slices: &[Gpu], list: Option<&str>) -> Result<Vec<Gpu>> {
    // A card in MIG mode stands for its first slice.
    let usable =
        |card: &Gpu| slices.iter().find(|it| it.index == card.index).unwrap_or(card).clone();
    let Some(list) = list else { return Ok(cards.iter().map(usable).collect()) };
    let find = |entry: &str| {
        let has_uuid = |gpu: &&Gpu| is_uuid(entry) && gpu.uuid.starts_with(entry);
        let card = cards.iter().find(|card| entry.parse() == Ok(card.index) || has_uuid(card));
        card.map(usable).or_else(|| slices.iter().find(has_uuid).cloned())
    };
    let gpus: Vec<Gpu> = list.split(',').map(str::trim).map_while(find).collect();
    ensure!(
        !gpus.is_empty(),
        "CUDA_VISIBLE_DEVICES={list} is out of range: `nvidia-smi -L` lists {} GPU(s), and the \
         first entry is none of them",
        cards.len()
    );
    let repeats = gpus.iter().enumerate().any(|(at, gpu)| gpus[..at].contains(gpu));
    ensure!(!repeats, "CUDA_VISIBLE_DEVICES={list} names a GPU twice, which CUDA refuses");
    Ok(gpus)
}

fn select(visible: Vec<Gpu>, devices: Option<&[u32]>, list: Option<&str>) -> Result<Vec<Gpu>> {
    let Some(devices) = devices else { return Ok(visible) };
    let pick = |&device: &u32| {
        visible.get(device as usize).cloned().with_context(|| {
            let source = list.map_or("this machine has".to_owned(), |list| {
                format!("CUDA_VISIBLE_DEVICES={list} leaves")
            });
            format!(
                "device {device} is out of range: {source} {} GPU(s), numbered from 0; change \
                 `devices`, or make more GPUs visible",
                visible.len()
            )
        })
    };
    devices.iter().collect::<BTreeSet<_>>().into_iter().map(pick).collect()
}

pub fn gpu_key(gpus: &[Gpu]) -> String {
    let mut counts = BTreeMap::new();
    for gpu in gpus {
        let slice = gpu.mig_profile.as_ref().map(|it| format!("mig {it}")).unwrap_or_default();
        *counts.entry(slug(&format!("{} {slice}", gpu.name))).or_insert(0) += 1;
    }
    counts.iter().map(|(model, count)| format!("{model}-x{count}")).collect::<Vec<_>>().join("-")
}

fn cpu_key() -> String {
    let model = cpu_model().unwrap_or_else(|| std::env::consts::ARCH.to_owned());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    format!("cpu-{}-x{cores}", slug(&model))
}

fn cpu_model() -> Option<String> {
    let shell = Shell::new().ok()?;
    if cfg!(target_os = "macos") {
        return cmd!(shell, "sysctl -n machdep.cpu.brand_string").quiet().read().ok();
    }
    let info = shell.read_file("/proc/cpuinfo").ok()?;
    let field = |name: &str| {
        let mut fields = info.lines().filter_map(|line| line.split_once(':'));
        fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim().to_owned())
    };
    // Arm servers give a part number and no name.
    field("model name").or_else(|| Some(format!("arm {}", field("CPU part")?)))
}

fn slug(name: &str) -> String {
    const FILLER: [&str; 6] = ["", "nvidia", "r", "tm", "cpu", "processor"];
    let name = name.to_lowercase();
    let words = name.split(|character: char| !character.is_ascii_alphanumeric());
    words.filter(|word| !FILLER.contains(word)).collect::<Vec<_>>().join("-")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cards() -> Vec<Gpu> {
        let names = ["NVIDIA H100 80GB HBM3", "NVIDIA H100 80GB HBM3", "NVIDIA L40S"];
        let card = |(index, name): (u32, &str)| Gpu {
            index,
            uuid: format!("GPU-{index}abc"),
            name: name.to_owned(),
            mig_profile: None,
        };
        (0..).zip(names).map(card).collect()
    }

    fn used(list: Option<&str>, devices: Option<&[u32]>) -> Result<Vec<u32>> {
        let gpus = select(visible(&cards(), &[], list)?, devices, list)?;
        Ok(gpus.iter().map(|gpu| gpu.index).collect())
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

    #[test]
    fn unequal_cards_must_be_in_pci_order() {
        assert!(check_order(&cards(), Some("0"), Some("FASTEST_FIRST")).is_err());
        assert!(check_order(&cards(), Some("GPU-0a"), Some("FASTEST_FIRST")).is_ok());
        assert!(check_order(&cards()[..2], None, Some("FASTEST_FIRST")).is_ok());
    }

    #[test]
    fn keys_name_models_and_counts() {
        assert_eq!(gpu_key(&cards()), "h100-80gb-hbm3-x2-l40s-x1");
        assert_eq!(
            slug("Intel(R) Xeon(R) Gold 6338 CPU @ 2.00GHz"),
            "intel-xeon-gold-6338-2-00ghz"
        );
    }
}
