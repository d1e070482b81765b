//! Datasets: what is sent, what is recorded, and what is refused before a server starts.

mod files;
mod random;
mod subtasks;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::support::{Project, Sim, sim_suite};

const CHAT: &str = "backend = 'openai-chat'\nconcurrency = 1";

/// A quick suite whose server logs what it is sent.
fn suite(case_keys: &str) -> String {
    sim_suite("--speed 20 --request-log sent.jsonl", case_keys)
}

fn running_sim(project: &Project) -> Sim {
    Sim::start(&format!(
        "--model m --speed 20 --request-log {}",
        project.path("sent.jsonl").display()
    ))
}

/// The bodies of a fresh run, in the order sent.
#[track_caller]
fn sent(project: &Project) -> Vec<Value> {
    project.write("sent.jsonl", "");
    let _ = std::fs::remove_dir_all(project.path("out"));
    project.run("--out out").exits(3);
    logged(project)
}

fn logged(project: &Project) -> Vec<Value> {
    project.json_lines("sent.jsonl").into_iter().map(|mut line| line["body"].take()).collect()
}

/// The media type and content of a data URL.
#[track_caller]
fn decode(url: &Value) -> (String, Vec<u8>) {
    let url = url.as_str().unwrap().strip_prefix("data:").unwrap();
    let (media_type, content) = url.split_once(";base64,").unwrap();
    (media_type.to_owned(), BASE64_STANDARD.decode(content).unwrap())
}

/// What the user's message carries beside its text.
fn media(body: &Value) -> Vec<(String, Vec<u8>)> {
    let parts = user_content(body).as_array().into_iter().flatten();
    let url = |part: &Value| decode(&part[part["type"].as_str().unwrap()]["url"]);
    parts.filter(|part| part["type"] != "text").map(url).collect()
}

fn text(body: &Value) -> &str {
    let content = user_content(body);
    let part = content.as_array().and_then(|parts| parts.iter().find(|p| p["type"] == "text"));
    part.map_or(content, |part| &part["text"]).as_str().unwrap()
}

fn user_content(body: &Value) -> &Value {
    &body["messages"].as_array().unwrap().last().unwrap()["content"]
}

#[test]
fn a_clip_too_large_for_vllm_to_take_its_sound_gets_a_warning() {
    let case = "backend = 'openai-chat-omni'\ndataset = 'worldsense'\ndataset_path = 'data'\n\
                concurrency = 1\nrequests = 2";
    let project = Project::new(&crate::support::sim_suite("", case));
    project.world_sense("data", 2);
    project.run("plan").exits(0).never_says("VLLM_MAX");
    project.write("data/videos/v1.mp4", vec![0; (25 << 20) + 1]);
    project.run("plan").exits(0).says("v1.mp4; set VLLM_MAX_AUDIO_CLIP_FILESIZE_MB to 26 or more");
    project.edit(
        "perf-gate.toml",
        "simulated",
        "env.VLLM_MAX_AUDIO_CLIP_FILESIZE_MB = '26'\nsimulated",
    );
    project.run("plan").exits(0).never_says("clip(s)");
}
