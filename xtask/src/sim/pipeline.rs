//! The simulated stages, with the settings that a stage config and the flags give them.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Options;
use super::kind::{Realtime, StageKind};
use crate::config::stage::{self, StageConfig, Tuning};

const DEFAULT_SEQUENCES: usize = 256;
const EAGER_SLOWNESS: f64 = 1.6;

pub struct Stage {
    pub id: usize,
    pub kind: StageKind,
    /// How many requests it serves at once.
    pub slots: usize,
    /// Multiplies every time that it takes.
    pub slowness: f64,
    pub profiler_folder: Option<PathBuf>,
}

pub struct Pipeline {
    /// In the order that a request meets them. The last, diffusion, stands alone as stage 0.
    pub stages: Vec<Stage>,
    pub async_chunk: bool,
    /// Codec frames in each audio chunk; the last size repeats.
    pub chunk_frames: Vec<usize>,
    pub realtime: Realtime,
    /// Of duplex mode.
    pub max_sessions: usize,
}

impl Pipeline {
    pub fn new(options: &Options) -> Result<Self> {
        let config = load(options)?;
        let kinds = match config.stages.iter().map(|stage| stage.id).max() {
            Some(1) if options.stage_config.is_some() => &StageKind::ALL[1..3],
            highest => {
                let id = highest.unwrap_or_default();
                ensure!(id < 3, "the stage config has a stage {id}; only 0 to 2 are simulated");
                &StageKind::ALL[..3]
            }
        };
        let kinds = kinds.iter().copied().enumerate().chain([(0, StageKind::Diffusion)]);
        let top = stage::to_json(&config.resolved)?;
        let sessions = top["duplex_session"]["max_sessions"].as_u64();
        let pipeline = Self {
            stages: kinds.map(|(id, kind)| tuned_stage(id, kind, &config, options)).collect(),
            async_chunk: config.async_chunk,
            chunk_frames: chunk_frames(&config),
            realtime: if top["session_mode"] == "duplex" {
                Realtime::Duplex
            } else {
                options.realtime
            },
            max_sessions: options.max_sessions.map(u64::from).or(sessions).unwrap_or(1) as usize,
        };
        for kind in options.slowdown.iter().filter_map(|slowdown| slowdown.stage) {
            let name = kind.name();
            pipeline.stage(kind).with_context(|| {
                format!("`--slowdown` names the {name}, but two stages are talker and code2wav")
            })?;
        }
        Ok(pipeline)
    }

    pub fn stage(&self, kind: StageKind) -> Option<&Stage> {
        self.stages.iter().find(|stage| stage.kind == kind)
    }
}

fn load(options: &Options) -> Result<StageConfig> {
    let tuning = Tuning {
        async_chunk: (options.async_chunk || options.no_async_chunk).then_some(options.async_chunk),
        overrides: options.stage_overrides.clone().unwrap_or_default(),
        ..Tuning::default()
    };
    match &options.stage_config {
        Some(path) => stage::load(path, &tuning),
        None => stage::bundled(&tuning),
    }
}

fn tuned_stage(id: usize, kind: StageKind, config: &StageConfig, options: &Options) -> Stage {
    let slowdowns = options.slowdown.iter().filter(|slow| slow.stage.is_none_or(|s| s == kind));
    let slowness = slowdowns.map(|slowdown| slowdown.factor).product::<f64>() / options.speed;
    let mut stage = Stage { id, kind, slots: DEFAULT_SEQUENCES, slowness, profiler_folder: None };
    if let Some(settings) = config.stages.iter().find(|settings| settings.id as usize == id) {
        let sequences = settings.max_num_seqs.map_or(DEFAULT_SEQUENCES, |limit| limit as usize);
        stage.slots = sequences.saturating_mul(settings.replicas as usize);
        stage.profiler_folder.clone_from(&settings.profiler_folder);
        if settings.enforce_eager {
            stage.slowness *= EAGER_SLOWNESS;
        }
    }
    stage
}

fn chunk_frames(config: &StageConfig) -> Vec<usize> {
    let chunks = &config.codec_chunks;
    let mut sizes = chunks.ramp.clone();
    if sizes.is_empty() {
        sizes.push(chunks.initial_frames.unwrap_or(4));
    }
    sizes.push(chunks.frames.filter(|&frames| frames > 0).unwrap_or(25));
    // A first chunk of 0 frames means no special first chunk.
    sizes.into_iter().filter(|&frames| frames > 0).map(|frames| frames as usize).collect()
}
