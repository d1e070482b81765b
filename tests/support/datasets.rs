//! Tiny made-up datasets in the layouts of real ones. A media file holds its own name.

use serde_json::{Map, json};

use super::Project;

impl Project {
    /// Row N says "Say N." in the voice of `wavs/N.wav`.
    pub fn seed_tts(&self, folder: &str, rows: usize) {
        let row = |n| {
            self.write(&format!("{folder}/wavs/{n}.wav"), format!("wav {n}"));
            format!("id{n}|Heard {n}.|wavs/{n}.wav|Say {n}.|Voice {n}\n")
        };
        self.write(&format!("{folder}/meta.lst"), (0..rows).map(row).collect::<String>());
    }

    /// Each video has two questions, one of each domain.
    pub fn world_sense(&self, folder: &str, videos: usize) {
        let video = |n| {
            self.write(&format!("{folder}/videos/v{n}.mp4"), format!("video {n}"));
            let task = |domain| {
                let question = format!("{domain} {n}?");
                json!({"question": question, "candidates": ["A. yes", "B. no"], "task_domain": domain})
            };
            let tasks = json!({"domain": "Music", "task0": task("Recognition"), "task1": task("Reasoning")});
            (format!("v{n}"), tasks)
        };
        let all: Map<_, _> = (0..videos).map(video).collect();
        self.write(&format!("{folder}/worldsense_qa.json"), format!("{:#}", json!(all)));
    }
}
