//! The line of commits to search: first parents only, so that a merged branch counts as one change.

use anyhow::{Context, Result, bail, ensure};

use crate::git::Repository;
use crate::report::bisect::Commit;
use crate::report::figures::short_commit;

/// From `good` to `bad`, both included.
pub fn between(repository: &Repository, good: &str, bad: &str) -> Result<Vec<Commit>> {
    let first = repository.commit(good).context("--good")?;
    let last = repository.commit(bad).context("--bad")?;
    ensure!(first != last, "--good and --bad are the same commit, {}", short_commit(&first));
    ensure!(
        repository.git(&["merge-base", "--is-ancestor", &first, &last]).is_ok(),
        "`{good}` is not an ancestor of `{bad}`; --good is the older one, and a shallow clone \
         needs `git fetch --unshallow`"
    );
    let later = list(repository, &["--first-parent", "--reverse", &format!("{first}..{last}")])?;
    let oldest = later.first().context("git lists no commit between --good and --bad")?;
    match repository.commit(&format!("{}^", oldest.commit)) {
        Ok(parent) if parent == first => {}
        Ok(fork) => bail!(
            "`{good}` is on a branch that was merged into `{bad}`, and only first parents are \
             searched; try the commit that it branched from, --good {}",
            short_commit(&fork)
        ),
        Err(_) => bail!("`{good}` is not among the first parents of `{bad}`; name one that is"),
    }
    Ok([list(repository, &["--max-count=1", &first])?, later].concat())
}

/// For a merge, where its branch forked and where it ended.
pub fn merged(repository: &Repository, commit: &str) -> Option<(String, String)> {
    let tip = repository.commit(&format!("{commit}^2")).ok()?;
    let fork = repository.git(&["merge-base", &format!("{commit}^"), &tip]).ok()?;
    Some((fork.trim().to_owned(), tip))
}

fn list(repository: &Repository, which: &[&str]) -> Result<Vec<Commit>> {
    let listing =
        repository.git(&[&["rev-list", "--format=%H%x00%an%x00%s"], which, &["--"]].concat())?;
    let commit = |line: &str| {
        let mut fields = line.split('\0').map(str::to_owned);
        let (commit, author, subject) = (fields.next()?, fields.next()?, fields.next()?);
        Some(Commit { commit, author, subject, ..Commit::default() })
    };
    Ok(listing.lines().filter_map(commit).collect())
}
