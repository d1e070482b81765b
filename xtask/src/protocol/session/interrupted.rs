//! The answer that a turn cuts into, which must stop.

use anyhow::{Context, Result};

use super::event::Event;
use super::reply::check_status;

/// Times are since the turn that interrupts it began.
#[derive(Default)]
pub struct Interrupted {
    pub id: Option<String>,
    pub at_ms: Option<f64>,
    pub last_audio_ms: f64,
    pub is_over: bool,
}

impl Interrupted {
    pub fn owns(&self, event: &Event) -> bool {
        let is_its = event.response_id().zip(self.id.as_deref()).map(|(id, own)| id == own);
        event.kind().starts_with("response.") && is_its.unwrap_or(!self.is_over)
    }

    pub fn hear(&mut self, at_ms: f64, event: &Event) -> Result<()> {
        match event.kind() {
            "response.output_audio.delta" | "response.audio.delta" => self.last_audio_ms = at_ms,
            "response.done" => {
                check_status(event, &["cancelled"]).context(
                    "the interruption did not stop the answer, or the answer was too short",
                )?;
                self.is_over = true;
            }
            _ => {}
        }
        Ok(())
    }
}
