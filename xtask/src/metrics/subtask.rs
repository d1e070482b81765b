//! A statistic over the requests of one subtask, named like `median_ttft_ms[counting]`.

/// The overall metric's name, and the subtask.
pub fn split(name: &str) -> Option<(&str, &str)> {
    name.strip_suffix(']')?.split_once('[').filter(|(_, subtask)| !subtask.contains(['[', ']']))
}

pub fn join(overall: &str, subtask: &str) -> String {
    format!("{overall}[{subtask}]")
}
