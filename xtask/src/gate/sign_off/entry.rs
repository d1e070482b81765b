//! One suite on one hardware, held to what a release requires.

use anyhow::Result;
use semver::Version;

use super::{SignOffOptions, Target, digest};
use crate::baseline::{Addition, Baseline, BaselineFolder};
use crate::config::{Bound, Cell, Plan, Selection, Suite, Tier};
use crate::gate::standards::{BaselineChoice, CriteriaSource};
use crate::gate::stored::Stored;
use crate::gate::{Project, assess};
use crate::record::{Manifest, Purpose, RunKind};
use crate::report::sign_off::Entry;
use crate::report::{Report, WaiverState};

pub fn missing((suite, hardware): &Target) -> Entry {
    let refusals = vec!["There is no run of it.".to_owned()];
    Entry {
        suite: suite.clone(),
        hardware: hardware.clone(),
        refusals,
        notes: Vec::new(),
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
    let mut refusals = refusals(project, &run);
    forget_base(&mut run.manifest);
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
    let standards = CriteriaSource::read(project, &run.manifest.suite, &choice)?;
    let mut criteria = standards.criteria(project, &run.manifest)?;
    if chosen.is_none() && !versions.is_empty() {
        (criteria.baseline, criteria.notes) = (None, vec![why_none(&versions, options)]);
    }
    if criteria.baseline.as_ref().is_some_and(|baseline| holds(baseline, &run.manifest)) {
        refusals
            .push("Its baseline holds this very run, so it would be compared with itself.".into());
    }
    // Without a policy, a cell would be held to nothing.
    let unknown =
        run.manifest.cells.iter().filter(|cell| !criteria.policies.contains_key(&cell.id));
    refusals.extend(
        unknown.map(|cell| format!("Its `{}` is not a cell that the config describes.", cell.id)),
    );
    run.fill_in(&criteria);
    let report = assess::report(&run.manifest, &criteria);
    let notes = notes(&run.manifest, &report, chosen.as_ref(), options);
    let BaselineFolder { suite, hardware, .. } = folder;
    let entry = Entry { suite, hardware, refusals, notes, judged, report: Some(report) };
    Ok((entry, Stored { criteria, ..run }))
}

pub fn release_cells(suite: &Suite) -> impl Iterator<Item = &Cell> {
    suite.cells.iter().filter(|cell| cell.tiers.contains(&Tier::Release))
}

/// Why the run cannot stand for the release, however fast it was.
fn refusals(project: &Project, run: &Stored) -> Vec<String> {
    let manifest = &run.manifest;
    let suite = project.known_suite(&manifest.suite);
    let flaws = [
        (manifest.simulated, "It is simulated."),
        (manifest.commit.is_none(), "Its commit is unknown: it did not run in a git checkout."),
        (manifest.commit.is_some() && manifest.dirty, "It ran with uncommitted changes."),
        (manifest.kind == RunKind::Imported, "It was not measured by the gate."),
        (suite.is_some_and(|suite| suite.model != manifest.model), "It ran another model."),
        (suite.is_none(), "The config has no such suite."),
    ];
    let mut refusals: Vec<String> =
        flaws.iter().filter(|flaw| flaw.0).map(|flaw| flaw.1.to_owned()).collect();
    refusals.extend(suite.and_then(|suite| stage_config_flaw(project, suite, run)).map(Into::into));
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

fn stage_config_flaw(project: &Project, suite: &Suite, run: &Stored) -> Option<&'static str> {
    if run.criteria.server_flags.iter().any(|flag| flag == "--stage-config") {
        return Some("It ran with `--stage-config`, not the suite's own.");
    }
    if run.manifest.attached {
        let has_one = suite.server.stage_config.is_some() || suite.server.is_tuned();
        return has_one.then_some("It ran with `--url`, so its stage config is unknown.");
    }
    // The file may be one that only the runners have, such as an installed package's.
    let plan = Plan::new(project.root(), suite, &Selection::default()).ok()?;
    let differs = plan.stages.map(|stages| stages.resolved) != run.manifest.setup.stage_config;
    // A run that never got as far as a server has its own error to tell.
    (differs && !run.manifest.measurements.is_empty())
        .then_some("It ran under another stage config than the suite has in this checkout.")
}

fn holds(baseline: &Baseline, manifest: &Manifest) -> bool {
    let passes = Addition::all_of(manifest, |_, _| false);
    passes.iter().any(|pass| baseline.runs.iter().any(|known| known.id == pass.run.id))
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
    notes.iter().filter(|note| note.0).map(|note| note.1.to_owned()).collect()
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
