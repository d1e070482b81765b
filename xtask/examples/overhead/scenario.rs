//! The workloads that are measured, and the targets that each is held to.

use std::time::Duration;

use anyhow::{Result, ensure};

use crate::figures::Figure;

pub struct Scenario {
    pub name: String,
    pub workload: Workload,
    pub reference: Reference,
    pub pairs: usize,
    pub targets: Vec<Target>,
}

/// The other run of a pair, which ratios divide by.
pub enum Reference {
    /// The protocol's peer, on the same workload.
    Peer,
    BareLoop,
    /// perf-gate itself, on a tenth of the requests or of the audio.
    Tenth(Workload),
    None,
}

#[derive(Clone, Copy)]
pub enum Target {
    RatioAtMost(Figure, f64),
    /// In the figure's own unit, on either side of zero.
    AtMost(Figure, f64),
    /// Every request completes, and all were open at one moment.
    AllAtOnce,
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub protocol: Protocol,
    pub load: Load,
    pub requests: usize,
    /// Writes in a reply.
    pub chunks: usize,
    /// Codec frames, of 80 ms each, in a chunk of audio.
    pub frames: usize,
    pub first_chunk: Duration,
    /// The soft limit that the client starts under, where that is below the hard one.
    pub open_files: Option<usize>,
    /// vllm-rs loads no tokenizer, and has the server count each prompt's tokens.
    pub server_tokenizer: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Text,
    Speech,
    OmniChat,
    Realtime,
}

#[derive(Clone, Copy)]
pub enum Load {
    Streams(usize),
    Poisson { per_second: usize },
}

impl Workload {
    pub fn new(protocol: Protocol, load: Load, requests: usize) -> Self {
        Self {
            protocol,
            load,
            requests,
            chunks: 50,
            frames: 1,
            first_chunk: Duration::from_millis(50),
            open_files: None,
            server_tokenizer: false,
        }
    }
}

impl Protocol {
    pub fn route(self) -> &'static str {
        match self {
            Self::Text | Self::OmniChat => "/v1/chat/completions",
            Self::Speech => "/v1/audio/speech",
            Self::Realtime => "/v1/realtime",
        }
    }

    /// The metric whose error is measured.
    pub fn first_output(self) -> &'static str {
        if self == Self::Text { "ttft_ms" } else { "audio_ttfp_ms" }
    }
}

/// The scenarios that `names` pick by name or first word; all of them if there are no names.
pub fn select(names: &[String]) -> Result<Vec<Scenario>> {
    let picks = |name: &String, scenario: &Scenario| {
        scenario.name == *name || scenario.name.split('-').next() == Some(name)
    };
    let mut scenarios = all();
    for name in names {
        let known = Vec::from_iter(scenarios.iter().map(|scenario| scenario.name.as_str()));
        let exists = scenarios.iter().any(|scenario| picks(name, scenario));
        ensure!(exists, "--only: no scenario is named `{name}`; use {}", known.join(", "));
    }
    scenarios.retain(|scenario| names.is_empty() || names.iter().any(|name| picks(name, scenario)));
    Ok(scenarios)
}

fn all() -> Vec<Scenario> {
    let protocols =
        [("text", Protocol::Text), ("speech", Protocol::Speech), ("omni", Protocol::OmniChat)];
    // 64 streams come first, where the median of several pairs absorbs a peer's cold start.
    let loads = [
        ("64", Load::Streams(64), 256),
        ("1", Load::Streams(1), 5),
        ("512", Load::Streams(512), 2560),
        ("poisson", Load::Poisson { per_second: 200 }, 400),
    ];
    let mut scenarios = Vec::new();
    for (protocol_name, protocol) in protocols {
        for (load_name, load, requests) in loads {
            let name = format!("{protocol_name}-{load_name}");
            scenarios.push(beside_peer(name, Workload::new(protocol, load, requests)));
        }
    }
    scenarios.push(without_tokenizer());
    scenarios.extend(protocols[..2].iter().map(|&(name, protocol)| at_the_limit(name, protocol)));
    scenarios.extend(tenfold());
    scenarios.extend([many_streams(), many_sessions()]);
    scenarios
}

