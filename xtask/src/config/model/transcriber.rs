//! The speech-to-text server that word error rates are taken with.

use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Debug, Clone, PartialEq)]
pub struct TranscriberSpec {
    pub model: String,
    /// Of one that is already running. Otherwise there is a `command`.
    pub url: Option<String>,
    pub command: Vec<String>,
    pub stop_command: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    pub startup_timeout: Duration,
    /// Without one it gets no key, since the model server's is not meant for it.
    pub api_key_env: Option<String>,
    /// In place of the one that a text's script suggests.
    pub language: Option<String>,
}

impl TranscriberSpec {
    /// Lets `simulated = true` alone try a real server's suite.
    pub fn fit_to_simulator(&mut self) {
        if self.command.first().is_some_and(|program| program == "vllm") {
            let words = ["{perf_gate}", "sim", "--model", "{model}", "--port", "{port}"];
            self.command = words.map(String::from).to_vec();
        }
    }
}
