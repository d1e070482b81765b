//! The audio of a request, which waits on disk so that memory does not grow with its length.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, ensure};

use super::{AudioFormat, wav_file};

/// A file without a name, so that not even a killed gate leaves it behind.
#[derive(Debug)]
pub struct Spool {
    file: File,
    length: Mutex<u64>,
}

/// One measurement's allowance on a spool.
#[derive(Debug)]
pub struct Recorder {
    spool: Arc<Spool>,
    most_bytes: u64,
    state: Mutex<RecorderState>,
}

#[derive(Debug, Default)]
struct RecorderState {
    requests_left: u32,
    bytes: u64,
    problem: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Recording {
    /// What it was meant to say.
    pub words: String,
    pub sample_bytes: u16,
    pub is_float: bool,
    /// Samples that follow those of `parts`.
    pub unsaved: Vec<u8>,
    parts: Vec<Range<u64>>,
    spool: Option<Arc<Spool>>,
}

impl Spool {
    pub fn in_folder(folder: &Path) -> Result<Arc<Self>> {
        let file = tempfile::tempfile_in(folder)
            .with_context(|| format!("cannot write to {}", folder.display()))?;
        Ok(Arc::new(Self { file, length: Mutex::new(0) }))
    }

    fn append(&self, bytes: &[u8]) -> Result<Range<u64>> {
        let mut length = lock(&self.length);
        self.file.write_all_at(bytes, *length).context("the run folder cannot take it")?;
        *length += bytes.len() as u64;
        Ok(*length - bytes.len() as u64..*length)
    }
}

impl PartialEq for Spool {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Recorder {
    pub fn new(spool: &Arc<Spool>, most_requests: u32, most_bytes: u64) -> Arc<Self> {
        let state = RecorderState { requests_left: most_requests, ..RecorderState::default() };
        Arc::new(Self { spool: spool.clone(), most_bytes, state: Mutex::new(state) })
    }

    /// Whether one more request may be recorded.
    pub fn admit(&self) -> bool {
        let left = &mut lock(&self.state).requests_left;
        std::mem::replace(left, left.saturating_sub(1)) > 0
    }

    /// Moves the latest samples to the disk, or else gives the recording up.
    pub fn save(&self, slot: &mut Option<Box<Recording>>) {
        let Some(recording) = slot.as_mut().filter(|it| !it.unsaved.is_empty()) else { return };
        let mut state = lock(&self.state);
        state.bytes += recording.unsaved.len() as u64;
        match self.append(&std::mem::take(&mut recording.unsaved), state.bytes) {
            Ok(part) => {
                recording.parts.push(part);
                recording.spool.get_or_insert_with(|| self.spool.clone());
            }
            Err(error) => (state.problem, *slot) = (Some(format!("{error:#}")), None),
        }
    }

    /// Why a recording was given up, if one was.
    pub fn problem(&self) -> Option<String> {
        lock(&self.state).problem.clone()
    }

    fn append(&self, bytes: &[u8], total: u64) -> Result<Range<u64>> {
        let limit = self.most_bytes >> 20;
        ensure!(total <= self.most_bytes, "there is over {limit} MiB of it; lower `requests`");
        self.spool.append(bytes)
    }
}

impl Recording {
    /// As a WAV file, cut to the whole frames within `most_bytes`.
    pub fn wav(&self, format: AudioFormat, most_bytes: usize) -> Result<Vec<u8>> {
        let mut samples = Vec::new();
        for (part, spool) in self.parts.iter().zip(self.spool.iter().cycle()) {
            let start = samples.len();
            samples.resize(most_bytes.min(start + (part.end - part.start) as usize), 0);
            let read = spool.file.read_exact_at(&mut samples[start..], part.start);
            read.context("cannot read back the audio that was kept")?;
        }
        samples.extend(&self.unsaved);
        let frame = usize::from(self.sample_bytes) * usize::from(format.channels);
        samples.truncate(most_bytes - most_bytes % frame);
        Ok(wav_file(format, self.sample_bytes, self.is_float, &samples))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::RateSource;

    #[test]
    fn streams_that_share_a_spool_stay_apart_and_one_past_the_allowance_is_given_up() {
        let recorder = Recorder::new(&Spool::in_folder(&std::env::temp_dir()).unwrap(), 2, 10);
        assert_eq!([(); 3].map(|()| recorder.admit()), [true, true, false]);
        let mut slots =
            [(); 2].map(|()| Some(Box::new(Recording { sample_bytes: 2, ..Recording::default() })));
        for (stream, bytes) in [(0, "ab"), (1, "1234"), (0, "cdef"), (1, "56")] {
            slots[stream].as_mut().unwrap().unsaved.extend(bytes.bytes());
            recorder.save(&mut slots[stream]);
        }
        let format = AudioFormat { sample_rate: 8000, channels: 1, rate_from: RateSource::Case };
        let samples = |most| slots[0].as_ref().unwrap().wav(format, most).unwrap().split_off(44);
        assert_eq!([samples(99), samples(5)], [b"abcdef".to_vec(), b"abcd".to_vec()]);
        assert!(slots[1].is_none() && recorder.problem().unwrap().contains("lower `requests`"));
    }
}
