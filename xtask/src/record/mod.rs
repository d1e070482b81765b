//! What was observed, and its files. Nothing here knows how it will be judged.

mod curve;
mod fingerprint;
mod folder;
mod manifest;
mod measurement;
mod noise;
mod pairing;
mod recording;
mod rendering;
mod request;
mod roster;
mod session;
mod sound;
mod stage;
mod wav;
pub mod wav_header;

pub use curve::{Curve, CurveLimit, LoadStep, StepOutcome};
pub use fingerprint::Fingerprint;
pub use folder::{EARLIER, EXCERPTS, Excerpt, RunFolder, Saved, set_aside};
pub use manifest::{
    BaseBuild, CellInfo, Departure, Identity, Manifest, Method, Profile, Progress, RunKind, SIM,
    Setup, Shard, Start, UNKNOWN_HARDWARE, case_of, hide_secrets_in, is_cell_of,
};
pub use measurement::{ClientLoad, Failure, Measurement, Purpose, Values, medians, tally};
pub use noise::MetricNoise;
pub use pairing::{Difference, Pairing};
pub use recording::{Recorder, Recording, Spool};
pub use rendering::{Clip, Image, Rendering};
pub use request::{
    AudioChunk, Cause, Caused, Ending, MAX_TOKENS, Phase, RequestRecord, Response, Scored,
    TextChunk,
};
pub use roster::{LeftOut, Roster, RosterEntry};
pub use session::{Protocol, SessionTurn};
pub use sound::Sound;
pub use stage::{Activity, Increase, StageName, StageSnapshot, name_part};
pub use wav::{AudioFormat, RateSource, mu_law_file, wav_file};
