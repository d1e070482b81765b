//! Measures what `perf-gate bench` costs and how far its timings are off, beside its peers.
//!
//! `cargo run --release --example overhead -- --help`

mod bare;
mod client;
mod figures;
mod machine;
mod mock;
mod reply;
mod report;
mod run;
mod scenario;
mod session;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{Parser, Subcommand};

use client::Client;
use figures::Pair;
use scenario::{Protocol, Reference, Scenario, Workload};

/// Measure `perf-gate bench` and its peers against a mock server that logs its own true times
#[derive(Parser)]
struct Options {
    #[command(subcommand)]
    role: Option<Role>,
    /// A release build of perf-gate
    #[arg(long, value_name = "PATH", default_value = "target/release/perf-gate")]
    perf_gate: PathBuf,
    /// The program vllm-rs, the peer for text [default: no peer]
    #[arg(long, value_name = "PATH", requires = "tokenizer")]
    vllm_rs: Option<PathBuf>,
    /// The program vllm of an environment with vLLM-Omni, the peer for audio [default: no peer]
    #[arg(long, value_name = "PATH", requires = "tokenizer")]
    omni: Option<PathBuf>,
    /// A folder with the tokenizer that the peers load
    #[arg(long, value_name = "DIR")]
    tokenizer: Option<PathBuf>,
    /// The scenarios to run, by name or first word, such as text,speech-64 [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    only: Vec<String>,
    /// The pairs of runs in each scenario [default: 1 to 9, by scenario]
    #[arg(long, value_name = "N")]
    pairs: Option<NonZeroUsize>,
    /// The core that the mock server runs on
    #[arg(long, value_name = "N", default_value_t = 0)]
    server_core: usize,
    /// The core that the clients run on
    #[arg(long, value_name = "N", default_value_t = 1)]
    client_core: usize,
}

/// What the benchmark starts a copy of itself for.
#[derive(Subcommand)]
enum Role {
    #[command(hide = true)]
    BareLoop { scenario: String, port: u16, folder: PathBuf },
}

fn main() -> Result<ExitCode> {
    let options = Options::parse();
    let Some(Role::BareLoop { scenario, port, folder }) = options.role else {
        return benchmark(&options);
    };
    bare::run(&scenario::select(&[scenario])?[0].workload, port, &folder)?;
    Ok(ExitCode::SUCCESS)
}

fn benchmark(options: &Options) -> Result<ExitCode> {
    let scenarios = scenario::select(&options.only)?;
    let mut heading = vec![machine::describe()?];
    for client in [Some(options.ours()), options.text_peer(), options.audio_peer()].iter().flatten()
    {
        heading.push(client.version()?);
    }
    machine::prepare(options.server_core)?;
    // The kernel stamps packets only while a socket asks for it, and takes a moment to begin.
    let _stamping = mock::listen()?;

    let mut outcomes = Vec::new();
    for scenario in scenarios {
        let pairs = measure(&scenario, options);
        if let Err(error) = &pairs {
            eprintln!("{}: error: {error:#}", scenario.name);
        }
        outcomes.push(report::Outcome { scenario, pairs: pairs.ok() });
    }
    println!("{}.\n\n{}", heading.join("; "), report::tables(&outcomes));
    let complete = outcomes.iter().all(|outcome| outcome.pairs.is_some());
    Ok(if complete { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn measure(scenario: &Scenario, options: &Options) -> Result<Vec<Pair>> {
    let run = |client: Client, workload: &Workload| {
        let figures = run::once(client, workload, options.client_core).context(client.name())?;
        eprintln!("{}: {}: {}", scenario.name, client.name(), report::line(&figures));
        anyhow::Ok(figures)
    };
    let subject = || run(options.ours(), &scenario.workload);
    let reference = || match &scenario.reference {
        Reference::Peer => {
            let peer = options.peer(scenario.workload.protocol);
            peer.map(|peer| run(peer, &scenario.workload)).transpose()
        }
        Reference::BareLoop => {
            let (program, name) = (&std::env::current_exe()?, &scenario.name);
            run(Client::BareLoop { program, scenario: name }, &scenario.workload).map(Some)
        }
        Reference::Tenth(workload) => run(options.ours(), workload).map(Some),
        Reference::None => Ok(None),
    };
    // The order alternates, so that a machine that drifts favours neither.
    let pair = |number: usize| match number % 2 {
        0 => Ok(Pair { subject: subject()?, reference: reference()? }),
        _ => Ok(Pair { reference: reference()?, subject: subject()? }),
    };
    (0..options.pairs.map_or(scenario.pairs, NonZeroUsize::get)).map(pair).collect()
}

impl Options {
    fn ours(&self) -> Client<'_> {
        Client::PerfGate { program: &self.perf_gate }
    }

    fn peer(&self, protocol: Protocol) -> Option<Client<'_>> {
        match protocol {
            Protocol::Text => self.text_peer(),
            Protocol::Speech | Protocol::OmniChat => self.audio_peer(),
            Protocol::Realtime => None,
        }
    }

    fn text_peer(&self) -> Option<Client<'_>> {
        let (program, tokenizer) = (self.vllm_rs.as_ref()?, self.tokenizer.as_ref()?);
        Some(Client::VllmRs { program, tokenizer })
    }

    fn audio_peer(&self) -> Option<Client<'_>> {
        let (program, tokenizer) = (self.omni.as_ref()?, self.tokenizer.as_ref()?);
        Some(Client::Omni { program, tokenizer })
    }
}
