//! The flags that say what the prompts are. A dataset passes over another's flags.

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde::Deserialize;
use toml::Table;

use super::set;
use crate::commands::bench::case::Setting;
use crate::config::Backend;

const UNREAD_DATASETS: [&str; 13] = [
    "sharegpt",
    "burstgpt",
    "sonnet",
    "random-rerank",
    "hf",
    "prefix_repetition",
    "spec_bench",
    "speed_bench",
    "timed_trace",
    "omniinteract",
    "ttsd",
    "sound-effect",
    "videomme",
];
const CUSTOM_OUTPUT_LEN: u32 = 256;
const DAILY_OMNI_OUTPUT_LEN: u32 = 256;
const SEED_TTS_OUTPUT_LEN: u32 = 2048;

#[derive(Args)]
#[command(next_help_heading = "Prompts")]
pub struct DatasetFlags {
    /// The dataset: random, random-mm, sentences, scenes, seed-tts[-text|-design], worldsense, daily-omni or custom
    #[arg(long, value_name = "NAME", default_value = "random")]
    pub dataset_name: String,
    /// The length of a prompt, in place of --random-input-len
    #[arg(long, value_name = "TOKENS")]
    input_len: Option<u32>,
    /// The longest reply, for any dataset; for speech, only with Seed-TTS [default: the dataset's]
    #[arg(long, value_name = "TOKENS")]
    output_len: Option<u32>,
    /// For sentences: short, medium or long
    #[arg(long, value_name = "LENGTH")]
    sentence_length: Option<String>,
    /// For openai-realtime-chat without recordings: the length of the made-up speech [default: 3]
    #[arg(long, value_name = "SECONDS")]
    input_seconds: Option<f64>,
    /// For openai-audio-speech-stream: feed the text at this pace [default: all at once]
    #[arg(long, value_name = "N")]
    words_per_second: Option<f64>,
    /// The size of images and video, such as 512x512
    #[arg(long)]
    size: Option<String>,
    /// A picture to edit or to start a video from; may be repeated [default for edits: a generated one]
    #[arg(long, value_name = "FILE")]
    input_image: Vec<String>,
    /// The sample rate of raw audio that does not declare its own [default: 24000]
    #[arg(long, value_name = "HZ", env = "VLLM_OMNI_BENCH_AUDIO_SAMPLE_RATE")]
    sample_rate: Option<u32>,
    /// The channels of raw audio that does not declare its own [default: 1]
    #[arg(long, value_name = "N", env = "VLLM_OMNI_BENCH_AUDIO_CHANNELS")]
    channels: Option<u16>,
    /// Send each of a file's rows at most once, even if that makes fewer than --num-prompts
    #[arg(long)]
    pub no_oversample: bool,
    #[command(flatten)]
    random: RandomFlags,
    #[command(flatten)]
    files: FileFlags,
}

#[derive(Args)]
#[command(next_help_heading = "The datasets random and random-mm")]
struct RandomFlags {
    /// The length of a prompt
    #[arg(long, value_name = "TOKENS", default_value_t = 1024)]
    random_input_len: u32,
    /// The length of a reply; not for speech
    #[arg(long, value_name = "TOKENS", default_value_t = 128)]
    random_output_len: u32,
    /// Lengths vary by up to this fraction
    #[arg(long, value_name = "RATIO", default_value = "0")]
    random_range_ratio: String,
    /// Tokens that every prompt starts with
    #[arg(long, value_name = "TOKENS", default_value_t = 0)]
    random_prefix_len: u32,
    /// The media items in a request [default: 1]
    #[arg(long, value_name = "N")]
    random_mm_base_items_per_request: Option<u32>,
    /// The number of items varies by up to this fraction
    #[arg(long, value_name = "RATIO")]
    random_mm_num_mm_items_range_ratio: Option<f64>,
    /// The most items of each kind, such as '{"image": 3, "video": 0}'
    #[arg(long, value_name = "JSON", value_parser = table)]
    random_mm_limit_mm_per_prompt: Option<Table>,
    /// The weight of each shape, such as '{(256, 256, 1): 0.5, (0, 10, 1): 0.5}'
    #[arg(long, value_name = "MAP", value_parser = table)]
    random_mm_bucket_config: Option<Table>,
}

