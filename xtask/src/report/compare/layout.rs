//! A comparison as tables and sentences, which text, Markdown and the page each only spell.

use std::ops::Range;

use super::{Comparison, Effect, Figure, Row, Run, Setting, Source, wording};
use crate::report::figures::{self, ABSENT};
use crate::stats::Sample;
use crate::verdict::{Basis, Finding, Status};

pub struct Section {
    pub title: &'static str,
    pub table: Table,
    pub sentences: Vec<String>,
}

#[derive(Default)]
pub struct Table {
    pub headings: Vec<Entry>,
    pub rows: Vec<Vec<Entry>>,
    /// The columns of figures.
    pub numeric: Range<usize>,
}

#[derive(Default)]
pub struct Entry {
    pub text: String,
    /// Whether the text is somebody's name for something, rather than our own words.
    pub is_name: bool,
    /// A second line, of our own words.
    pub below: String,
    pub mark: Option<Mark>,
}

#[derive(Clone, Copy)]
pub enum Mark {
    Better,
    Worse,
    Flagged,
}

impl Entry {
    fn words(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn name(text: &str) -> Self {
        Self { is_name: true, ..Self::words(text) }
    }

    /// What goes in front of the text.
    pub fn sign(&self) -> &'static str {
        match self.mark {
            Some(Mark::Better) => "✓ ",
            Some(Mark::Worse) => "✕ ",
            Some(Mark::Flagged) => "! ",
            None => "",
        }
    }
}

impl Section {
    fn of_sentences(title: &'static str, sentences: Vec<String>) -> Self {
        Self { title, table: Table::default(), sentences }
    }

    pub fn is_empty(&self) -> bool {
        self.table.rows.is_empty() && self.sentences.is_empty()
    }
}

/// What follows the ranking in a document that is read from the top.
pub fn details(comparison: &Comparison) -> impl Iterator<Item = Section> {
    let sections = [flags, settings, cells, notes, runs].map(|part| part(comparison));
    sections.into_iter().filter(|section| !section.is_empty())
}

/// A row for each run, in the order of [`Comparison::in_order`].
pub fn ranking(comparison: &Comparison) -> Section {
    let headings = ["Run", "Rank", "Gain [95%]", "Better", "Worse", "Passes", "Tied with", "Flags"];
    let rows =
        comparison.in_order().into_iter().map(|(index, run)| standing(comparison, index, run));
    let mut table =
        Table { headings: headings.map(Entry::words).into(), rows: rows.collect(), numeric: 1..6 };
    for column in (table.numeric.end..headings.len()).rev() {
        if table.rows.iter().all(|row| row[column].text.is_empty()) {
            table
                .rows
                .iter_mut()
                .chain([&mut table.headings])
                .for_each(|row| drop(row.remove(column)));
        }
    }
    Section { title: "Ranking", table, sentences: wording::ranking_key(comparison) }
}

fn standing(comparison: &Comparison, index: usize, run: &Run) -> Vec<Entry> {
    let own = || comparison.rows().filter_map(|row| row.figures[index].as_ref());
    let is_compared =
        own().any(|it| matches!(it.effect, Effect::Same | Effect::Better | Effect::Worse));
    let with = |effect| match is_compared {
        true => own().filter(|figure| figure.effect == effect).count().to_string(),
        false => ABSENT.to_owned(),
    };
    let passes = Sample::new(own().map(|figure| figure.passes as f64));
    let passes = passes.map_or(ABSENT.to_owned(), |it| match (it.min(), it.max()) {
        (least, most) if least == most => most.to_string(),
        (least, most) => format!("{least} to {most}"),
    });
    let no_gain = if index == 0 { "reference" } else { ABSENT };
    let flags = wording::flag_words(run);
    vec![
        label(comparison, run),
        Entry::words(run.rank.map_or(ABSENT.to_owned(), |rank| rank.to_string())),
        Entry::words(run.gain.map_or(no_gain.to_owned(), figures::change)),
        Entry::words(with(Effect::Better)),
        Entry::words(with(Effect::Worse)),
        Entry::words(passes),
        Entry::name(&run.tied_with.join(", ")),
        Entry { mark: (!flags.is_empty()).then_some(Mark::Flagged), ..Entry::words(flags) },
    ]
}

/// Where all runs are simulated, the title says so.
fn label(comparison: &Comparison, run: &Run) -> Entry {
    let stands_out = run.simulated && comparison.runs.iter().any(|other| !other.simulated);
    Entry::name(&format!("{}{}", run.label, if stands_out { " (simulated)" } else { "" }))
}

