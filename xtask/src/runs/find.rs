//! Finding run folders and result files under some paths, and naming what cannot be used.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use walkdir::{DirEntry, WalkDir};

use crate::record::{Manifest, Roster, RunFolder, RunKind};
use crate::report::history::Skipped;
use crate::upstream::{self, Batch, SavedResult};

const WANTED: &str = "give a run folder, or what `vllm bench serve --save-result`, `perf-gate bench` or the diffusion runner saved";
/// What our own commands write beside results.
const OUR_SUMMARIES: [&str; 2] = ["history.json", "sign-off.json"];

#[derive(Clone, Copy, PartialEq)]
pub enum Wanted {
    RunFolders,
    /// Upstream's result files too.
    Anything,
}

#[derive(Default)]
pub struct Found {
    pub(super) folders: Vec<Sighting>,
    pub(super) batches: Vec<Batch>,
    /// Of runs of several suites, each with its folder.
    pub(super) rosters: Vec<(PathBuf, Roster)>,
    /// What should be a run and cannot be read as one.
    pub unusable: Vec<Skipped>,
    /// What is no run, or is judged under another path.
    pub passed_over: Vec<Skipped>,
    /// The file of each result so far, by its digest.
    results_seen: BTreeMap<String, PathBuf>,
}

/// Enough of a run folder to sort it among the others. A thousand whole runs would fill the memory.
pub struct Sighting {
    pub path: PathBuf,
    pub kind: RunKind,
    pub suite: String,
    pub hardware: String,
    pub job: String,
    pub started: Timestamp,
    pub shard: Option<u32>,
    pub starts: Vec<Timestamp>,
}

/// Fails only for a path that does not exist.
pub fn find(paths: &[PathBuf], wanted: Wanted) -> Result<Found> {
    let (mut found, mut loose) = (Found::default(), Batch::default());
    let fix = if wanted == Wanted::Anything {
        WANTED
    } else {
        "give the folder that a run wrote (--out)"
    };
    for path in paths {
        let shown = path.display();
        ensure!(path.exists(), "{shown} does not exist; {fix}");
        let has_any = match wanted {
            _ if path.is_dir() => found.search(path, wanted),
            Wanted::Anything => found.read_file(path, &mut loose),
            Wanted::RunFolders => false,
        };
        let what = match wanted {
            _ if let Some(kind) = RunFolder::other_purpose(path) => {
                &format!("is {kind}, which gives no verdict")
            }
            Wanted::RunFolders => "holds no run folder",
            Wanted::Anything if path.is_dir() => "holds no benchmark results",
            Wanted::Anything => "is not a benchmark result",
        };
        found.unusable.extend((!has_any).then(|| skipped(path, format!("{shown} {what}; {fix}"))));
    }
    found.batches.push(loose);
    found.batches.retain(|batch| !batch.results.is_empty());
    found.drop_outdated();
    Ok(found)
}

impl Found {
    /// For a command that gives a verdict or writes a baseline, and so may skip nothing.
    pub fn all_usable(self) -> Result<Self> {
        self.unusable.first().map_or(Ok(()), |first| Err(anyhow!("{}", first.reason)))?;
        Ok(self)
    }

    pub(super) fn pass_over(&mut self, path: &Path, why: &str) {
        self.passed_over
            .push(skipped(path, format!("`{}` {why}, and was passed over.", path.display())));
    }

    /// Returns whether there was anything like a run.
    fn search(&mut self, root: &Path, wanted: Wanted) -> bool {
        let count = |found: &Self| found.folders.len() + found.rosters.len() + found.unusable.len();
        let before = count(self);
        let (mut seen, mut batches) = (BTreeSet::new(), BTreeMap::new());
        let mut has_results = false;
        let mut walk = WalkDir::new(root)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(could_hold_runs);
        while let Some(entry) = walk.next() {
            match entry {
                Err(error) => self.note_unreadable(root, &error),
                Ok(entry) if entry.file_type().is_dir() => {
                    if !self.enter(entry.path(), &mut seen) {
                        walk.skip_current_dir();
                    }
                }
                Ok(entry) if wanted == Wanted::Anything && self.could_be_results(&entry) => {
                    let folder = entry.path().parent().map(Path::to_owned);
                    let batch = batches
                        .entry(folder.clone())
                        .or_insert(Batch { folder, results: Vec::new() });
                    match self.read_file(entry.path(), batch) {
                        true => has_results = true,
                        false => self.pass_over(entry.path(), "is no benchmark result"),
                    }
                }
                Ok(_) => {}
            }
        }
        self.batches.extend(batches.into_values());
        has_results || before != count(self)
    }

    /// Returns whether to look inside.
    fn enter(&mut self, folder: &Path, seen: &mut BTreeSet<PathBuf>) -> bool {
        if !seen.insert(folder.canonicalize().unwrap_or_else(|_| folder.to_owned())) {
            self.pass_over(folder, "leads to a folder that was already read");
            return false;
        }
        if let Some(kind) = RunFolder::other_purpose(folder) {
            self.pass_over(folder, &format!("is {kind}"));
            return false;
        }
        let read = match RunFolder::has_suites(folder) {
            true => RunFolder::at(folder).roster().map(|it| self.rosters.push((folder.into(), it))),
            false => Sighting::of(folder).map(|sighting| self.folders.extend(sighting)),
        };
        read.map_err(|error| self.unusable.push(skipped(folder, format!("{error:#}")))).is_ok()
    }

