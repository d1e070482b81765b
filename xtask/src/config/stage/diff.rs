//! The difference between two resolved configs.

use similar::{ChangeTag, TextDiff};

/// A unified diff whose hunk headers name the stages that change; `None` when nothing differs.
pub fn diff(old: &str, new: &str) -> Option<String> {
    let lines = TextDiff::from_lines(old, new);
    let mut text = String::new();
    for hunk in lines.unified_diff().context_radius(2).iter_hunks() {
        let changes = hunk.iter_changes().filter_map(|change| match change.tag() {
            ChangeTag::Equal => None,
            ChangeTag::Delete => stage_at(old, change.old_index()?),
            ChangeTag::Insert => stage_at(new, change.new_index()?),
        });
        let mut labels: Vec<_> = changes.map(|id| format!(" stage {id}")).collect();
        labels.sort();
        labels.dedup();
        text += &hunk.to_string().replacen('\n', &format!("{}\n", labels.join(",")), 1);
    }
    (!text.is_empty()).then_some(text)
}

/// Stages come last in a resolved config, and each opens with its id.
fn stage_at(config: &str, line: usize) -> Option<&str> {
    config.lines().take(line + 1).filter_map(|line| line.strip_prefix("  - stage_id: ")).last()
}
