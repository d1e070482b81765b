//! What has been read of one request's answer so far.

use super::audio::Track;
use crate::record::Response;

/// What has been read so far.
pub(super) struct Answer {
    pub response: Response,
    pub track: Track,
    pub has_end_marker: bool,
    /// The server said why the reply ended, and added nothing since. Not all send a marker too.
    pub has_finish_reason: bool,
    /// Set by protocols whose latency ends at their last event, not at the end of the body.
    pub last_event_ms: Option<f64>,
}

impl Answer {
    pub fn pieces(&self) -> usize {
        self.response.text_chunks.len() + self.track.pieces()
    }
}
