//! Lengths of time, as people write them in files, flags and variables.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

pub fn parse_duration(text: &str) -> Result<Duration> {
    ensure!(
        !text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M"),
        "`{text}` could be minutes or months; write `m` or `months`"
    );
    humantime::parse_duration(text).ok().with_context(|| {
        format!("`{text}` is not a duration; write it like \"90s\", \"20m\" or \"30d\"")
    })
}
