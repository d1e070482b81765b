//! The rest of upstream's flags: each is noted as idle, earns a warning, or is refused.

use anyhow::{Result, bail};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use Effect::{Nothing, Refused, Warned};

struct Other {
    /// With underscores. A last `=` means that it takes a value, and `+` that it takes several.
    flags: &'static [&'static str],
    effect: Effect,
    /// How the names of the datasets that heed it start.
    datasets: &'static str,
    /// The value at which it changes nothing.
    default: Option<&'static str>,
}

enum Effect {
    Nothing,
    /// The measurement is the same, but something that was asked for does not happen.
    Warned(&'static str),
    Refused(&'static str),
}

#[rustfmt::skip]
const OTHERS: &[Other] = &[
    // Upstream's tokenizer, terminal and downloads.
    other(Nothing, &["tokenizer=", "tokenizer_mode=", "skip_tokenizer_init", "trust_remote_code"]),
    other(Nothing, &["disable_tqdm", "request_id_prefix=", "no_stream", "hf_name=", "hf_subset=", "hf_split="]),
    // What happens here in any case.
    other(Nothing, &["skip_chat_template", "enable_multimodal_chat", "no_self_timed"]),
    other(Nothing, &["seed_tts_inline_ref_audio", "daily_omni_inline_local_video"]),
    // Options of a flag, backend or dataset that is itself refused.
    other(Nothing, &["lora_assignment=", "timeline_itl_thresholds=", "random_batch_size=", "no_reranker"]),
    other(Nothing, &["sharegpt_output_len=", "sonnet_input_len=", "sonnet_output_len=", "sonnet_prefix_len="]),
    other(Nothing, &["spec_bench_output_len=", "spec_bench_category=", "bfcl_categories="]),
    other(Nothing, &["speed_bench_dataset_subset=", "speed_bench_output_len=", "speed_bench_category="]),
    other(Nothing, &["blazedit_min_distance=", "blazedit_max_distance=", "asr_min_audio_len_sec=", "asr_max_audio_len_sec="]),
    other(Nothing, &[
        "prefix_repetition_prefix_len=", "prefix_repetition_suffix_len=", "prefix_repetition_num_prefixes=",
        "prefix_repetition_output_len=",
    ]),
    other(Nothing, &[
        "timed_trace_chunk_hash_size=", "timed_trace_sec_multiplier=", "timed_trace_label_timestamp=",
        "timed_trace_label_input_length=", "timed_trace_label_output_length=", "timed_trace_label_hash_ids=",
    ]),
    other(Nothing, &[
        "videomme_parquet=", "videomme_video_dir=", "videomme_subtitle_dir=", "videomme_pack_mode=",
        "videomme_max_frames=", "videomme_duration=", "videomme_use_subtitle", "videomme_inline_local_video",
        "videomme_save_eval_items",
    ]),
    other(Nothing, &[
        "omniinteract_subsets+", "omniinteract_scenario_tags+", "omniinteract_scenario_focus",
        "omniinteract_video_list=", "omniinteract_timeout_s=", "omniinteract_media_timeout_s=",
        "omniinteract_max_video_duration_s=", "omniinteract_ref_audio=", "omniinteract_require_response",
        "omniinteract_output_dir=", "omniinteract_evaluate", "omniinteract_judge_base_url=",
        "omniinteract_judge_model=", "omniinteract_judge_api_key=", "omniinteract_judge_timeout_s=",
        "omniinteract_judge_max_tokens=", "omniinteract_eval_workers=", "omniinteract_eval_output_dir=",
        "omniinteract_eval_skip_existing",
    ]),

    other(Warned("nothing is plotted; --save-detailed saves each request's times"), &["plot_timeline", "plot_dataset_stats"]),
    other(Warned("certificates are always checked; name a self-signed one in SSL_CERT_FILE"), &["insecure"]),
    other(Warned("accuracy is not scored"), &["seed_tts_wer_eval", "seed_tts_wer_save_items"]).of("seed-tts"),
    other(Warned("accuracy is not scored"), &["daily_omni_save_eval_items"]).of("daily-omni"),
    other(Warned("files are always sent inline, and a URL is left for the server to fetch"), &["custom_ensure_client_side_data"]).of("custom"),

    other(Refused("the rate is constant; run once for each --request-rate"), &["ramp_up_strategy=", "ramp_up_start_rps=", "ramp_up_end_rps="]),
    other(Refused("every request names one model; run once for each adapter, with --served-model-name"), &["lora_modules+"]),
    other(Refused("beam search does not stream, so its tokens cannot be timed"), &["use_beam_search"]),
    other(Refused("traces are not replayed; set the pace with --request-rate"), &["self_timed"]),
    other(Refused("no side requests are sent; run a second `bench` beside this one"), &["probe_request_rate="]).unless("0"),
    other(Refused("no template is applied here; put `chat_template_kwargs` in --extra-body, with a chat backend"), &["chat_template_kwargs="]).of("custom"),
    other(Refused("the reference is always sent inline, as `ref_audio`"), &["seed_tts_file_ref_audio"]).of("seed-tts"),
    other(Refused("give the folder that holds qa.json and Videos/ as --dataset-path"), &["daily_omni_qa_json=", "daily_omni_video_dir="]).of("daily-omni"),
    other(Refused("both the video and its sound are sent"), &["daily_omni_input_mode="]).of("daily-omni").unless("all"),
    other(Refused("the video and its sound are sent whole"), &["daily_omni_pack_mode="]).of("daily-omni").unless("qwen"),
];

/// Those that were given, each with its id and value.
pub struct OtherFlags(Vec<(&'static Other, &'static str, String)>);

impl OtherFlags {
    /// Returns warnings, or fails with every flag that would have changed the measurement.
    pub fn review(&self, dataset: &str) -> Result<Vec<String>> {
        let (mut warnings, mut refusals) = (Vec::new(), Vec::new());
        for (other, id, value) in &self.0 {
            let flag = id.replace('_', "-");
            match other.effect {
                _ if !dataset.starts_with(other.datasets) || other.is_default(value) => {}
                Nothing => {}
                Warned(why) => warnings.push(format!("--{flag} has no effect: {why}")),
                Refused(why) => refusals.push(format!("--{flag} is not supported: {why}")),
            }
        }
        if refusals.is_empty() { Ok(warnings) } else { bail!("{}", refusals.join("\n")) }
    }

    /// Names the flags that ask for nothing which could happen here.
    pub fn passed_over(&self, dataset: &str) -> Option<String> {
        let is_idle =
            |other: &Other| matches!(other.effect, Nothing) || !dataset.starts_with(other.datasets);
        let idle = self.0.iter().filter(|(other, ..)| is_idle(other));
        let flags: Vec<String> =
            idle.map(|(_, id, _)| format!("--{}", id.replace('_', "-"))).collect();
        (!flags.is_empty())
            .then(|| format!("Accepted, but with no effect here: {}", flags.join(", ")))
    }
}

const fn other(effect: Effect, flags: &'static [&'static str]) -> Other {
    Other { flags, effect, datasets: "", default: None }
}

impl Other {
    const fn of(self, datasets: &'static str) -> Self {
        Self { datasets, ..self }
    }

