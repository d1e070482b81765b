//! A case's `goodput`: the limits that each request must keep to count.

use anyhow::{Context, Result};

use crate::config::keys::CaseKeys;
use crate::config::source::Source;
use crate::config::unknown;
use crate::metrics::{self, Limits, Outputs};

pub fn limits(source: Source, case: &CaseKeys, outputs: Outputs) -> Result<Limits> {
    let valid = metrics::limit_names(outputs);
    let mut limits = Limits::new();
    for (name, value) in case.goodput.iter().flatten() {
        if !valid.contains(&name.get_ref().as_str()) {
            let message = unknown("limit for this case", name.get_ref(), valid.iter().copied());
            return Err(source.error(name, format!("{message} Valid: {}", valid.join(", "))));
        }
        let limit = source.read(value, |value| {
            let number = value.as_float().or(value.as_integer().map(|whole| whole as f64));
            let limit = number.filter(|limit| limit.is_finite() && *limit >= 0.0);
            limit.context("a limit is a number in the metric's unit, such as `ttft_ms = 200`")
        })?;
        limits.insert(name.get_ref().clone(), limit);
    }
    Ok(limits)
}
