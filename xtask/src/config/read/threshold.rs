//! Tolerances and objectives as people type them.

use anyhow::{Context, Result, bail, ensure};
use toml::Value;

use crate::config::{Comparison, Objective, Role};
use crate::metrics::Metric;

pub fn role(value: &Value) -> Result<Role> {
    const FORMS: &str = r#"write a tolerance as "5%", "5% advisory" or "off""#;
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    if text == "off" {
        return Ok(Role::Informs);
    }
    let Some((percent, kind)) = text.split_once('%') else {
        ensure!(number(&text)?.is_none(), "{text} could be a fraction or a percentage; {FORMS}");
        bail!(FORMS);
    };
    let tolerance = number(percent)?.filter(|percent| *percent >= 0.0).context(FORMS)? / 100.0;
    match kind.trim() {
        "" | "blocking" => Ok(Role::Blocking { tolerance }),
        "advisory" => Ok(Role::Advisory { tolerance }),
        _ => bail!(FORMS),
    }
}

pub fn slowdown(value: &Value) -> Result<Option<f64>> {
    const FORMS: &str = r#"write `must_detect` as a percentage above 0, such as "5%", or "off""#;
    let text = value.as_str().context(FORMS)?.trim();
    if text == "off" {
        return Ok(None);
    }
    let percent = number(text.strip_suffix('%').context(FORMS)?)?;
    Ok(Some(percent.filter(|percent| *percent > 0.0).context(FORMS)? / 100.0))
}

pub fn objective(metric: Metric, value: &Value) -> Result<Option<Objective>> {
    use Comparison::{Above, AtLeast, AtMost, Below};
    const FORMS: &str = r#"write an objective in the metric's unit, as "< 1", "<= 250", "> 20" or ">= 0.99", or "off""#;
    let text = value.as_str().context(FORMS)?.trim();
    if text == "off" {
        return Ok(None);
    }
    let split = |sign: Comparison| Some((sign, text.strip_prefix(&sign.to_string())?));
    let (comparison, limit) =
        [AtMost, Below, AtLeast, Above].into_iter().find_map(split).context(FORMS)?;
    Ok(Some(Objective { metric, comparison, limit: number(limit)?.context(FORMS)? }))
}

/// Fails on a comma between digits, since 1,500 is one of two numbers.
pub fn number(text: &str) -> Result<Option<f64>> {
    let text = text.trim();
    ensure!(
        !text.contains(',') || text.replace(',', "").parse::<f64>().is_err(),
        "the comma in {text} could mark decimals or thousands; \
         write decimals after a point, and thousands without a mark"
    );
    Ok(text.parse().ok().filter(|number: &f64| number.is_finite()))
}
