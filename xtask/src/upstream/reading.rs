//! One cell's result, whichever of upstream's tools wrote it.

use jiff::Timestamp;

use crate::record::{Failure, Identity, Values};

/// Ends the id of an omni chat cell that brought no audio.
pub const TEXT_ONLY: &str = "/text";

#[derive(Debug, Clone)]
pub struct Reading {
    pub key: Key,
    pub date: Option<Timestamp>,
    pub simulated: bool,
    pub completed: u32,
    pub failures: Vec<Failure>,
    /// Only our own `bench` says when its client spoilt the figures.
    pub distortion: Option<String>,
    pub values: Values,
}

/// What makes two results the same cell. Token totals are no part of it: their counting changes.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Key {
    pub model: Option<String>,
    pub backend: Option<String>,
    pub test: Option<String>,
    pub dataset: Option<String>,
    /// The diffusion runner's name for a size and a number of steps.
    pub case: Option<String>,
    pub concurrency: Option<u32>,
    pub rate: Option<f64>,
    pub requests: u32,
    pub audio: bool,
    /// The settings in which it differs from a namesake in the same run.
    pub variant: Option<String>,
}

/// Whether the cell's results do not say how many requests were sent.
pub fn is_uncounted(workload: &Identity) -> bool {
    workload.get("requests").is_some_and(|requests| requests == "0")
}

impl Key {
    /// Stored in baselines: respelling it orphans them.
    pub fn id(&self) -> String {
        let backend = self.backend.as_deref().unwrap_or("unknown");
        let subject = match &self.test {
            Some(test) => [
                test.strip_prefix("test_").unwrap_or(test),
                self.case.as_deref().or(self.dataset.as_deref()).unwrap_or(backend),
            ],
            None => [self.model.as_deref().unwrap_or("unknown"), backend].map(last_part),
        };
        let load = [
            self.rate.map(|rate| format!("r{rate}")),
            self.concurrency.map(|concurrency| format!("c{concurrency}")),
            Some(format!("n{}", self.requests)),
        ];
        let load: Vec<String> = load.into_iter().flatten().collect();
        let silent = if backend == "openai-chat-omni" && !self.audio { TEXT_ONLY } else { "" };
        let variant = self.variant.as_ref().map_or(String::new(), |variant| format!("/{variant}"));
        format!("{}/{}{variant}{silent}", subject.join("/"), load.join("-"))
    }

    pub fn identity(&self) -> Identity {
        let settings = [
            ("model", self.model.clone()),
            ("backend", self.backend.clone()),
            ("test", self.test.clone()),
            ("dataset", self.dataset.clone()),
            ("case", self.case.clone()),
            ("concurrency", self.concurrency.map(|concurrency| concurrency.to_string())),
            ("rate", self.rate.map(|rate| rate.to_string())),
            ("requests", Some(self.requests.to_string())),
            ("audio", self.audio.then(|| "yes".to_owned())),
        ];
        settings.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}

fn last_part(name: &str) -> &str {
    let name = name.trim_end_matches('/').rsplit('/').next().unwrap_or(name);
    name.strip_prefix("openai-audio-").or(name.strip_prefix("openai-")).unwrap_or(name)
}

impl Reading {
    /// Requests that failed, or that the file does not account for.
    pub fn check_counts(&mut self, sent: u32, failed: u32, reason: Option<String>) {
        let missing = sent.saturating_sub(self.completed).saturating_sub(failed);
        if failed > 0 {
            let reason = reason.unwrap_or_else(|| "the result does not say why".to_owned());
            self.failures.push(Failure { reason, requests: failed });
        } else if self.completed == 0 {
            self.fail("no request completed: the benchmark or its server crashed");
        } else if missing > 0 {
            let reason = reason.unwrap_or_else(|| "they never completed".to_owned());
            self.failures.push(Failure { reason, requests: missing });
        }
    }

    /// A stored run cannot hold a value that is no number, so one that matters is a failure here.
    pub fn drop_not_finite(&mut self) {
        let matters = |name: &str| name.starts_with("median_") || name.ends_with("_throughput");
        let broken = self.values.iter().find(|(name, value)| matters(name) && !value.is_finite());
        if let Some((name, value)) = broken {
            self.fail(&format!("{name} is {value}, which is not a valid value"));
        }
        self.values.retain(|_, value| value.is_finite());
    }

    /// The first fault explains those that follow from it.
    pub fn fail(&mut self, reason: &str) {
        if self.failures.is_empty() {
            self.failures.push(Failure { reason: reason.to_owned(), requests: 0 });
        }
    }
}
