//! Upstream's flags for `random-mm` and for datasets in files, turned into the keys of a case.

use anyhow::{Context, Result};
use clap::Args;
use toml::{Table, Value};

#[derive(Args)]
#[command(next_help_heading = "Media and files")]
pub struct DatasetFlags {
    /// The dataset's local folder, or for custom a JSON Lines file
    #[arg(long, value_name = "PATH")]
    dataset_path: Option<String>,
    /// Send rows in the file's order
    #[arg(long)]
    disable_shuffle: bool,
    /// For custom: the longest reply, in rows without their own output_tokens
    #[arg(long, value_name = "TOKENS")]
    custom_output_len: Option<i64>,
    /// The language of Seed-TTS: en or zh [default: en]
    #[arg(long, value_name = "LOCALE")]
    seed_tts_locale: Option<String>,
    /// For Seed-TTS over chat: the system prompt, in place of the request to read aloud
    #[arg(long, value_name = "TEXT")]
    seed_tts_system_prompt: Option<String>,
    /// For random-mm: the media items in a request [default: 1]
    #[arg(long, value_name = "N")]
    random_mm_base_items_per_request: Option<u32>,
    /// For random-mm: the number of items varies by up to this fraction
    #[arg(long, value_name = "RATIO")]
    random_mm_num_mm_items_range_ratio: Option<f64>,
    /// For random-mm: the most items of each kind, such as '{"image": 3, "video": 0}'
    #[arg(long, value_name = "JSON")]
    random_mm_limit_mm_per_prompt: Option<String>,
    /// For random-mm: the weight of each shape, such as '{(256, 256, 1): 0.5, (0, 10, 1): 0.5}'
    #[arg(long, value_name = "MAP")]
    random_mm_bucket_config: Option<String>,
}

impl DatasetFlags {
    /// Upstream's -1 leaves it to the rows.
    pub fn output_tokens(&self, dataset: &str) -> Option<u32> {
        self.custom_output_len
            .filter(|_| dataset.starts_with("custom") || dataset == "jsonl")?
            .try_into()
            .ok()
    }

    /// Only the keys that apply to `dataset`, since upstream passes over the other flags.
    pub fn keys(&self, dataset: &str, backend: &str) -> Result<Vec<(&'static str, Option<Value>)>> {
        if dataset == "random-mm" {
            let (limits, buckets) =
                (&self.random_mm_limit_mm_per_prompt, &self.random_mm_bucket_config);
            return Ok(vec![
                ("media_items", self.random_mm_base_items_per_request.map(Into::into)),
                ("media_range_ratio", self.random_mm_num_mm_items_range_ratio.map(Into::into)),
                ("media_limits", table(limits).context("--random-mm-limit-mm-per-prompt")?),
                ("media_buckets", table(buckets).context("--random-mm-bucket-config")?),
            ]);
        }
        if ["random", "sentences", "scenes"].contains(&dataset) {
            return Ok(Vec::new());
        }
        let mut keys = vec![
            ("dataset_path", self.dataset_path.as_deref().map(Into::into)),
            ("shuffle", self.disable_shuffle.then_some(false.into())),
        ];
        if dataset.starts_with("seed-tts") {
            let system_prompt =
                self.seed_tts_system_prompt.as_deref().filter(|_| backend.contains("chat"));
            keys.push(("locale", self.seed_tts_locale.as_deref().map(Into::into)));
            keys.push(("system_prompt", system_prompt.map(Into::into)));
        }
        Ok(keys)
    }
}

/// JSON, or a Python dictionary, whose keys may be bare tuples.
fn table(text: &Option<String>) -> Result<Option<Value>> {
    let Some(text) = text else { return Ok(None) };
    let json = match text.replace('\'', "\"") {
        quoted if quoted.contains('"') => quoted,
        bare => bare.replace('(', "\"(").replace(')', ")\""),
    };
    let table: Table =
        serde_json::from_str(&json).ok().context("give a map in braces; see --help")?;
    Ok(Some(table.into()))
}
