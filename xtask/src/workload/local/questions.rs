//! WorldSense and Daily-Omni: multiple-choice questions about videos.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::index::{Index, Place};
use crate::config::{Media, Modality, Row};

/// A bare letter would leave no tokens to time, and nothing to speak.
const INSTRUCTION: &str = "Choose the best answer, then explain your choice in two sentences.";

#[derive(Deserialize)]
struct WorldSenseTask {
    question: String,
    candidates: Vec<String>,
    answer: Option<Value>,
    task_domain: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct DailyOmniQuestion {
    question: String,
    choice: Vec<String>,
    answer: Option<Value>,
    r#type: Option<String>,
    #[serde(rename = "video_id")]
    video_id: String,
}

pub fn world_sense(index: &Index) -> Result<Vec<(Place, Row)>> {
    let videos: BTreeMap<String, BTreeMap<String, Value>> = parse(index, "worldsense_qa.json")?;
    let is_task = |key: &str| key.strip_prefix("task").is_some_and(|n| n.parse::<u32>().is_ok());
    let mut rows = Vec::new();
    for (id, entries) in &videos {
        for (key, task) in entries.iter().filter(|(key, _)| is_task(key)) {
            let place = Place::Mention(id.clone());
            let task = WorldSenseTask::deserialize(task).map_err(|error| {
                index.error(&place, format!("`{key}` of `{id}`: {error}; correct it, or remove it"))
            })?;
            let media = vec![index.file(Modality::Video, &format!("videos/{id}.mp4"))];
            let row = row(&task.question, &task.candidates, task.task_domain, media);
            rows.push((place, Row { answer: task.answer, ..row }));
        }
    }
    Ok(rows)
}

pub fn daily_omni(index: &Index) -> Result<Vec<(Place, Row)>> {
    let questions: Vec<DailyOmniQuestion> = parse(index, "qa.json")?;
    let placed = |DailyOmniQuestion { question, choice, answer, r#type, video_id: id }| {
        let media = vec![
            index.file(Modality::Video, &format!("Videos/{id}/{id}_video.mp4")),
            index.file(Modality::Audio, &format!("Videos/{id}/{id}_audio.wav")),
        ];
        (Place::Mention(id), Row { answer, ..row(&question, &choice, r#type, media) })
    };
    Ok(questions.into_iter().map(placed).collect())
}

fn parse<T: DeserializeOwned>(index: &Index, name: &str) -> Result<T> {
    serde_json::from_str(&index.text).map_err(|error| {
        let message = format!("{error}; it must be laid out like the dataset's own {name}");
        index.error(&Place::Line(error.line()), message)
    })
}

fn row(question: &str, choices: &[String], subtask: Option<String>, media: Vec<Media>) -> Row {
    let text = format!("{question}\n{}\n{INSTRUCTION}", choices.join("\n"));
    let subtask = subtask.map(|name| name.trim().to_owned()).filter(|name| !name.is_empty());
    Row { text, subtask, media, ..Row::default() }
}
