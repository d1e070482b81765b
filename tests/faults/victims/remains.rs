//! What a run has left on the disk, read without the gate's own code.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use walkdir::WalkDir;

use super::arena::REQUESTS;
use crate::faults::{UNFINISHED, run_folders};
use crate::support::Project;

/// Those that are in their places, and those that were still being written.
fn files(project: &Project) -> (Vec<PathBuf>, Vec<PathBuf>) {
    let entries = WalkDir::new(project.path("out")).into_iter().flatten();
    let files = entries.filter(|it| it.file_type().is_file()).map(|it| it.into_path());
    files.partition(|path| !path.to_str().unwrap().contains(UNFINISHED))
}

pub fn assert_no_file_is_torn(project: &Project) {
    for path in files(project).0 {
        let bytes = fs::read(&path).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        let is_json = |text: &str| text.parse::<Value>().is_ok();
        let is_whole = match path.extension().unwrap().to_str().unwrap() {
            // These grow, so their readers expect any ending.
            _ if path.ends_with("journal.jsonl") => true,
            "log" => true,
            "json" => is_json(&text),
            "jsonl" => text.ends_with('\n') && text.lines().all(is_json),
            "xml" => roxmltree::Document::parse(&text).is_ok(),
            "html" => text.trim_end().ends_with("</html>"),
            "md" => text.trim_end().ends_with("</sub>"),
            "wav" => bytes.len() > 8 && bytes[4..8] == (bytes.len() as u32 - 8).to_le_bytes(),
            _ => panic!("{} is of an unknown kind", path.display()),
        };
        assert!(is_whole, "{} is torn", path.display());
    }
}

/// No worktree, temporary folder or half-written file.
#[track_caller]
pub fn assert_nothing_is_littered(project: &Project) {
    let worktrees = project.git("worktree list");
    assert_eq!(worktrees.lines().count(), 1, "{worktrees}");
    let temporary = fs::read_dir(project.path("out-tmp")).unwrap().map(|it| it.unwrap().path());
    assert_eq!(Vec::from_iter(temporary.chain(files(project).1)), [] as [PathBuf; 0]);
}

pub fn manifests(project: &Project) -> Vec<Value> {
    run_folders(project).iter().map(|out| project.json(&format!("{out}/manifest.json"))).collect()
}

pub fn has_failures(project: &Project) -> bool {
    let mut all = run_folders(project).into_iter().flat_map(|out| project.measurements(&out));
    all.any(|taken| taken["failures"].is_array())
}

/// One for each suite, from the verdict in `out` if there is one.
pub fn reports(project: &Project, out: &str) -> Vec<Value> {
    let file = format!("{out}/verdict.json");
    let stored = project.path(&file).exists().then(|| project.json(&file));
    stored.map_or(Vec::new(), |it| it["suites"].as_array().cloned().unwrap_or(vec![it]))
}

pub fn passes(project: &Project, out: &str, suite: &str) -> bool {
    let own = reports(project, &format!("{out}/suites/{suite}"));
    let mut all = reports(project, out).into_iter().chain(own);
    all.any(|report| report["suite"] == suite && report["verdict"] == "pass")
}

/// The run finished, and both builds answered all requests of each cell equally often.
pub fn assert_whole(project: &Project, out: &str) {
    let manifest = project.json(&format!("{out}/manifest.json"));
    assert_eq!(manifest["progress"]["state"], "finished");
    let (measurements, requests) = (project.measurements(out), project.requests(out));
    for cell in manifest["cells"].as_array().unwrap() {
        let [base, candidate] = ["base", "candidate"].map(|side| {
            measurements
                .iter()
                .filter(|it| it["cell"] == cell["id"] && it["purpose"] == side)
                .count()
        });
        assert!(base > 0 && base == candidate, "{}: {base} and {candidate}", cell["id"]);
    }
    let is_scored = manifest["setup"]["transcriber"].is_string();
    for taken in &measurements {
        let is_own = |it: &&Value| it["cell"] == taken["cell"] && it["start"] == taken["start"];
        let own = Vec::from_iter(requests.iter().filter(is_own));
        assert!(own.iter().all(|it| it["outcome"] == "completed"), "{own:#?}");
        let timed = Vec::from_iter(own.into_iter().filter(|it| it["phase"] == "measured"));
        let count = timed.len() as u64;
        assert!(count > 0 && count.is_multiple_of(REQUESTS) && taken["completed"] == count);
        assert!(timed.iter().all(|it| it["score"].is_object() == is_scored), "{timed:#?}");
    }
}
