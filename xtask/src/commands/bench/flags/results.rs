//! The flags that say which figures are shown and saved.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::{ArgAction, Args};

use super::load::LoadFlags;
use super::{set, split_pair};
use crate::commands::bench::case::Setting;
use crate::upstream::{Saving, goodput_limit};

#[derive(Args)]
#[command(next_help_heading = "Results")]
pub struct ResultFlags {
    /// The metrics to show percentiles of, such as ttft,e2el,audio_ttfp [default: all that were measured]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', action = ArgAction::Set)]
    percentile_metrics: Vec<String>,
    /// The percentiles to show, such as 50,90,99
    #[arg(long, value_name = "RANKS", value_delimiter = ',', action = ArgAction::Set, default_value = "99", value_parser = rank)]
    metric_percentiles: Vec<f64>,
    /// Limits for each request, such as ttft:200 tpot:20 e2el:3000 audio_ttfp:500, in milliseconds
    #[arg(long, value_name = "KEY:VALUE", num_args = 1.., value_parser = goodput_limit)]
    goodput: Vec<(String, f64)>,
    /// For openai-chat-omni: show and save each stage's own figures
    #[arg(long)]
    print_stage: bool,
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

impl ResultFlags {
    pub fn saves(&self) -> bool {
        self.save_result || self.append_result
    }

    /// When upstream asks the server for its stages' figures, which make every event longer.
    pub fn needs_stages(&self) -> bool {
        self.print_stage
            || self.percentile_metrics.iter().any(|m| ["tpot", "itl"].contains(&m.trim()))
    }

    pub fn goodput(&self) -> Setting {
        let limits = self.goodput.iter().map(|(name, limit)| (name.clone(), (*limit).into()));
        set("goodput", "--goodput", Some(toml::Table::from_iter(limits)))
    }

    pub fn saving(self, backend: &str, load: &LoadFlags) -> Saving {
        let names = self.percentile_metrics.iter().map(|name| name.trim().to_owned());
        Saving {
            backend: backend.to_owned(),
            max_concurrency: load.max_concurrency,
            burstiness: load.burstiness,
            series: names.filter(|name| !name.is_empty()).collect(),
            ranks: self.metric_percentiles,
            stages: self.print_stage,
            detailed: self.save_detailed,
            append: self.append_result,
            folder: self.result_dir,
            file_name: self.result_filename,
            metadata: self.metadata,
            label: self.label,
        }
    }
}

fn rank(text: &str) -> Result<f64> {
    let rank: f64 = text.trim().parse()?;
    ensure!((0.0..=100.0).contains(&rank), "a percentile is from 0 to 100");
    Ok(rank.abs())
}

fn pair(text: &str) -> Result<(String, String)> {
    split_pair(text).context("write it as KEY=VALUE")
}
