//! Which paths a change touches.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Repository;

/// The checkout, against where it forked from another revision.
pub struct Changes {
    repository: Repository,
    /// Git run in the folder that patterns are relative to.
    in_folder: Repository,
    fork: String,
}

impl Changes {
    pub fn since(repository: Repository, revision: &str, folder: &Path) -> Result<Self> {
        let commit = repository.commit(revision)?;
        // A shallow clone may lack the fork. The revision's own changes then count too, which is safe.
        let fork = repository.git(&["merge-base", &commit, "HEAD"]).unwrap_or(commit);
        let in_folder = Repository { top: folder.to_owned() };
        Ok(Self { repository, in_folder, fork: fork.trim().to_owned() })
    }

    /// A pattern is a glob, a file or a folder, and with `!` in front an exception.
    pub fn touch(&self, patterns: &[String]) -> bool {
        self.differ(&self.in_folder, patterns.iter().map(|pattern| pathspec(pattern)))
    }

    /// What lies outside the repository is no part of a change.
    pub fn touch_files(&self, paths: &[PathBuf]) -> bool {
        let inside = paths.iter().filter_map(|path| self.repository.inside(path).ok());
        let specs = Vec::from_iter(inside.map(|path| format!(":(literal){}", path.display())));
        !specs.is_empty() && self.differ(&self.repository, specs.into_iter())
    }

    pub fn matches_a_file(&self, pattern: &str) -> bool {
        self.in_folder.git(&["ls-files", "--error-unmatch", "--", &pathspec(pattern)]).is_ok()
    }

    /// What git cannot answer counts as changed.
    fn differ(&self, git: &Repository, specs: impl Iterator<Item = String>) -> bool {
        let specs = Vec::from_iter(specs);
        let lists_nothing = |command: &[&str]| {
            let words = command.iter().copied().chain(specs.iter().map(String::as_str));
            git.git(&Vec::from_iter(words)).is_ok_and(|names| names.is_empty())
        };
        !(lists_nothing(&["--no-optional-locks", "diff", "--name-only", &self.fork, "--"])
            && lists_nothing(&["ls-files", "--others", "--exclude-standard", "--"]))
    }
}

fn pathspec(pattern: &str) -> String {
    match pattern.strip_prefix('!') {
        Some(exception) => format!(":(exclude,glob){exception}"),
        None => format!(":(glob){pattern}"),
    }
}
