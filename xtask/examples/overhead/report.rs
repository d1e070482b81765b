//! The results as Markdown tables.

use crate::figures::{Figure, Figures, Pair, quantile};
use crate::scenario::{Protocol, Reference, Scenario, Target};

const COLUMNS: [Figure; 8] = [
    Figure::Cpu,
    Figure::CpuPerChunks,
    Figure::Memory,
    Figure::FirstRequest,
    Figure::MedianError,
    Figure::P99Error,
    Figure::MockLateness,
    Figure::MostStreams,
];

pub struct Outcome {
    pub scenario: Scenario,
    /// Absent if a run failed.
    pub pairs: Option<Vec<Pair>>,
}

pub fn tables(outcomes: &[Outcome]) -> String {
    let mut lines = vec![
        "| Scenario | Figure | perf-gate | Against | Its figure | Ratio [range] | Target | Result |"
            .to_owned(),
        "| --- | --- | --: | --- | --: | --: | --: | --- |".to_owned(),
    ];
    for outcome in outcomes {
        lines.extend(outcome.scenario.targets.iter().map(|&target| target_row(outcome, target)));
    }
    lines.push(format!("\n| Scenario | Client | Runs | {} |", COLUMNS.map(title).join(" | ")));
    lines.push(format!("| --- | --- | --: |{}", " --: |".repeat(COLUMNS.len())));
    for outcome in outcomes {
        lines.extend(figures_row(outcome, "perf-gate", &outcome.subjects()));
        lines.extend(figures_row(outcome, reference(&outcome.scenario), &outcome.references()));
    }
    lines.join("\n")
}

/// One run, for following the benchmark's progress.
pub fn line(run: &Figures) -> String {
    COLUMNS.map(|figure| format!("{} {}", title(figure), median(figure, &[run]))).join("; ")
}

impl Outcome {
    fn subjects(&self) -> Vec<&Figures> {
        self.pairs.iter().flatten().map(|pair| &pair.subject).collect()
    }

    fn references(&self) -> Vec<&Figures> {
        self.pairs.iter().flatten().filter_map(|pair| pair.reference.as_ref()).collect()
    }
}

fn target_row(outcome: &Outcome, target: Target) -> String {
    let (scenario, subjects) = (&outcome.scenario, outcome.subjects());
    let (figure, ratio, goal, met) = match target {
        Target::RatioAtMost(figure, limit) => {
            let ratios = figure.ratios(outcome.pairs.as_deref().unwrap_or_default());
            let met = quantile(ratios.clone(), 0.5).map(|ratio| ratio <= limit);
            (figure, spread(&ratios).unwrap_or_default(), format!("≤ {limit}×"), met)
        }
        Target::AtMost(figure, limit) => {
            let sizes = Vec::from_iter(subjects.iter().map(|run| figure.of(run).abs()));
            let met = quantile(sizes.clone(), 0.5).map(|size| size <= limit);
            (figure, range(&sizes).unwrap_or_default(), format!("≤ {limit}"), met)
        }
        Target::AllAtOnce => {
            let requests = scenario.workload.requests;
            let at_once = subjects.iter().all(|run| run.most_streams == requests);
            let met = Some(outcome.pairs.is_some() && at_once);
            (Figure::MostStreams, String::new(), format!("{requests}, all completed"), met)
        }
    };
    let result = match met {
        Some(true) => "met",
        Some(false) => "**missed**",
        None if outcome.pairs.is_none() => "**a run failed**",
        None => "not measured",
    };
    let (ours, theirs) = (median(figure, &subjects), median(figure, &outcome.references()));
    let (name, title, against) = (&scenario.name, title(figure), reference(scenario));
    format!("| `{name}` | {title} | {ours} | {against} | {theirs} | {ratio} | {goal} | {result} |")
}

fn figures_row(outcome: &Outcome, client: &str, runs: &[&Figures]) -> Option<String> {
    let (name, count) = (&outcome.scenario.name, runs.len());
    let cells = COLUMNS.map(|figure| median(figure, runs)).join(" | ");
    (count > 0).then(|| format!("| `{name}` | {client} | {count} | {cells} |"))
}

