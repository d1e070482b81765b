//! What only the turns of a WebSocket session have.

use super::Direction::{Lower, Neither};
use super::definition::Formula::{EachRequest, Pooled};
use super::definition::Needs::{Probe, Session};
use super::definition::ProbeKind::BargeIn;
use super::definition::{Definition, define};
use crate::record::{RequestRecord, SessionTurn};

#[rustfmt::skip]
pub(super) const TABLE: &[Definition] = &[
    define("session_setup_ms", "ms", Lower, Session, EachRequest(|r| turn(r)?.setup_ms)),
    define("input_lag_ms", "ms", Lower, Session, EachRequest(|r| Some(turn(r)?.input_lag_ms))).floor(5.0),
    // It is in no latency, so a server that waits for more text would look no slower.
    define("text_wait_ms", "ms", Neither, Session, EachRequest(|r| turn(r)?.text_wait_ms)).floor(100.0),
    define("answer_ttfp_ms", "ms", Lower, Session, Pooled(|r| turn(r).map_or(Vec::new(), |it| it.answers_ms.clone()))),
    define("vad_stop_received_ms", "ms", Lower, Session, EachRequest(|r| turn(r)?.vad_stop_ms)),
    define("duplex_client_ttft_ms", "ms", Lower, Session, EachRequest(|r| Some(r.response.text_chunks.first()?.at_ms - turn(r)?.created_ms?))).floor(1.0),
    define("duplex_client_ttfp_ms", "ms", Lower, Session, EachRequest(|r| Some(r.response.audio_chunks.first()?.at_ms - turn(r)?.created_ms?))).floor(1.0),
    // Audio comes in chunks, so whether one more slips through is luck.
    define("barge_in_ms", "ms", Lower, Probe(BargeIn), EachRequest(|r| turn(r)?.barge_in_ms)).floor(200.0),
];

fn turn(request: &RequestRecord) -> Option<&SessionTurn> {
    request.response.session.as_deref()
}
