//! Questions to git. Nothing here changes the user's files, index or `HEAD`.

mod changes;
mod worktree;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Shell, cmd};

use crate::files;

pub use changes::Changes;
pub use worktree::{Worktree, remove_abandoned};

#[derive(Debug, Clone)]
pub struct Repository {
    pub top: PathBuf,
}

impl Repository {
    /// The repository that holds `folder`, if any does.
    pub fn around(folder: &Path) -> Option<Self> {
        let top = Self { top: folder.to_owned() }.git(&["rev-parse", "--show-toplevel"]).ok()?;
        Some(Self { top: PathBuf::from(top.trim_end()) })
    }

    /// The same, for a flag that cannot do without one.
    pub fn needed_by(flag: &str, folder: &Path) -> Result<Self> {
        Self::around(folder).with_context(|| {
            format!("{flag} needs git, but {} is in no repository", folder.display())
        })
    }

    pub fn commit(&self, revision: &str) -> Result<String> {
        let name = format!("{revision}^{{commit}}");
        let commit =
            self.git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &name]).ok();
        let commit = commit.with_context(|| {
            format!("`{revision}` is not a commit here; check its name, and in a shallow clone fetch it first")
        })?;
        Ok(commit.trim().to_owned())
    }

    /// The version of `HEAD` by its nearest tag, as a build of it would be named: the tag's own,
    /// or on the way to the next.
    pub fn release(&self) -> Option<String> {
        let described = self.git(&["describe", "--tags", "--long", "--match", "v[0-9]*"]).ok()?;
        let [hash, distance, tag] = *described.trim().rsplitn(3, '-').collect::<Vec<_>>() else {
            return None;
        };
        let version = tag.trim_start_matches('v');
        if distance == "0" {
            return Some(version.to_owned());
        }
        let stem = version.trim_end_matches(|c: char| c.is_ascii_digit());
        let next = version[stem.len()..].parse::<u32>().ok()?.checked_add(1)?;
        Some(format!("{stem}{next}.dev{distance}+{hash}"))
    }

    pub fn is_dirty(&self) -> bool {
        let changes =
            self.git(&["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"]);
        !changes.is_ok_and(|changes| changes.is_empty())
    }

    /// As a patch, and without those under `except`.
    pub fn uncommitted_changes(&self, except: &Path) -> Result<Vec<u8>> {
        let except = self.inside(except).map(|it| format!(":(exclude,literal){}", it.display()));
        let diff = [
            "--no-optional-locks",
            "diff",
            "--no-ext-diff",
            "--binary",
            "--submodule=diff",
            "HEAD",
            "--",
            ".",
        ];
        self.output(&Vec::from_iter(diff.into_iter().chain(except.as_deref().ok())))
    }

    /// The files that are neither tracked nor ignored.
    pub fn untracked(&self) -> Vec<PathBuf> {
        let names = self.git(&["ls-files", "--others", "--exclude-standard", "-z"]);
        names.unwrap_or_default().split_terminator('\0').map(|name| self.top.join(name)).collect()
    }

    /// Whether two commits hold the same files.
    pub fn same_files(&self, one: &str, other: &str) -> bool {
        self.git(&["diff", "--quiet", one, other, "--"]).is_ok()
    }

    pub fn tracks(&self, path: &Path) -> bool {
        self.git(&["ls-files", "--error-unmatch", "--", &path.to_string_lossy()]).is_ok()
    }

    /// `path` as git names it: relative to the top.
    pub fn inside(&self, path: &Path) -> Result<PathBuf> {
        let whole = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let inside = whole.strip_prefix(&self.top).ok();
        Ok(inside
            .with_context(|| format!("{} is outside the repository", path.display()))?
            .to_owned())
    }

    pub fn git(&self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.output(arguments)?).into_owned())
    }

    fn output(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let (shell, top) = (Shell::new()?, &self.top);
        let output = cmd!(shell, "git -C {top} {arguments...}").quiet().ignore_status().output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.success(),
            "git {} failed: {}",
            arguments.join(" "),
            complaint.trim()
        );
        Ok(output.stdout)
    }
}

/// The files of one commit, read without checking it out. Paths are relative to the top.
#[derive(Debug, Clone)]
pub struct Revision {
    pub repository: Repository,
    pub commit: String,
}

impl Revision {
    /// The name of each entry of a folder, and whether it is a folder too.
    pub fn entries(&self, folder: &Path) -> Result<Vec<(String, bool)>> {
        let inside = format!("./{}/", folder.display());
        let listing = self.repository.git(&["ls-tree", "-z", &self.commit, "--", &inside])?;
        let entry = |line: &str| {
            let (facts, path) = line.split_once('\t')?;
            Some((path.rsplit('/').next()?.to_owned(), facts.contains(" tree ")))
        };
        Ok(listing.split_terminator('\0').filter_map(entry).collect())
    }

    pub fn has(&self, path: &Path) -> bool {
        self.repository.git(&["cat-file", "-e", &self.object(path)]).is_ok()
    }

    pub fn text(&self, path: &Path) -> Result<String> {
        files::decode(path, &self.repository.output(&["cat-file", "blob", &self.object(path)])?)
    }

    /// Whether the checkout has other files under `path`, tracked or not.
    pub fn differs_from_checkout(&self, path: &Path) -> bool {
        let (git, path) = (&self.repository, path.to_string_lossy());
        let untracked = git.git(&["ls-files", "--others", "--exclude-standard", "--", &path]);
        git.git(&["--no-optional-locks", "diff", "--quiet", &self.commit, "--", &path]).is_err()
            || !untracked.is_ok_and(|names| names.is_empty())
    }

    fn object(&self, path: &Path) -> String {
        format!("{}:{}", self.commit, path.display())
    }
}
