//! What was observed, and its files. Nothing here knows how it will be judged.

pub mod file;
mod fingerprint;
mod folder;
pub mod input;
mod manifest;
mod measurement;
mod rendering;
mod request;
mod stage;

pub use fingerprint::Fingerprint;
pub use folder::RunFolder;
pub use manifest::{
    BaseBuild, CellInfo, Identity, Manifest, Profile, Progress, RunKind, Setup, Shard, Start,
};
pub use measurement::{Failure, Measurement, Purpose, Strain, Values};
pub use rendering::{Clip, Image, Rendering};
pub use request::{
    AudioChunk, AudioFormat, Ending, MOST_TOKENS, Phase, RateSource, RequestRecord, Response,
    TextChunk,
};
pub use stage::{Activity, Increase, StageName, StageSnapshot, name_part};
