//! One suite on one hardware, held to what a release requires.

use anyhow::Result;
use semver::Version;

use super::{SignOffOptions, Target, digest};
use crate::baseline::{BaselineFolder, version_of_release};
use crate::config::{Bound, Cell, Plan, Selection, Suite, Tier};
use crate::judge::{BaselineChoice, CriteriaSource, ReadyRun};
use crate::project::Project;
use crate::record::{Departure, Manifest, RunKind, Setup};
use crate::report::sign_off::Entry;
use crate::report::{Report, WaiverState, departure};
use crate::runs::{Criteria, StoredRun};

pub fn missing((suite, hardware): Target) -> Entry {
    let refusals = vec!["There is no run of it.".to_owned()];
    Entry { suite, hardware, refusals, notes: Vec::new(), judged: Vec::new(), report: None }
}

/// By this checkout's tolerances, objectives and waivers, whatever the run itself was judged by.
pub fn judge(
    project: &Project,
    options: &SignOffOptions,
    mut run: StoredRun,
) -> Result<(Entry, StoredRun)> {
    run.manifest = run.manifest.without_base();
    let folder = project.store().folder(&run.manifest.suite, &run.manifest.hardware)?;
    let versions = folder.versions()?;
    let chosen = choose_baseline(&versions, options);
    let mut judged = run
        .folders
        .iter()
        .map(|folder| digest(&folder.manifest_path()))
        .collect::<Result<Vec<_>>>()?;
    judged.extend(chosen.as_ref().map(|version| digest(&folder.path(version))).transpose()?);

    let requirement = chosen.as_ref().map(|version| version.to_string().parse()).transpose()?;
    let choice = BaselineChoice { requirement, reference: None };
    let mut criteria =
        CriteriaSource::read(project, &run.manifest.suite, &choice)?.criteria(&run.manifest)?;
    if chosen.is_none() && !versions.is_empty() {
        (criteria.baseline, criteria.notes) = (None, vec![why_none(&versions, options)]);
    }
    run.fill_in(&criteria);
    let report = ReadyRun::new(&run.manifest, &criteria).report();
    let refusals = refusals(project, &run.manifest, &criteria);
    let notes = notes(&run.manifest, &report, chosen.as_ref(), options);
    let BaselineFolder { suite, hardware, .. } = folder;
    let entry = Entry { suite, hardware, refusals, notes, judged, report: Some(report) };
    Ok((entry, StoredRun { criteria, ..run }))
}

pub fn release_cells(suite: &Suite) -> impl Iterator<Item = &Cell> {
    suite.cells.iter().filter(|cell| cell.tiers.contains(&Tier::Release))
}

/// Why the run cannot stand for the release, however fast it was.
fn refusals(project: &Project, manifest: &Manifest, criteria: &Criteria) -> Vec<String> {
    let suite = project.known_suite(&manifest.suite);
    let is_in_baseline =
        criteria.baseline.as_ref().is_some_and(|it| !it.passes_from(manifest).is_empty());
    let flaws = [
        (manifest.simulated, "It is simulated."),
        (manifest.commit.is_none(), "Its commit is unknown: it did not run in a git checkout."),
        (manifest.dirty, departure(Departure::Uncommitted)),
        (manifest.kind == RunKind::Imported, "It was not measured by the gate."),
        (suite.is_some_and(|suite| suite.model != manifest.model), "It ran another model."),
        (suite.is_none(), "The config has no such suite."),
        (is_in_baseline, "Its baseline holds this very run, so it would be compared with itself."),
    ];
    let flaws = flaws.into_iter().filter_map(|(shows, flaw)| shows.then_some(flaw));
    let mut refusals: Vec<String> = flaws
        .chain(suite.and_then(|it| setup_flaw(project, it, manifest)))
        .map(Into::into)
        .collect();
    let measured = manifest.measurements_by_cell();
    let expected = suite.into_iter().flat_map(release_cells).map(|cell| cell.id.as_str());
    let absent: Vec<&str> = expected.filter(|id| !measured.contains_key(id)).collect();
    refusals.extend(
        (!absent.is_empty())
            .then(|| format!("It lacks the release tier's `{}`.", absent.join("`, `"))),
    );
    // Without a policy, a cell would be held to nothing.
    let unknown = manifest.cells.iter().filter(|cell| !criteria.policies.contains_key(&cell.id));
    refusals.extend(
        unknown.map(|cell| format!("Its `{}` is not a cell that the config describes.", cell.id)),
    );
    refusals
}

