//! Rewrites a file for a repository that has no xtask and must install the gate.

use anyhow::{Result, ensure};

use super::files::{File, INSTALL_SCRIPT, System};

/// Where CI looks for the gate's repository when `init` was given none.
pub const URL_VARIABLE: &str = "PERF_GATE_GIT_URL";

const RUN: &str = "cargo xtask perf-gate";
/// The line of the install script that builds this repository's own gate.
const OWN_SOURCE: &str = "compile --path xtask";

/// Where CI installs the gate from.
pub enum Source {
    /// `sha256` is that of the release's `SHA256SUMS`.
    Release {
        url: String,
        sha256: String,
    },
    Git {
        url: Option<String>,
        revision: Option<String>,
    },
}

impl Source {
    pub fn needs_variable(&self) -> bool {
        matches!(self, Self::Git { url: None, .. })
    }

    /// A line of the install script.
    fn command(&self) -> String {
        match self {
            Self::Release { url, sha256 } => format!("download {url} {sha256}"),
            Self::Git { url, revision } => {
                let variable = format!(
                    "\"${{{URL_VARIABLE}:?set this CI variable to the git URL of perf-gate}}\""
                );
                let revision = revision.as_ref().map(|name| format!(" --rev {name}"));
                let (url, revision) =
                    (url.as_ref().unwrap_or(&variable), revision.unwrap_or_default());
                format!("compile --git {url}{revision} perf-gate")
            }
        }
    }
}

pub fn text(file: &File, source: &Source) -> String {
    let text = file.text.replace(RUN, "perf-gate").replace(OWN_SOURCE, &source.command());
    let installs = file.systems == [System::Github] && text.contains(INSTALL_SCRIPT);
    if installs && source.needs_variable() { with_url_variable(&text) } else { text }
}

/// Actions hands a repository's variables only to a workflow that names them.
fn with_url_variable(workflow: &str) -> String {
    let env = format!("\nenv:\n  {URL_VARIABLE}: ${{{{ vars.{URL_VARIABLE} }}}}\n");
    match workflow.contains("\nenv:\n") {
        true => workflow.replacen("\nenv:\n", &env, 1),
        false => workflow.replacen("\njobs:\n", &format!("{env}\njobs:\n"), 1),
    }
}

pub fn git_url(text: &str) -> Result<String> {
    let wanted = "Cargo needs a whole URL, such as https://HOST/PATH or ssh://git@HOST/PATH";
    url(text, &["https", "http", "ssh", "git", "file"], wanted)
}

/// Plain HTTP will do, since what comes is checked against the pin.
pub fn release_url(text: &str) -> Result<String> {
    let wanted =
        "give the whole URL of the folder that holds SHA256SUMS, such as https://HOST/PATH";
    url(text, &["https", "http", "file"], wanted)
}

pub fn sha256(text: &str) -> Result<String> {
    let is_digest = text.len() == 64 && text.chars().all(|c| c.is_ascii_hexdigit());
    ensure!(is_digest, "give the 64 digits that `sha256sum SHA256SUMS` prints");
    Ok(text.to_ascii_lowercase())
}

fn url(text: &str, schemes: &[&str], wanted: &str) -> Result<String> {
    let (scheme, rest) = text.split_once("://").unwrap_or_default();
    ensure!(schemes.contains(&scheme) && !rest.is_empty(), "{wanted}");
    let authority = rest.split('/').next().unwrap_or_default();
    let user = authority.rsplit_once('@').map(|(user, _)| user);
    ensure!(
        user.is_none_or(|user| scheme == "ssh" && !user.contains(':')),
        "the URL goes into files that you commit, so give CI its credentials another way"
    );
    plain_word(text)
}

pub fn git_revision(text: &str) -> Result<String> {
    ensure!(text.starts_with(|c: char| c.is_ascii_alphanumeric()), "give a commit or a tag");
    plain_word(text)
}

/// It goes into a shell script as it is.
fn plain_word(text: &str) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._/:@%+~".contains(c);
    ensure!(
        text.chars().all(is_plain) && !text.ends_with(':'),
        "use only letters, digits and - . _ / : @ % + ~, and no colon at the end"
    );
    Ok(text.to_owned())
}
