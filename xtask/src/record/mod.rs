//! What was observed, and its files. Nothing here knows how it will be judged.

mod fingerprint;
mod folder;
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
pub use measurement::{ClientLoad, Failure, Measurement, Purpose, Values};
pub use rendering::{Clip, Image, Rendering};
pub use request::{
    AudioChunk, AudioFormat, Ending, MAX_TOKENS, Phase, RateSource, RequestRecord, Response,
    TextChunk,
};
pub use stage::{Activity, Increase, StageName, StageSnapshot, name_part};
