//! A bisection, as stored in `bisect.json` and as printed.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::figures;
use crate::console::{one_line, table};
use crate::metrics::Metric;
use crate::record::{Failure, Measurement, Pairing, Values};
use crate::stats::median;
use crate::verdict::Change;

/// A longer list of suspects is given by its ends alone.
const MAX_LISTED: usize = 12;

#[derive(Debug, Default, Serialize)]
pub struct Bisection {
    pub result: Ending,
    pub culprit: Option<String>,
    /// The commits that may be the first bad one, oldest first.
    pub suspects: Vec<String>,
    pub reason: Option<String>,
    pub suite: String,
    pub hardware: String,
    pub simulated: bool,
    /// The bad end against the good one, in the cell and metric that were searched on.
    pub ends: Option<Comparison>,
    /// The last suspect against the commit before the first.
    pub confirmation: Option<Comparison>,
    pub notes: Vec<String>,
    /// From the good end to the bad.
    pub commits: Vec<Commit>,
    /// Every measurement, in the order taken.
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// Stays on disk if the search is killed outright.
    #[default]
    Running,
    Found,
    /// Skipped commits hide which one it was.
    Range,
    NoDifference,
    /// The ends differ, but the two commits where the search arrived do not.
    Unconfirmed,
    OutOfBudget,
    Error,
}

#[derive(Debug, Clone, Serialize)]
pub struct Comparison {
    pub cell: String,
    pub metric: Metric,
    pub tolerance: f64,
    pub good: f64,
    pub bad: f64,
    pub change: Change,
    pub rounds: u32,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Commit {
    pub commit: String,
    pub author: String,
    pub subject: String,
    pub mark: Option<Mark>,
    /// Why it could not be measured.
    pub skipped: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    Good,
    Bad,
}

#[derive(Debug, Serialize)]
pub struct Step {
    pub commit: String,
    pub cell: String,
    /// The number of the server start, as in its log's name.
    pub start: u32,
    pub failures: Vec<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distortion: Option<String>,
    pub values: Values,
    /// If it was interleaved with the step before: the logarithm of its ratio to that, by metric.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub paired: BTreeMap<String, f64>,
}

pub fn terminal(record: &Bisection) -> String {
    let simulated = if record.simulated { " (simulated)" } else { "" };
    let mut sections =
        vec![format!("perf-gate bisect: {} on {}{simulated}", record.suite, record.hardware)];
    if let Some(ends) = &record.ends {
        sections.extend([format!("From the good end to the bad, {ends}"), tried(record, ends)]);
    }
    sections.extend(record.notes.iter().map(|note| format!("Note: {note}")));
    sections.push(conclusion(record));
    sections.join("\n\n")
}

fn tried(record: &Bisection, ends: &Comparison) -> String {
    let row = |commit: &Commit| {
        let values = record.values(&commit.commit, ends);
        let middle = median(values.iter().copied());
        let result = match (commit.mark, &commit.skipped) {
            (_, Some(_)) => "skipped",
            (Some(Mark::Good), _) => "good",
            (Some(Mark::Bad), _) => "bad",
            (None, _) => middle.map(|_| "unclear")?,
        };
        Some(vec![
            figures::short_commit(&commit.commit),
            result.to_owned(),
            figures::optional(middle, &ends.metric.unit),
            values.len().to_string(),
            commit.subject.chars().take(60).collect(),
        ])
    };
    let rows = record.commits.iter().filter_map(row);
    let mut lines = vec![table(&["Commit", "Result", "Value", "Starts", "Subject"], rows, 2..4)];
    let skips = record.commits.iter().filter_map(|c| c.skipped.as_ref()?.lines().next());
    lines.extend(skips.map(|reason| format!("  Skipped: {reason}")));
    lines.join("\n")
}

fn conclusion(record: &Bisection) -> String {
    let suspects: Vec<&Commit> =
        record.commits.iter().filter(|commit| record.suspects.contains(&commit.commit)).collect();
    let mut lines = vec![match record.result {
        Ending::Found => "The first bad commit is:",
        Ending::Range => "Skipped commits hide the first bad one. It is one of:",
        Ending::NoDifference if record.reason.is_some() => {
            "Nothing to search: the bad commit could not be shown to be slower than the good one."
        }
        Ending::NoDifference => {
            "Nothing to search: on this machine, the bad commit is not slower than the good one by \
             more than the tolerance and the noise."
        }
        Ending::Unconfirmed => {
            "No single commit could be confirmed: the slowdown is spread over several, or is small \
             for this noise. Half of it is reached at:"
        }
        Ending::OutOfBudget if suspects.is_empty() => "The budget ran out before the ends were compared.",
        Ending::OutOfBudget => "The budget ran out. Not confirmed, but left as suspects:",
        Ending::Running | Ending::Error => "Could not finish:",
    }
    .to_owned()];
    lines
        .extend(record.reason.iter().flat_map(|text| text.lines()).map(|line| format!("  {line}")));
    if record.result == Ending::Error && !suspects.is_empty() {
        lines.push("Not confirmed, but left as suspects:".to_owned());
    }
    let line = |commit: &&Commit| format!("  {commit} ({})", one_line(&commit.author));
    match &suspects[..] {
        [first, between @ .., last] if suspects.len() > MAX_LISTED => {
            lines.extend([line(first), format!("  … {} more", between.len()), line(last)]);
        }
        all => lines.extend(all.iter().map(line)),
    }
    let against = if suspects.len() == 1 { "Against its parent" } else { "Across them" };
    lines.extend(record.confirmation.iter().map(|step| format!("{against}, {step}")));
    lines.join("\n")
}

impl Bisection {
    /// A commit's sound values of the cell and metric that are searched on. An interleaved one is
    /// put on the scale of the good end, through its partner, so that drift drops out.
    pub fn values(&self, commit: &str, of: &Comparison) -> Vec<f64> {
        let mut found: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
        let mut steps = self.steps.iter().filter(|step| step.cell == of.cell).peekable();
        while let Some(step) = steps.next() {
            let Some(partner) = steps.next_if(|next| !next.paired.is_empty()) else {
                let value = of.metric.valid_in(&step.values).filter(|_| step.is_sound());
                found.entry(&step.commit).or_default().extend(value);
                continue;
            };
            let values = found.entry(&step.commit).or_default();
            if step.commit == self.commits[0].commit {
                values.push(of.good);
            }
            let level = median(values.iter().copied()).filter(|_| step.is_sound());
            let change = partner.paired.get(&of.metric.name);
            let scaled = level.zip(change).map(|(level, change)| level * change.exp());
            // Blocks do not show every metric, such as memory.
            let value =
                scaled.or(of.metric.valid_in(&partner.values)).filter(|_| partner.is_sound());
            found.entry(&partner.commit).or_default().extend(value);
        }
        found.remove(commit).unwrap_or_default()
    }
}

impl Comparison {
    /// On the logarithmic scale, where slowdowns add up.
    pub fn size(&self) -> f64 {
        self.change.estimate.ln_1p().abs()
    }
}

impl Step {
    pub fn new(commit: &str, taken: &Measurement, pairing: Option<&Pairing>) -> Self {
        let Measurement { cell, start, failures, distortion, values, .. } = taken.clone();
        let differences = pairing.into_iter().flat_map(|pairing| &pairing.differences);
        let paired = differences.map(|(metric, it)| (metric.clone(), it.change)).collect();
        Self { commit: commit.to_owned(), cell, start, failures, distortion, values, paired }
    }

