//! `--promote`: an approved release's runs become its baselines.

use anyhow::Result;
use semver::Version;

use super::digest;
use crate::gate::accept::BaselineUpdate;
use crate::gate::stored::Stored;
use crate::gate::{Project, explain};
use crate::record::{Manifest, Purpose};
use crate::report::sign_off::Digest;

pub fn promote(project: &Project, version: &Version, mut runs: Vec<Stored>) -> Result<Vec<Digest>> {
    let reason = Some(format!("Signed off as {version}"));
    let acceptance = BaselineUpdate { version: Some(version.clone()), reason, replace: false };
    runs.iter_mut().for_each(|run| prefer_repeats(&mut run.manifest));
    let runs: Vec<[Stored; 1]> = runs.into_iter().map(|run| [run]).collect();
    // All or nothing: half a release's baselines would leave the next one judged by two releases.
    for run in &runs {
        let (folder, _) = acceptance.destination(project, run)?;
        acceptance.apply(folder.find(version)?, version, run)?;
    }
    let write = |run: &[Stored; 1]| {
        let (folder, _) = acceptance.destination(project, run)?;
        folder.change(version, |existing| acceptance.apply(existing, version, run))?;
        digest(&folder.path(version))
    };
    runs.iter().map(write).collect()
}

/// A cell is repeated because its first measurement was slow. As the baseline's only run, a spike
/// that the repeats disproved would let the next release be that slow for real.
fn prefer_repeats(manifest: &mut Manifest) {
    let (repeats, mut passes): (Vec<_>, Vec<_>) = std::mem::take(&mut manifest.measurements)
        .into_iter()
        .filter(|measurement| measurement.distortion.is_none())
        .partition(|measurement| measurement.purpose == Purpose::Repeat);
    for pass in &mut passes {
        let again = repeats.iter().filter(|repeat| repeat.cell == pass.cell);
        pass.values.extend(explain::medians(again.map(|repeat| &repeat.values).collect()));
    }
    manifest.measurements = passes;
}
