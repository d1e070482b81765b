//! How late the load generator may always be, on average. It is a matter of the machine, not of the
//! suite, so it is a variable.

use anyhow::{Context, Result};

use crate::config::parse_duration;
use crate::metrics;
use crate::record::{ClientLoad, RequestRecord};

const VARIABLE: &str = "PERF_GATE_CLIENT_SLACK";
const DEFAULT_MS: f64 = 5.0;

/// How the load generator spoilt the measured requests, if it did.
pub fn distortion(requests: &[RequestRecord], load: ClientLoad) -> Result<Option<String>> {
    Ok(metrics::distortion(requests, load, client_slack_ms()?.unwrap_or(DEFAULT_MS)))
}

/// `None` unless the variable is set.
pub fn client_slack_ms() -> Result<Option<f64>> {
    let read = |text: String| {
        let slack = parse_duration(&text).ok();
        slack.with_context(|| format!("{VARIABLE} is `{text}`; write a duration, such as 20ms"))
    };
    let given = std::env::var(VARIABLE).ok().filter(|text| !text.is_empty());
    Ok(given.map(read).transpose()?.map(|slack| slack.as_secs_f64() * 1000.0))
}
