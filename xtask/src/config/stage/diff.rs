//! The difference between two resolved configs.

use std::collections::BTreeSet;

use similar::DiffOp;

/// A unified diff whose hunk headers name the stages that change; `None` when nothing differs.
pub fn diff(old: &str, new: &str) -> Option<String> {
    crate::diff::unified(old, new, |hunk| {
        let mut stages = BTreeSet::new();
        for edit in hunk.iter().filter(|edit| !matches!(edit, DiffOp::Equal { .. })) {
            stages.extend(edit.old_range().filter_map(|line| stage_at(old, line)));
            stages.extend(edit.new_range().filter_map(|line| stage_at(new, line)));
        }
        Vec::from_iter(stages.iter().map(|id| format!(" stage {id}"))).join(",")
    })
}

/// Stages come last in a resolved config, and each opens with its id.
fn stage_at(config: &str, line: usize) -> Option<&str> {
    config.lines().take(line + 1).filter_map(|line| line.strip_prefix("  - stage_id: ")).last()
}