#[derive(Args)]
#[command(next_help_heading = "Datasets in files")]
struct FileFlags {
    /// The dataset's local folder, or for custom a JSON Lines file
    #[arg(long, value_name = "PATH")]
    dataset_path: Option<String>,
    /// Send rows in the file's order
    #[arg(long)]
    disable_shuffle: bool,
    /// For custom: the longest reply; -1 takes each row's output_tokens [default: 256]
    #[arg(long, value_name = "TOKENS", value_parser = clap::value_parser!(i32).range(-1..))]
    custom_output_len: Option<i32>,
    /// For Seed-TTS and Daily-Omni: the longest reply [default: 2048 and 256]
    #[arg(long, value_name = "TOKENS")]
    hf_output_len: Option<u32>,
    /// For Seed-TTS: the folder that holds en/ and zh/, in place of --dataset-path
    #[arg(long, value_name = "DIR")]
    seed_tts_root: Option<String>,
    /// For Seed-TTS: en or zh [default: en]
    #[arg(long, value_name = "LOCALE")]
    seed_tts_locale: Option<String>,
    /// For Seed-TTS over chat: the system prompt, in place of the request to read aloud
    #[arg(long, value_name = "TEXT")]
    seed_tts_system_prompt: Option<String>,
    /// For openai-realtime-chat, which always sends the reference recording as the user's speech
    #[arg(long)]
    seed_tts_reference_as_input: bool,
    /// For the WebSocket backends: the turns of each of --num-prompts sessions
    #[arg(long, alias = "turns", value_name = "N", default_value_t = 1)]
    seed_tts_turns_per_session: u32,
}

impl DatasetFlags {
    pub fn check(&self) -> Result<()> {
        let name = self.dataset_name.as_str();
        ensure!(
            !UNREAD_DATASETS.contains(&name),
            "--dataset-name: `{name}` is not supported; write its prompts as JSON Lines, like \
             {{\"prompt\": \"Hello\"}}, and give `--dataset-name custom --dataset-path FILE`"
        );
        ensure!(
            !self.is_random() || self.files.dataset_path.is_none(),
            "--dataset-path: the dataset `{name}` reads no file; name the file's layout with \
             --dataset-name, such as `custom`"
        );
        Ok(())
    }

    pub fn turns(&self) -> u32 {
        self.files.seed_tts_turns_per_session
    }

    pub fn is_random(&self) -> bool {
        ["random", "random-mm"].contains(&self.dataset_name.as_str())
    }

    /// The limit that replaces each row's own.
    pub fn overriding_output_len(&self) -> Option<u32> {
        let follows_rows = self.output_len.is_none() && self.files.custom_output_len == Some(-1);
        (self.dataset_name.starts_with("custom") && !follows_rows).then(|| self.output_tokens().1)
    }

    pub fn settings(&self, backend: Backend) -> Result<Vec<Setting>> {
        let (output_flag, output_tokens) = self.output_tokens();
        ensure!(
            !self.files.seed_tts_reference_as_input || backend == Backend::RealtimeChat,
            "--seed-tts-reference-as-input needs --backend openai-realtime-chat"
        );
        // A model that speaks by itself takes one text a session, so each of its turns has its own.
        let turns =
            Some(self.turns()).filter(|turns| *turns != 1 && backend != Backend::RealtimeSpeech);
        let may_speak = !backend.is_visual();
        let pictures = Some(self.input_image.clone()).filter(|files| !files.is_empty());
        let mut settings = vec![
            set("dataset", "--dataset-name", Some(self.dataset_name.as_str())),
            set("output_tokens", output_flag, backend.writes().then_some(output_tokens)),
            set("length", "--sentence-length", self.sentence_length.as_deref()),
            set("turns", "--seed-tts-turns-per-session", turns),
            set("input_seconds", "--input-seconds", self.input_seconds),
            set("words_per_second", "--words-per-second", self.words_per_second),
            set("size", "--size", self.size.as_deref()),
            set("input_images", "--input-image", pictures),
            set("sample_rate", "--sample-rate", self.sample_rate.filter(|_| may_speak)),
            set("channels", "--channels", self.channels.filter(|_| may_speak).map(u32::from)),
        ];
        settings.extend(match self.dataset_name.as_str() {
            "sentences" | "scenes" => Vec::new(),
            "random" => self.random.text(self.input_len)?,
            "random-mm" => [self.random.text(self.input_len)?, self.random.media()].concat(),
            name if name.starts_with("seed-tts") => self.files.seed_tts(backend),
            _ => self.files.rows(),
        });
        Ok(settings)
    }

