//! The legacy schema, whose stages keep their settings under `runtime` and `engine_args`.

use super::keys;
use super::node::Node;

/// Files each flat override where this schema reads it.
pub fn apply_overrides(stage: &mut Node, settings: Node) {
    for (key, node) in settings.into_entries() {
        // Older servers let `max_batch_size` win, so it has to follow.
        if key == "max_num_seqs"
            && let Some(old) = stage.get_mut("runtime").and_then(|at| at.get_mut("max_batch_size"))
        {
            *old = node.clone();
        }
        let home = match section(&key) {
            Some(section) => stage.child(section),
            None => &mut *stage,
        };
        home.merge_key(&key, node);
    }
}

/// A stage's setting, by its flat name.
pub fn setting<'a>(stage: &'a Node, key: &str) -> Option<&'a Node> {
    let found = section(key).map_or(Some(stage), |name| stage.get(name)).and_then(|at| at.get(key));
    if key == "max_num_seqs" { found.or_else(|| setting(stage, "max_batch_size")) } else { found }
}

fn section(key: &str) -> Option<&'static str> {
    if keys::kind(&[keys::PLACEMENT, keys::LEGACY_RUNTIME], key).is_some() {
        Some("runtime")
    } else if keys::kind(&[keys::STAGE, keys::LEGACY_STAGE], key).is_some() {
        None
    } else {
        Some("engine_args")
    }
}
