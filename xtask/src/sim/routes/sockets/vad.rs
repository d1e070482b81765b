//! Tells speech from silence by its energy. Like the real detector, it counts samples, not time.

const WINDOW_MS: usize = 10;
/// A hundredth of full scale.
const QUIET_RMS: i64 = 328;

/// In milliseconds of all the input so far.
pub enum Edge {
    Started(usize),
    Stopped(usize),
}

#[derive(Default)]
pub struct Detector {
    /// Less than a window, which waits for the next piece.
    rest: Vec<u8>,
    heard_ms: usize,
    /// While speech goes on, how long it has paused.
    pause_ms: Option<usize>,
}

impl Detector {
    /// Without `longest_pause_ms`, only `stop` ends speech.
    pub fn hear(&mut self, pcm: &[u8], rate: usize, longest_pause_ms: Option<usize>) -> Vec<Edge> {
        let pcm = [&self.rest, pcm].concat();
        let windows = pcm.chunks_exact(rate * WINDOW_MS / 1000 * 2);
        self.rest = windows.remainder().to_vec();
        windows.filter_map(|window| self.step(is_loud(window), longest_pause_ms)).collect()
    }

    pub fn stop(&mut self) -> Option<Edge> {
        self.pause_ms.take().map(|_| Edge::Stopped(self.heard_ms))
    }

    fn step(&mut self, is_loud: bool, longest_pause_ms: Option<usize>) -> Option<Edge> {
        self.heard_ms += WINDOW_MS;
        if is_loud {
            let is_new = self.pause_ms.replace(0).is_none();
            return is_new.then_some(Edge::Started(self.heard_ms - WINDOW_MS));
        }
        let pause_ms = self.pause_ms.as_mut()?;
        *pause_ms += WINDOW_MS;
        if *pause_ms >= longest_pause_ms? { self.stop() } else { None }
    }
}

fn is_loud(window: &[u8]) -> bool {
    let samples = window.as_chunks().0;
    let (mut energy, quiet) = (0, QUIET_RMS.pow(2) * samples.len() as i64);
    // Stopping as soon as it is known keeps a debug build on time.
    samples.iter().any(|bytes| {
        let sample = i64::from(i16::from_le_bytes(*bytes));
        energy += sample * sample;
        energy > quiet
    })
}
