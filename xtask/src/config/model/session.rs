//! How the sessions of a WebSocket backend go.

use crate::record::Identity;

/// Of one turn's speech.
pub const LONGEST_INPUT_S: f64 = 300.0;

/// What a case leaves out is absent, and so no part of its identity.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct SessionShape {
    pub turns: Option<u32>,
    /// Of the speech that the gate makes up, for a prompt without a recording.
    pub input_seconds: Option<f64>,
    /// Otherwise a text is sent whole.
    pub words_per_second: Option<f64>,
}

impl SessionShape {
    /// How many requests follow each other on one socket.
    pub fn turns(self) -> u32 {
        self.turns.unwrap_or(1)
    }

    /// Under 5 s, so that every protocol gives it one answer.
    pub fn input_seconds(self) -> f64 {
        self.input_seconds.unwrap_or(3.0)
    }

    /// The subtask of a turn, where there are several.
    pub fn turn_name(self, turn: u32) -> Option<String> {
        (self.turns() > 1).then(|| format!("turn {turn}"))
    }

    pub fn turn_names(self) -> Vec<String> {
        (1..=self.turns()).filter_map(|turn| self.turn_name(turn)).collect()
    }

    pub fn identity(self) -> Identity {
        let settings = [
            ("turns", self.turns.filter(|turns| *turns > 1).map(f64::from)),
            ("input_seconds", self.input_seconds),
            ("words_per_second", self.words_per_second),
        ];
        settings
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?.to_string())))
            .collect()
    }
}
