//! What a reader should know about a comparison as a whole.

use std::collections::BTreeSet;

use super::entrant::Entrant;
use crate::report::compare::{Cell, FlagKind, Run};
use crate::report::figures::{count, name};

pub fn notes(
    entrants: &[Entrant],
    runs: &[Run],
    cells: &[Cell],
    left_out: &BTreeSet<String>,
) -> Vec<String> {
    let partial = (!left_out.is_empty())
        .then(|| format!("Not every run has {}, so the ranking does without.", names(left_out)));
    let of_all = [
        on_missing_cells(entrants, runs),
        on_extra_cells(entrants, cells),
        partial,
        on_single_passes(entrants, runs),
        on_imported(entrants),
        on_stage_configs(runs),
    ];
    let of_each = entrants.iter().zip(runs).enumerate().flat_map(|(index, (entrant, run))| {
        let own = [on_copy(entrant, &entrants[..index], runs), on_passes(index, entrant, cells)];
        let own = own.into_iter().flatten().chain(entrant.manifest.warnings.iter().cloned());
        own.map(|note| format!("{}: {note}", name(&run.label)))
    });
    of_all.into_iter().flatten().chain(of_each).collect()
}

fn on_missing_cells(entrants: &[Entrant], runs: &[Run]) -> Option<String> {
    runs.iter().flat_map(|run| &run.flags).find(|flag| flag.kind == FlagKind::Missing)?;
    let is_shared = |id: &str| entrants.iter().all(|entrant| entrant.cell(id).is_some());
    let shared = entrants[0].cells.iter().filter(|cell| is_shared(&cell.id)).count();
    match shared {
        0 if entrants.iter().any(|it| it.is_imported != entrants[0].is_imported) => Some(
            "A suite and upstream's benchmark send other prompts, so they share no cell. \
             `perf-gate bench` saves results that do compare with upstream's."
                .to_owned(),
        ),
        _ if shared == 0 || shared == entrants[0].cells.len() => None,
        _ => {
            Some("To rank the runs on the cells that they share, name those with `--case`.".into())
        }
    }
}

fn on_extra_cells(entrants: &[Entrant], cells: &[Cell]) -> Option<String> {
    let extra = cells.iter().filter(|cell| entrants[0].cell(&cell.id).is_none()).count();
    (extra > 0)
        .then(|| format!("The reference lacks {}, shown but not compared.", count(extra, "cell")))
}

fn on_single_passes(entrants: &[Entrant], runs: &[Run]) -> Option<String> {
    runs.iter().find(|run| !run.tied_with.is_empty())?;
    let has_one = |entrant: &&Entrant| entrant.cells.iter().any(|cell| cell.passes.len() == 1);
    let remedy = match entrants.iter().find(has_one)?.is_imported {
        true => "give each run a folder of results from several starts",
        false => "measure each with `baseline record --out DIR` and a `--version` to throw away",
    };
    Some(format!(
        "One pass cannot show the noise between server starts, so the intervals assume it, and \
         are wide. To narrow them, {remedy}."
    ))
}

fn on_imported(entrants: &[Entrant]) -> Option<String> {
    let real = entrants.iter().filter(|it| it.is_imported && !it.manifest.simulated);
    (real.count() > 1).then(|| {
        "Result files do not say what hardware they ran on, so it is taken to be the same."
            .to_owned()
    })
}

fn on_stage_configs(runs: &[Run]) -> Option<String> {
    runs.iter().find(|run| run.has_stage_config)?;
    let unknown = Vec::from_iter(runs.iter().filter(|it| !it.has_stage_config).map(|it| &it.label));
    (!unknown.is_empty()).then(|| format!("No stage config is stored with {}.", names(unknown)))
}

fn on_copy(entrant: &Entrant, earlier: &[Entrant], runs: &[Run]) -> Option<String> {
    let (own, taken) = (&entrant.manifest, &entrant.manifest.measurements);
    let is_same = |it: &Entrant| it.manifest.job == own.job && it.manifest.measurements == *taken;
    let original = earlier.iter().position(is_same)?;
    Some(format!("It is the same run as {}.", name(&runs[original].label)))
}

/// A config that is slow now and then must not lose its bad starts unseen.
fn on_passes(run: usize, entrant: &Entrant, cells: &[Cell]) -> Option<String> {
    let is_thinned = |cell: &&Cell| {
        let mut figures = cell.rows.iter().filter_map(|row| row.figures[run].as_ref());
        entrant.cell(&cell.id).is_some_and(|own| figures.any(|figure| figure.passes < own.taken))
    };
    let ids = Vec::from_iter(cells.iter().filter(is_thinned).map(|cell| &cell.id));
    (!ids.is_empty()).then(|| {
        format!(
            "Passes that were distorted, or far slower than the rest, are left out of {}.",
            names(ids)
        )
    })
}

fn names<'a>(all: impl IntoIterator<Item = &'a String>) -> String {
    Vec::from_iter(all.into_iter().map(|it| name(it))).join(", ")
}
