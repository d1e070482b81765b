//! Scores that the baseline took by other right answers or another transcriber. A kinder one would
//! hide a loss, so they are no reference.

use crate::baseline::Baseline;
use crate::metrics::{self, Aspect};
use crate::record::Manifest;
use crate::verdict::{CellEvidence, Evidence};

/// Returns a note for each cell that had some.
pub fn forget(evidence: &mut Evidence, manifest: &Manifest, baseline: &Baseline) -> Vec<String> {
    let in_cell = |CellEvidence { id, policy, reference, .. }: &mut CellEvidence| {
        let why = baseline.setup.other_scoring(&manifest.setup, id)?;
        let is_score = |name: &String| metrics::aspect_of(policy.source_of(name)) == Aspect::Score;
        reference.iter().find(|run| run.values.keys().any(is_score))?;
        reference.iter_mut().for_each(|run| run.values.retain(|name, _| !is_score(name)));
        Some(format!("The scores of `{id}` are not comparable with the baseline, which has {why}."))
    };
    evidence.cells.iter_mut().filter_map(in_cell).collect()
}
