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
use crate::report::{self, Format, Report};
use crate::runs::{Criteria, StoredRun};
use crate::{console, files};

pub use post::post;
pub use untrusted::{distrust, read_untrusted};

/// The verdict comes last, so that a folder never passes unless all of it was written.
pub fn save(folder: &RunFolder, run: &ReadyRun, report: &Report) -> Result<()> {
    write_reports(folder.path(), report, &details::gather(folder, run, report))?;
    files::write_json(&folder.path().join(RunFolder::VERDICT), report)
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

pub fn show(report: &Report, folder: &Path) {
    job::begin_result();
    console::tell(&format!("Saved in {}", folder.display()));
    console::tell(&format!("Charts in {}\n", folder.join(Format::PAGE).display()));
    console::show(&report::terminal(report));
    announce::verdict(report, folder);
}

pub fn show_unsaved(report: &Report) {
    job::begin_result();
    console::show(&report::terminal(report));
}