fn reference(scenario: &Scenario) -> &'static str {
    match (&scenario.reference, scenario.workload.protocol) {
        (Reference::Peer, Protocol::Text) => "vllm-rs",
        (Reference::Peer, _) => "omni client",
        (Reference::BareLoop, _) => "bare loop",
        (Reference::Tenth(_), _) => "perf-gate on a tenth",
        (Reference::None, _) => "",
    }
}

fn title(figure: Figure) -> &'static str {
    match figure {
        Figure::Cpu => "CPU, s",
        Figure::CpuPerChunks => "CPU per 100k chunks, s",
        Figure::Memory => "Peak memory, MB",
        Figure::FirstRequest => "First request, ms",
        Figure::MedianError => "Median error, ms",
        Figure::P99Error => "p99 error, ms",
        Figure::MockLateness => "Mock's p99 lateness, ms",
        Figure::InputLateness => "Input's p99 lateness, ms",
        Figure::MostStreams => "Streams at once",
    }
}

fn median(figure: Figure, runs: &[&Figures]) -> String {
    match (quantile(runs.iter().map(|run| figure.of(run)).collect(), 0.5), figure) {
        (None, _) => String::new(),
        (Some(count), Figure::MostStreams) => format!("{count:.0}"),
        (Some(value), _) => rounded(value),
    }
}

fn spread(ratios: &[f64]) -> Option<String> {
    Some(match ratios {
        [only] => format!("{}×", rounded(*only)),
        _ => format!("{}× {}", rounded(quantile(ratios.to_vec(), 0.5)?), range(ratios)?),
    })
}

fn range(values: &[f64]) -> Option<String> {
    let at = |rank| quantile(values.to_vec(), rank).map(rounded);
    Some(format!("[{}, {}]", at(0.0)?, at(1.0)?))
}

/// To three significant digits, or to a whole number if that has more.
fn rounded(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 5.0) as usize;
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scenario::select;

    fn row(name: &str, target: Target, pairs: Option<Vec<Pair>>) -> String {
        let scenario = select(&[name.to_owned()]).unwrap().remove(0);
        target_row(&Outcome { scenario, pairs }, target)
    }

    #[test]
    fn a_ratio_is_the_median_of_the_pairs_absolute_ratios() {
        let run = |p99_error_ms| Figures { p99_error_ms, ..Figures::default() };
        let pair = |(ours, theirs)| Pair { subject: run(ours), reference: Some(run(theirs)) };
        let judged = |limit| {
            let pairs = [(-6.0, 10.0), (1.0, 4.0), (30.0, 40.0)].map(pair).into();
            row("text-512", Target::RatioAtMost(Figure::P99Error, limit), Some(pairs))
        };
        let figures = "| 1.00 | vllm-rs | 10.0 | 0.600× [0.250, 0.750] |";
        assert!(judged(0.5).ends_with(&format!("{figures} ≤ 0.5× | **missed** |")));
        assert!(judged(0.6).ends_with(&format!("{figures} ≤ 0.6× | met |")));
    }

    #[test]
    fn a_limit_holds_on_either_side_of_zero() {
        let judged = |p99_error_ms| {
            let subject = Figures { p99_error_ms, ..Figures::default() };
            let pairs = vec![Pair { subject, reference: None }];
            row("realtime-256", Target::AtMost(Figure::P99Error, 1.0), Some(pairs))
        };
        assert!(judged(1.0).ends_with("| ≤ 1 | met |"));
        assert!(judged(-1.1).ends_with("| ≤ 1 | **missed** |"));
    }

    #[test]
    fn a_target_is_not_met_without_its_runs() {
        let alone = |most_streams| {
            let subject = Figures { most_streams, ..Figures::default() };
            Some(vec![Pair { subject, reference: None }])
        };
        let cpu = Target::RatioAtMost(Figure::Cpu, 0.75);
        assert!(row("text-512", cpu, alone(512)).ends_with("| not measured |"));
        assert!(row("text-512", cpu, None).ends_with("| **a run failed** |"));
        let many = |pairs| row("streams-4096", Target::AllAtOnce, pairs);
        assert!(many(None).ends_with("| **missed** |"));
        assert!(many(alone(1020)).ends_with("| **missed** |"));
        assert!(many(alone(4096)).ends_with("| met |"));
    }
}
