//! Which files in a folder a run wrote, and moving them out of the next run's way.
//!
//! A pipeline's next step posts whatever it finds in `--out`, so an earlier result goes before
//! anything can stop the new command. It is only moved, and is deleted once there is a new result.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde::de::IgnoredAny;

use super::{MANIFEST, RunFolder, journal, stem};
use crate::files;
use crate::record::{Manifest, Phase, Progress};

/// Where the earlier result waits. Searches for runs pass over hidden folders.
pub const EARLIER: &str = ".earlier-run";

/// What a pipeline posts or acts on.
const CONCLUSIONS: [&str; 6] = [
    RunFolder::VERDICT,
    "report.md",
    "report.html",
    "junit.xml",
    RunFolder::BISECTION,
    RunFolder::CALIBRATION,
];
const LOGGED_COMMANDS: [&str; 4] = ["prepare", "version", "torch", "identify"];

impl RunFolder {
    /// Moves the verdict and the reports aside. `check` can write them again.
    pub fn withdraw_conclusions(&self) -> Result<()> {
        // Anyone's folder can hold a `report.md`.
        let is_ours = |name: &str| files::read_json::<IgnoredAny>(&self.path.join(name)).is_ok();
        match [Self::VERDICT, MANIFEST, Self::ROSTER].into_iter().any(is_ours) {
            true => set_aside(&self.path, &CONCLUSIONS),
            false => Ok(()),
        }
    }

    /// Moves the whole run aside. What stays reads as an error, for whoever expects the next run here.
    pub fn withdraw_run(&self) -> Result<()> {
        if Self::has_suites(&self.path) {
            return self.withdraw_suites();
        }
        let (manifest, earlier) = (self.manifest()?, self.path.join(EARLIER));
        let files = self.own_files(&manifest);
        if manifest.measurements.is_empty() && earlier.join(MANIFEST).exists() {
            // A run that measured nothing must not push out one that did.
            let all =
                CONCLUSIONS.iter().map(PathBuf::from).chain(files).map(|name| self.path.join(name));
            all.filter(|path| path.exists()).try_for_each(fs::remove_file)?;
        } else {
            self.withdraw_conclusions()?;
            files.iter().try_for_each(|name| move_file(&self.path, &earlier, name))?;
            move_file(&self.path, &earlier, Path::new(MANIFEST))?;
        }
        let message = format!(
            "the command that was to write here stopped before it began; an earlier run's results are in {EARLIER}"
        );
        let (starts, measurements, pairs, profile) = Default::default();
        self.save_manifest(&Manifest {
            progress: Progress::Error { message },
            starts,
            measurements,
            pairs,
            profile,
            ..manifest
        })
    }

    /// The roster stays, and by it every suite is missing.
    fn withdraw_suites(&self) -> Result<()> {
        let (earlier, suites) = (self.path.join(EARLIER), self.suite_folders());
        if suites.is_empty() && earlier.exists() {
            let all = CONCLUSIONS.iter().map(|name| self.path.join(name));
            return Ok(all.filter(|path| path.exists()).try_for_each(fs::remove_file)?);
        }
        self.withdraw_conclusions()?;
        for suite in &suites {
            suite.drop_earlier();
            files::remove_unfinished(&suite.path);
            let _ = fs::remove_dir(suite.path.join("logs"));
            let rest = CONCLUSIONS.into_iter().chain([MANIFEST]).map(PathBuf::from);
            for name in suite.own_files(&suite.manifest()?).into_iter().chain(rest) {
                let name = suite.path.strip_prefix(&self.path)?.join(name);
                if self.path.join(&name).exists() {
                    move_file(&self.path, &earlier, &name)?;
                }
            }
        }
        Self::at(&earlier).save_roster(&self.roster()?)
    }

    /// For when this folder has a new result. A failure only leaves more on the disk.
    pub fn drop_earlier(&self) {
        let _ = fs::remove_dir_all(self.path.join(EARLIER));
    }

    /// Fails if a folder without a run has files where a run would write.
    pub(super) fn check_free(&self) -> Result<()> {
        let has_content = |name: &&str| {
            let path = self.path.join(name);
            fs::read_dir(&path).map_or(path.exists(), |mut entries| entries.next().is_some())
        };
        let others = [
            Self::CRITERIA,
            Self::ROSTER,
            journal::FILE_NAME,
            "stage-config.yaml",
            "base-stage-config.yaml",
        ];
        match CONCLUSIONS.into_iter().chain(others).chain(Self::SUBFOLDERS).find(has_content) {
            Some(name) => {
                bail!("its `{name}` is not from a run, and would be lost; give another --out")
            }
            None => Ok(()),
        }
    }

