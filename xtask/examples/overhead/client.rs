//! The command line of each load generator.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::machine::output;
use crate::reply::{self, MODEL};
use crate::scenario::{Load, Protocol, Workload};

pub const PROMPTS: &str = "prompts.jsonl";
pub const RESULT: &str = "result.json";

/// Keeps the peers off the network.
pub const ENVIRONMENT: [(&str, &str); 7] = [
    ("VLLM_NO_USAGE_STATS", "1"),
    ("DO_NOT_TRACK", "1"),
    ("HF_HUB_OFFLINE", "1"),
    ("VLLM_HOST_IP", "127.0.0.1"),
    ("GLOO_SOCKET_IFNAME", "lo"),
    ("NO_PROXY", "127.0.0.1"),
    ("no_proxy", "127.0.0.1"),
];
/// With the first, Python would compile every import at every start.
pub const UNSET: [&str; 4] = [
    "PYTHONDONTWRITEBYTECODE",
    "OPENAI_API_KEY",
    "VLLM_OMNI_BENCH_AUDIO_SAMPLE_RATE",
    "VLLM_OMNI_BENCH_AUDIO_CHANNELS",
];

#[derive(Clone, Copy)]
pub enum Client<'a> {
    PerfGate {
        program: &'a Path,
    },
    VllmRs {
        program: &'a Path,
        tokenizer: &'a Path,
    },
    Omni {
        program: &'a Path,
        tokenizer: &'a Path,
    },
    /// This program itself.
    BareLoop {
        program: &'a Path,
        scenario: &'a str,
    },
}

impl Client<'_> {
    pub fn name(self) -> &'static str {
        match self {
            Self::PerfGate { .. } => "perf-gate",
            Self::VllmRs { .. } => "vllm-rs",
            Self::Omni { .. } => "omni client",
            Self::BareLoop { .. } => "bare loop",
        }
    }

    pub fn version(self) -> Result<String> {
        match self {
            Self::PerfGate { program } | Self::VllmRs { program, .. } => {
                output(Command::new(program).arg("--version"))
            }
            Self::BareLoop { .. } => Ok(self.name().to_owned()),
            // `vllm --version` is slow, and gives the version of vLLM.
            Self::Omni { program, .. } => {
                let script = "from importlib.metadata import version; \
                    print('vLLM-Omni', version('vllm_omni'))";
                output(Command::new(program.with_file_name("python")).args(["-c", script]))
            }
        }
    }

    /// The program and its arguments. It reads `PROMPTS` and writes `RESULT` in `folder`.
    pub fn command(self, workload: &Workload, port: u16, folder: &Path) -> Vec<OsString> {
        let (program, own_flags, tokenizer) = match self {
            Self::PerfGate { program } => (program, "bench", None),
            Self::VllmRs { program, tokenizer } => {
                // It turns to the server when the folder holds no tokenizer.
                let tokenizer = if workload.server_tokenizer { folder } else { tokenizer };
                (program, "bench serve --skip-chat-template --no-steady-state", Some(tokenizer))
            }
            Self::Omni { program, tokenizer } => {
                (program, "bench serve --omni --skip-chat-template", Some(tokenizer))
            }
            Self::BareLoop { program, scenario } => {
                let words = ["bare-loop", scenario, &port.to_string()].map(OsString::from);
                return [&[program.into()], &words[..], &[folder.into()]].concat();
            }
        };
        let flags = format!("{own_flags} {}", shared_flags(workload, port));
        let mut command = vec![program.into()];
        command.extend(flags.split_whitespace().map(OsString::from));
        command.extend(["--dataset-path".into(), folder.join(PROMPTS).into()]);
        command.extend(["--result-dir".into(), folder.into()]);
        command.extend(tokenizer.into_iter().flat_map(|path| ["--tokenizer".into(), path.into()]));
        command
    }
}

fn shared_flags(workload: &Workload, port: u16) -> String {
    let text =
        format!("--custom-output-len {} --ignore-eos --temperature 0", reply::tokens(workload));
    let (backend, metrics, fields) = match workload.protocol {
        Protocol::Text => ("openai-chat", "ttft,tpot,itl,e2el", text.as_str()),
        Protocol::Speech => ("openai-audio-speech", "e2el,audio_ttfp,audio_rtf", ""),
        Protocol::Realtime => ("openai-realtime-chat", "ttft,e2el,audio_ttfp,audio_rtf", ""),
        Protocol::OmniChat => {
            ("openai-chat-omni", "ttft,tpot,itl,e2el,audio_ttfp,audio_rtf", text.as_str())
        }
    };
    let load = match workload.load {
        Load::Streams(streams) => format!("--max-concurrency {streams}"),
        Load::Poisson { per_second } => format!("--request-rate {per_second}"),
    };
    let (route, requests) = (workload.protocol.route(), workload.requests);
    format!(
        "--base-url http://127.0.0.1:{port} --model {MODEL} --backend {backend} --endpoint {route} \
         --dataset-name custom --num-prompts {requests} {load} {fields} --num-warmups 0 \
         --ready-check-timeout-sec 0 --percentile-metrics {metrics} --metric-percentiles 99 \
         --disable-tqdm --save-result --result-filename {RESULT}"
    )
}
