//! Several run folders made into one run. Whatever keeps them from being one is a fault of that run.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};

use super::{StoredRun, differences};
use crate::record::{Manifest, Method, Progress, Shard};
use crate::report::figures::short_commit;

/// `parts` are of one suite.
pub fn merge(mut parts: Vec<StoredRun>) -> Result<StoredRun> {
    parts.sort_by_key(|part| {
        (part.manifest.shard.as_ref().map(|shard| shard.index), part.manifest.started)
    });
    let shards = parts.iter().filter_map(|part| part.manifest.shard.as_ref());
    let mut faults = shard_faults(&Vec::from_iter(shards.map(|it| (it.index, it.count))));
    let mut parts = parts.into_iter();
    let mut whole = parts.next().context("there is no run folder")?;
    let first = whole.manifest.clone();
    let mut measured = cells_measured(&first);
    for part in parts {
        // Letting the better of two results stand would reward running until it passes.
        let cells = cells_measured(&part.manifest);
        let again = cells
            .iter()
            .find(|cell| measured.contains(*cell))
            .map(|cell| format!("it repeats `{cell}`"));
        match mismatch(&first, &part.manifest).or(again) {
            Some(fault) => faults.push(format!("{} is left out: {fault}.", name(&part))),
            None => {
                measured.extend(cells);
                absorb(&mut whole, part);
            }
        }
    }
    let manifest = &mut whole.manifest;
    if let Some(shard) = manifest.shard.take() {
        let places: BTreeMap<&String, usize> = shard.matrix.iter().zip(0..).collect();
        manifest.cells.sort_by_key(|cell| places.get(&cell.id).copied());
        let brought: BTreeSet<&String> = manifest.cells.iter().map(|cell| &cell.id).collect();
        let absent = shard.matrix.iter().filter(|id| !brought.contains(id));
        let absent: Vec<&str> = absent.map(String::as_str).collect();
        faults.extend(
            (!absent.is_empty()).then(|| format!("No shard brought `{}`.", absent.join("`, `"))),
        );
    }
    manifest.faults.extend(faults);
    Ok(whole)
}

/// Each is an index, and the count.
pub fn shard_faults(shards: &[(u32, u32)]) -> Vec<String> {
    let count = shards.first().map_or(0, |(_, count)| *count);
    let fault = |index| match shards.iter().filter(|(own, _)| *own == index).count() {
        0 => Some(format!("Shard {index}/{count} is missing.")),
        1 => None,
        times => Some(format!("Shard {index}/{count} is there {times} times.")),
    };
    (1..=count.min(Shard::MAX_COUNT)).filter_map(fault).collect()
}

fn mismatch(first: &Manifest, other: &Manifest) -> Option<String> {
    let split = |run: &Manifest| run.shard.clone().map(|shard| (shard.count, shard.matrix));
    let base = |run: &Manifest| run.base.as_ref().map(|base| base.commit.clone());
    // A job that could not probe its GPU has only an error to add.
    let measured = !first.progress.is_error() && !other.progress.is_error();
    if let Some([ours, theirs]) =
        other_commit([&first.commit, &first.head], [&other.commit, &other.head])
    {
        Some(format!("it is from another commit, `{theirs}` rather than `{ours}`"))
    } else if split(first) != split(other) || first.kind != other.kind {
        Some("it is from another split of the matrix".to_owned())
    } else if measured && (&first.hardware, first.simulated) != (&other.hardware, other.simulated) {
        Some(format!("it ran on `{}` rather than `{}`", other.hardware, first.hardware))
    } else if measured && first.attached != other.attached {
        Some("only one of the two ran with `--url`".to_owned())
    } else if measured && first.setup.stage_config != other.setup.stage_config {
        Some("it ran under another stage config".to_owned())
    } else if measured && !other.cells.is_empty() && base(first) != base(other) {
        Some("it was compared with another base".to_owned())
    } else {
        None
    }
}

/// Each is a commit and a head. Only CI names a head, so a shard that was run again by hand at the
/// same commit has none.
pub fn other_commit(
    first: [&Option<String>; 2],
    other: [&Option<String>; 2],
) -> Option<[String; 2]> {
    let [commits, heads] = [0, 1].map(|at| [first[at], other[at]]);
    let heads_count = commits[0].is_none() || heads.iter().all(|head| head.is_some());
    let mut pairs = [commits].into_iter().chain(heads_count.then_some(heads));
    let pair = pairs.find(|[ours, theirs]| ours != theirs)?;
    Some(pair.map(|commit| commit.as_deref().map_or("unknown".to_owned(), short_commit)))
}

fn cells_measured(run: &Manifest) -> BTreeSet<String> {
    run.measurements.iter().map(|taken| taken.cell.clone()).collect()
}

/// Start numbers stay as they are: they name request files, and each shard's first is one pass.
fn absorb(whole: &mut StoredRun, part: StoredRun) {
    let name = name(&part);
    let (ours, theirs) = (&mut whole.manifest, part.manifest);
    if ours.measurements.is_empty() && !theirs.measurements.is_empty() {
        (ours.hardware, ours.setup, ours.base) = (theirs.hardware, theirs.setup, theirs.base);
        ours.procedure = theirs.procedure;
        whole.criteria.baseline = part.criteria.baseline;
        whole.criteria.calibration = part.criteria.calibration;
    } else {
        // The merged run has room for one set-up, which must not seem to be that of every part.
        let changes = differences::of_setup(&ours.setup, &theirs.setup);
        let warning = |change| format!("{name} differs from the first in {change}.");
        ours.warnings.extend(changes.iter().map(warning));
    }
    ours.progress = match (std::mem::take(&mut ours.progress), theirs.progress) {
        (error @ (Progress::Error { .. } | Progress::Running), _) | (error, Progress::Finished) => {
            error
        }
        (_, Progress::Error { message }) => {
            Progress::Error { message: format!("{name}: {message}") }
        }
        (_, progress) => progress,
    };
    // A shard that could not interleave must not relax what the others had to rule out.
    if theirs.procedure == Method::Interleave {
        ours.procedure = Method::Interleave;
    }
    ours.started = ours.started.min(theirs.started);
    ours.head = ours.head.take().or(theirs.head);
    ours.dirty |= theirs.dirty;
    ours.departures.extend(theirs.departures);
    ours.client_slack_ms =
        ours.client_slack_ms.into_iter().chain(theirs.client_slack_ms).reduce(f64::max);
    ours.profile = ours.profile.take().or(theirs.profile);
    ours.simulated |= theirs.simulated;
    let brought: BTreeSet<&String> = theirs.cells.iter().map(|cell| &cell.id).collect();
    ours.cells.retain(|cell| !brought.contains(&cell.id));
    ours.cells.extend(theirs.cells);
    ours.starts.extend(theirs.starts);
    ours.measurements.extend(theirs.measurements);
    ours.pairs.extend(theirs.pairs);
    ours.faults.extend(theirs.faults);
    let new: Vec<String> =
        theirs.warnings.into_iter().filter(|w| !ours.warnings.contains(w)).collect();
    ours.warnings.extend(new);
    whole.criteria.policies.extend(part.criteria.policies);
    whole.criteria.must_detect.extend(part.criteria.must_detect);
    whole.criteria.references.extend(part.criteria.references);
    whole.folders.extend(part.folders);
}

fn name(part: &StoredRun) -> String {
    match &part.manifest.shard {
        Some(shard) => format!("Shard {}/{}", shard.index, shard.count),
        None => format!("The run in `{}`", part.path.display()),
    }
}
