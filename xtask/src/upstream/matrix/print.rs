//! Suites as TOML, laid out as a person would write them.

use anyhow::Result;
use toml::{Table, Value};

use super::{Case, Suite};

/// These have many or long entries, which read better as tables of their own.
const LONG_KEYS: [&str; 2] = ["stage_update", "inline_stage_config"];

pub fn config(file_name: &str, suites: &[Suite]) -> Result<String> {
    let mut text = comment(&format!(
        "Imported from {file_name}. Paths start at the top of the checkout, so save it there."
    )) + "format = 1\n";
    for suite in suites {
        text += &head(suite)?;
        text.extend(suite.cases.iter().map(|each| case(&suite.name, each)));
    }
    Ok(text.trim_end().to_owned())
}

pub fn head(suite: &Suite) -> Result<String> {
    let mut keys = suite.keys.clone();
    let long = Table::from_iter(LONG_KEYS.iter().filter_map(|key| keys.remove_entry(*key)));
    let mut text = format!("\n[suite.{}]\n{}", suite.name, lines(&keys, &["description", "model"]));
    if !long.is_empty() {
        let within = |key: &str, table: Table| Table::from_iter([(key.to_owned(), table.into())]);
        text += &format!("\n{}", toml::to_string(&within("suite", within(&suite.name, long)))?);
    }
    Ok(text)
}

pub fn case(suite: &str, case: &Case) -> String {
    let comments: String = case.comments.iter().map(|text| comment(text)).collect();
    let name = line("name", &case.name.as_str().into());
    let mut text =
        format!("\n{comments}[[suite.{suite}.case]]\n{name}{}", lines(&case.keys, &["backend"]));
    for reference in &case.references {
        text += &format!("\n[[suite.{suite}.case.reference]]\n{}", lines(reference, &[]));
    }
    text
}

fn lines(table: &Table, first: &[&str]) -> String {
    let mut entries: Vec<_> = table.iter().collect();
    entries.sort_by_key(|(key, _)| first.iter().position(|own| own == key).unwrap_or(first.len()));
    entries.into_iter().map(|(key, value)| line(key, value)).collect()
}

fn line(key: &str, value: &Value) -> String {
    format!("{key} = {value}\n")
}

fn comment(text: &str) -> String {
    format!("# {}\n", text.replace(char::is_control, " "))
}
