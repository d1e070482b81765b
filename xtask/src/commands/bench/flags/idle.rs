//! Our own flags that do nothing with the backend, dataset or other flags that they came with.

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use super::BenchFlags;
use crate::config::Backend;

const LENGTHS: [&str; 4] =
    ["output_len", "random_output_len", "custom_output_len", "hf_output_len"];

/// The ids of the flags that were typed, as opposed to left at their defaults.
pub struct Given(Vec<String>);

impl BenchFlags {
    pub(super) fn idle_flags(&self, backend: Backend) -> Vec<String> {
        let has = |id: &str| self.given.0.iter().any(|given| given == id);
        let (dataset, name) = (&self.dataset, self.dataset.dataset_name.as_str());
        let is_seed_tts = name.starts_with("seed-tts");
        let has_file = !dataset.is_random() && !["sentences", "scenes"].contains(&name);
        let length_flag = dataset.output_tokens().0.trim_start_matches('-').replace('-', "_");
        let other_lengths = Vec::from_iter(LENGTHS.into_iter().filter(|id| *id != length_flag));
        // The flags, by how their ids start; whether they act; and why not.
        #[rustfmt::skip]
        let scopes: &[(&[&str], bool, &str)] = &[
            (&["input_len", "random_input", "random_range", "random_prefix"], dataset.is_random(), "it is for the random datasets"),
            (&["random_input"], !has("input_len"), "--input-len replaces it"),
            (&["random_mm"], name == "random-mm", "it is for the dataset random-mm"),
            (&LENGTHS, backend.writes() || is_seed_tts && backend.speaks(), "only text, and speech from Seed-TTS, have a length to set"),
            (&other_lengths, false, &format!("the length comes from {}", dataset.output_tokens().0)),
            (&["dataset_path", "disable_shuffle", "no_oversample"], has_file, "this dataset reads no file"),
            (&["dataset_path"], !(is_seed_tts && has("seed_tts_root")), "--seed-tts-root replaces it"),
            (&["seed_tts_root", "seed_tts_locale", "seed_tts_system"], is_seed_tts, "it is for Seed-TTS"),
            (&["seed_tts_system"], backend.takes_system_prompt(), "this backend takes no system prompt"),
            (&["print_stage"], backend == Backend::OmniChat, "it is for openai-chat-omni"),
            (&["sample_rate", "channels"], backend.speaks(), "this backend makes no audio"),
            (&["ignore_eos"], !backend.is_visual(), "images and video have no end token"),
            (&["logprobs"], backend == Backend::Completions, "it is sent only in completions"),
            (&["image_edits_bot_task"], backend == Backend::ImageEdits, "it is sent only in image edits"),
            (&["burstiness"], self.load.is_open(), "it needs a --request-rate"),
            (&["host", "port"], !has("base_url"), "--base-url replaces it"),
            (&["save_detailed", "result_", "metadata", "label"], self.results.saves(), "nothing is saved without --save-result"),
            (&["hardware", "config"], false, "`bench` reads no config or baseline"),
        ];
        let warning = |id: &String| {
            let covers = |starts: &[&str]| starts.iter().any(|start| id.starts_with(start));
            let scope = scopes.iter().find(|(starts, acts, _)| covers(starts) && !acts);
            let replaced = self.request.is_replaced(id).then_some("--extra-body replaces it");
            let why = scope.map(|(.., why)| *why).or(replaced)?;
            Some(format!("--{} has no effect: {why}", id.replace('_', "-")))
        };
        self.given.0.iter().filter_map(warning).collect()
    }
}

impl Args for Given {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

impl FromArgMatches for Given {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_typed = |id: &&str| matches.value_source(id) == Some(ValueSource::CommandLine);
        Ok(Self(matches.ids().map(clap::Id::as_str).filter(is_typed).map(String::from).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}
