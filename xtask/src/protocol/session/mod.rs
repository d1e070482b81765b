//! WebSocket sessions: what is said on one and when, and timed messages turned into a response.

mod cues;
mod event;
mod frames;
mod input;
mod interrupted;
mod opening;
mod reply;
mod timeline;
mod turn;

pub use frames::{Frames, Incoming};
pub use input::{Script, Scripts};
pub use opening::{CLOSE, DUPLEX_QUERY, Greeting, Refused, greeting, is_closed};
pub use turn::{SILENCE_LIMIT_S, Turn};

#[cfg(test)]
mod tests;
