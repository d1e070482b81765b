//! What a server says of itself at `/metrics`. A server that says nothing is no error.

mod text;

use std::collections::BTreeMap;
use std::time::Duration;

use hyper::{Method, StatusCode};

use crate::load::http::{Target, block_on, within};
use text::Series;

const LIMIT: Duration = Duration::from_secs(2);
/// vLLM-Omni's families since 0.24, and in 0.22.
const OMNI_PREFIXES: [&str; 2] = ["vllm_omni:", "vllm:omni_"];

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

    /// vLLM-Omni also has vLLM's gauge, which counts a request once in each stage, so its own
    /// comes first.
    fn gauge(&self, family: &str, llama_name: &str) -> Option<f64> {
        let prefixes = OMNI_PREFIXES.into_iter().chain(["vllm:"]);
        let names = prefixes.map(|prefix| format!("{prefix}{family}"));
        names.chain([llama_name.to_owned()]).find_map(|name| self.total(&name))
    }

    fn total(&self, name: &str) -> Option<f64> {
        let named = self.0.iter().filter(|(series, _)| series.name == name);
        named.map(|(_, value)| *value).reduce(|sum, value| sum + value)
    }
}
