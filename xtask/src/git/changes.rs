//! Which paths a change touches.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Repository;

/// The checkout, against where it forked from another revision.
pub struct Changes {
    /// Git, run in the folder that patterns are relative to.
    in_folder: Repository,
    fork: String,
    /// Absolute. A link or a submodule is one entry.
    files: Vec<PathBuf>,
}

impl Changes {
    pub fn since(repository: Repository, revision: &str, folder: &Path) -> Result<Self> {
        let commit = repository.commit(revision)?;
        // A shallow clone may lack the fork. The revision's own changes then count too, which is safe.
        let fork =
            repository.git(&["merge-base", &commit, "HEAD"]).unwrap_or(commit).trim().to_owned();
        let names = changed(&repository, &fork, &[])?;
        let files = names.split_terminator('\0').map(|name| repository.top.join(name)).collect();
        Ok(Self { in_folder: Repository { top: folder.to_owned() }, fork, files })
    }

    /// Whether the checkout is the fork itself, but for files that git does not track.
    pub fn are_none(&self) -> bool {
        self.in_folder.commit("HEAD").is_ok_and(|head| head == self.fork)
            && !self.in_folder.is_dirty()
    }

    /// A pattern is a glob, a file or a folder, and with `!` in front an exception. What git cannot
    /// answer counts as touched.
    pub fn touch(&self, patterns: &[String]) -> bool {
        let specs = Vec::from_iter(patterns.iter().map(|pattern| pathspec(pattern)));
        !changed(&self.in_folder, &self.fork, &specs).is_ok_and(|names| names.is_empty())
    }

    /// The file or folder itself, or a link or submodule on the way to it.
    pub fn touch_path(&self, path: &Path) -> bool {
        let Ok(path) = std::path::absolute(path) else { return true };
        let unfollowed =
            |step: &Path| Some(step.parent()?.canonicalize().ok()?.join(step.file_name()?));
        let (steps, end) =
            (Vec::from_iter(path.ancestors().filter_map(unfollowed)), path.canonicalize());
        let end = end.unwrap_or(path);
        self.files
            .iter()
            .any(|file| steps.contains(file) || file.starts_with(&end) || end.starts_with(file))
    }

    pub fn matches_a_file(&self, pattern: &str) -> bool {
        self.in_folder.git(&["ls-files", "--error-unmatch", "--", &pathspec(pattern)]).is_ok()
    }
}

/// Tracked or not, and each ended by a zero byte.
fn changed(git: &Repository, fork: &str, specs: &[String]) -> Result<String> {
    let list = |command: &[&str]| {
        let words =
            command.iter().copied().chain(["-z", "--"]).chain(specs.iter().map(String::as_str));
        git.git(&Vec::from_iter(words))
    };
    let diff = [
        "--no-optional-locks",
        "diff",
        "--name-only",
        "--no-renames",
        "--ignore-submodules=none",
        fork,
    ];
    Ok(list(&diff)? + &list(&["ls-files", "--others", "--exclude-standard"])?)
}

fn pathspec(pattern: &str) -> String {
    match pattern.strip_prefix('!') {
        Some(exception) => format!(":(exclude,glob){exception}"),
        None => format!(":(glob){pattern}"),
    }
}