fn headings(comparison: &Comparison, first: &[&str]) -> Vec<Entry> {
    let labels = comparison.runs.iter().map(|run| label(comparison, run));
    first.iter().copied().map(Entry::words).chain(labels).collect()
}

pub fn flags(comparison: &Comparison) -> Section {
    Section::of_sentences("Flags", comparison.runs.iter().flat_map(wording::flags).collect())
}

pub fn notes(comparison: &Comparison) -> Section {
    Section::of_sentences("Notes", comparison.notes.clone())
}

pub fn runs(comparison: &Comparison) -> Section {
    let row = |run: &Run| {
        let started = Entry::words(run.started.strftime("%F %R UTC").to_string());
        let [suite, hardware, path] =
            [&run.suite, &run.hardware, &run.path].map(|it| Entry::name(it));
        vec![label(comparison, run), suite, hardware, started, path]
    };
    let headings = ["Run", "Suite", "Hardware", "Started", "Path"].map(Entry::words).into();
    let table = Table { headings, rows: comparison.runs.iter().map(row).collect(), numeric: 0..0 };
    Section { title: "Runs", table, sentences: Vec::new() }
}

pub fn settings(comparison: &Comparison) -> Section {
    let row = |setting: &Setting| {
        let value = |(value, run): (&Option<String>, &Run)| match value {
            Some(value) => Entry::name(value),
            None if setting.source == Source::StageConfig && run.has_stage_config => {
                Entry::words("unset")
            }
            None => Entry::words("unknown"),
        };
        let values = setting.values.iter().zip(&comparison.runs).map(value);
        [Entry::name(&setting.name)].into_iter().chain(values).collect()
    };
    let are_same = comparison.runs.iter().all(|run| run.has_stage_config)
        && comparison.settings.iter().all(|setting| setting.source != Source::StageConfig);
    Section {
        title: "Settings that differ",
        table: Table {
            headings: headings(comparison, &["Setting"]),
            rows: comparison.settings.iter().map(row).collect(),
            numeric: 1..1 + comparison.runs.len(),
        },
        sentences: Vec::from_iter(are_same.then(|| "The stage configs are the same.".to_owned())),
    }
}

/// A row for each metric, whose first column names the cell where a new one begins.
pub fn cells(comparison: &Comparison) -> Section {
    let mut rows = Vec::new();
    for cell in &comparison.cells {
        for (index, row) in cell.rows.iter().enumerate() {
            let names = [if index == 0 { &cell.id } else { "" }, &row.metric.name].map(Entry::name);
            let entry = |(figure, run): (&Option<Figure>, &Run)| match figure {
                Some(figure) => of_figure(row, figure, run.is_void_in(&cell.id)),
                None => Entry::words(ABSENT),
            };
            let figures = row.figures.iter().zip(&comparison.runs).map(entry);
            rows.push(Vec::from_iter(names.into_iter().chain(figures)));
        }
    }
    let sentences = Vec::from_iter((!rows.is_empty()).then(|| wording::CELLS_KEY.to_owned()));
    let (headings, numeric) =
        (headings(comparison, &["Cell", "Metric"]), 2..2 + comparison.runs.len());
    Section { title: "Cells", table: Table { headings, rows, numeric }, sentences }
}

fn of_figure(row: &Row, figure: &Figure, is_void: bool) -> Entry {
    let mark = match figure.effect {
        Effect::Better => Some(Mark::Better),
        Effect::Worse => Some(Mark::Worse),
        Effect::Moved => Some(Mark::Flagged),
        Effect::NotComparable if figure.change.is_some() => Some(Mark::Flagged),
        _ => is_void.then_some(Mark::Flagged),
    };
    let below = change(row, figure).unwrap_or_default();
    Entry { below, mark, ..Entry::words(figures::value(figure.value, &row.metric.unit)) }
}

/// As a run's own report tells it: in percent, or in the metric's unit where that would mean little.
fn change(row: &Row, figure: &Figure) -> Option<String> {
    let reference = row.figures[0].as_ref()?;
    figures::change_of(&Finding {
        metric: row.metric.clone(),
        role: row.role,
        status: Status::Same,
        basis: Basis::Baseline,
        reference: Some(reference.value),
        reference_runs: 0,
        now: Some(figure.value),
        change: Some(figure.change?),
        detectable: None,
    })
}
