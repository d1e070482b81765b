//! Stored files, read from a scratch folder, then judged and shown in every format.

use std::path::Path;
use std::sync::LazyLock;

use anyhow::Result;

use super::{scratch, split};
use crate::baseline::Baseline;
use crate::judge::{self, ReadyRun};
use crate::project::Project;
use crate::publish::BODY_LIMIT;
use crate::record::{RequestRecord, RunFolder};
use crate::report::html::{self, CellDetails, Details, Observed};
use crate::report::{self, Report, baselines};
use crate::runs::{self, SuiteChoice, Wanted};
use crate::verdict::Verdict;
use crate::{files, metrics, output};

/// A report for stored requests to be charted in.
static PAGE: LazyLock<Report> = LazyLock::new(|| {
    let result = br#"{"completed": 1, "num_prompts": 1, "date": "20260101-000000"}"#;
    upstream("result", result).expect("this result is valid")
});

pub fn requests(lines: &[u8]) -> Result<Vec<RequestRecord>> {
    let folder = scratch(&[("requests.jsonl", lines)]);
    let records: Vec<RequestRecord> =
        files::read_json_lines(&folder.path().join("requests.jsonl"))?;
    let values = metrics::values(&records, &["p99.9_e2el_ms"]);
    assert!(values.values().all(|value| value.is_finite()));
    let responses = records.iter().map(|record| record.response.clone()).collect();
    let now = Observed { values, completed: 1, responses };
    let cell = CellDetails { now, ..CellDetails::default() };
    let cells = [(PAGE.cells[0].outcome.id.clone(), cell)].into();
    html::run(&PAGE, &Details { cells, ..Details::default() });
    Ok(records)
}

pub fn run((manifest, criteria): (&[u8], &[u8])) -> Result<Report> {
    judge(scratch(&[("manifest.json", manifest), ("criteria.json", criteria)]).path())
}

/// A suite that the roster promises and that has no run must keep the whole from passing.
pub fn suites((roster, run): (&[u8], &[u8])) -> Result<()> {
    let (manifest, criteria) = split(run);
    let folder = scratch(&[
        (RunFolder::ROSTER, roster),
        ("suites/s/manifest.json", manifest),
        ("suites/s/criteria.json", criteria),
    ]);
    let found = runs::find(&[folder.path().to_owned()], Wanted::RunFolders)?.all_usable()?;
    for run in found.into_several(&SuiteChoice::All, &[], &[])?.runs {
        let verdict = ReadyRun::new(&run.manifest, &run.criteria).report().verdict;
        assert!(verdict != Verdict::Pass || !run.folders.is_empty());
    }
    Ok(())
}

pub fn upstream(name: &str, result: &[u8]) -> Result<Report> {
    let name = files::slug(name) + ".json";
    judge(&scratch(&[(&name, result)]).path().join(&name))
}

pub fn verdict(content: &[u8]) -> Result<Report> {
    let report =
        files::read_json(&scratch(&[("verdict.json", content)]).path().join("verdict.json"))?;
    show(&report, &Details::default());
    Ok(report)
}

pub fn baseline(content: &[u8]) -> Result<Baseline> {
    let path = Path::new("0.1.0.toml");
    let baseline = Baseline::parse(path, &String::from_utf8_lossy(content))?;
    let written = baseline.to_toml().expect("a baseline can be written");
    assert_eq!(Baseline::parse(path, &written).expect("a baseline can be read back"), baseline);
    baselines::list(std::slice::from_ref(&baseline));
    baselines::show(&baseline, &|_| baselines::headline_metrics());
    Ok(baseline)
}

/// As `check` does, whose verdict `publish` must then be able to read.
fn judge(path: &Path) -> Result<Report> {
    let mut run =
        runs::find(&[path.to_owned()], Wanted::Anything)?.all_usable()?.into_one_run(None)?;
    judge::file_as_given(&Project::default(), &mut run, Some("s"), Some("h"));
    let report = ReadyRun::new(&run.manifest, &run.criteria).report();
    let could_pass = !run.manifest.progress.is_error() && run.manifest.faults.is_empty();
    assert!(could_pass || report.verdict != Verdict::Pass);
    show(&report, &output::read_details(path, &report)?);
    let written = serde_json::to_string(&report).expect("a verdict can be written");
    Ok(serde_json::from_str(&written).expect("a verdict can be read back"))
}

fn show(report: &Report, details: &Details) {
    assert!(report::markdown(report, BODY_LIMIT).len() <= BODY_LIMIT);
    report::Format::Junit
        .render(report, || Ok(details), 0)
        .expect("any report can be written as JUnit");
    report::terminal(report);
    html::run(report, details);
}
