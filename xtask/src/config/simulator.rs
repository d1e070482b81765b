//! What of a real server's arguments the simulator can take, when a suite is tried on it.

use std::path::Path;

use super::likely_meant;

/// The simulator has a test that these two lists are its flags.
pub const SHARED_FLAGS: [&str; 12] = [
    "port",
    "host",
    "model",
    "stage_config",
    "deploy_config",
    "stage_configs_path",
    "stage_overrides",
    "async_chunk",
    "no_async_chunk",
    "seed",
    "api_key",
    "help",
];
pub const SIMULATOR_FLAGS: [&str; 12] = [
    "noise",
    "speed",
    "slowdown",
    "output_scale",
    "sample_rate",
    "startup_delay",
    "request_log",
    "old_metrics_prefix",
    "no_metrics",
    "realtime",
    "max_sessions",
    "fault",
];

/// Takes out each flag that only a real server has, with its values, and returns those flags.
/// Arguments that were written for the simulator all stay, so that it refuses a mistake in them.
pub(super) fn drop_foreign(arguments: &mut Vec<String>, root: &Path) -> Vec<String> {
    let is_simulators = |name: String| {
        let is_slip = !SHARED_FLAGS.contains(&name.as_str())
            && likely_meant(&name, SIMULATOR_FLAGS).is_some();
        is_slip || SIMULATOR_FLAGS.contains(&name.as_str())
    };
    if arguments.iter().filter_map(|word| flag_name(word)).any(is_simulators) {
        return Vec::new();
    }
    let mut dropped = Vec::new();
    for group in std::mem::take(arguments).chunk_by(|_, next| flag_name(next).is_none()) {
        let (flag, joined) =
            group[0].split_once('=').map_or((&*group[0], None), |(f, v)| (f, Some(v)));
        let value = joined.or(group.get(1).map(String::as_str)).unwrap_or_default();
        let is_kept = match flag_name(flag).as_deref() {
            // The real server looks a bare name up among its bundled files.
            Some("deploy_config") => value.contains(['/', '{']) || root.join(value).exists(),
            name => name.is_none_or(|name| SHARED_FLAGS.contains(&name)),
        };
        match is_kept {
            true => arguments.extend_from_slice(group),
            false => dropped.push(flag.to_owned()),
        }
    }
    dropped
}

fn flag_name(word: &str) -> Option<String> {
    let name = word.strip_prefix('-')?.trim_start_matches('-').split('=').next()?;
    name.starts_with(char::is_alphabetic).then(|| name.replace('-', "_"))
}