    fn is_sound(&self) -> bool {
        self.failures.is_empty() && self.distortion.is_none()
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [good, bad] = [self.good, self.bad].map(|v| figures::value(v, &self.metric.unit));
        let (change, rounds) = (figures::change(self.change), figures::count(self.rounds, "round"));
        write!(f, "{} {}: {good} → {bad}, {change} in {rounds}", self.cell, self.metric.name)
    }
}

impl fmt::Display for Commit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", figures::short_commit(&self.commit), one_line(&self.subject))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_distorted_value_has_no_part_in_the_search() {
        let metric = crate::metrics::look_up("median_e2el_ms").unwrap().metric;
        let step = |value, distortion: Option<&str>| {
            let (values, distortion) =
                (Values::from([(metric.name.clone(), value)]), distortion.map(Into::into));
            Step::new("a", &Measurement { values, distortion, ..Measurement::default() }, None)
        };
        let record = Bisection {
            steps: vec![step(1.0, None), step(9.0, Some("fell behind"))],
            ..Bisection::default()
        };
        let change = Change { estimate: 1.0, low: 1.0, high: 1.0 };
        let ends = Comparison {
            cell: String::new(),
            metric,
            tolerance: 0.1,
            good: 1.0,
            bad: 2.0,
            change,
            rounds: 2,
        };
        assert_eq!(record.values("a", &ends), [1.0]);
    }
}
