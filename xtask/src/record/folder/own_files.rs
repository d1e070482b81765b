//! Which files in a folder a run wrote. No others are ever moved or deleted.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, bail};

use super::{RunFolder, journal, stem};
use crate::files;
use crate::record::{Manifest, Phase};

/// What a pipeline posts or acts on.
pub const CONCLUSIONS: [&str; 6] = [
    RunFolder::VERDICT,
    "report.md",
    "report.html",
    "junit.xml",
    RunFolder::BISECTION,
    RunFolder::CALIBRATION,
];
const LOGGED_COMMANDS: [&str; 4] = ["prepare", "version", "torch", "identify"];

impl RunFolder {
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
