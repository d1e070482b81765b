//! Facts that the first release stored only in its displayed text. They are read from it here, so
//! that nothing else decides by text.

use super::Criteria;
use crate::record::{Departure, Manifest};
use crate::report::Report;

const SOME_CELLS: &str = "`--case` chose these cells";

pub fn complete_run(manifest: &mut Manifest, criteria: &mut Criteria) {
    let has = |flags: &[String], name: &str| flags.iter().any(|flag| flag == name);
    criteria.is_from_revision |= has(&criteria.judging_flags, "--baseline-ref");
    criteria.has_chosen_baseline |=
        criteria.is_from_revision || has(&criteria.judging_flags, "--baseline");
    let some_cells =
        manifest.warnings.extract_if(.., |text| text.starts_with(SOME_CELLS)).count() > 0;
    manifest.departures.extend(some_cells.then_some(Departure::SomeCells));
    manifest.departures.extend(
        has(&criteria.server_flags, "--stage-config").then_some(Departure::OtherStageConfig),
    );
}

pub fn complete_report(report: &mut Report) {
    let mut commands = report.cells.iter().filter_map(|cell| cell.reproduce.as_deref());
    let signs = [
        (report.notes.iter().any(|note| note.starts_with(SOME_CELLS)), Departure::SomeCells),
        (commands.any(|command| command.contains(" --stage-config ")), Departure::OtherStageConfig),
        (report.dirty, Departure::Uncommitted),
    ];
    report
        .departures
        .extend(signs.into_iter().filter_map(|(shows, departure)| shows.then_some(departure)));
}
