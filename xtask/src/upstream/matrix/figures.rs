//! A benchmark's `baseline`, turned into objectives or references. It is never a baseline here,
//! since nothing says how it was measured.

use anyhow::Result;
use serde_json::Value;
use toml::Table;

use super::params::Params;
use super::sweep::Step;
use super::{Case, Setting};
use crate::metrics::{self, Direction, Metric, Outputs};
use crate::upstream::diffusion::our_metric;

const PLACEHOLDER: f64 = 100_000.0;

pub struct Figures {
    figures: Vec<Figure>,
    are_limits: bool,
}

struct Figure {
    source: String,
    /// As upstream names it.
    name: String,
    /// A number, a list by position in the sweep, or a map by load.
    values: Value,
}

impl Figures {
    pub fn read(params: &mut Params, setting: &Setting, is_diffusion: bool) -> Result<Self> {
        let is_asserted = params.flag("skip_performance_assertion")? != Some(true);
        let (mut figures, mut by_hardware) = (Vec::new(), false);
        for (key, value) in params.object("baseline")? {
            let source = format!("upstream's {}", setting.file_name);
            match value {
                Value::Object(inner) if inner.keys().all(|key| key.parse::<f64>().is_err()) => {
                    let source = format!("{source}, on {key}");
                    let figure = |(name, values)| Figure { source: source.clone(), name, values };
                    figures.extend(inner.into_iter().map(figure));
                    by_hardware = true;
                }
                values => figures.push(Figure { source, name: key, values }),
            }
        }
        let is_plain = figures.iter().all(|figure| figure.values.is_number());
        // Upstream fails on plain numbers and on the diffusion runner's; a mean has many digits.
        let look_like_limits = is_asserted
            && (is_diffusion || is_plain)
            && figures.iter().flat_map(Figure::numbers).all(is_round);
        let are_limits = !by_hardware && (setting.are_limits || look_like_limits);
        if figures.iter().any(|figure| figure.numbers().any(|n| !figure.is_placeholder(n))) {
            params.note(match (by_hardware, are_limits) {
                (true, _) => "`baseline` holds measured means, so they become references, which never gate",
                (_, true) => "`baseline` holds limits, so they become objectives; they fit upstream's hardware",
                _ => "`baseline` may hold limits or measured means, so they become references, which \
                      never gate; if they are limits, import with --limits",
            });
        }
        Ok(Self { figures, are_limits })
    }

    /// Objectives are a case's, so steps with different ones cannot share a case.
    pub fn hold_alike(&self, a: &Step, b: &Step) -> bool {
        !self.are_limits || self.figures.iter().all(|figure| figure.at(a) == figure.at(b))
    }

    pub fn attach(&self, case: &mut Case, steps: &[Step], outputs: Outputs, params: &Params) {
        let usable = |figure: &Figure, step| {
            figure.converted(step, outputs).map_err(|why| params.note(why)).ok()
        };
        if self.are_limits {
            let limits = self.figures.iter().filter_map(|figure| usable(figure, &steps[0]));
            let objectives = Table::from_iter(limits.map(objective));
            case.keys
                .extend((!objectives.is_empty()).then(|| ("objective".into(), objectives.into())));
            return;
        }
        for same in self.figures.chunk_by(|a, b| a.source == b.source) {
            for step in steps {
                let figures = same.iter().filter_map(|figure| usable(figure, step));
                let figures =
                    Table::from_iter(figures.map(|(metric, value)| (metric.name, value.into())));
                let source = ("source".to_owned(), same[0].source.clone().into());
                case.references.extend((!figures.is_empty()).then(|| {
                    Table::from_iter([
                        source,
                        step.load.entry(),
                        ("figures".to_owned(), figures.into()),
                    ])
                }));
            }
        }
    }
}

impl Figure {
    fn at(&self, step: &Step) -> Option<f64> {
        match &self.values {
            Value::Array(list) if list.len() == step.of => list[step.index].as_f64(),
            Value::Object(by_load) => {
                by_load.iter().find(|(load, _)| load.parse() == Ok(step.load.number()))?.1.as_f64()
            }
            value => value.as_f64(),
        }
    }

    /// In the catalogue's name and unit, or why it is dropped.
    fn converted(&self, step: &Step, outputs: Outputs) -> Result<(Metric, f64), String> {
        let dropped = |why: &str| format!("`baseline`'s `{}` is dropped{why}", self.name);
        let value = self.at(step).ok_or_else(|| {
            dropped(" where it has no number for a load; give one number, or one for each load")
        })?;
        if self.is_placeholder(value) {
            return Err(format!("`baseline`'s placeholders, 0 and {PLACEHOLDER}, are dropped"));
        }
        let (name, factor) = our_metric(&self.name).unwrap_or((&self.name, 1.0));
        let entry =
            metrics::look_up(name).ok_or_else(|| dropped(": there is no such metric here"))?;
        if !entry.is_produced_by(outputs) {
            return Err(dropped(": this benchmark cannot produce it"));
        }
        // Through text, so that 6.15 s is 6150 ms and not a hair more.
        let ours = format!("{:.11e}", value * factor).parse().ok().filter(|it| f64::is_finite(*it));
        Ok((entry.metric, ours.ok_or_else(|| dropped(": it is too large"))?))
    }

    fn numbers(&self) -> impl Iterator<Item = f64> {
        let listed = self.values.as_array().into_iter().flatten();
        let keyed = self.values.as_object().into_iter().flat_map(|by_load| by_load.values());
        listed.chain(keyed).chain([&self.values]).filter_map(Value::as_f64)
    }

    fn is_placeholder(&self, value: f64) -> bool {
        value <= 0.0 || value == PLACEHOLDER && !self.name.contains("memory")
    }
}

/// As upstream reads a limit, an amount such as a duration has a most, and a throughput a least.
fn objective((metric, limit): (Metric, f64)) -> (String, toml::Value) {
    let comparison = if metric.better == Direction::Higher { ">=" } else { "<=" };
    (metric.name, format!("{comparison} {limit}").into())
}

/// Three significant digits at most.
fn is_round(number: f64) -> bool {
    format!("{number:.2e}").parse() == Ok(number)
}
