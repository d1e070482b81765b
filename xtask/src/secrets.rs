//! The one list of secrets, and hiding them in text. Also keeps CI's credentials from child processes.
//!
//! The list starts as those of our environment, and grows as configs and flags show more. Text is
//! hidden as it enters the gate, before it is cut, so that no half of a secret is left.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, ErrorKind, Read};
use std::process::Command;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

/// Shorter values, such as `1` or `EMPTY`, are placeholders that also occur in ordinary text.
const SHORTEST_SECRET: usize = 6;
const SECRET_WORDS: [&str; 11] = [
    "_TOKEN_",
    "_SECRET_",
    "_PASSWORD_",
    "_PASSWD_",
    "_PAT_",
    "_JWT_",
    "_APIKEY_",
    "_API_KEY_",
    "_ACCESS_KEY_",
    "_PRIVATE_KEY_",
    "_CONNECTION_STRING_",
];
/// A name that ends so says something about a secret, and does not hold it.
const ABOUT_A_SECRET: [&str; 7] =
    ["_PATH_", "_FILE_", "_DIR_", "_ENV_", "_NAME_", "_MODE_", "_TYPE_"];
/// A model has tokens too, as in `eos_token`, so a setting's name needs one of these beside that word.
const CREDENTIAL_WORDS: [&str; 5] = ["HF", "HUGGINGFACE", "API", "AUTH", "ACCESS"];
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

static KNOWN: LazyLock<Mutex<Secrets>> =
    LazyLock::new(|| Mutex::new(Secrets::of(values_of_secrets(environment()))));

/// Replaces each known secret with `***`.
pub fn redact(text: &str) -> String {
    known().redact(text)
}

/// One line of at most `longest` characters, of text that came from outside.
pub fn excerpt(text: &str, longest: usize) -> String {
    redact(text).trim().replace(char::is_control, " ").chars().take(longest).collect()
}

pub fn known() -> MutexGuard<'static, Secrets> {
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn learn(value: &str) {
    known().add(value);
}

pub fn learn_variables(env: &BTreeMap<String, String>) {
    values_of_secrets(env.clone().into_iter()).for_each(|value| learn(&value));
}

/// From the settings in a command line or a stage config: `NAME=value`, `name: value`, `--name value`.
pub fn learn_settings(text: &str) {
    for line in text.lines() {
        let words = line.split(|c: char| c.is_whitespace() || "=:,{}[]\"'".contains(c));
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
        for (name, value) in words.iter().zip(words.iter().skip(1)) {
            if is_secret(name, value) && !value.starts_with(['$', '-']) {
                learn(value);
            }
        }
    }
}

fn values_of_secrets(
    variables: impl Iterator<Item = (String, String)>,
) -> impl Iterator<Item = String> {
    variables.filter(|(name, value)| is_secret(name, value)).map(|(_, value)| value)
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
        Secrets::of(
            environment().filter(|(name, value)| is_ci_token(name, value)).map(|(_, value)| value),
        )
    });
    let holds_token = name != "HF_TOKEN" && TOKENS.0.iter().any(|token| value.contains(token));
    is_ci_token(name, value) || STEP_CHANNELS.contains(&name) || holds_token
}

fn is_ci_token(name: &str, value: &str) -> bool {
    // The Hugging Face token downloads the model, whatever else its name says.
    is_secret(name, value) && has_word(name, &CI_WORDS) && !has_word(name, &["HF", "HUGGINGFACE"])
}

fn is_secret(name: &str, value: &str) -> bool {
    let words = format!("_{}_", name.to_uppercase().replace('-', "_"));
    let may_be_a_models =
        name.contains("token") && !has_word(name, &CREDENTIAL_WORDS) && !has_word(name, &CI_WORDS);
    // A name may go on, as GITHUB_TOKEN_RW does. So does MAX_TOKEN_COUNT.
    let holds_one = !ABOUT_A_SECRET.iter().any(|end| words.ends_with(end))
        && !value.starts_with('/')
        && value.parse::<f64>().is_err();
    let marks_it = |word: &&str| words.ends_with(word) || words.contains(word) && holds_one;
    SECRET_WORDS.iter().any(marks_it) && !may_be_a_models
}

fn has_word(name: &str, words: &[&str]) -> bool {
    name.to_uppercase().split(['_', '-']).any(|word| words.contains(&word))
}

fn environment() -> impl Iterator<Item = (String, String)> {
    let text = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
    std::env::vars_os().map(move |(name, value)| (text(name), text(value)))
}

/// Values to hide, longest first, so that one that starts another leaves no remainder.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secrets(Vec<String>);

impl Secrets {
    fn of(values: impl Iterator<Item = String>) -> Self {
        let mut secrets = Self(Vec::new());
        values.for_each(|value| secrets.add(&value));
        secrets
    }

    /// Each line of a value counts alone, since loggers put a prefix before every line.
    fn add(&mut self, value: &str) {
        let lines = value.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_SECRET);
        self.0.extend(lines.map(str::to_owned));
        self.0.sort_by(|a, b| (b.len(), b).cmp(&(a.len(), a)));
        self.0.dedup();
    }

    fn redact(&self, text: &str) -> String {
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
                        INPUT_GITHUB-TOKEN BOT_GITHUB_TOKEN GITHUB_OUTPUT GITHUB_TOKEN_RW";
        let kept = "HF_TOKEN CI_HF_TOKEN RUNNER_TRACKING_ID VLLM_API_KEY GITHUB_SHA CI PATH \
                    BUILDKITE_STEP_KEY TOKENIZERS_PARALLELISM GITHUB_TOKEN_FILE";
        for name in withheld.split(' ') {
            assert!(is_withheld(name, ""), "{name}");
        }
        for name in kept.split(' ') {
            assert!(!is_withheld(name, ""), "{name}");
        }
    }

    #[test]
    fn settings_show_their_secrets_and_a_models_tokens_are_none() {
        learn_settings(
            "env:\n  MY_TOKEN_RO: 'first-made-up'\n  eos_token: endoftext\n  MAX_TOKEN_COUNT: 131072",
        );
        learn_settings(r#"serve --api-key second-made-up '{"hf_token":"third-made-up"}'"#);
        let text = "first-made-up second-made-up third-made-up endoftext 131072";
        assert_eq!(redact(text), "*** *** *** endoftext 131072");
        assert_eq!(excerpt("a\nsecond-made-up and more", 8), "a *** an");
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
