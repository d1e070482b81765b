//! WAV files and raw samples, as one stream and as the pieces of events.

use proptest::prelude::*;
use proptest::sample::select;

use super::{cuts, for_all};
use crate::fuzz::SPEECH;
use crate::fuzz::streams::{Heard, WAV, decode, heard, speak};
use crate::record::Ending;

#[derive(Debug, Clone)]
struct Sound {
    /// The format's tag, and the bytes of a sample.
    encoding: (u16, u16),
    channels: u16,
    rate: u32,
    frames: usize,
    /// Before the samples and after them, where its size is known.
    tag: Option<Vec<u8>>,
}

fn sound() -> impl Strategy<Value = Sound> {
    let encoding = select(vec![(1, 2), (1, 3), (1, 4), (3, 4)]);
    let tag = prop::option::of(prop::collection::vec(any::<u8>(), 0..6));
    (encoding, 1..4_u16, 1..200_000_u32, 1..6_usize, tag).prop_map(
        |(encoding, channels, rate, frames, tag)| Sound { encoding, channels, rate, frames, tag },
    )
}

impl Sound {
    /// Loud and finite in every encoding, and different from place to place.
    fn samples(&self) -> Vec<u8> {
        let length = self.frames * usize::from(self.encoding.1 * self.channels);
        (0..length).map(|at| 0x3a + (at % 5) as u8).collect()
    }

    fn file(&self) -> Vec<u8> {
        let data = chunk(b"data", &self.samples());
        chunk(b"RIFF", &[self.opening(), data, self.tag()].concat())
    }

    fn stream(&self, placeholder: u32) -> Vec<u8> {
        let size = placeholder.to_le_bytes();
        [&b"RIFF"[..], &size, &self.opening(), b"data", &size, &self.samples()].concat()
    }

    fn opening(&self) -> Vec<u8> {
        let Self { encoding: (tag, bytes), channels, rate, .. } = *self;
        let words = [tag, channels, rate as u16, (rate >> 16) as u16, 0, 0, 0, 8 * bytes];
        let format = chunk(b"fmt ", words.map(u16::to_le_bytes).as_flattened());
        [b"WAVE".to_vec(), format, self.tag()].concat()
    }

    fn tag(&self) -> Vec<u8> {
        self.tag.as_ref().map_or(Vec::new(), |tag| chunk(b"LIST", tag))
    }

    #[track_caller]
    fn assert_heard(&self, times: usize, heard: Heard) {
        let (format, frames, recording) = heard.unwrap();
        let (format, samples) = (format.unwrap(), self.samples().repeat(times));
        assert_eq!((format.sample_rate, format.channels), (self.rate, self.channels));
        assert_eq!(frames as usize, self.frames * times);
        assert_eq!(recording.unwrap()[44..][..samples.len()], samples);
    }
}

fn chunk(name: &[u8; 4], content: &[u8]) -> Vec<u8> {
    let size = (content.len() as u32).to_le_bytes();
    [name, &size, content, &[0][..content.len() % 2]].concat()
}

fn listen<'a>(reads: impl IntoIterator<Item = &'a [u8]>) -> Heard {
    heard(&decode(&SPEECH, WAV, reads))
}

fn failed(reason: &str) -> Heard {
    Err(Ending::Failed { reason: reason.to_owned() })
}

#[test]
fn a_file_reads_back_wherever_it_is_cut_and_only_with_all_its_samples() {
    for_all(32, sound(), |sound| {
        let file = sound.file();
        cuts(&file).for_each(|reads| sound.assert_heard(1, listen(reads)));
        let samples_end = 16 + sound.opening().len() + sound.samples().len();
        (0..samples_end).for_each(|length| assert!(listen([&file[..length]]).is_err()));
    });
}

#[test]
fn a_stream_of_unknown_length_reads_back_wherever_it_is_cut() {
    let placeholder = select(vec![0, 1_000_000_000, 0x7fff_ffff, u32::MAX]);
    for_all(32, (sound(), placeholder), |(sound, placeholder)| {
        let stream = sound.stream(placeholder);
        cuts(&stream).for_each(|reads| sound.assert_heard(1, listen(reads)));
        assert!(listen([&stream[..stream.len() - 1]]).is_err());
    });
}

#[test]
fn raw_samples_that_start_like_a_file_are_still_samples() {
    let start = select(vec!["", "R", "RI", "RIF", "fLa", "Ogg", "ID3"]);
    for_all(32, (start, 2..9_usize), |(start, frames)| {
        let mut samples = start.as_bytes().to_vec();
        samples.resize(2 * frames, 0x20);
        for reads in cuts(&samples) {
            assert_eq!(listen(reads).unwrap().2.unwrap()[44..], samples);
        }
    });
}

#[test]
fn files_in_events_add_up_and_none_may_be_short() {
    for_all(32, sound(), |sound| {
        let (file, end) = (sound.file(), Vec::new());
        sound.assert_heard(2, heard(&speak(&[&file, &file, &end])));
        // A last event that repeats what came before adds nothing.
        sound.assert_heard(1, heard(&speak(&[&file, &file])));

        let (header, rest) = file.split_at(16 + sound.opening().len());
        sound.assert_heard(1, heard(&speak(&[header, rest, &end])));
        let short = &file[..header.len() + sound.samples().len() - 1];
        for pieces in [[short, &file, &end], [&file, short, &end], [&file, &file, short]] {
            assert_eq!(
                heard(&speak(&pieces)),
                failed("the audio is shorter than its WAV header says")
            );
        }
    });
}

#[test]
fn a_short_file_before_another_is_refused_wherever_they_are_cut() {
    for_all(8, (sound(), 1..3_usize), |(sound, missing)| {
        let file = sound.file();
        let samples_end = 16 + sound.opening().len() + sound.samples().len();
        let stream = [&file[..samples_end - missing], &file].concat();
        cuts(&stream).for_each(|reads| assert!(listen(reads).is_err()));
    });
}

#[test]
fn samples_that_only_start_like_a_header_are_counted_once() {
    let sound = Sound { encoding: (1, 2), channels: 1, rate: 8000, frames: 8, tag: None };
    let (mut file, samples) = (sound.file(), b"aRIFFabcdWAVxRIF");
    file[44..].copy_from_slice(samples);
    for reads in cuts(&file) {
        assert_eq!(listen(reads).unwrap().2.unwrap()[44..], *samples);
    }
}

#[test]
fn the_size_of_a_sample_cannot_change_on_the_way() {
    let narrow = Sound { encoding: (1, 2), channels: 1, rate: 8000, frames: 2, tag: None };
    let wide = Sound { encoding: (1, 4), ..narrow.clone() };
    let response = speak(&[narrow.file(), wide.file()]);
    assert_eq!(heard(&response), failed("the audio changed its format mid-stream"));
}

#[test]
fn a_header_of_endless_empty_chunks_is_refused_early() {
    let stream = [&b"RIFF"[..], &[0; 1000]].concat();
    assert_eq!(listen(stream.chunks(1)), failed("a WAV header is damaged"));
}
