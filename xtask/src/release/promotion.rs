//! `--promote`: an approved release's runs become its baselines.

use anyhow::Result;
use semver::Version;

use super::digest;
use crate::baseline::BaselineUpdate;
use crate::console;
use crate::files::Staged;
use crate::project::Project;
use crate::record::{Manifest, Purpose, medians};
use crate::report::sign_off::Digest;
use crate::runs::StoredRun;

/// All or nothing: half a release's baselines would leave the next one judged by two releases.
pub fn promote(project: &Project, version: &Version, runs: Vec<StoredRun>) -> Result<Vec<Digest>> {
    let reason = Some(format!("Signed off as {version}"));
    let update = BaselineUpdate { version: Some(version.clone()), reason, replace: false };
    let (mut locks, mut staged, mut paths) = (Vec::new(), Vec::new(), Vec::new());
    for StoredRun { mut manifest, criteria, .. } in runs {
        prefer_repeats(&mut manifest);
        let folder = project.store().folder(&manifest.suite, &manifest.hardware)?;
        locks.push(folder.lock()?);
        let mut draft = update.draft(folder.find(version)?, version, &manifest)?;
        draft.add(&manifest, &criteria.policies)?.iter().for_each(|notice| console::warn(notice));
        staged.push(folder.stage(&draft.baseline)?);
        paths.push(folder.path(version));
    }
    staged.into_iter().try_for_each(Staged::commit)?;
    paths.iter().map(|path| digest(path)).collect()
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
        pass.values.extend(medians(again.map(|repeat| &repeat.values)));
    }
    manifest.measurements = passes;
}
