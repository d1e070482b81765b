//! Tiny made-up datasets in the layouts of real ones. A media file holds its own name.

use serde_json::{Map, json};

use super::Project;

/// One channel at 8 kHz, in the WAV format `tag`. Like a stream's, it does not say its length.
pub fn wav(tag: u8, bits: u8, samples: &[u8]) -> Vec<u8> {
    let format = [tag, 0, 1, 0, 0x40, 0x1f, 0, 0, 0, 0, 0, 0, bits / 8, 0, bits, 0];
    [&b"RIFF\0\0\0\0WAVEfmt \x10\0\0\0"[..], &format, b"data\0\0\0\0", samples].concat()
}

impl Project {
    /// Row N says "Say N." in the voice of `wavs/N.wav`.
    pub fn seed_tts(&self, folder: &str, rows: usize) {
        let row = |n| {
            self.write(&format!("{folder}/wavs/{n}.wav"), format!("wav {n}"));
            format!("id{n}|Heard {n}.|wavs/{n}.wav|Say {n}.|Voice {n}\n")
        };
        self.write(&format!("{folder}/meta.lst"), (0..rows).map(row).collect::<String>());
    }

    /// The questions are all about one video. Every other one is about counting, with the answer B.
    pub fn daily_omni(&self, folder: &str, questions: usize) {
        self.write(&format!("{folder}/Videos/v/v_video.mp4"), "video");
        self.write(&format!("{folder}/Videos/v/v_audio.wav"), "wav");
        let question = |n: usize| {
            let (kind, answer) = [("Counting", "B"), ("Order", "A")][n % 2];
            json!({"Question": n.to_string(), "Choice": ["A. a", "B. b"], "Answer": answer, "video_id": "v", "Type": kind})
        };
        self.write(
            &format!("{folder}/qa.json"),
            json!(Vec::from_iter((0..questions).map(question))).to_string(),
        );
    }

    /// Each video has two questions, one of each domain.
    pub fn world_sense(&self, folder: &str, videos: usize) {
        let video = |n| {
            self.write(&format!("{folder}/videos/v{n}.mp4"), format!("video {n}"));
            let task = |domain| {
                let question = format!("{domain} {n}?");
                json!({"question": question, "candidates": ["A. yes", "B. no"], "answer": "B", "task_domain": domain})
            };
            let tasks = json!({"domain": "Music", "task0": task("Recognition"), "task1": task("Reasoning")});
            (format!("v{n}"), tasks)
        };
        let all: Map<_, _> = (0..videos).map(video).collect();
        self.write(&format!("{folder}/worldsense_qa.json"), format!("{:#}", json!(all)));
    }
}