    /// The limit on speech from Seed-TTS, in codec frames, if one was given.
    pub fn speech_output_len(&self) -> Option<u32> {
        self.output_len
            .or(self.files.hf_output_len)
            .filter(|_| self.dataset_name.starts_with("seed-tts"))
    }

    /// With the flag that it comes from.
    pub fn output_tokens(&self) -> (&'static str, u32) {
        let FileFlags { custom_output_len, hf_output_len, .. } = self.files;
        let custom = custom_output_len.and_then(|length| length.try_into().ok());
        match (self.output_len, self.dataset_name.as_str()) {
            (Some(length), _) => ("--output-len", length),
            (_, name) if name.starts_with("custom") || name == "jsonl" && custom.is_some() => {
                ("--custom-output-len", custom.unwrap_or(CUSTOM_OUTPUT_LEN))
            }
            (_, name) if name.starts_with("seed-tts") => {
                ("--hf-output-len", hf_output_len.unwrap_or(SEED_TTS_OUTPUT_LEN))
            }
            (_, "daily-omni") => {
                ("--hf-output-len", hf_output_len.unwrap_or(DAILY_OMNI_OUTPUT_LEN))
            }
            _ => ("--random-output-len", self.random.random_output_len),
        }
    }
}

impl RandomFlags {
    fn text(&self, input_len: Option<u32>) -> Result<Vec<Setting>> {
        let flag = if input_len.is_some() { "--input-len" } else { "--random-input-len" };
        let prefix = Some(self.random_prefix_len).filter(|tokens| *tokens > 0);
        let ratio = range_ratio(&self.random_range_ratio).context("--random-range-ratio")?;
        Ok(vec![
            set("input_tokens", flag, input_len.or(Some(self.random_input_len))),
            set("range_ratio", "--random-range-ratio", Some(ratio)),
            set("shared_prefix_tokens", "--random-prefix-len", prefix),
        ])
    }

    fn media(&self) -> Vec<Setting> {
        let items = self.random_mm_base_items_per_request;
        let ratio = self.random_mm_num_mm_items_range_ratio;
        let limits = self.random_mm_limit_mm_per_prompt.clone();
        vec![
            set("media_items", "--random-mm-base-items-per-request", items),
            set("media_range_ratio", "--random-mm-num-mm-items-range-ratio", ratio),
            set("media_limits", "--random-mm-limit-mm-per-prompt", limits),
            set("media_buckets", "--random-mm-bucket-config", self.random_mm_bucket_config.clone()),
        ]
    }
}

impl FileFlags {
    fn rows(&self) -> Vec<Setting> {
        vec![set("dataset_path", "--dataset-path", self.dataset_path.as_deref()), self.order()]
    }

    fn seed_tts(&self, backend: Backend) -> Vec<Setting> {
        let place = match &self.seed_tts_root {
            Some(root) => set("dataset_path", "--seed-tts-root", Some(root.as_str())),
            None => set("dataset_path", "--dataset-path", self.dataset_path.as_deref()),
        };
        let prompt =
            self.seed_tts_system_prompt.as_deref().filter(|_| backend.takes_system_prompt());
        vec![
            place,
            self.order(),
            set("locale", "--seed-tts-locale", self.seed_tts_locale.as_deref()),
            set("system_prompt", "--seed-tts-system-prompt", prompt),
        ]
    }

    fn order(&self) -> Setting {
        set("shuffle", "--disable-shuffle", self.disable_shuffle.then_some(false))
    }
}

fn range_ratio(text: &str) -> Result<f64> {
    #[derive(Deserialize)]
    struct Pair {
        input: f64,
        output: f64,
    }
    match (text.trim().parse(), serde_json::from_str(text)) {
        (Ok(ratio), _) => Ok(ratio),
        (_, Ok(Pair { input, output })) if input == output => Ok(input),
        (_, Ok(_)) => {
            bail!("different ratios for input and output are not supported; give one number")
        }
        _ => bail!("give a number from 0 to below 1"),
    }
}

/// JSON, or a Python dictionary, whose keys may be bare tuples.
fn table(text: &str) -> Result<Table> {
    let json = match text.replace('\'', "\"") {
        quoted if quoted.contains('"') => quoted,
        bare => bare.replace('(', "\"(").replace(')', ")\""),
    };
    serde_json::from_str(&json).ok().context("give a map in braces; see --help")
}
