//! A judged run on its way out: to its folder, the terminal, the CI job and the pull request.

pub mod announce;
mod clips;
mod details;
mod post;
mod untrusted;

use std::path::Path;

use anyhow::Result;

use crate::judge::ReadyRun;
use crate::publish::{BODY_LIMIT, job};
use crate::record::{Manifest, RunFolder};
use crate::report::html::Details;
use crate::report::{self, Combined, Format, Judged, Report};
use crate::runs::{Criteria, StoredRun};
use crate::{console, files};

pub use post::post;
pub use untrusted::{distrust, read_untrusted};

/// The verdict comes last, so that a folder never passes unless all of it was written.
pub fn save(folder: &RunFolder, run: &ReadyRun, report: &Report) -> Result<()> {
    write_reports(folder.path(), report, &details::gather(folder, run, report))?;
    files::write_json(&folder.path().join(RunFolder::VERDICT), report)
}

/// Of the whole. Each suite is saved in its own folder.
pub fn save_several(folder: &RunFolder, combined: &Combined) -> Result<()> {
    write_several(folder.path(), combined, folder.path())?;
    files::write_json(&folder.path().join(RunFolder::VERDICT), combined)
}

pub fn write_several(out: &Path, combined: &Combined, stored_in: &Path) -> Result<()> {
    Format::FILES.iter().try_for_each(|(format, name)| {
        let details = || details_of_featured(stored_in, combined);
        files::write(&out.join(name), format.render_several(combined, details, BODY_LIMIT)?)
    })
}

/// Clips are most of a page's size, so only one suite keeps its own.
pub fn details_of_featured(path: &Path, combined: &Combined) -> Vec<Details> {
    let mut has_clips = false;
    let of_suite = |report: &Report| {
        let folder = RunFolder::at(path).of_suite(&report.suite);
        let read =
            files::check_folder_name(&report.suite).and_then(|()| read_details(&folder, report));
        let mut details = read.unwrap_or_default();
        details.cells.values_mut().filter(|_| has_clips).for_each(|cell| cell.clips.clear());
        has_clips |= details.cells.values().any(|cell| !cell.clips.is_empty());
        details
    };
    combined.featured().iter().map(of_suite).collect()
}

/// Until a run ends its folder says `error`, so that a killed gate leaves no doubt.
pub fn save_unfinished(folder: &RunFolder, manifest: &Manifest, criteria: &Criteria) -> Result<()> {
    criteria.save(folder)?;
    let run = ReadyRun::new(manifest, criteria);
    save(folder, &run, &run.report())
}

/// Empty for a `verdict.json` alone.
pub fn read_details(path: &Path, report: &Report) -> Result<Details> {
    if !RunFolder::is_at(path) {
        return Ok(Details::default());
    }
    let StoredRun { manifest, criteria, .. } = StoredRun::read(path)?;
    Ok(details::gather(&RunFolder::at(path), &ReadyRun::new(&manifest, &criteria), report))
}

pub fn write_reports(out: &Path, report: &Report, details: &Details) -> Result<()> {
    Format::FILES.iter().try_for_each(|(format, name)| {
        files::write(&out.join(name), format.render(report, || Ok(details), BODY_LIMIT)?)
    })
}

pub fn show(judged: &Judged, folder: &Path) {
    job::begin_result();
    console::tell(&format!("Saved in {}", folder.display()));
    console::tell(&format!("Charts in {}\n", folder.join(Format::PAGE).display()));
    console::show(&match judged {
        Judged::One(report) => report::terminal(report),
        Judged::Several(combined) => report::terminal_of_several(combined),
    });
    announce::verdict(judged, folder);
}

pub fn show_unsaved(report: &Report) {
    job::begin_result();
    console::show(&report::terminal(report));
}
