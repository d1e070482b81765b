//! Whether two servers of a suite can be alive at once.
//!
//! A vLLM-Omni that finds too little memory takes a smaller cache and only warns, so the second one
//! would be slower for no fault of its build.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};

use super::Plan;

/// What vLLM takes for a stage that sets no fraction.
const DEFAULT_FRACTION: f64 = 0.9;
/// What is suggested for one server. The rest is for CUDA's own needs.
const ROOM: f64 = 0.45;
const OR_ELSE: &str =
    "give the second build its own GPUs in `second_devices`, or use `comparison = \"restart\"`";

impl Plan {
    /// `other` is the second server's plan, which may be this one.
    pub fn check_fits_beside(&self, other: &Self) -> Result<()> {
        let name = &self.suite.name;
        if !self.suite.interleaves || self.devices().is_some_and(|devices| devices.is_empty()) {
            return Ok(());
        }
        if !self.suite.second_devices.is_empty() {
            return self.check_second_devices();
        }
        if let Some(metric) = self.limit_on_gpu_memory() {
            bail!(
                "suite `{name}`: two servers on one GPU have no `{metric}` of their own; turn its limit off, {OR_ELSE}"
            );
        }
        let theirs = other.memory_claims();
        for (device, ours) in self.memory_claims() {
            let total: f64 = ours
                .iter()
                .chain(theirs.get(&device).into_iter().flatten())
                .map(|(_, share)| share)
                .sum();
            let own: f64 = ours.iter().map(|(_, share)| share).sum();
            let fitting = |(stage, share): &(u32, f64)| {
                let share = (100.0 * share * (ROOM / own).min(1.0)).floor() / 100.0;
                format!("{stage} = {{ gpu_memory_utilization = {share} }}")
            };
            ensure!(
                total < 1.0 - 1e-9,
                "suite `{name}`: two servers would claim {total:.2} of device {device}, and the second would \
                 silently get a smaller cache. `stage_overrides = {{ {} }}` would fit, for both builds; or {OR_ELSE}",
                Vec::from_iter(ours.iter().map(fitting)).join(", ")
            );
        }
        ensure!(
            [self, other].iter().all(|plan| !plan.runs_vllm() || !plan.memory_claims().is_empty()),
            "suite `{name}`: the server's bundled memory fractions do not fit twice; give both builds a \
             `stage_config` whose `gpu_memory_utilization` adds up to {ROOM} on each GPU, {OR_ELSE}"
        );
        Ok(())
    }

    fn check_second_devices(&self) -> Result<()> {
        let (first, second) = (self.devices().unwrap_or_default(), &self.suite.second_devices);
        let all: BTreeSet<&u32> = first.iter().chain(second).collect();
        ensure!(
            first.len() == second.len() && all.len() == 2 * first.len(),
            "suite `{}`: `second_devices` must name as many GPUs as `devices`, which is {first:?}, and none of the same",
            self.suite.name
        );
        Ok(())
    }

    fn limit_on_gpu_memory(&self) -> Option<&str> {
        let policies = self.suite.cells.iter().map(|cell| &cell.policy);
        let limited = policies.flat_map(|policy| {
            let gated = policy.rules.iter().filter(|rule| rule.role.can_block());
            gated.map(|rule| &rule.metric).chain(policy.objectives.iter().map(|it| &it.metric))
        });
        limited.map(|metric| metric.name.as_str()).find(|name| name.contains("gpu_memory"))
    }

    /// By device, each stage on it and its fraction.
    fn memory_claims(&self) -> BTreeMap<u32, Vec<(u32, f64)>> {
        let mut claims: BTreeMap<u32, Vec<(u32, f64)>> = BTreeMap::new();
        for stage in self.stages.iter().flat_map(|config| &config.stages) {
            let share =
                stage.gpu_memory_utilization.or(self.runs_vllm().then_some(DEFAULT_FRACTION));
            let devices = if stage.devices.is_empty() { &[0][..] } else { &stage.devices };
            for device in devices.iter().filter(|_| share.is_some()) {
                claims.entry(*device).or_default().extend(share.map(|share| (stage.id, share)));
            }
        }
        claims
    }

    /// Only of the default command is it known what it takes when it is told nothing.
    fn runs_vllm(&self) -> bool {
        !self.suite.server.simulated && self.suite.server.command.is_none()
    }
}
