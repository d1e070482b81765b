//! The flags of `vllm bench serve [--omni]`, turned into what `bench` measures and saves.

mod dataset;
mod idle;
mod load;
mod others;
mod request;
mod results;
mod target;

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Arg, Args};

use super::BenchOptions;
use super::case::{Case, Setting};
use crate::console;

#[derive(Args)]
#[command(
    args_override_self = true,
    allow_negative_numbers = true,
    infer_long_args = true,
    mut_args = also_with_underscores
)]
pub struct BenchFlags {
    // First, since clap forgets each flag once a field has taken it.
    #[command(flatten)]
    given: idle::Given,
    /// May be left in, so that only the program's name changes
    #[arg(hide = true, value_parser = ["serve"])]
    _serve: Option<String>,
    #[command(flatten)]
    target: target::TargetFlags,
    #[command(flatten)]
    load: load::LoadFlags,
    #[command(flatten)]
    dataset: dataset::DatasetFlags,
    #[command(flatten)]
    request: request::RequestFlags,
    #[command(flatten)]
    results: results::ResultFlags,
    #[command(flatten)]
    others: others::OtherFlags,
}

impl BenchFlags {
    pub fn options(self, config: Option<&Path>) -> Result<BenchOptions> {
        if config.and_then(Path::extension).is_some_and(|end| end == "yaml" || end == "yml") {
            bail!(
                "--config is not supported for a YAML file of flags; give them on the command line"
            );
        }
        let backend = self.target.backend()?;
        self.dataset.check()?;
        let warnings = [self.others.review(&self.dataset.dataset_name)?, self.idle_flags(backend)];
        warnings.iter().flatten().for_each(|warning| console::warn(warning));
        self.others
            .passed_over(&self.dataset.dataset_name)
            .iter()
            .for_each(|note| console::tell(note));
        let Self { target, load, dataset, request, results, .. } = self;

        let settings = [
            target.settings(backend),
            load.settings(backend, target.omni, dataset.turns())?,
            dataset.settings(backend)?,
            vec![results.goodput()],
        ];
        let body = request.body(backend, &dataset, results.needs_stages());
        let case = Case {
            settings: settings.into_iter().flatten().collect(),
            implied_fields: body
                .keys()
                .filter(|field| request.is_implied(field))
                .cloned()
                .collect(),
            body,
            seed: load.seed,
            repeats_rows: !dataset.no_oversample,
        };
        Ok(BenchOptions {
            url: target.url(),
            headers: target.headers()?,
            wait: Duration::from_secs(target.ready_check_timeout_sec),
            case,
            profile: load.profile,
            save: results.saves(),
            saving: results.saving(target.backend_name(), &load),
            model: target.model,
            served_model: target.served_model_name,
        })
    }
}

/// A flag's id is its name with underscores.
fn also_with_underscores(flag: Arg) -> Arg {
    let id = flag.get_id().clone();
    let has_two_spellings = flag.get_long().is_some() && id.as_str().contains('_');
    if has_two_spellings { flag.alias(clap::builder::Str::from(id)) } else { flag }
}

/// A key of the case, and the flag that a message about it should name.
fn set(key: &'static str, flag: &'static str, value: Option<impl Into<toml::Value>>) -> Setting {
    Setting { key, flag, value: value.map(Into::into) }
}

fn split_pair(text: &str) -> Option<(String, String)> {
    let (key, value) = text.split_once('=')?;
    Some((key.trim().to_owned(), value.trim().to_owned()))
}
