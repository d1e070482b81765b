//! Withdrawing what an earlier command concluded in `--out`, before anything can stop this one.
//!
//! A pipeline's next step posts whatever it finds there. This works on the bare words, since they
//! may be the very thing that is wrong.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use clap::CommandFactory;

use super::Arguments;
use crate::record::{EARLIER, RunFolder};
use crate::{console, release};

/// `words` start with the program. A failure is reported later, by whatever then needs the folder.
pub fn withdraw(words: &[OsString], are_valid: bool) -> Result<()> {
    let Some((position, out)) = out_among(words) else { return Ok(()) };
    let matches = Arguments::command().ignore_errors(true).try_get_matches_from(words)?;
    let measures = match matches.subcommand().map(|(name, below)| (name, below.subcommand_name())) {
        None | Some(("run" | "bisect" | "calibrate", _) | ("baseline", Some("record"))) => {
            are_valid
        }
        Some(("check", _)) => false,
        Some(("sign-off", _)) => return release::withdraw_decision(out),
        Some(_) => return Ok(()),
    };
    let folder = RunFolder::at(out).locked()?;
    // `check` may judge a run into its own folder, and a misspelt command may have meant `check`.
    let whole = out.canonicalize()?;
    let holds_it = |word| {
        let path = Path::new(word);
        path.canonicalize().is_ok_and(|it| whole.starts_with(it)) || folder.holds_in_suites(path)
    };
    let is_input = (1..words.len()).any(|other| other != position && holds_it(&words[other]));
    let is_resumed = words.iter().any(|word| word == "--resume");
    let holds_run = folder.manifest().is_ok() || folder.roster().is_ok();
    let is_replaced = (measures || !is_input) && !is_resumed && holds_run;
    if is_replaced { folder.withdraw_run() } else { folder.withdraw_conclusions() }
}

/// For a command that ended without a result of its own.
pub fn tell_where(words: &[OsString]) {
    if let Some(earlier) =
        out_among(words).map(|(_, out)| out.join(EARLIER)).filter(|it| it.exists())
    {
        console::tell(&format!("The earlier result is kept in {}.", earlier.display()));
    }
}

/// The folder, and which word names it.
fn out_among(words: &[OsString]) -> Option<(usize, &Path)> {
    words.iter().enumerate().find_map(|(position, word)| match word.to_str()? {
        "--out" => Some((position + 1, Path::new(words.get(position + 1)?))),
        word => Some((position, Path::new(word.strip_prefix("--out=")?))),
    })
}