fn setup_flaw(project: &Project, suite: &Suite, manifest: &Manifest) -> Option<&'static str> {
    // Which cells it needs is the release tier's to say.
    if let Some(found) = manifest.departures.iter().find(|it| **it != Departure::SomeCells) {
        return Some(departure(*found));
    }
    if manifest.attached {
        return suite.server.has_stage_config().then_some(departure(Departure::UnknownStageConfig));
    }
    // The file may be one that only the runners have, such as an installed package's.
    let plan = Plan::new(project.root(), suite, &Selection::default()).ok()?;
    let mut own =
        Setup { stage_config: plan.stages.map(|stages| stages.resolved), ..Setup::default() };
    own.hide_secrets();
    // A run that never got as far as a server has its own error to tell.
    (own.stage_config != manifest.setup.stage_config && !manifest.measurements.is_empty())
        .then_some("It ran under another stage config than the suite has in this checkout.")
}

/// What does not refuse the run, but weakens its approval.
fn notes(
    manifest: &Manifest,
    report: &Report,
    baseline: Option<&Version>,
    options: &SignOffOptions,
) -> Vec<String> {
    let waives_slowdown = report.waivers.iter().any(|used| {
        used.state == WaiverState::Used && matches!(used.waiver.bound, Bound::Tolerance(_))
    });
    let notes = [
        (
            manifest.attached,
            "It ran with `--url`, so nothing shows that the server was built from its commit.",
        ),
        (
            baseline.is_some_and(|version| *version >= options.version),
            "Its baseline is not that of an earlier release.",
        ),
        (
            options.promote && waives_slowdown,
            "Once promoted, the waived slowdown is part of the baseline, and will not block when its waiver expires.",
        ),
    ];
    let notes = notes.iter().filter(|note| note.0).map(|note| note.1.to_owned());
    notes.chain(other_release(&manifest.setup, &options.version)).collect()
}

/// No refusal, since a release is often measured before its version is set.
fn other_release(setup: &Setup, version: &Version) -> Option<String> {
    let said = setup.release.as_ref().or(setup.server_version.as_ref())?;
    let is_same = version_of_release(said).is_ok_and(|measured| measured == *version);
    (!is_same).then(|| format!("Its server called itself `{said}`, not {version}; check that it is this release's build."))
}

/// Only its exact name chooses a baseline that is not earlier: a range would end up at the
/// release's own. Pre-releases count only when there is no full one, or slowdowns could creep in a
/// candidate at a time.
fn choose_baseline(versions: &[Version], options: &SignOffOptions) -> Option<Version> {
    let earlier = &versions[..versions.partition_point(|version| *version < options.version)];
    let chosen = match &options.baseline {
        Some(requirement) => (versions.iter())
            .find(|version| version.to_string() == requirement.to_string())
            .or(requirement.choose(earlier)),
        None => earlier.iter().rfind(|version| version.pre.is_empty()).or(earlier.last()),
    };
    chosen.cloned()
}

fn why_none(versions: &[Version], options: &SignOffOptions) -> String {
    let matching = options.baseline.as_ref().map(|wanted| format!(" and matches `{wanted}`"));
    let versions: Vec<String> = versions.iter().map(Version::to_string).collect();
    format!(
        "No baseline is earlier than {}{}; there is `{}`. Name one with `--baseline`.",
        options.version,
        matching.unwrap_or_default(),
        versions.join("`, `")
    )
}
