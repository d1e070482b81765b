//! The `*` in a metric's name, which stands for a stage, a hop or a finish reason.

use crate::record::name_part;

const USUAL_STAGES: &[&str] = &["thinker", "talker", "code2wav"];

/// Only the server knows its stages, so this refuses just what is surely a mistake.
pub fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, end)) = pattern.split_once('*') else { return pattern == name };
    let Some(part) = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end)) else {
        return false;
    };
    let is_id = |text: &str| text.parse::<u32>().is_ok_and(|id| id.to_string() == text);
    let is_misspelling =
        |usual: &&str| !part.starts_with(usual) && strsim::damerau_levenshtein(part, usual) == 1;
    match start {
        "server_stage_" => is_id(part),
        "server_transfer_" => part.split_once("_to_").is_some_and(|(a, b)| is_id(a) && is_id(b)),
        "stage_" if USUAL_STAGES.iter().any(is_misspelling) => false,
        _ => name_part(part).as_deref() == Some(part),
    }
}

/// The usual names that a pattern stands for.
pub fn examples(pattern: &str) -> Vec<String> {
    let parts: &[&str] = match pattern.split_once('*') {
        None => &[""],
        Some(("stage_", _)) => USUAL_STAGES,
        Some(("server_finished_", _)) => &["stop", "length", "abort"],
        Some(("server_transfer_", _)) => &["0_to_1", "1_to_2"],
        Some(_) => &["0", "1", "2"],
    };
    parts.iter().map(|part| pattern.replace('*', part)).collect()
}
