//! For each backend: the shape of a request, and timed bytes turned into a response. No I/O.

mod answer;
mod audio;
mod body;
mod chat;
mod decoder;
mod delta;
mod event;
mod form;
mod framing;
mod listener;
mod request;
mod samples;
pub mod session;
mod snapshot;
mod sniff;
mod speech;
mod sse;
pub mod transcription;
pub mod visual;

pub use body::Body;
pub use decoder::Decoder;
#[cfg(any(test, fuzzing))]
pub use framing::Head;
pub use framing::{Framer, Part};
pub use request::{body, own_fields};
pub use samples::{SPEECH_RATE, at_rate};

#[cfg(test)]
mod tests;