    /// What the run wrote beside its manifest and its conclusions, relative to the folder.
    pub fn own_files(&self, manifest: &Manifest) -> Vec<PathBuf> {
        let stems: BTreeSet<String> = manifest.cells.iter().map(|cell| stem(&cell.id)).collect();
        let top = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let top = top.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
        let below = Self::SUBFOLDERS.iter().flat_map(|name| files::files_in(&self.path.join(name)));
        let all = top.map(|entry| entry.path()).chain(below);
        let names = all.filter_map(|path| Some(path.strip_prefix(&self.path).ok()?.to_owned()));
        names
            .filter(|name| name.to_str().is_some_and(|name| is_own(name, manifest, &stems)))
            .collect()
    }
}

/// Moves those of `names` that exist into the folder's place for an earlier result, in place of
/// what was there.
pub fn set_aside(folder: &Path, names: &[&str]) -> Result<()> {
    let present: Vec<&Path> =
        names.iter().map(Path::new).filter(|name| folder.join(name).is_file()).collect();
    if !present.is_empty() {
        RunFolder::at(folder).drop_earlier();
    }
    present.iter().try_for_each(|name| move_file(folder, &folder.join(EARLIER), name))
}

fn move_file(from: &Path, to: &Path, name: &Path) -> Result<()> {
    let (old, new) = (from.join(name), to.join(name));
    let moved =
        new.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(&old, &new));
    moved.with_context(|| format!("cannot move {} aside", old.display()))?;
    // Only an empty folder can be removed this way.
    let _ =
        old.ancestors().skip(1).take_while(|folder| *folder != from).try_for_each(fs::remove_dir);
    Ok(())
}

fn is_own(name: &str, manifest: &Manifest, stems: &BTreeSet<String>) -> bool {
    let is_number = |text: &str| text.parse::<u32>().is_ok();
    let is_numbered = |text: &str, word: &str| text.strip_prefix(word).is_some_and(is_number);
    // A cell of either build, then `joint` and a number.
    let is_of_cell = |name: Option<&str>, joint: &str| {
        name.and_then(|name| name.rsplit_once(joint)).is_some_and(|(cell, number)| {
            is_number(number) && [cell, without_build(cell)].iter().any(|it| stems.contains(*it))
        })
    };
    // `check` keeps the files of each part of a merged run in a folder of that part's own.
    let parts =
        name.split('/').filter(|part| !is_numbered(part, "shard-") && !is_numbered(part, "run-"));
    match parts.collect::<Vec<_>>()[..] {
        [RunFolder::CRITERIA | journal::FILE_NAME] | ["profile", "stage-config.yaml"] => true,
        ["stage-config.yaml"] => manifest.setup.stage_config.is_some(),
        [file] => without_build(file) == "stage-config.yaml",
        ["profile", "traces", stage, _, ..] => is_numbered(stage, "stage-"),
        ["logs", file] => file.strip_suffix(".log").is_some_and(|log| {
            log == "server-profile"
                || is_numbered(log, "transcriber-")
                || is_numbered(log, "server-")
                || LOGGED_COMMANDS.contains(&without_build(log))
        }),
        ["requests", file] => {
            let parts = file.strip_suffix(".jsonl").and_then(|file| file.split_once('-'));
            parts.is_some_and(|(start, cell)| is_number(start) && stems.contains(cell))
        }
        ["audio", file] => [Phase::Warmup, Phase::Cold]
            .iter()
            .any(|phase| is_of_cell(file.strip_suffix(".wav"), &format!("-{}-", phase.name()))),
        [RunFolder::WORST_CLIPS, file] => {
            is_of_cell(file.strip_suffix(".wav").or(file.strip_suffix(".json")), "-")
        }
        _ => false,
    }
}

/// The files of another build start with `base`, or in a bisection with its short commit.
fn without_build(name: &str) -> &str {
    let is_build =
        |tag: &str| tag == "base" || tag.len() == 10 && tag.chars().all(|c| c.is_ascii_hexdigit());
    name.split_once('-').filter(|(tag, _)| is_build(tag)).map_or(name, |(_, rest)| rest)
}
