//! One suite on one hardware, held to what a release requires.

use anyhow::Result;
use semver::Version;

use super::{SignOffOptions, Target, digest};
use crate::baseline::Shelf;
use crate::config::{Cell, Suite, Tier};
use crate::gate::criteria::Criteria;
use crate::gate::standards::{BaselineChoice, Standards};
use crate::gate::stored::Stored;
use crate::gate::{Project, assess};
use crate::record::{Manifest, Purpose, RunKind};
use crate::report::sign_off::Entry;

pub fn missing((suite, hardware): &Target) -> Entry {
    let refusals = vec!["There is no run of it.".to_owned()];
    Entry {
        suite: suite.clone(),
        hardware: hardware.clone(),
        refusals,
        judged: Vec::new(),
        report: None,
    }
}

/// By this checkout's tolerances, objectives and waivers, whatever the run itself was judged by.
pub fn judge(
    project: &Project,
    options: &SignOffOptions,
    mut run: Stored,
) -> Result<(Entry, Stored)> {
    let refusals = refusals(&run, project.known_suite(&run.manifest.suite));
    forget_base(&mut run.manifest);
    let shelf = project.store().shelf(&run.manifest.suite, &run.manifest.hardware)?;
    let baseline = match &options.baseline {
        Some(requirement) => shelf.select(Some(requirement))?,
        None => previous_release(&shelf, &options.version)?
            .map(|version| shelf.read(&version))
            .transpose()?,
    };
    let mut judged = run
        .folders
        .iter()
        .map(|folder| digest(&folder.manifest_path()))
        .collect::<Result<Vec<_>>>()?;
    judged.extend(
        baseline.as_ref().map(|baseline| digest(&shelf.path(&baseline.version))).transpose()?,
    );

    let standards = Standards::read(project, &run.manifest.suite, &BaselineChoice::default())?;
    let criteria = Criteria { baseline, ..standards.criteria(project, &run.manifest)? };
    run.fill_in(&criteria);
    let report = Some(assess::report(&run.manifest, &criteria));
    let entry = Entry { suite: shelf.suite, hardware: shelf.hardware, refusals, judged, report };
    Ok((entry, Stored { criteria, ..run }))
}

pub fn release_cells(suite: &Suite) -> impl Iterator<Item = &Cell> {
    suite.cells.iter().filter(|cell| cell.tiers.contains(&Tier::Release))
}

/// Why the run cannot stand for the release, however fast it was.
fn refusals(run: &Stored, suite: Option<&Suite>) -> Vec<String> {
    let manifest = &run.manifest;
    let has_flag = |name: &str| run.criteria.server_flags.iter().any(|flag| flag == name);
    let flaws = [
        (manifest.simulated, "It is simulated."),
        (manifest.commit.is_none(), "Its commit is unknown: it did not run in a git checkout."),
        (manifest.commit.is_some() && manifest.dirty, "It ran with uncommitted changes."),
        (manifest.kind == RunKind::Imported, "It was not measured by the gate."),
        (has_flag("--stage-config"), "It ran with `--stage-config`, not the suite's own."),
        (suite.is_none(), "The config has no such suite."),
    ];
    let mut refusals: Vec<String> =
        flaws.iter().filter(|flaw| flaw.0).map(|flaw| flaw.1.to_owned()).collect();
    let is_absent = |cell: &&Cell| manifest.measurements_of(&cell.id).next().is_none();
    let absent: Vec<&str> = suite
        .into_iter()
        .flat_map(release_cells)
        .filter(is_absent)
        .map(|c| c.id.as_str())
        .collect();
    refusals.extend(
        (!absent.is_empty())
            .then(|| format!("It lacks the release tier's `{}`.", absent.join("`, `"))),
    );
    refusals
}

/// A base that is just as slow excuses a pull request, but not a release.
fn forget_base(manifest: &mut Manifest) {
    manifest.base = None;
    manifest.measurements.retain(|measurement| measurement.purpose != Purpose::Base);
    let mut seen = std::collections::BTreeSet::new();
    for measurement in &mut manifest.measurements {
        let is_first = seen.insert(measurement.cell.clone());
        if measurement.purpose == Purpose::Candidate {
            measurement.purpose = if is_first { Purpose::Screen } else { Purpose::Repeat };
        }
    }
}

/// Pre-releases count only when there is no full one, or slowdowns could creep in a candidate at a time.
fn previous_release(shelf: &Shelf, version: &Version) -> Result<Option<Version>> {
    let earlier: Vec<Version> =
        shelf.versions()?.into_iter().filter(|earlier| earlier < version).collect();
    Ok(earlier.iter().rfind(|earlier| earlier.pre.is_empty()).or(earlier.last()).cloned())
}
