//! The GPUs of a second server that does not share the first one's.

use anyhow::{Context, Result, bail, ensure};

use crate::config::Plan;
use crate::devices::{self, DeviceLock, Gpu, Variables, Vendor};
use crate::server::Launch;

pub struct SecondDevices {
    gpus: Vec<Gpu>,
    /// The visible devices, with the two sets changing places. So both builds keep one stage config.
    visible: Vec<(String, String)>,
    _lock: DeviceLock,
}

impl SecondDevices {
    /// `None` if the suite names none. `first` are the GPUs that were found for its `devices`.
    pub fn claim(plan: &Plan, first: &[Gpu]) -> Result<Option<Self>> {
        let (second, server) = (&plan.suite.second_devices, &plan.suite.server);
        if second.is_empty() {
            return Ok(None);
        }
        let gpus = match first {
            [] => Vec::new(),
            _ => find(plan).context("`second_devices`")?,
        };
        ensure!(
            devices::gpu_key(&gpus) == devices::gpu_key(first),
            "`second_devices` are other GPUs than `devices`, so the builds could not be compared; name equal ones"
        );
        let variables = Variables(&server.env);
        let vendor = devices::vendor_of(first, variables, server.named_platform());
        let listed = vendor.list(variables).map(|list| list.entries);
        let own = plan.devices().unwrap_or_default();
        let visible = vendor.showing(&swapped(vendor, listed.as_deref(), &own, second)?);
        Ok(Some(Self { _lock: DeviceLock::on(&gpus)?, gpus, visible }))
    }

    pub fn take(&self, launch: &mut Launch) {
        launch.gpus.clone_from(&self.gpus);
        launch.invocation.env.extend(self.visible.clone());
    }
}

fn find(plan: &Plan) -> Result<Vec<Gpu>> {
    let (second, server) = (&plan.suite.second_devices, &plan.suite.server);
    let found = devices::detect(Some(second), &server.env, server.named_platform())?;
    match found.unread {
        Some(problem) => bail!(problem),
        None => Ok(found.gpus),
    }
}

fn swapped(vendor: &Vendor, listed: Option<&str>, first: &[u32], second: &[u32]) -> Result<String> {
    const MAX_DEVICES: u32 = 1024;
    let last = first.iter().chain(second).copied().max().unwrap_or(0);
    let mut entries: Vec<String> = match listed {
        Some(list) => list.split(',').map(|entry| entry.trim().to_owned()).collect(),
        None => (0..=last.min(MAX_DEVICES)).map(|device| device.to_string()).collect(),
    };
    ensure!(
        (last as usize) < entries.len(),
        "`second_devices`: device {last} is not among the visible ones; see {}",
        vendor.variables[0]
    );
    first.iter().zip(second).for_each(|(one, other)| entries.swap(*one as usize, *other as usize));
    if !vendor.can_reorder {
        // Without the first set at its end, the list can still ascend.
        entries.truncate(first.iter().max().map_or(0, |last| *last as usize + 1));
        ensure!(
            entries.is_sorted_by_key(|entry| entry.parse::<u32>().ok()),
            "`second_devices`: {} cannot put devices in the order {}; give `devices` the lower \
             numbers, without a gap, and list both sets in ascending order",
            vendor.variables[0],
            entries.join(",")
        );
    }
    Ok(entries.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on(platform: &str) -> &'static Vendor {
        devices::vendor_of(&[], Variables(&Default::default()), Some(platform))
    }

    #[test]
    fn the_sets_change_places_among_the_visible_devices() {
        assert_eq!(swapped(on("cuda"), None, &[0, 1], &[2, 3]).unwrap(), "2,3,0,1");
        assert_eq!(swapped(on("cuda"), Some("7, GPU-a,5"), &[0], &[2]).unwrap(), "5,GPU-a,7");
        assert!(swapped(on("cuda"), Some("7"), &[0], &[1]).is_err());
    }

    #[test]
    fn a_list_that_cannot_reorder_ascends() {
        assert_eq!(swapped(on("npu"), None, &[0, 1], &[2, 3]).unwrap(), "2,3");
        assert_eq!(swapped(on("xpu"), Some("8,9,10"), &[1], &[2]).unwrap(), "8,10");
        assert!(swapped(on("npu"), None, &[1], &[0]).is_err());
    }
}