    const fn unless(self, default: &'static str) -> Self {
        Self { default: Some(default), ..self }
    }

    fn is_default(&self, value: &str) -> bool {
        let is_same_number =
            |default: &str| default.parse::<f64>().is_ok_and(|n| value.parse() == Ok(n));
        self.default.is_some_and(|default| value == default || is_same_number(default))
    }
}

fn each() -> impl Iterator<Item = (&'static Other, &'static str)> {
    OTHERS.iter().flat_map(|other| other.flags.iter().map(move |flag| (other, *flag)))
}

fn id(flag: &str) -> &str {
    flag.trim_end_matches(['=', '+'])
}

impl Args for OtherFlags {
    fn augment_args(command: Command) -> Command {
        // Clap takes only names that live for ever.
        static NAMES: std::sync::LazyLock<Vec<String>> = std::sync::LazyLock::new(|| {
            each().map(|(_, flag)| id(flag).replace('_', "-")).collect()
        });
        command.args(each().zip(&*NAMES).map(|((other, flag), name)| {
            let help = match other.effect {
                Nothing => "Has nothing to do here",
                Warned(why) | Refused(why) => why,
            };
            let arg = Arg::new(id(flag)).long(name.as_str()).help(help).hide(true);
            match flag.chars().last() {
                Some('=') => arg.action(ArgAction::Set),
                Some('+') => arg.action(ArgAction::Set).num_args(1..),
                _ => arg.action(ArgAction::Set).num_args(0).default_missing_value(""),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for OtherFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given =
            |(other, flag)| Some((other, id(flag), matches.get_one::<String>(id(flag))?.clone()));
        Ok(Self(each().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
