//! What `plan` says that a run will cost.

use super::figures::{self, count};
use crate::console::table;

const HEADINGS: [&str; 6] =
    ["Baseline", "Cells", "Usual time", "Worst time", "Usual GPU-minutes", "Worst GPU-minutes"];
const MEANING: &str = "Usual is an unchanged build, on a runner as steady as the baseline's. Worst is \
    every cell in doubt to the end; --budget caps it.";
pub const NO_BASELINE: &str = "no estimate, since there is no baseline yet";

pub struct Forecast {
    /// Of the baseline that it goes by.
    pub hardware: String,
    pub version: String,
    pub cells: usize,
    /// How many of them that baseline lacks. They count for nothing.
    pub untimed: usize,
    pub usual_s: f64,
    pub worst_s: f64,
}

/// A tier or a suite.
pub struct Row {
    pub name: String,
    pub forecast: Option<Forecast>,
}

/// `what` says what the rows are.
pub fn render(what: &str, rows: &[Row], has_base: bool) -> String {
    if rows.iter().all(|row| row.forecast.is_none()) {
        return format!("Duration: {NO_BASELINE}");
    }
    let line = |Row { name, forecast }: &Row| {
        let figures = forecast.as_ref().map_or(vec!["none".to_owned()], Forecast::columns);
        [vec![name.clone()], figures].concat()
    };
    let headings = [&[what], &HEADINGS[..]].concat();
    let against = if has_base {
        "against a base build"
    } else {
        "against the baseline; --against costs more"
    };
    let mut lines =
        vec![format!("Duration, {against}"), table(&headings, rows.iter().map(line), 2..7)];
    lines.extend(rows.iter().filter_map(|Row { name, forecast }| {
        match forecast {
            None => Some(format!("  {name}: {NO_BASELINE}")),
            Some(it) if it.untimed == it.cells => {
                Some(format!("  {name}: no estimate, since the baseline lacks these cells"))
            }
            Some(it) => (it.untimed > 0)
                .then(|| format!("  {name}: the baseline lacks {}", count(it.untimed, "cell"))),
        }
    }));
    lines.push(format!("  {MEANING}"));
    lines.join("\n")
}

/// Of suites that run one after another. `None` without any estimate.
pub fn total(rows: &[Row]) -> Option<String> {
    let known = Vec::from_iter(rows.iter().filter_map(|row| row.forecast.as_ref()));
    let is_whole = known.len() == rows.len() && known.iter().all(|it| it.untimed == 0);
    let sum = |figure: &dyn Fn(&Forecast) -> f64| known.iter().map(|it| figure(it)).sum::<f64>();
    let both = |seconds: fn(&Forecast) -> f64| {
        let minutes = sum(&|it| it.gpu_minutes(seconds(it)));
        format!("{} ({minutes:.1} GPU-minutes)", figures::duration(sum(&seconds)))
    };
    let bound = if is_whole { "about" } else { "over" };
    let (usual, worst) = (both(|it| it.usual_s), both(|it| it.worst_s));
    (!known.is_empty())
        .then(|| format!("In all: usually {bound} {usual}, at worst {bound} {worst}"))
}

impl Forecast {
    fn columns(&self) -> Vec<String> {
        let mut columns =
            vec![format!("{} {}", self.hardware, self.version), self.cells.to_string()];
        let bound = if self.untimed == 0 { "about" } else { "over" };
        if self.untimed < self.cells {
            let both = [self.usual_s, self.worst_s];
            columns.extend(both.map(|seconds| format!("{bound} {}", figures::duration(seconds))));
            columns.extend(both.map(|seconds| format!("{:.1}", self.gpu_minutes(seconds))));
        }
        columns
    }

    /// A key ends in the number of its devices, as in `h100-x2`. One that counts cores, and any
    /// other machine, is taken for one.
    fn gpu_minutes(&self, seconds: f64) -> f64 {
        let devices = self.hardware.rsplit_once("-x").and_then(|(_, count)| count.parse().ok());
        let devices = devices.filter(|_| !self.hardware.starts_with("cpu-"));
        f64::from(devices.unwrap_or(1_u16)) * seconds / 60.0
    }
}
