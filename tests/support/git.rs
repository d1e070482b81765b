//! A scratch project as a git repository.

use std::process::Command;

use super::{Project, Ran};

impl Project {
    /// Runs git with `arguments`, split as a shell would, and returns what it printed.
    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        let mut git = Command::new("git");
        git.current_dir(self.path("")).env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        Ran::of(git.args(shlex::split(arguments).unwrap())).exits(0).stdout.trim().to_owned()
    }

    /// Commits everything but run folders to `main`, and returns the commit.
    #[track_caller]
    pub fn commit(&self, message: &str) -> String {
        if !self.path(".git").exists() {
            self.git("init --initial-branch main");
            self.write(".git/info/exclude", "/target\n/out*\n");
        }
        self.git("add --all");
        self.git(&format!("commit --allow-empty --message '{message}'"));
        self.git("rev-parse HEAD")
    }
}
