//! The one writer of CSV: numbers stay numbers, and text stays text.

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use crate::console::one_line;

/// Without it Excel reads the file in the system's old code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// Excel in East Asian locales takes the full-width signs for the plain ones.
const OPENS_FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// As it is written. There is no way to make one from text but through [`Field::text`].
#[derive(Clone, Default)]
pub struct Field(String);

impl Field {
    /// On one line, and behind an apostrophe if a spreadsheet would work it out.
    pub fn text(text: &str) -> Self {
        let clean = one_line(text);
        let is_formula =
            text.starts_with(['\t', '\r']) || clean.trim_start().starts_with(OPENS_FORMULA);
        Self(if is_formula { format!("'{clean}") } else { clean })
    }

    pub fn optional(text: Option<&str>) -> Self {
        text.map(Self::text).unwrap_or_default()
    }

    /// Empty unless it is finite.
    pub fn number(number: impl Into<Option<f64>>) -> Self {
        let finite = number.into().filter(|number| number.is_finite());
        // Adding zero takes the sign off a negative zero.
        Self(finite.map_or(String::new(), |number| (number + 0.0).to_string()))
    }

    pub fn count(count: impl Into<Option<usize>>) -> Self {
        Self::number(count.into().map(|count| count as f64))
    }

    pub fn flag(flag: bool) -> Self {
        Self(flag.to_string())
    }

    /// In UTC, and without the `T` and the `Z` that keep a spreadsheet from seeing a date.
    pub fn date(date: Timestamp) -> Self {
        Self::text(&date.strftime("%F %T").to_string())
    }

    /// A variant, spelt as in JSON.
    pub fn word(variant: impl Serialize) -> Self {
        Self::text(&spelling(variant))
    }
}

pub fn spelling(variant: impl Serialize) -> String {
    let json = serde_json::to_value(variant).unwrap_or_default();
    json.get("kind").unwrap_or(&json).as_str().unwrap_or_default().to_owned()
}

/// A row that stops short is filled with empty fields.
pub fn sheet<'a>(
    headings: impl IntoIterator<Item = &'a str>,
    rows: impl IntoIterator<Item = Vec<Field>>,
) -> Result<String> {
    let headings = Vec::from_iter(headings.into_iter().map(Field::text));
    let width = headings.len();
    let mut writer = csv::Writer::from_writer(Vec::from(BYTE_ORDER_MARK));
    for mut row in [headings].into_iter().chain(rows) {
        row.resize(row.len().max(width), Field::default());
        writer.write_record(row.iter().map(|Field(text)| text))?;
    }
    let text = String::from_utf8(writer.into_inner()?)?;
    Ok(text.trim_end_matches('\n').to_owned())
}
