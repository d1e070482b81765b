//! The flags of `vllm bench serve [--omni]`, turned into a case of `perf-gate.toml`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{Arg, Args};
use serde_json::{Map, Value, json};

use super::bench_datasets::DatasetFlags;
use crate::config::Backend;
use crate::gate::BenchOptions;
use crate::upstream::Saving;

const SAMPLE_RATE: &str = "VLLM_OMNI_BENCH_AUDIO_SAMPLE_RATE";
const CHANNELS: &str = "VLLM_OMNI_BENCH_AUDIO_CHANNELS";

#[derive(Args)]
#[command(args_override_self = true, allow_negative_numbers = true, mut_args = also_with_underscores)]
pub struct BenchFlags {
    /// The server's URL, in place of --host and --port; OPENAI_API_KEY holds its key, if any
    #[arg(long, alias = "url", value_name = "URL")]
    base_url: Option<String>,
    /// The server's host
    #[arg(long, default_value = "127.0.0.1")]
    host: String,
    /// The server's port
    #[arg(long, default_value_t = 8000)]
    port: u16,
    /// Wait this long for the server to come up
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    ready_check_timeout_sec: u64,
    /// The model [default: the first that the server lists]
    #[arg(long)]
    model: Option<String>,
    /// The model's name in requests, where that differs
    #[arg(long, value_name = "NAME")]
    served_model_name: Option<String>,
    /// The protocol: openai (or vllm), openai-chat, openai-chat-omni, openai-audio-speech,
    /// /v1/images/generations, /v1/images/edits or /v1/videos [default: openai, or an image or video --endpoint]
    #[arg(long)]
    backend: Option<String>,
    /// The route to post to [default: the backend's]
    #[arg(long, value_name = "PATH")]
    endpoint: Option<String>,
    #[command(flatten)]
    load: LoadFlags,
    #[command(flatten)]
    prompts: PromptFlags,
    #[command(flatten)]
    dataset: DatasetFlags,
    #[command(flatten)]
    sampling: SamplingFlags,
    #[command(flatten)]
    results: ResultFlags,
    #[command(flatten)]
    _ignored: IgnoredFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Load")]
struct LoadFlags {
    /// How many requests to measure
    #[arg(long, value_name = "N", default_value_t = 1000)]
    num_prompts: u32,
    /// The most requests in flight at once [default: no limit]
    #[arg(long, value_name = "N")]
    max_concurrency: Option<u32>,
    /// Requests a second; inf sends each as soon as --max-concurrency allows
    #[arg(long, value_name = "RATE", default_value_t = f64::INFINITY)]
    request_rate: f64,
    /// The spacing of requests at a --request-rate: 1 is Poisson, less is burstier, inf is even
    #[arg(long, default_value_t = 1.0)]
    burstiness: f64,
    /// How many untimed requests to send first
    #[arg(long, value_name = "N", default_value_t = 0)]
    num_warmups: u32,
    /// Seed of the prompts and arrival times
    #[arg(long, default_value_t = 0)]
    seed: u32,
}

#[derive(Args)]
#[command(next_help_heading = "Prompts")]
struct PromptFlags {
    /// The dataset: random, random-mm, sentences, scenes, seed-tts[-text|-design], worldsense, daily-omni or custom
    #[arg(long, value_name = "NAME", default_value = "random")]
    dataset_name: String,
    /// The length of a random prompt
    #[arg(long, aliases = ["input-len", "input_len"], value_name = "TOKENS", default_value_t = 1024)]
    random_input_len: u32,
    /// The longest reply, sent as max_tokens; not for speech
    #[arg(long, aliases = ["output-len", "output_len"], value_name = "TOKENS", default_value_t = 128)]
    random_output_len: u32,
    /// Lengths vary by up to this fraction
    #[arg(long, value_name = "RATIO", default_value_t = 0.0)]
    random_range_ratio: f64,
    /// Tokens that every prompt starts with
    #[arg(long, value_name = "TOKENS", default_value_t = 0)]
    random_prefix_len: u32,
    /// The size of images and video, such as 512x512
    #[arg(long)]
    size: Option<String>,
    /// A picture to edit or to start a video from; may be repeated [default for edits: a generated one]
    #[arg(long, value_name = "FILE")]
    input_image: Vec<String>,
    /// For the dataset sentences: short, medium or long
    #[arg(long, value_name = "LENGTH")]
    sentence_length: Option<String>,
    /// The sample rate of raw audio that does not declare its own [default: 24000]
    #[arg(long, value_name = "HZ", env = SAMPLE_RATE)]
    sample_rate: Option<u32>,
    /// The channels of raw audio that does not declare its own [default: 1]
    #[arg(long, value_name = "N", env = CHANNELS)]
    channels: Option<u16>,
}

#[derive(Args)]
#[command(next_help_heading = "Request fields")]
struct SamplingFlags {
    /// Generate text up to the limit, past any end token; always so with the dataset random
    #[arg(long)]
    ignore_eos: bool,
    /// Sent as temperature in text requests [default: 0]
    #[arg(long)]
    temperature: Option<f64>,
    /// Sent as top_p in text requests
    #[arg(long)]
    top_p: Option<f64>,
    /// Sent as top_k in text requests
    #[arg(long)]
    top_k: Option<i32>,
    /// Sent as min_p in text requests
    #[arg(long)]
    min_p: Option<f64>,
    /// Sent as frequency_penalty in text requests
    #[arg(long)]
    frequency_penalty: Option<f64>,
    /// Sent as presence_penalty in text requests
    #[arg(long)]
    presence_penalty: Option<f64>,
    /// Sent as repetition_penalty in text requests
    #[arg(long)]
    repetition_penalty: Option<f64>,
    /// An object whose fields are added to each request
    #[arg(long, value_name = "JSON", value_parser = json_object)]
    extra_body: Option<Map<String, Value>>,
}

#[derive(Args)]
#[command(next_help_heading = "Results")]
struct ResultFlags {
    /// The metrics to show percentiles of, such as ttft,e2el,audio_ttfp [default: all that were measured]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', action = clap::ArgAction::Set)]
    percentile_metrics: Vec<String>,
    /// The percentiles to show, such as 50,90,99
    #[arg(long, value_name = "RANKS", value_delimiter = ',', action = clap::ArgAction::Set, default_value = "99", value_parser = rank)]
    metric_percentiles: Vec<f64>,
    /// Limits for each request, such as ttft:200 tpot:20 e2el:3000 audio_ttfp:500, in milliseconds
    #[arg(long, value_name = "KEY:VALUE", num_args = 1.., value_parser = crate::upstream::goodput_limit)]
    goodput: Vec<(String, f64)>,
    /// Save the result as JSON, which `check` and `baseline update` read
    #[arg(long)]
    save_result: bool,
    /// Put each request's figures in the saved result
    #[arg(long)]
    save_detailed: bool,
    /// Save the result as a further line of its file
    #[arg(long)]
    append_result: bool,
    /// The folder to save the result in [default: the working directory]
    #[arg(long, value_name = "DIR")]
    result_dir: Option<PathBuf>,
    /// The result's file name [default: made from the load, model and time]
    #[arg(long, value_name = "FILE")]
    result_filename: Option<PathBuf>,
    /// Pairs to save with the result
    #[arg(long, value_name = "KEY=VALUE", num_args = 0.., value_parser = pair)]
    metadata: Vec<(String, String)>,
    /// A name that is saved with the result, and starts its default file name
    #[arg(long)]
    label: Option<String>,
}

/// They steer only upstream's tokenizer and terminal, so a command that has them still runs.
#[derive(Args)]
#[command(next_help_heading = "Accepted and ignored")]
struct IgnoredFlags {
    /// Not needed: audio and images are always measured
    #[arg(long)]
    omni: bool,
    /// There is no tqdm bar
    #[arg(long)]
    disable_tqdm: bool,
    /// No model code is loaded
    #[arg(long)]
    trust_remote_code: bool,
    /// No tokenizer is loaded
    #[arg(long)]
    skip_tokenizer_init: bool,
    /// Token counts come from the server
    #[arg(long)]
    tokenizer: Option<String>,
    /// Token counts come from the server
    #[arg(long)]
    tokenizer_mode: Option<String>,
    /// Requests are not given this prefix
    #[arg(long)]
    request_id_prefix: Option<String>,
}

impl BenchFlags {
    pub fn options(self) -> Result<BenchOptions> {
        let (case, backend) = (self.case()?, self.backend().to_owned());
        let Self { load, results, host, port, .. } = self;
        let host =
            if host.contains(':') && !host.starts_with('[') { format!("[{host}]") } else { host };
        Ok(BenchOptions {
            url: self.base_url.unwrap_or_else(|| format!("http://{host}:{port}")),
            wait: Duration::from_secs(self.ready_check_timeout_sec),
            model: self.model,
            served_model: self.served_model_name,
            seed: load.seed,
            case,
            save: results.save_result || results.append_result,
            saving: Saving {
                backend,
                max_concurrency: load.max_concurrency,
                series: results.percentile_metrics,
                ranks: results.metric_percentiles,
                detailed: results.save_detailed,
                append: results.append_result,
                folder: results.result_dir,
                file_name: results.result_filename,
                metadata: results.metadata,
                label: results.label,
            },
        })
    }

