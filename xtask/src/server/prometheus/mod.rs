//! What a server says of itself at `/metrics`. A server that says nothing is no error.

#[cfg(test)]
mod tests;
mod text;
mod watch;

use std::collections::BTreeMap;
use std::time::Duration;

use hyper::{Method, StatusCode};

use crate::http::{Target, block_on, within};
use crate::record::Increase;
use text::Series;

pub use watch::watch;

const LIMIT: Duration = Duration::from_secs(2);
/// vLLM-Omni's families since 0.24, and in 0.22.
const OMNI_PREFIXES: [&str; 2] = ["vllm_omni:", "vllm:omni_"];

/// Those of vLLM's own histograms that say where a request's time goes. vLLM-Omni labels them by stage.
const ENGINE_FAMILIES: [&str; 4] = [
    "e2e_request_latency_seconds",
    "request_queue_time_seconds",
    "time_to_first_token_seconds",
    "inter_token_latency_seconds",
];

/// Every series at one moment.
#[derive(Debug, Clone, PartialEq)]
pub struct Scrape(BTreeMap<Series, f64>);

impl Scrape {
    /// `None` if the server has no `/metrics`, or answers it badly or late.
    pub fn take(target: &Target) -> Option<Self> {
        block_on(Self::fetch(target))
    }

    /// `take`, for code that already runs on the runtime.
    pub async fn fetch(target: &Target) -> Option<Self> {
        let reply = within(LIMIT, target.fetch(Method::GET, "/metrics", None)).await.ok()?;
        let body = (reply.status == StatusCode::OK).then_some(reply.body)?;
        Self::parse(&String::from_utf8_lossy(&body))
    }

    pub fn parse(exposition: &str) -> Option<Self> {
        let series: BTreeMap<_, _> = exposition.lines().filter_map(text::sample).collect();
        (!series.is_empty()).then_some(Self(series))
    }

    /// How many requests the server is working on.
    pub fn running(&self) -> Option<f64> {
        self.gauge("num_requests_running", "llamacpp:requests_processing")
    }

    pub fn waiting(&self) -> Option<f64> {
        self.gauge("num_requests_waiting", "llamacpp:requests_deferred")
    }

    /// Running or waiting. vLLM-Omni counts a stream as waiting between its chunks.
    pub fn in_flight(&self) -> Option<f64> {
        Some(self.running()? + self.waiting().unwrap_or(0.0))
    }

    /// How vLLM-Omni's counters grew; one first seen now began at 0. `None` if any fell or went,
    /// for then the server began counting afresh and the others cannot be trusted either.
    pub(crate) fn since(&self, before: &Self) -> Option<Vec<Increase>> {
        let held = |(series, then): (&Series, &f64)| {
            counter_name(series).is_none() || self.0.get(series).is_some_and(|now| now >= then)
        };
        let increase = |(series, now): (&Series, &f64)| {
            let amount = now - before.0.get(series).unwrap_or(&0.0);
            let name = counter_name(series)?.to_owned();
            Some(Increase { name, labels: series.labels.clone(), amount })
        };
        before.0.iter().all(held).then(|| self.0.iter().filter_map(increase).collect())
    }

    /// vLLM-Omni also has vLLM's gauge, which counts a request once in each stage, so its own
    /// comes first.
    fn gauge(&self, family: &str, llama_name: &str) -> Option<f64> {
        let prefixes = OMNI_PREFIXES.into_iter().chain(["vllm:"]);
        let names = prefixes.map(|prefix| format!("{prefix}{family}"));
        names.chain([llama_name.to_owned()]).find_map(|name| self.total(&name))
    }

    /// Summed over all labels.
    pub fn total(&self, name: &str) -> Option<f64> {
        let named = self.0.iter().filter(|(series, _)| series.name == name);
        named.map(|(_, value)| *value).reduce(|sum, value| sum + value)
    }
}

/// The name without its prefix, if the series only grows and is one that the gate reads.
fn counter_name(series: &Series) -> Option<&str> {
    let of_omni = OMNI_PREFIXES.iter().find_map(|prefix| series.name.strip_prefix(prefix));
    let is_read = |name: &&str| ENGINE_FAMILIES.iter().any(|family| name.starts_with(family));
    let name = of_omni.or(series.name.strip_prefix("vllm:").filter(is_read))?;
    ["_total", "_sum", "_count"].iter().any(|end| name.ends_with(end)).then_some(name)
}
