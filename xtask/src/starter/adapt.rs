//! Rewrites a file for a repository that has no xtask and must install the gate.

use anyhow::{Result, ensure};

use super::files::{File, System};

/// Where CI looks for the gate's repository when `init` was given none.
pub const URL_VARIABLE: &str = "PERF_GATE_GIT_URL";

const RUN: &str = "cargo xtask perf-gate";
const BUILD: &str = "cargo build --release --locked --package perf-gate";

/// Where CI installs the gate from.
pub struct Source {
    pub url: Option<String>,
    pub revision: Option<String>,
}

pub fn text(file: &File, source: &Source) -> String {
    let text = file.text.replace(RUN, "perf-gate");
    let Some(system) = file.system.filter(|_| text.contains(BUILD)) else { return text };
    let text = text.replace(BUILD, &install(system, source));
    match (system, &source.url) {
        (System::Github, None) => with_url_variable(&text),
        _ => text,
    }
}

/// Valid as a plain YAML scalar, so it has no `: ` and no ` #`.
fn install(system: System, source: &Source) -> String {
    // Buildkite expands a single `$` when the pipeline is uploaded, not when the step runs.
    let dollar = if system == System::Buildkite { "$$" } else { "$" };
    let from_variable = || {
        format!("\"{dollar}{{{URL_VARIABLE}:?set this CI variable to the git URL of perf-gate}}\"")
    };
    let url = source.url.clone().unwrap_or_else(from_variable);
    let revision = source.revision.as_ref().map_or(String::new(), |name| format!(" --rev {name}"));
    format!("cargo install --locked --git {url}{revision} perf-gate")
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
    let (scheme, rest) = text.split_once("://").unwrap_or_default();
    ensure!(
        ["https", "http", "ssh", "git", "file"].contains(&scheme) && !rest.is_empty(),
        "Cargo needs a whole URL, such as https://HOST/PATH or ssh://git@HOST/PATH"
    );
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

/// It must mean the same to YAML, to a CI system's own expansion and to a shell.
fn plain_word(text: &str) -> Result<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._/:@%+~".contains(c);
    ensure!(
        text.chars().all(is_plain) && !text.ends_with(':'),
        "use only letters, digits and - . _ / : @ % + ~, and no colon at the end"
    );
    Ok(text.to_owned())
}
