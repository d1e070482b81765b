//! The flags of `bench`, checked as the case that they amount to, with faults told in flags.

use std::path::Path;

use anyhow::{Context, Error, Result, anyhow};
use serde_json::{Map, Value};

use crate::config::source::Located;
use crate::config::{Cell, Config, Plan, Selection};
use crate::{console, workload};

/// It seeds the prompts.
const NAME: &str = "bench";

pub struct Case {
    pub settings: Vec<Setting>,
    /// Merged into each request. It may hold null, which TOML cannot.
    pub body: Map<String, Value>,
    /// Those of `body` that no flag asked for.
    pub implied_fields: Vec<String>,
    pub seed: u32,
    /// Whether a file with too few rows is sent again from its start.
    pub repeats_rows: bool,
}

/// A key of a case in `perf-gate.toml`, and the flag that sets it.
#[derive(Clone)]
pub struct Setting {
    pub key: &'static str,
    pub flag: &'static str,
    pub value: Option<toml::Value>,
}

impl Case {
    /// With its dataset read.
    pub fn cell(&self) -> Result<Cell> {
        let mut cell = self.parse()?;
        cell.workload
            .backend
            .check_extra_body(&self.body)
            .map_err(|error| anyhow!("--extra-body: {}", self.in_flags(&error.to_string())))?;
        cell.workload.extra_body = self.body.clone();
        cell.workload.implied_fields = self.implied_fields.clone();
        let mut warnings = self.open(&mut cell)?;
        let rows = cell.workload.dataset.contents().map(|contents| contents.rows.len());
        if let Some(rows) =
            rows.filter(|n| !self.repeats_rows && *n < cell.workload.requests as usize)
        {
            cell.workload.requests = rows as u32;
            warnings = self.open(&mut cell)?;
        }
        warnings.iter().for_each(|warning| console::warn(&self.in_flags(warning)));
        Ok(cell)
    }

    /// The message, with each key that it quotes replaced by its flag.
    pub fn in_flags(&self, message: &str) -> String {
        let message = message.replace(&format!("case `{NAME}`: "), "");
        self.flags().fold(message, |text, (key, flag)| text.replace(&format!("`{key}`"), flag))
    }

    fn flags(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let settings = self.settings.iter().map(|setting| (setting.key, setting.flag));
        settings.chain([("extra_body", "--extra-body")])
    }

    fn parse(&self) -> Result<Cell> {
        let seed = self.seed;
        let mut text = format!(
            "format = 1\n[suite.{NAME}]\nmodel = 'any'\nseed = {seed}\n\
             [[suite.{NAME}.case]]\nname = '{NAME}'\n"
        );
        let body = as_toml(&self.body.clone().into());
        let body = Setting { key: "extra_body", flag: "--extra-body", value: body };
        let mut starts = Vec::new();
        for Setting { key, flag, value } in self.settings.iter().chain([&body]) {
            let Some(value) = value else { continue };
            starts.push((text.len(), *flag));
            text += &format!("{key} = {value}\n");
        }
        let blame = |error: Error| {
            let Some(Located { offset, message, .. }) = error.downcast_ref() else { return error };
            let message = self.in_flags(message);
            match starts.iter().rfind(|(start, _)| start <= offset) {
                Some((_, flag)) if !message.starts_with(flag) => anyhow!("{flag}: {message}"),
                _ => anyhow!("{message}"),
            }
        };
        let config = Config::parse(Path::new(NAME), &text).map_err(blame)?;
        let plan = Plan::new(Path::new("."), config.suite(None)?, &Selection::default());
        let cells = plan.map_err(|error| self.reword(error))?.suite.cells;
        cells.into_iter().next().context("the flags describe no cell")
    }

    fn open(&self, cell: &mut Cell) -> Result<Vec<String>> {
        workload::open(Path::new("."), std::slice::from_mut(cell), &Default::default())
            .map_err(|e| self.reword(e))
    }

    fn reword(&self, error: Error) -> Error {
        anyhow!("{}", self.in_flags(&format!("{error:#}")))
    }
}

/// Without what TOML cannot hold, none of which a case looks at.
fn as_toml(value: &Value) -> Option<toml::Value> {
    match value {
        Value::Array(items) => Some(Vec::from_iter(items.iter().filter_map(as_toml)).into()),
        Value::Object(fields) => {
            let field = |(key, value): (&String, _)| Some((key.clone(), as_toml(value)?));
            Some(toml::Table::from_iter(fields.iter().filter_map(field)).into())
        }
        scalar => serde_json::from_value(scalar.clone()).ok(),
    }
}
