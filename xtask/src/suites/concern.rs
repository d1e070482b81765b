//! Whether a change concerns a suite. In doubt it does: a suite that is left out shows green.

use std::path::PathBuf;

use crate::config::{Config, Dataset, Plan, Selection, Suite};
use crate::git::Changes;
use crate::{console, workload};

/// `binding` is the suite as `--baseline-ref` has it, so that a change cannot excuse itself.
pub fn is_touched(
    changes: &Changes,
    config: &Config,
    suite: &Suite,
    binding: Option<&Suite>,
) -> bool {
    let Some(paths) = binding.map(|it| &it.paths).filter(|paths| !paths.is_empty()) else {
        return true;
    };
    let mut wanted = paths.iter().filter(|pattern| !pattern.starts_with('!'));
    if let Some(stale) = wanted.find(|pattern| !changes.matches_a_file(pattern)) {
        console::warn(&format!(
            "`{stale}` in the `paths` of suite `{}` matches no file, so the suite is measured; correct it",
            suite.name
        ));
        return true;
    }
    changes.touch(paths)
        || own_files(config, suite).is_none_or(|own| own.iter().any(|it| changes.touch_path(it)))
}

/// Those that concern it without being listed. `None` if it has a mistake, which a run must show.
fn own_files(config: &Config, suite: &Suite) -> Option<Vec<PathBuf>> {
    let plan = Plan::new(&config.root, suite, &Selection::default()).ok()?;
    let mut locals =
        Vec::from_iter(suite.cells.iter().filter_map(|cell| match &cell.workload.dataset {
            Dataset::Local(local) => Some(local),
            _ => None,
        }));
    locals.dedup_by_key(|local| (local.layout, local.path.clone()));
    let datasets = locals.into_iter().flat_map(|local| workload::files_of(&config.root, local));
    let own = [config.path.clone(), config.root.join(&config.baselines).join(&suite.name)];
    let stages = plan.stages.into_iter().flat_map(|stages| stages.files);
    Some(own.into_iter().chain(stages).chain(datasets).collect())
}
