//! Which GPUs a server will use, the key that names them, and whether they are free.
//!
//! Any accelerator is a GPU here. What differs between makes is in a [`Vendor`], a file for each.

mod amd;
mod ascend;
mod idle;
mod intel;
mod key;
mod lock;
mod nvidia;
mod tool;
mod vendor;
mod visible;

use std::collections::BTreeMap;

use anyhow::Result;

use crate::interrupt;
use vendor::Inventory;

pub use idle::{check_idle, wait_for_release};
pub use key::{cpu_key, gpu_key};
pub use lock::DeviceLock;
pub use vendor::{Gpu, Variables, Vendor, Vitals};

/// The first that has a visible device is the machine's.
static VENDORS: [&Vendor; 4] = [&nvidia::NVIDIA, &amd::AMD, &ascend::ASCEND, &intel::INTEL];

#[derive(Clone, Debug, Default)]
pub struct Hardware {
    /// Safe as a folder's name: `h100-80gb-hbm3-x2`, or `cpu-<model>-x<cores>`.
    pub key: String,
    pub gpus: Vec<Gpu>,
    pub driver: Option<String>,
    pub cuda: Option<String>,
    /// Why there are no `gpus`, where the machine seems to have some.
    pub unread: Option<String>,
}

/// `devices` are indices into the visible ones, which `env` may choose; `None` is all of them.
/// `platform` is the one that the suite names.
pub fn detect(
    devices: Option<&[u32]>,
    env: &BTreeMap<String, String>,
    platform: Option<&str>,
) -> Result<Hardware> {
    let mut unread = None;
    for vendor in candidates(platform).filter(|_| devices != Some(&[])) {
        let found = find(vendor, devices, Variables(env));
        interrupt::check()?;
        match found {
            Ok(None) => {}
            Ok(Some(found)) => return Ok(found),
            Err(error) if vendor.is_fatal(&error) => return Err(error),
            Err(error) => unread = unread.or(Some(format!("{error:#}"))),
        }
    }
    Ok(Hardware { key: cpu_key(), unread, ..Hardware::default() })
}

/// The memory in use on each of `gpus`, in MiB.
pub fn used_mb(gpus: &[Gpu]) -> Result<Vec<Option<f64>>> {
    gpus.first().map_or(Ok(Vec::new()), |first| (first.vendor.used_mb)(gpus))
}

/// They only inform, so a tool that does not know them is no error.
pub fn vitals(gpus: &[Gpu]) -> Vec<Vitals> {
    gpus.first().and_then(|first| (first.vendor.vitals)(gpus).ok()).unwrap_or_default()
}

/// Whose variables choose a server's devices. Without `gpus`, its settings may still tell.
pub fn vendor_of(gpus: &[Gpu], variables: Variables, platform: Option<&str>) -> &'static Vendor {
    let is_listed = |vendor: &Vendor| {
        variables.get(vendor.variables[0]).is_some_and(|list| !visible::hides_all(&list))
    };
    let is_meant =
        |vendor: &&Vendor| platform.map_or(is_listed(vendor), |it| it == vendor.platform);
    // Last, since other makes read NVIDIA's variable too.
    let meant = || VENDORS.into_iter().rev().find(is_meant).unwrap_or(&nvidia::NVIDIA);
    gpus.first().map_or_else(meant, |first| first.vendor)
}

/// What leaves another program only `gpus`, which are those of a server with `env`.
/// A list in the program's `own` settings comes first.
pub fn confinement(
    gpus: &[Gpu],
    env: &BTreeMap<String, String>,
    own: &BTreeMap<String, String>,
) -> BTreeMap<String, String> {
    let names = VENDORS.iter().flat_map(|it| it.variables.iter().chain(&it.outer_variable));
    let mut settings: BTreeMap<_, _> =
        names.filter_map(|name| Some(((*name).to_owned(), env.get(*name)?.clone()))).collect();
    if let Some(Gpu { vendor, .. }) = gpus.first() {
        let chosen = vendor.variables.iter().find_map(|name| own.get(*name).cloned());
        let list = chosen.unwrap_or_else(|| Vec::from_iter(gpus.iter().map(Gpu::entry)).join(","));
        settings.extend(vendor.showing(&list));
    }
    settings
}

/// Gives `text` to every reader of a tool's output.
#[cfg(any(test, fuzzing))]
pub fn read_as_any_output(text: &str) -> (Vec<Gpu>, Vec<f64>) {
    let readers = [nvidia::read_any, amd::read_any, ascend::read_any, intel::read_any];
    let (gpus, figures): (Vec<_>, Vec<_>) = readers.iter().map(|read| read(text)).unzip();
    (gpus.concat(), figures.into_iter().flatten().flatten().collect())
}

/// A suite for one make is not keyed by another's integrated graphics. NVIDIA's GPUs always count.
fn candidates(platform: Option<&str>) -> impl Iterator<Item = &'static Vendor> {
    let fits = move |vendor: &&Vendor| platform.is_none_or(|name| name == vendor.platform);
    [VENDORS[0]].into_iter().chain(VENDORS[1..].iter().copied().filter(fits))
}

fn find(
    vendor: &Vendor,
    devices: Option<&[u32]>,
    variables: Variables,
) -> Result<Option<Hardware>> {
    let lists = [vendor.outer_list(variables), vendor.list(variables)];
    if lists.iter().flatten().any(|list| visible::hides_all(&list.entries)) {
        return Ok(None);
    }
    let Inventory { mut gpus, slices, driver, cuda } = (vendor.inventory)(variables)?;
    if gpus.is_empty() {
        return Ok(None);
    }
    let [outer, list] = lists;
    if outer.is_some() {
        gpus = vendor::numbered(visible::among(&gpus, &[], outer.as_ref())?);
    }
    let gpus = visible::among(&gpus, &slices, list.as_ref())?;
    let gpus = visible::select(gpus, devices, list.or(outer).as_ref())?;
    Ok(Some(Hardware { key: gpu_key(&gpus), gpus, driver, cuda, unread: None }))
}
