//! What an imported cell is held to, given that its file may carry only some metrics.

use super::serving::{drawn_by, makes_text};
use crate::config::{Policy, Role, Rule, Rules, Shape};
use crate::metrics::{self, Direction, Outputs};
use crate::record::{CellInfo, Measurement};

/// A result that lacks a gated metric of the baseline fails, while one that neither has is not gated.
pub fn policy(
    taken: &[&Measurement],
    cell: &CellInfo,
    rules: &Rules,
    in_baseline: impl Fn(&str) -> bool,
) -> Policy {
    let value = |name: &str| taken.iter().find_map(|taken| taken.values.get(name));
    let outputs = Outputs {
        stages: false,
        probe: None,
        text: cell.workload.get("backend").is_none_or(|backend| makes_text(backend)),
        audio: cell.workload.contains_key("audio"),
        ..drawn_by(cell.workload.get("backend").map_or("", String::as_str))
    };
    let fixed_throughput = cell.workload.contains_key("rate");
    let untimed_tokens = value("mean_output_tokens") == Some(&1.0);
    let mut policy = rules.policy(Shape { outputs, fixed_throughput, untimed_tokens });
    let whole = policy.clone();
    let is_known = |name: &str| {
        let name = whole.source_of(name);
        value(name).is_some() || in_baseline(name)
    };
    let blocks = |rule: &Rule| rule.role.can_block();
    let is_latency = |rule: &Rule| rule.metric.better == Direction::Lower;
    let gates_any = policy.rules.iter().any(blocks);
    policy.rules.retain(|rule| is_known(&rule.metric.name) || rules.gates(&rule.metric));
    // Upstream's token counts change between releases; beside audio, its length is the amount.
    for rule in &mut policy.rules {
        if outputs.audio && rule.metric.name == "mean_output_tokens" {
            rule.role = Role::Informs;
        }
    }
    // Images have no finer timing, and a file may have been saved without one.
    let is_image = !outputs.text && !outputs.audio;
    let role = rules.gated;
    let has_latency = policy.rules.iter().any(|rule| blocks(rule) && is_latency(rule));
    if is_image && !fixed_throughput {
        gate(&mut policy, "request_throughput", role);
    }
    let has_nothing = !policy.rules.iter().any(blocks);
    if is_image || gates_any && !has_latency && (is_known("median_e2el_ms") || has_nothing) {
        gate(&mut policy, "median_e2el_ms", role);
    }
    policy
}

/// Unless the suite has given the metric a tolerance of its own.
fn gate(policy: &mut Policy, name: &str, role: Role) {
    policy.rules.retain(|rule| rule.metric.name != name || rule.role != Role::Informs);
    if policy.rules.iter().all(|rule| rule.metric.name != name) {
        policy.rules.splice(0..0, metrics::look_up(name).map(|e| Rule { metric: e.metric, role }));
    }
}
