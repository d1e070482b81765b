//! The simulator's flags.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use clap::value_parser;
use serde_json::{Map, Value};

use super::kind::{Realtime, StageKind};
use super::values::{duration, factor, fraction};
use crate::config::nearest;

#[derive(clap::Args)]
pub struct Options {
    /// Port to listen on; 0 picks a free one
    #[arg(long, default_value_t = 8000)]
    pub(super) port: u16,
    /// IP address to listen on
    #[arg(long, default_value = "127.0.0.1")]
    pub(super) host: IpAddr,
    /// Serve this model name and refuse others [default: accept any]
    #[arg(long, value_name = "NAME")]
    pub(super) model: Option<String>,
    /// Stage config to take settings from [default: three stages]
    #[arg(long, value_name = "FILE", visible_aliases = ["deploy-config", "stage-configs-path"])]
    pub(super) stage_config: Option<PathBuf>,
    /// Settings by stage id, such as {"1":{"max_num_seqs":2}}
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    pub(super) stage_overrides: Option<Map<String, Value>>,
    /// Stream audio as it is made, whatever the stage config says
    #[arg(long, overrides_with = "no_async_chunk")]
    pub(super) async_chunk: bool,
    /// Hold audio to the end, whatever the stage config says
    #[arg(long)]
    pub(super) no_async_chunk: bool,
    /// Protocol of /v1/realtime, unless the stage config has `session_mode: duplex`
    #[arg(long, value_name = "PROTOCOL", default_value = "0.30")]
    pub(super) realtime: Realtime,
    /// Duplex sessions at once [default: the stage config's, or 1]
    #[arg(long, value_name = "N")]
    pub(super) max_sessions: Option<u32>,
    /// Seed of the noise [default: another at each start]
    #[arg(long)]
    pub(super) seed: Option<u64>,
    /// Vary times by up to this fraction for each start, and again for each request
    #[arg(long, value_name = "FRACTION", default_value_t = 0.01, value_parser = fraction)]
    pub(super) noise: f64,
    /// Divide all modelled times by this
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = factor)]
    pub(super) speed: f64,
    /// Multiply the times of one stage (thinker, talker, code2wav, diffusion) or of all; may be repeated
    #[arg(long, value_name = "[STAGE=]FACTOR", value_parser = slowdown)]
    pub(super) slowdown: Vec<Slowdown>,
    /// Multiply the length of all audio by this
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0, value_parser = factor)]
    pub(super) output_scale: f64,
    /// Audio samples a second
    #[arg(long, value_name = "HZ", default_value_t = 24_000)]
    #[arg(value_parser = value_parser!(u32).range(8_000..=192_000))]
    pub(super) sample_rate: u32,
    /// Refuse connections for this long, as if loading a model
    #[arg(long, value_name = "TIME", default_value = "0s", value_parser = duration)]
    pub(super) startup_delay: Duration,
    /// Require this bearer token under /v1
    #[arg(long, value_name = "KEY")]
    pub(super) api_key: Option<String>,
    /// Append each generation request and WebSocket message to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub(super) request_log: Option<PathBuf>,
    /// Serve the Prometheus families of vLLM-Omni 0.22, under `vllm:omni_`
    #[arg(long, conflicts_with = "no_metrics")]
    pub(super) old_metrics_prefix: bool,
    /// Answer /metrics with 404
    #[arg(long)]
    pub(super) no_metrics: bool,
    /// Misbehave in a way that --help lists; may be repeated
    #[arg(long, value_name = "NAME[=VALUE]", long_help = super::faults::help())]
    pub(super) fault: Vec<String>,
}

#[derive(Clone)]
pub struct Slowdown {
    pub stage: Option<StageKind>,
    pub factor: f64,
}

fn slowdown(text: &str) -> Result<Slowdown> {
    let Some((name, value)) = text.split_once('=') else {
        return Ok(Slowdown { stage: None, factor: factor(text)? });
    };
    let stage = StageKind::ALL.into_iter().find(|kind| kind.name() == name);
    let meant = nearest(name, StageKind::ALL.map(StageKind::name)).unwrap_or_default();
    ensure!(stage.is_some(), "there is no stage `{name}`; did you mean `{meant}`?");
    Ok(Slowdown { stage, factor: factor(value)? })
}

fn json_object(text: &str) -> Result<Map<String, Value>> {
    serde_json::from_str(text)
        .map_err(|error| anyhow!(r#"{error}; write it like {{"1":{{"max_num_seqs":2}}}}"#))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::{Args, Command};

    use crate::config::{SHARED_FLAGS, SIMULATOR_FLAGS};

    #[test]
    fn the_config_knows_each_flag() {
        let mut command = super::Options::augment_args(Command::new("sim"));
        command.build();
        let names = command.get_arguments().filter_map(|flag| flag.get_long_and_visible_aliases());
        let names = BTreeSet::from_iter(names.flatten().map(|name| name.replace('-', "_")));
        let known = SHARED_FLAGS.into_iter().chain(SIMULATOR_FLAGS);
        assert_eq!(names, known.map(String::from).collect());
    }
}
