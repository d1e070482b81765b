//! Metrics that a sound baseline or stored run can lack. Those only inform, so that neither a new
//! default nor a new `score` makes an older baseline useless.

use std::collections::BTreeSet;

use crate::config::{Role, Rule};
use crate::metrics::{self, Aspect};
use crate::record::Values;
use crate::verdict::{CellEvidence, Confirmation, Evidence};

const STUTTER: &str = "mean_audio_stutter_ms";

/// Returns a note that names them, if there are any.
pub fn excuse(evidence: &mut Evidence) -> Option<String> {
    let has_base = evidence.means == Confirmation::BaseBuild;
    let cells = evidence.cells.iter_mut();
    let names = BTreeSet::from_iter(cells.flat_map(|cell| excuse_in(cell, has_base)));
    (!names.is_empty()).then(|| {
        format!(
            "The baseline or this run was recorded without `{}`, so they only inform. To gate them, \
             record a new baseline.",
            Vec::from_iter(names).join("`, `")
        )
    })
}

fn excuse_in(cell: &mut CellEvidence, has_base: bool) -> Vec<String> {
    let CellEvidence { policy, reference, measurements, .. } = cell;
    if reference.iter().all(|run| !run.values.contains_key(STUTTER)) {
        reference.iter_mut().for_each(|run| bound_stutter(&mut run.values));
    }
    let stored = Vec::from_iter(reference.iter().filter(|_| !has_base).map(|run| &run.values));
    let answered = measurements.iter().filter(|taken| taken.completed > 0);
    let measured = Vec::from_iter(answered.map(|taken| &taken.values));
    let is_unrecorded = |name: &str| {
        // A run without the score that it is held to has skipped a check, and is not excused.
        let is_score = metrics::aspect_of(name) == Aspect::Score;
        metrics::witness(name)
            .is_some_and(|it| lack(&stored, &it) || !is_score && lack(&measured, &it))
    };
    let mut excused = Vec::new();
    for Rule { metric, role } in &mut policy.rules {
        if *role != Role::Informs && is_unrecorded(&metric.name) {
            *role = Role::Informs;
            excused.push(metric.name.clone());
        }
    }
    excused
}

/// All stalls together are at least the stutter, so they can stand for it without a false alarm.
fn bound_stutter(values: &mut Values) {
    if let Some(underrun_s) = values.get("mean_audio_underrun_s").copied() {
        values.insert(STUTTER.to_owned(), 1000.0 * underrun_s);
    }
}

fn lack(runs: &[&Values], name: &str) -> bool {
    !runs.is_empty() && runs.iter().all(|values| !values.contains_key(name))
}
