//! The GPUs of a second server that does not share the first one's.

use anyhow::{Context, Result, ensure};

use crate::config::Plan;
use crate::devices::{self, DeviceLock, Gpu, VISIBLE};
use crate::server::Launch;

pub struct SecondDevices {
    gpus: Vec<Gpu>,
    /// The visible devices, with the two sets changing places. So both builds keep one stage config.
    visible: String,
    _lock: DeviceLock,
}

impl SecondDevices {
    /// `None` if the suite names none. `first` are the GPUs that were found for its `devices`.
    pub fn claim(plan: &Plan, first: &[Gpu]) -> Result<Option<Self>> {
        let (second, env) = (&plan.suite.second_devices, &plan.suite.server.env);
        if second.is_empty() {
            return Ok(None);
        }
        let gpus = match first {
            [] => Vec::new(),
            _ => devices::detect(Some(second), env).context("`second_devices`")?.gpus,
        };
        ensure!(
            devices::gpu_key(&gpus) == devices::gpu_key(first),
            "`second_devices` are other GPUs than `devices`, so the builds could not be compared; name equal ones"
        );
        let listed = env.get(VISIBLE).cloned().or(std::env::var(VISIBLE).ok());
        let visible = swapped(listed.as_deref(), &plan.devices().unwrap_or_default(), second)?;
        Ok(Some(Self { _lock: DeviceLock::on(&gpus)?, gpus, visible }))
    }

    pub fn take(&self, launch: &mut Launch) {
        launch.gpus.clone_from(&self.gpus);
        launch.invocation.env.insert(VISIBLE.to_owned(), self.visible.clone());
    }
}

fn swapped(listed: Option<&str>, first: &[u32], second: &[u32]) -> Result<String> {
    const MAX_DEVICES: u32 = 1024;
    let last = first.iter().chain(second).copied().max().unwrap_or(0);
    let mut entries: Vec<String> = match listed {
        Some(list) => list.split(',').map(|entry| entry.trim().to_owned()).collect(),
        None => (0..=last.min(MAX_DEVICES)).map(|device| device.to_string()).collect(),
    };
    ensure!(
        (last as usize) < entries.len(),
        "`second_devices`: device {last} is not among the visible ones; see {VISIBLE}"
    );
    first.iter().zip(second).for_each(|(one, other)| entries.swap(*one as usize, *other as usize));
    Ok(entries.join(","))
}

#[cfg(test)]
mod tests {
    use super::swapped;

    #[test]
    fn the_sets_change_places_among_the_visible_devices() {
        assert_eq!(swapped(None, &[0, 1], &[2, 3]).unwrap(), "2,3,0,1");
        assert_eq!(swapped(Some("7, GPU-a,5"), &[0], &[2]).unwrap(), "5,GPU-a,7");
        assert!(swapped(Some("7"), &[0], &[1]).is_err());
    }
}
