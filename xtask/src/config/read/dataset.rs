//! The keys that choose a case's dataset.

use anyhow::Result;

use super::random;
use super::values::refuse;
use crate::config::keys::{CaseKeys, DatasetName, Key};
use crate::config::source::Source;
use crate::config::{Dataset, Layout, Length, Local, Locale, Makes};

/// The case's datasets, one for each value of its length axis, with their labels.
pub fn axis(source: Source, case: &CaseKeys) -> Result<Vec<(String, Dataset)>> {
    let name = case.dataset.as_ref().map_or_else(|| implied_name(case), |name| *name.get_ref());
    refuse_foreign_keys(source, case, name)?;
    check_backend(source, case, name)?;
    let local = |layout| Ok(vec![(String::new(), in_files(source, case, layout)?)]);
    let locale = case.locale.as_ref().map_or(Locale::En, |locale| *locale.get_ref());
    match name {
        DatasetName::Scenes => Ok(vec![("scenes".to_owned(), Dataset::Scenes)]),
        DatasetName::Sentences => Ok(sentences(case)),
        DatasetName::Random => random::axis(source, case, None),
        DatasetName::RandomMm => random::axis(source, case, Some(random::media(source, case)?)),
        DatasetName::SeedTts => local(Layout::SeedTts(locale)),
        DatasetName::SeedTtsText => local(Layout::SeedTtsText(locale)),
        DatasetName::SeedTtsDesign => local(Layout::SeedTtsDesign(locale)),
        DatasetName::Worldsense => local(Layout::WorldSense),
        DatasetName::DailyOmni => local(Layout::DailyOmni),
        DatasetName::Jsonl => local(Layout::JsonLines),
    }
}

fn implied_name(case: &CaseKeys) -> DatasetName {
    match case.backend.makes() {
        _ if case.dataset_path.is_some() => DatasetName::Jsonl,
        _ if case.length.is_some() => DatasetName::Sentences,
        _ if case.input_tokens.is_some() => DatasetName::Random,
        Makes::Audio | Makes::SpokenReply => DatasetName::Sentences,
        Makes::Images | Makes::Video => DatasetName::Scenes,
        Makes::Text | Makes::TextAndAudio => DatasetName::Random,
    }
}

fn refuse_foreign_keys(source: Source, case: &CaseKeys, name: DatasetName) -> Result<()> {
    use DatasetName::*;
    fn only<T>(source: Source, key: &Key<T>, name: &str, owner: (bool, &str)) -> Result<()> {
        let why = format!("belongs to {}; remove it, or change `dataset`", owner.1);
        if owner.0 { Ok(()) } else { refuse(source, key, name, &why) }
    }
    let random = (matches!(name, Random | RandomMm), "the datasets `random` and `random-mm`");
    let media = (name == RandomMm, "the dataset `random-mm`");
    let local = (
        !matches!(name, Scenes | Sentences | Random | RandomMm),
        "datasets that are read from files",
    );
    let seed_tts = (matches!(name, SeedTts | SeedTtsText | SeedTtsDesign), "the Seed-TTS datasets");
    only(source, &case.length, "length", (name == Sentences, "the dataset `sentences`"))?;
    only(source, &case.input_tokens, "input_tokens", random)?;
    only(source, &case.range_ratio, "range_ratio", random)?;
    only(source, &case.shared_prefix_tokens, "shared_prefix_tokens", random)?;
    only(source, &case.media_buckets, "media_buckets", media)?;
    only(source, &case.media_items, "media_items", media)?;
    only(source, &case.media_range_ratio, "media_range_ratio", media)?;
    only(source, &case.media_limits, "media_limits", media)?;
    only(source, &case.dataset_path, "dataset_path", local)?;
    only(source, &case.shuffle, "shuffle", local)?;
    only(source, &case.locale, "locale", seed_tts)
}

fn check_backend(source: Source, case: &CaseKeys, name: DatasetName) -> Result<()> {
    use DatasetName::*;
    let chats = case.backend.chats();
    if !case.backend.takes_system_prompt() {
        refuse(source, &case.system_prompt, "system_prompt", "needs a chat backend")?;
    }
    let needs = match name {
        RandomMm | Worldsense | DailyOmni if !chats => "`openai-chat-omni` or `openai-chat`",
        SeedTts | SeedTtsText | SeedTtsDesign if !case.backend.speaks() => {
            "`openai-audio-speech` or `openai-chat-omni`"
        }
        _ => return Ok(()),
    };
    refuse(source, &case.dataset, "dataset", &format!("is one that needs the backend {needs}"))
}

fn sentences(case: &CaseKeys) -> Vec<(String, Dataset)> {
    let lengths = case.length.as_ref().map_or(vec![Length::Short], |axis| axis.get_ref().0.clone());
    lengths.into_iter().map(|length| (length.to_string(), Dataset::Sentences(length))).collect()
}

fn in_files(source: Source, case: &CaseKeys, layout: Layout) -> Result<Dataset> {
    let path = case.dataset_path.as_ref().map(|path| path.get_ref().clone());
    let Some(path) = path.filter(|path| !path.trim().is_empty()) else {
        let message = format!("add `dataset_path`, the place of the dataset `{}`", layout.name());
        return Err(source.error(&case.name, message));
    };
    let shuffle = case.shuffle.as_ref().is_none_or(|shuffle| *shuffle.get_ref());
    Ok(Dataset::Local(Local { layout, path, shuffle, contents: None }))
}
