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
    /// The CI systems that it is for. With none, it is for everyone.
    pub systems: &'static [System],
}

/// The file `name` of `folder`, which `assets/` links to as `link`.
macro_rules! embed {
    ($folder:literal as $link:literal, $name:literal, $systems:expr) => {
        File {
            path: concat!($folder, "/", $name),
            text: include_str!(concat!("../../assets/", $link, "/", $name)),
            systems: $systems,
        }
    };
}

pub const INSTALL_SCRIPT: &str = ".ci/perf-gate/install.sh";

pub const CONFIG: &str = include_str!("../../assets/perf-gate.toml");

pub const ALL: &[File] = &[
    File { path: crate::config::FILE_NAME, text: CONFIG, systems: &[] },
    embed!("baselines/demo" as "demo-baselines", "sim/0.1.0.toml", &[]),
    embed!("stage-configs" as "stage-configs", "demo.yaml", &[]),
    embed!("stage-configs" as "stage-configs", "demo-slow.yaml", &[]),
    embed!("stage-configs" as "stage-configs", "qwen3-omni.yaml", &[]),
    embed!("stage-configs" as "stage-configs", "qwen3-omni-duplex.yaml", &[]),
    embed!("stage-configs" as "stage-configs", "qwen3-omni-no-chunk.yaml", &[]),
    embed!("stage-configs" as "stage-configs", "qwen3-tts.yaml", &[]),
    embed!(".ci/perf-gate" as "scripts", "install.sh", &[Github, Buildkite]),
    embed!(".github/actions" as "actions", "perf-gate-restore/action.yml", &[Github]),
    embed!(".github/workflows" as "workflows", "perf-gate-binary.yml", &[Github]),
    embed!(".github/workflows" as "workflows", "perf-gate-pr.yml", &[Github]),
    embed!(".github/workflows" as "workflows", "perf-gate-comment.yml", &[Github]),
    embed!(".github/workflows" as "workflows", "perf-gate-post.yml", &[Github]),
    embed!(".github/workflows" as "workflows", "perf-gate-nightly.yml", &[Github]),
    embed!(".github/workflows" as "workflows", "perf-gate-baseline.yml", &[Github]),
    embed!(".github/workflows" as "workflows", "perf-gate-release.yml", &[Github]),
    embed!(".ci/perf-gate" as "scripts", "resume.sh", &[Buildkite]),
    embed!(".buildkite" as "pipelines", "perf-gate-pr.yml", &[Buildkite]),
    embed!(".buildkite" as "pipelines", "perf-gate-nightly.yml", &[Buildkite]),
    embed!(".buildkite" as "pipelines", "perf-gate-release.yml", &[Buildkite]),
    embed!(".buildkite" as "pipelines", "perf-gate-kubernetes.yml", &[Buildkite]),
];
