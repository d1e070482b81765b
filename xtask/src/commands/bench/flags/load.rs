//! The flags that say how many requests are sent, and when.

use anyhow::{Result, ensure};
use clap::Args;

use super::set;
use crate::commands::bench::case::Setting;
use crate::config::Backend;

const OMNI_TIMEOUT_S: f64 = 900.0;
const PLAIN_TIMEOUT_S: f64 = 6.0 * 3600.0;

#[derive(Args)]
#[command(next_help_heading = "Load")]
pub struct LoadFlags {
    /// How many requests to measure
    #[arg(long, value_name = "N", default_value_t = 1000)]
    num_prompts: u32,
    /// The most requests in flight at once [default: no limit]
    #[arg(long, value_name = "N")]
    pub max_concurrency: Option<u32>,
    /// Requests a second; inf sends each as soon as --max-concurrency allows
    #[arg(long, value_name = "RATE", default_value_t = f64::INFINITY, value_parser = rate)]
    request_rate: f64,
    /// The spacing of requests at a --request-rate: 1 is Poisson, less is burstier, inf is even
    #[arg(long, default_value_t = 1.0)]
    pub burstiness: f64,
    /// How many untimed requests to send first
    #[arg(long, value_name = "N", default_value_t = 0)]
    num_warmups: u32,
    /// Seed of the prompts and arrival times
    #[arg(long, default_value_t = 0)]
    pub seed: u32,
    /// Fail a request after this long; 0 is six hours [default: 900, or six hours for text without --omni]
    #[arg(long, value_name = "SECONDS")]
    omni_request_timeout_s: Option<f64>,
    /// Run the server's profiler during the measured requests
    #[arg(long)]
    pub profile: bool,
}

impl LoadFlags {
    pub fn is_open(&self) -> bool {
        self.request_rate != f64::INFINITY
    }

    pub fn settings(&self, backend: Backend, omni: bool, turns: u32) -> Result<Vec<Setting>> {
        let is_open = self.is_open();
        let unlimited = (!is_open).then_some(self.num_prompts.clamp(1, 1_000_000));
        let is_plain = !omni && matches!(backend, Backend::Completions | Backend::Chat);
        let timeout_s = match self.omni_request_timeout_s {
            None if !is_plain => OMNI_TIMEOUT_S,
            given => given.filter(|seconds| *seconds > 0.0).unwrap_or(PLAIN_TIMEOUT_S),
        };
        ensure!(timeout_s <= 1e6, "--omni-request-timeout-s: give at most 1000000 seconds");
        let timeout = format!("{}ms", (timeout_s * 1000.0).ceil());
        Ok(vec![
            set("requests", "--num-prompts", Some(self.num_prompts.saturating_mul(turns))),
            set("concurrency", "--max-concurrency", self.max_concurrency.or(unlimited)),
            set("rate", "--request-rate", is_open.then_some(self.request_rate)),
            set("burstiness", "--burstiness", is_open.then_some(self.burstiness)),
            set("warmup", "--num-warmups", Some(self.num_warmups)),
            set("timeout", "--omni-request-timeout-s", Some(timeout)),
        ])
    }
}

fn rate(text: &str) -> Result<f64> {
    let rate: f64 = text.parse()?;
    ensure!(rate > 0.0, "give a positive number of requests a second, or inf for no limit");
    Ok(rate)
}