    fn note_unreadable(&mut self, root: &Path, error: &walkdir::Error) {
        let path = error.path().unwrap_or(root);
        match error.io_error() {
            None => self.pass_over(path, "leads to a folder that was already read"),
            Some(_) if is_hidden(path) => {}
            Some(cause) => self.unusable.push(skipped(
                path,
                format!("cannot read {}: {cause}; fetch it again, or remove it", path.display()),
            )),
        }
    }

    /// Only `check` writes a run folder among results, so no other holds any.
    fn could_be_results(&self, file: &DirEntry) -> bool {
        let (path, name) = (file.path(), file.file_name().to_string_lossy());
        let is_json = path.extension().is_some_and(|end| {
            end.eq_ignore_ascii_case("json") || end.eq_ignore_ascii_case("jsonl")
        });
        let is_ours = match path.parent().filter(|folder| RunFolder::is_at(folder)) {
            Some(folder) => {
                let run = self.folders.iter().rfind(|run| run.path == folder);
                run.is_none_or(|run| run.kind != RunKind::Imported)
                    || [RunFolder::VERDICT, RunFolder::CRITERIA].contains(&&*name)
                    || path == RunFolder::at(folder).manifest_path()
            }
            None => self.rosters.iter().any(|(top, _)| path.parent() == Some(top)),
        };
        is_json && file.file_type().is_file() && !is_ours && !OUR_SUMMARIES.contains(&&*name)
    }

    /// Returns `false` for JSON of some other kind.
    fn read_file(&mut self, path: &Path, batch: &mut Batch) -> bool {
        let results = match upstream::read_file(path) {
            Ok(results) => results,
            Err(error) => {
                self.unusable.push(skipped(path, format!("{error:#}")));
                return true;
            }
        };
        let (has_any, mut original) = (!results.is_empty(), None);
        let is_new = |result: &SavedResult| {
            let earlier = self.results_seen.insert(result.digest.clone(), path.to_owned());
            let is_new = earlier.is_none();
            original = earlier.or(original.take());
            is_new
        };
        batch.results.extend(results.into_iter().filter(is_new));
        if let Some(original) = original {
            let (again, first) = (path.display(), original.display());
            self.passed_over.push(skipped(
                path,
                format!("`{again}` repeats a result of `{first}`, which counts once."),
            ));
        }
        has_any
    }

    /// What `check` made of some results must not stand in for newer ones around it.
    fn drop_outdated(&mut self) {
        let of_results = self.batches.iter().filter_map(|batch| batch.folder.as_deref());
        let above_results: BTreeSet<&Path> = of_results.flat_map(Path::ancestors).collect();
        let by_path: BTreeMap<&Path, &Sighting> =
            self.folders.iter().map(|run| (&*run.path, run)).collect();
        let mut dropped: BTreeMap<PathBuf, &str> = BTreeMap::new();
        for run in &self.folders {
            if run.kind == RunKind::Imported
                && run.path.parent().is_some_and(|it| above_results.contains(it))
            {
                dropped.insert(run.path.clone(), "is what `check` made of result files");
            }
            if let Some(outer) = run.path.ancestors().skip(1).find_map(|above| by_path.get(above)) {
                let is_its_shard = run.shard.is_some() && outer.shard.is_none();
                match run.suite == outer.suite && (is_its_shard || run.started > outer.started) {
                    true => dropped
                        .insert(outer.path.clone(), "has its shards, or a newer run, inside it"),
                    false => dropped.insert(run.path.clone(), "lies inside another run's folder"),
                };
            }
        }
        self.folders.retain(|run| !dropped.contains_key(&run.path));
        dropped.iter().for_each(|(path, why)| self.pass_over(path, why));
    }
}

impl Sighting {
    fn of(path: &Path) -> Result<Option<Self>> {
        if !RunFolder::is_at(path) {
            let remains = [RunFolder::VERDICT, RunFolder::CRITERIA]
                .into_iter()
                .find(|name| path.join(name).exists());
            return remains.map_or(Ok(None), |name| {
                Err(anyhow!(
                    "{} has a {name} but no manifest.json; fetch the whole folder again",
                    path.display()
                ))
            });
        }
        let Manifest { kind, suite, hardware, job, started, shard, starts, .. } =
            RunFolder::at(path).manifest()?;
        let (shard, starts) =
            (shard.map(|shard| shard.index), starts.iter().map(|start| start.started).collect());
        Ok(Some(Self { path: path.to_owned(), kind, suite, hardware, job, started, shard, starts }))
    }
}

fn could_hold_runs(entry: &DirEntry) -> bool {
    let is_a_runs_own = || {
        RunFolder::SUBFOLDERS.iter().any(|name| entry.file_name() == *name)
            && entry.path().parent().is_some_and(RunFolder::is_at)
    };
    entry.depth() == 0 || !is_hidden(entry.path()) && !is_a_runs_own()
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

fn skipped(path: &Path, reason: String) -> Skipped {
    Skipped { path: path.display().to_string(), reason }
}