    fn backend(&self) -> &str {
        let draws = |path: &&str| Backend::named(path).is_some_and(Backend::is_visual);
        self.backend.as_deref().or(self.endpoint.as_deref().filter(draws)).unwrap_or("openai")
    }

    /// Upstream passes over a flag that does not apply, where a case would refuse its key.
    fn case(&self) -> Result<toml::Table> {
        let (load, prompts) = (&self.load, &self.prompts);
        let is_speech = self.backend() == Backend::Speech.name();
        let is_text = !is_speech && !Backend::named(self.backend()).is_some_and(Backend::is_visual);
        let limits =
            self.results.goodput.iter().map(|(name, limit)| (name.clone(), (*limit).into()));
        let is_open = load.request_rate != f64::INFINITY;
        let is_random = ["random", "random-mm"].contains(&prompts.dataset_name.as_str());
        let output_tokens =
            self.dataset.output_tokens(&prompts.dataset_name).unwrap_or(prompts.random_output_len);
        let unlimited = (!is_open).then_some(load.num_prompts.max(1));
        let keys: [(&str, Option<toml::Value>); 20] = [
            ("goodput", Some(toml::Table::from_iter(limits).into())),
            ("size", prompts.size.as_deref().map(Into::into)),
            (
                "input_images",
                (!prompts.input_image.is_empty()).then(|| prompts.input_image.clone().into()),
            ),
            ("name", Some("bench".into())),
            ("backend", Some(self.backend().into())),
            ("endpoint", self.endpoint.as_deref().map(Into::into)),
            ("requests", Some(load.num_prompts.into())),
            ("concurrency", load.max_concurrency.or(unlimited).map(Into::into)),
            ("rate", is_open.then(|| load.request_rate.into())),
            ("burstiness", is_open.then(|| load.burstiness.into())),
            ("warmup", Some(load.num_warmups.into())),
            ("dataset", Some(prompts.dataset_name.as_str().into())),
            ("length", prompts.sentence_length.as_deref().map(Into::into)),
            ("input_tokens", is_random.then(|| prompts.random_input_len.into())),
            ("output_tokens", is_text.then(|| output_tokens.into())),
            ("range_ratio", is_random.then(|| prompts.random_range_ratio.into())),
            (
                "shared_prefix_tokens",
                (is_random && prompts.random_prefix_len > 0)
                    .then(|| prompts.random_prefix_len.into()),
            ),
            ("sample_rate", prompts.sample_rate.map(Into::into)),
            ("channels", prompts.channels.map(|channels| u32::from(channels).into())),
            ("extra_body", Some(self.sampling.body(is_text)?)),
        ];
        let keys =
            keys.into_iter().chain(self.dataset.keys(&prompts.dataset_name, self.backend())?);
        Ok(keys.filter_map(|(key, value)| Some((key.to_owned(), value?))).collect())
    }
}

impl SamplingFlags {
    fn body(&self, is_text: bool) -> Result<toml::Value> {
        let fields = [
            ("ignore_eos", json!(self.ignore_eos.then_some(true))),
            ("temperature", json!(self.temperature)),
            ("top_p", json!(self.top_p)),
            ("top_k", json!(self.top_k)),
            ("min_p", json!(self.min_p)),
            ("frequency_penalty", json!(self.frequency_penalty)),
            ("presence_penalty", json!(self.presence_penalty)),
            ("repetition_penalty", json!(self.repetition_penalty)),
        ];
        let given = fields.into_iter().filter(|(_, value)| is_text && !value.is_null());
        let mut body: Map<String, Value> = given.map(|(key, v)| (key.to_owned(), v)).collect();
        body.extend(self.extra_body.clone().unwrap_or_default());
        serde_json::from_value(body.into())
            .context("--extra-body cannot hold null; leave that field out")
    }
}

/// A flag's id is its field's name.
fn also_with_underscores(flag: Arg) -> Arg {
    let id = flag.get_id().clone();
    if id.as_str().contains('_') { flag.alias(clap::builder::Str::from(id)) } else { flag }
}

fn json_object(text: &str) -> Result<Map<String, Value>> {
    match serde_json::from_str(text) {
        Ok(Value::Object(fields)) => Ok(fields),
        _ => bail!(r#"give a JSON object, such as '{{"voice": "Vivian"}}'"#),
    }
}

fn rank(text: &str) -> Result<f64> {
    let rank: f64 = text.trim().parse()?;
    ensure!((0.0..=100.0).contains(&rank), "a percentile is from 0 to 100");
    Ok(rank.abs())
}

fn pair(text: &str) -> Result<(String, String)> {
    let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}
