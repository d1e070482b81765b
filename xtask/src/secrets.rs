//! Keeping CI's credentials from child processes, and every secret from stored text.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::process::Command;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

/// Shorter values, such as `1` or `EMPTY`, are placeholders that also occur in ordinary text.
const SHORTEST_SECRET: usize = 6;
const SECRET_ENDINGS: [&str; 13] = [
    "_TOKEN",
    "_SECRET",
    "_PASSWORD",
    "_PASSWD",
    "_PAT",
    "_JWT",
    "_JWT_V2",
    "_APIKEY",
    "_API_KEY",
    "_ACCESS_KEY",
    "_PRIVATE_KEY",
    "_SECRET_KEY",
    "_CONNECTION_STRING",
];
/// A secret with one of these words in its name belongs to CI, and no server needs it.
const CI_WORDS: [&str; 11] = [
    "GITHUB",
    "GH",
    "GHE",
    "ACTIONS",
    "RUNNER",
    "INPUT",
    "BUILDKITE",
    "CI",
    "GITLAB",
    "CIRCLE",
    "CODECOV",
];
/// Files and sockets through which a process could change the job's outputs or later steps.
const STEP_CHANNELS: [&str; 8] = [
    "GITHUB_OUTPUT",
    "GITHUB_ENV",
    "GITHUB_PATH",
    "GITHUB_STATE",
    "GITHUB_STEP_SUMMARY",
    "BUILDKITE_ENV_FILE",
    "BUILDKITE_ENV_JSON_FILE",
    "BUILDKITE_AGENT_JOB_API_SOCKET",
];

/// Replaces the values of the tokens, keys and passwords in our environment with `***`.
pub fn redact(text: &str) -> String {
    static SECRETS: LazyLock<Secrets> = LazyLock::new(|| Secrets::new(&BTreeMap::new(), None));
    SECRETS.redact(text)
}

/// Keeps `command` from inheriting CI's tokens and step files.
pub fn withhold(command: &mut Command) -> &mut Command {
    for (name, _) in environment().filter(|(name, value)| is_withheld(name, value)) {
        command.env_remove(name);
    }
    command
}

pub fn without_withheld(env: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    env.clone().into_iter().filter(|(name, value)| !is_withheld(name, value)).collect()
}

/// A token also travels inside other variables, such as a clone URL.
fn is_withheld(name: &str, value: &str) -> bool {
    static TOKENS: LazyLock<Secrets> = LazyLock::new(|| {
        Secrets::of(environment().filter(|(name, _)| is_ci_token(name)).map(|(_, value)| value))
    });
    let holds_token = name != "HF_TOKEN" && TOKENS.0.iter().any(|token| value.contains(token));
    is_ci_token(name) || STEP_CHANNELS.contains(&name) || holds_token
}

fn is_ci_token(name: &str) -> bool {
    let name = name.to_uppercase();
    // The Hugging Face token downloads the model, whatever else its name says.
    let has = |words: &[&str]| name.split(['_', '-']).any(|word| words.contains(&word));
    is_secret(&name) && has(&CI_WORDS) && !has(&["HF", "HUGGINGFACE"])
}

fn is_secret(name: &str) -> bool {
    let name = format!("_{}", name.to_uppercase().replace('-', "_"));
    SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
}

fn environment() -> impl Iterator<Item = (String, String)> {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    std::env::vars_os().map(move |(name, value)| (text(name), text(value)))
}

/// Values to hide, longest first, so that one that starts another leaves no remainder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// Those of our environment and of `env`, and the API key.
    pub fn new(env: &BTreeMap<String, String>, api_key: Option<&str>) -> Self {
        let variables = environment().chain(env.clone()).filter(|(name, _)| is_secret(name));
        Self::of(variables.map(|(_, value)| value).chain(api_key.map(str::to_owned)))
    }

    /// Each line of a value counts alone, since loggers put a prefix before every line.
    fn of(values: impl Iterator<Item = String>) -> Self {
        let mut lines = Vec::new();
        for value in values {
            lines.extend(value.lines().map(|line| line.trim().to_owned()));
        }
        lines.retain(|line| line.len() >= SHORTEST_SECRET);
        lines.sort_by_key(|line| Reverse(line.len()));
        Self(lines)
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
    }

    /// Passes on `input` as it arrives, holding back only what may be the start of a secret.
    pub fn filter(&self, input: impl Read, mut write: impl FnMut(&[u8])) {
        let mut input = BufReader::with_capacity(1 << 16, input);
        let mut pending = Vec::new();
        loop {
            let count = match input.fill_buf() {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                Ok([]) | Err(_) => return write(&self.take_settled(&mut pending, true)),
                Ok(bytes) => {
                    pending.extend(bytes);
                    bytes.len()
                }
            };
            input.consume(count);
            write(&self.take_settled(&mut pending, false));
        }
    }

    fn take_settled(&self, pending: &mut Vec<u8>, is_last: bool) -> Vec<u8> {
        let mut settled = Vec::with_capacity(pending.len());
        let mut rest = pending.as_slice();
        while let Some(&byte) = rest.first() {
            let may_start = |secret: &[u8]| !is_last && secret.starts_with(rest);
            let mut secrets = self.0.iter().map(String::as_bytes);
            match secrets.find(|it| it[0] == byte && (rest.starts_with(it) || may_start(it))) {
                Some(secret) if secret.len() > rest.len() => break,
                Some(secret) => {
                    settled.extend(b"***");
                    rest = &rest[secret.len()..];
                }
                None => {
                    settled.push(byte);
                    rest = &rest[1..];
                }
            }
        }
        *pending = rest.to_vec();
        settled
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tokens_of_ci_are_withheld() {
        let withheld = "GITHUB_TOKEN GH_TOKEN GH_ENTERPRISE_TOKEN ACTIONS_RUNTIME_TOKEN GH_PAT \
                        ACTIONS_ID_TOKEN_REQUEST_TOKEN BUILDKITE_AGENT_ACCESS_TOKEN CI_JOB_TOKEN \
                        INPUT_GITHUB-TOKEN BOT_GITHUB_TOKEN GITHUB_OUTPUT";
        let kept = "HF_TOKEN CI_HF_TOKEN RUNNER_TRACKING_ID VLLM_API_KEY GITHUB_SHA CI PATH \
                    BUILDKITE_STEP_KEY TOKENIZERS_PARALLELISM";
        for name in withheld.split(' ') {
            assert!(is_withheld(name, ""), "{name}");
        }
        for name in kept.split(' ') {
            assert!(!is_withheld(name, ""), "{name}");
        }
    }

    #[test]
    fn a_secret_is_hidden_wherever_the_stream_is_cut() {
        let values = ["hunter22", "hunter22-long", "line one\nline two", "1"];
        let secrets = Secrets::of(values.into_iter().map(str::to_owned));
        let text = "1 hhunter22-long, hunter22 语 > line two; hunter2";
        let hidden = "1 h***, *** 语 > ***; hunter2";
        assert_eq!(secrets.redact(text), hidden);
        for cut in 0..=text.len() {
            let (head, tail) = text.as_bytes().split_at(cut);
            let mut written = Vec::new();
            secrets.filter(head.chain(tail), |bytes| written.extend_from_slice(bytes));
            assert_eq!(written, hidden.as_bytes(), "cut at {cut}");
        }
    }
}
