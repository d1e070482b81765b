//! What is embedded. `assets/` holds only links to the repository's files, which `cargo package`
//! follows.

use System::{Buildkite, Github};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum System {
    Github,
    Buildkite,
}

pub struct File {
    /// Where it goes, and where it is in this repository.
    pub path: &'static str,
    pub text: &'static str,
    /// The CI system that it is for, if any.
    pub system: Option<System>,
}

/// The file `name` of `folder`, which `assets/` links to as `link`.
macro_rules! embed {
    ($folder:literal as $link:literal, $name:literal, $system:expr) => {
        File {
            path: concat!($folder, "/", $name),
            text: include_str!(concat!("../../assets/", $link, "/", $name)),
            system: $system,
        }
    };
}

pub const CONFIG: &str = include_str!("../../assets/perf-gate.toml");

pub const ALL: &[File] = &[
    File { path: crate::config::FILE_NAME, text: CONFIG, system: None },
    embed!("baselines/demo" as "demo-baselines", "sim/0.1.0.toml", None),
    embed!("stage-configs" as "stage-configs", "demo.yaml", None),
    embed!("stage-configs" as "stage-configs", "demo-slow.yaml", None),
    embed!("stage-configs" as "stage-configs", "qwen3-omni.yaml", None),
    embed!("stage-configs" as "stage-configs", "qwen3-omni-duplex.yaml", None),
    embed!("stage-configs" as "stage-configs", "qwen3-omni-no-chunk.yaml", None),
    embed!("stage-configs" as "stage-configs", "qwen3-tts.yaml", None),
    embed!(".github/workflows" as "workflows", "perf-gate-pr.yml", Some(Github)),
    embed!(".github/workflows" as "workflows", "perf-gate-post.yml", Some(Github)),
    embed!(".github/workflows" as "workflows", "perf-gate-nightly.yml", Some(Github)),
    embed!(".github/workflows" as "workflows", "perf-gate-baseline.yml", Some(Github)),
    embed!(".github/workflows" as "workflows", "perf-gate-release.yml", Some(Github)),
    embed!(".buildkite" as "pipelines", "perf-gate-pr.yml", Some(Buildkite)),
    embed!(".buildkite" as "pipelines", "perf-gate-nightly.yml", Some(Buildkite)),
    embed!(".buildkite" as "pipelines", "perf-gate-release.yml", Some(Buildkite)),
];