fn beside_peer(name: String, workload: Workload) -> Scenario {
    use Figure::{Cpu, FirstRequest, MedianError, Memory, P99Error};
    let (pairs, limits): (usize, &[(Figure, f64)]) = match (workload.protocol, workload.load) {
        (Protocol::Text, Load::Streams(512)) => (9, &[(Cpu, 0.7), (Memory, 0.5), (P99Error, 0.5)]),
        (Protocol::Text, _) => (3, &[]),
        (_, Load::Streams(64)) => (3, &[(Cpu, 0.1), (MedianError, 0.05), (FirstRequest, 0.01)]),
        // The omni client takes 20 seconds to start.
        _ => (1, &[]),
    };
    let targets = limits.iter().map(|&(figure, limit)| Target::RatioAtMost(figure, limit));
    Scenario { name, workload, reference: Reference::Peer, pairs, targets: targets.collect() }
}

fn at_the_limit(name: &str, protocol: Protocol) -> Scenario {
    Scenario {
        name: format!("limit-{name}"),
        workload: Workload::new(protocol, Load::Streams(512), 2560),
        reference: Reference::BareLoop,
        pairs: 9,
        targets: vec![Target::RatioAtMost(Figure::Cpu, 1.3), Target::AtMost(Figure::Memory, 30.0)],
    }
}

/// vllm-rs needs less memory without a tokenizer, though it starts later.
fn without_tokenizer() -> Scenario {
    let text = Workload::new(Protocol::Text, Load::Streams(512), 2560);
    let workload = Workload { server_tokenizer: true, ..text };
    let name = "text-512-no-tokenizer".to_owned();
    Scenario { name, workload, reference: Reference::Peer, pairs: 1, targets: Vec::new() }
}

fn tenfold() -> [Scenario; 3] {
    let scenario = |name: &str, workload, tenth, pairs, target| Scenario {
        name: format!("tenfold-{name}"),
        workload,
        reference: Reference::Tenth(tenth),
        pairs,
        targets: vec![target],
    };
    let text = Workload::new(Protocol::Text, Load::Streams(256), 256);
    let speech = Workload::new(Protocol::Speech, Load::Streams(64), 64);
    let linear = Target::RatioAtMost(Figure::Cpu, 11.0);
    // A tenth more allows for the allocator; a client that kept the audio would need 120 MB more.
    let flat = Target::RatioAtMost(Figure::Memory, 1.1);
    [
        scenario("requests", Workload { requests: 10 * text.requests, ..text }, text, 3, linear),
        scenario("chunk-size", Workload { frames: 10 * speech.frames, ..speech }, speech, 3, flat),
        scenario("chunks", Workload { chunks: 10 * speech.chunks, ..speech }, speech, 1, flat),
    ]
}

fn many_streams() -> Scenario {
    let workload = Workload {
        // Long enough for the last stream to open before the first one ends.
        first_chunk: Duration::from_secs(2),
        open_files: Some(1024),
        ..Workload::new(Protocol::Text, Load::Streams(4096), 4096)
    };
    let (name, targets) = ("streams-4096".to_owned(), vec![Target::AllAtOnce]);
    Scenario { name, workload, reference: Reference::None, pairs: 1, targets }
}

fn many_sessions() -> Scenario {
    let limits = [(Figure::P99Error, 1.0), (Figure::InputLateness, 5.0), (Figure::Memory, 50.0)];
    Scenario {
        name: "realtime-256".to_owned(),
        workload: Workload::new(Protocol::Realtime, Load::Streams(256), 1024),
        reference: Reference::None,
        pairs: 3,
        targets: limits.map(|(figure, limit)| Target::AtMost(figure, limit)).into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_picks_itself_and_a_first_word_picks_its_group() {
        let picked = select(&["tenfold".to_owned(), "text-1".to_owned()]).unwrap();
        let names = Vec::from_iter(picked.iter().map(|scenario| scenario.name.as_str()));
        assert_eq!(names, ["text-1", "tenfold-requests", "tenfold-chunk-size", "tenfold-chunks"]);
        assert!(select(&["text-5".to_owned()]).is_err());
    }
}
