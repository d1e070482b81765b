//! A case's `score`, and the suite's `transcriber`.

use anyhow::{Result, ensure};

use super::server::{DEFAULT_STARTUP_TIMEOUT, checked, words};
use super::values::{duration, refuse};
use crate::config::keys::{CaseKeys, Command, SuiteKeys, TranscriberKeys};
use crate::config::source::Source;
use crate::config::{Dataset, Makes, TranscriberSpec, Workload};
use crate::metrics::Score;

/// Fails unless the workload's answers can be right or wrong.
pub fn check(
    source: Source,
    suite: &SuiteKeys,
    case: &CaseKeys,
    workload: &Workload,
) -> Result<()> {
    let Some(key) = &case.score else { return Ok(()) };
    let (dataset, outputs) = (&workload.dataset, workload.outputs());
    let knows_words =
        workload.backend.makes() == Makes::Audio || dataset.is_read_aloud() || outputs.text;
    let has_questions = matches!(dataset, Dataset::Local(local) if local.layout.locale().is_none());
    let why = match key.get_ref() {
        _ if workload.probe.is_some() => "does not apply to a probe; score a case of its own",
        _ if dataset.is_random() => {
            "means nothing on random prompts; use real ones, with `length` or a `dataset_path`"
        }
        Score::Wer if !outputs.audio => {
            "is \"wer\", which needs speech, but this case asks for no audio"
        }
        Score::Wer if !knows_words => {
            "is \"wer\", which needs the reply's text; add \"text\" to `modalities`"
        }
        Score::Wer if suite.transcriber.is_none() => {
            "is \"wer\", which needs the suite to have a `transcriber`, with a `model` and a `url` or `command`"
        }
        Score::Accuracy if !outputs.text => "is \"accuracy\", which needs a reply in text",
        Score::Accuracy if !has_questions => {
            "is \"accuracy\", which needs questions with answers: the dataset `daily-omni`, `worldsense` or `jsonl`"
        }
        _ => return Ok(()),
    };
    refuse(source, &case.score, "score", why)
}

pub fn transcriber(source: Source, suite: &SuiteKeys) -> Result<Option<TranscriberSpec>> {
    let Some(table) = &suite.transcriber else { return Ok(None) };
    let keys = table.get_ref();
    check_place(source, keys)?;
    let command = |key: &Option<Command>| key.as_ref().map(|it| words(source, it)).transpose();
    let variables = keys.env.iter().flat_map(|env| env.get_ref());
    let env =
        variables.map(|(name, text)| Ok((name.clone(), source.read(text, |it| checked(it))?)));
    let spec = TranscriberSpec {
        model: keys.model.get_ref().clone(),
        url: keys.url.as_ref().map(|url| url.get_ref().clone()),
        command: command(&keys.command)?.unwrap_or_default(),
        stop_command: command(&keys.stop_command)?,
        env: env.collect::<Result<_>>()?,
        startup_timeout: duration(source, &keys.startup_timeout, DEFAULT_STARTUP_TIMEOUT)?,
        api_key_env: keys.api_key_env.clone(),
        language: keys.language.clone(),
    };
    let has_port = spec.command.iter().chain(spec.env.values()).any(|it| it.contains("{port}"));
    if let Some(command) = keys.command.as_ref().filter(|_| !has_port) {
        let message =
            "the gate picks a free port, so the transcriber's `command` or `env` must use {port}";
        return Err(source.error(command, message));
    }
    Ok(Some(spec))
}

fn check_place(source: Source, keys: &TranscriberKeys) -> Result<()> {
    source.read(&keys.model, |model| {
        ensure!(!model.trim().is_empty(), "the transcriber needs the name of its `model`");
        ensure!(
            keys.url.is_some() || keys.command.is_some(),
            "the transcriber needs a `command` that starts it, or the `url` of one that is running"
        );
        Ok(())
    })?;
    if keys.url.is_some() {
        let why = "is for a transcriber that the gate starts, but this one has a `url`; keep one";
        refuse(source, &keys.command, "command", why)?;
        refuse(source, &keys.stop_command, "stop_command", why)?;
        refuse(source, &keys.env, "env", why)?;
        refuse(source, &keys.startup_timeout, "startup_timeout", why)?;
    }
    Ok(())
}
