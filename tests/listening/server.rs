//! Sounds at 24 kHz, and a server that sends them on a schedule.

use std::f64::consts::{PI, TAU};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Script;
use crate::support::stub::{Stub, send, send_head};

type Parts = Vec<(u64, Vec<u8>)>;

pub struct Speaker {
    stub: Stub,
    /// The usual answer, and then those that are given once.
    scripts: Arc<Mutex<Vec<Parts>>>,
}

impl Speaker {
    pub fn start(usual: Script) -> Self {
        let scripts = Arc::new(Mutex::new(vec![encode(usual)]));
        let shared = scripts.clone();
        let stub = Stub::start(move |stream| {
            let (began, mut scripts) = (Instant::now(), shared.lock().unwrap());
            let parts = if scripts.len() > 1 { scripts.remove(1) } else { scripts[0].clone() };
            drop(scripts);
            send_head(stream, "audio/pcm");
            for (at_ms, pcm) in parts {
                std::thread::sleep(Duration::from_millis(at_ms).saturating_sub(began.elapsed()));
                send(stream, pcm);
            }
        });
        Self { stub, scripts }
    }

    pub fn say(&self, script: Script) {
        self.scripts.lock().unwrap()[0] = encode(script);
    }

    pub fn say_once(&self, script: Script) {
        self.scripts.lock().unwrap().push(encode(script));
    }

    pub fn url(&self) -> &str {
        &self.stub.url
    }

    pub fn flags(&self) -> String {
        format!("--url {} --hardware cpu", self.url())
    }
}

fn encode(script: Script) -> Parts {
    let pcm = |sound: Vec<f64>| {
        sound.into_iter().flat_map(|it| ((32768.0 * it) as i16).to_le_bytes()).collect()
    };
    script.into_iter().map(|(at, sound)| (at, pcm(sound))).collect()
}

fn wave(seconds: f64, level: impl FnMut(f64) -> f64) -> Vec<f64> {
    (0..(24e3 * seconds).round() as u32).map(|n| f64::from(n) / 24e3).map(level).collect()
}

/// A voice's pitch, in five syllables a second that each swell and fade.
pub fn speech(seconds: f64) -> Vec<f64> {
    wave(seconds, |at| (0.03 + 0.4 * (5.0 * PI * at).sin().powi(4)) * (TAU * 200.0 * at).sin())
}

/// As loud as the speech, as is the noise.
pub fn tone(seconds: f64) -> Vec<f64> {
    wave(seconds, |at| 0.23 * (TAU * 200.0 * at).sin())
}

pub fn noise(seconds: f64) -> Vec<f64> {
    let mut state = 1_u32;
    wave(seconds, |_| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        0.28 * f64::from(state as i32) / f64::from(i32::MAX)
    })
}

pub fn silence(seconds: f64) -> Vec<f64> {
    wave(seconds, |_| 0.0)
}
