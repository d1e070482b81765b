//! Upstream's perf test files, turned into the text of a `perf-gate.toml`.

mod case;
mod checkout;
mod diffusion;
mod figures;
mod params;
mod print;
mod server;
mod serving;
mod sweep;

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use crate::config::{Cell, Config, FILE_NAME};
use crate::files::{self, Kind};
use checkout::Checkout;
use params::{Notes, Params};

pub struct Conversion {
    pub config: String,
    pub warnings: Vec<String>,
}

struct Suite {
    name: String,
    test_name: String,
    server_params: Value,
    keys: toml::Table,
    cases: Vec<Case>,
}

#[derive(Clone, Default)]
struct Case {
    name: String,
    keys: toml::Table,
    references: Vec<toml::Table>,
    comments: Vec<String>,
}

/// What a benchmark's conversion knows of its surroundings.
struct Setting<'a> {
    file_name: &'a str,
    checkout: &'a Checkout,
    /// The entry's `benchmark_endpoint`.
    endpoint: Option<String>,
    /// The user vouches that figures which could be means are limits.
    are_limits: bool,
}

pub fn convert(path: &Path, are_limits: bool) -> Result<Conversion> {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let (entries, checkout) = (entries(path)?, Checkout::around(path)?);
    let (mut suites, notes) = (Vec::new(), Notes::default());
    for (number, entry) in (1..).zip(entries) {
        let setting =
            Setting { file_name: &file_name, checkout: &checkout, endpoint: None, are_limits };
        add_entry(&mut suites, entry, setting, &notes)
            .with_context(|| format!("{}: entry {number}", path.display()))?;
    }
    suites.retain(|suite| !suite.cases.is_empty());
    let mut warnings = notes.into_warnings();
    warnings.extend(suites.is_empty().then(|| "nothing in the file could be carried over".into()));
    let config = print::config(&file_name, &suites)?;
    warnings.extend(checkout.obstacles(&config));
    Ok(Conversion { config, warnings })
}

fn entries(path: &Path) -> Result<Vec<Value>> {
    const SHAPE: &str =
        "an array of objects with `test_name`, `server_params` and `benchmark_params`";
    let (shown, text) = (path.display(), files::text(path, Kind::Matrix)?);
    let json = serde_json::from_str(&text).map_err(|error| {
        let (line, column, message) = (error.line(), error.column(), error.to_string());
        if let Some(why) = files::too_deep(&error) {
            return anyhow!("{shown}:{line}:{column}: {why}");
        }
        let what = message.split(" at line ").next().unwrap_or_default();
        let fix = match what {
            "trailing comma" => "remove it",
            _ if error.is_eof() => "the file is cut short, so close its quotes and brackets",
            _ => "JSON has double quotes, commas between items, and no comments",
        };
        anyhow!("{shown}:{line}:{column}: invalid JSON: {what}; {fix}")
    })?;
    match json {
        Value::Array(entries) if !entries.is_empty() => Ok(entries),
        _ => Err(anyhow!("{shown}:1: this is not a perf test file, which is {SHAPE}")),
    }
}

fn add_entry(suites: &mut Vec<Suite>, entry: Value, setting: Setting, notes: &Notes) -> Result<()> {
    let mut entry = Params::new(entry, "the entry", notes)?;
    ensure!(!entry.has("result"), "this is a result, not a test; judge it with `perf-gate check`");
    let test_name = entry.text("test_name")?.context("add its `test_name`")?;
    entry.place = format!("`{test_name}`");
    let setting = Setting { endpoint: entry.text("benchmark_endpoint")?, ..setting };
    let benchmarks = match entry.take("benchmark_params") {
        Some(Value::Array(benchmarks)) if !benchmarks.is_empty() => benchmarks,
        _ => anyhow::bail!("`{test_name}` needs `benchmark_params`, an array of objects"),
    };
    if entry.flag("enabled")? == Some(false) {
        entry.note("left out, because `enabled` is false");
        return Ok(());
    }
    let suite = suite_of(suites, &mut entry, &test_name, setting.checkout)?;
    for (number, benchmark) in (1..).zip(benchmarks) {
        let place = format!("`{test_name}` benchmark {number}");
        let params = Params::new(benchmark, &place, notes);
        params.and_then(|params| case::add(suite, params, &setting)).context(place)?;
    }
    entry.pass_over(&["mark"], "choose the runner in CI, and give the cases `tiers`");
    entry.finish();
    Ok(())
}

/// Entries of one name pool their benchmarks, as long as they agree about the server.
fn suite_of<'a>(
    suites: &'a mut Vec<Suite>,
    entry: &mut Params,
    test_name: &str,
    checkout: &Checkout,
) -> Result<&'a mut Suite> {
    let (params, description) = (entry.take("server_params"), entry.text("description")?);
    if let Some(kind) = entry.text("server_type")?.filter(|kind| kind != "vllm-omni") {
        entry.note(format!("`server_type` {kind} is not carried over; give the suite a `command`"));
    }
    let is_pool = |suite: &Suite| {
        suite.test_name == test_name && params.as_ref().is_none_or(|p| *p == suite.server_params)
    };
    let index = suites.iter().position(is_pool).unwrap_or(suites.len());
    if index == suites.len() {
        if suites.iter().any(|suite| suite.test_name == test_name) {
            entry.note("an entry of the same name has another server, so it is a suite of its own");
        }
        let server_params = params.context("add its `server_params`, with the `model`")?;
        let keys = server::keys(entry.child(server_params.clone(), "`server_params`")?, checkout)?;
        let stem = slug(test_name.strip_prefix("test_").unwrap_or(test_name)).replace('_', "-");
        let name = unused(&stem, |name| suites.iter().any(|suite| suite.name == name));
        let test_name = test_name.to_owned();
        suites.push(Suite { name, test_name, server_params, keys, cases: Vec::new() });
    }
    let suite = &mut suites[index];
    if let Some(text) = description {
        let earlier = suite.keys.get("description").and_then(toml::Value::as_str);
        let text =
            earlier.filter(|old| *old != text).map_or(text.clone(), |old| format!("{old} {text}"));
        suite.keys.insert("description".to_owned(), text.into());
    }
    Ok(suite)
}

impl Setting<'_> {
    fn dataset_path(&self, path: &str, params: &Params) -> String {
        self.checkout.find(path).unwrap_or_else(|| {
            let path = Checkout::expected(path);
            params.note(format!(
                "nothing is downloaded: put the dataset at {path}, or correct `dataset_path`"
            ));
            path.to_owned()
        })
    }
}

impl Suite {
    /// The case as the gate itself reads it, so that nothing is printed which it would refuse.
    fn cells_of(&self, case: &Case) -> Result<Vec<Cell>> {
        let text = format!("format = 1\n{}{}", print::head(self)?, print::case(&self.name, case));
        let config = Config::parse(Path::new(FILE_NAME), &text).map_err(|error| {
            let error = error.to_string();
            let first_line = error.lines().next().unwrap_or_default();
            anyhow!("{}", first_line.split_once(": ").map_or(first_line, |(_, message)| message))
        })?;
        Ok(config.suite(None)?.cells.clone())
    }
}

/// Fit for a folder's name and a bare TOML key.
fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let slug = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
    Some(slug.trim_start_matches(['_', '-']))
        .filter(|slug| !slug.is_empty())
        .unwrap_or("test")
        .to_owned()
}

fn unused(stem: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = stem.to_owned();
    for number in 2.. {
        if !is_taken(&name) {
            break;
        }
        name = format!("{stem}-{number}");
    }
    name
}
