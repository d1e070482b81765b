//! One response, read as it arrives. Anything short of a whole answer fails the request.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};
use hyper::StatusCode;

use super::answer::Answer;
use super::audio::Track;
use super::event::{Unreadable, error_message};
use super::framing::Head;
use super::sniff::{self, Opening};
use super::sse::Events;
use super::{chat, speech};
use crate::config::{Backend, Workload};
use crate::metrics::Outputs;
use crate::record::{Cause, Ending, Recording, Response};

/// Each is kept, so a stream without end would otherwise fill the memory before it timed out.
const MAX_PIECES: usize = 1_000_000;
const LARGEST_TEXT: usize = 16 << 20;
const LARGEST_REFUSAL: usize = 64 << 10;

pub struct Decoder {
    backend: Backend,
    expected: Outputs,
    framing: Framing,
    /// The first bytes, until they have shown whether the content type is true.
    opening: Option<Vec<u8>>,
    answer: Answer,
}

type ReadEvent = fn(&mut Answer, f64, &[u8]) -> Result<()>;

enum Framing {
    RawAudio,
    Events(Events, ReadEvent),
    /// Not the answer that was asked for: kept only to say why.
    Refusal {
        what: String,
        body: Vec<u8>,
    },
}

impl Decoder {
    pub fn new(workload: &Workload) -> Self {
        let (mut response, track) = (Response::default(), Track::new(workload));
        // Growing these step by step, on hundreds of streams, shows in the client's CPU time.
        let tokens = workload.output_tokens.map_or(0, |tokens| tokens.min(1024)) as usize;
        response.text_chunks.reserve_exact(tokens);
        response.text.reserve_exact(tokens * 8);
        let answer = Answer {
            response,
            track,
            has_end_marker: false,
            has_finish_reason: false,
            last_event_ms: None,
        };
        Self {
            backend: workload.backend,
            expected: workload.outputs(),
            framing: Framing::RawAudio,
            opening: None,
            answer,
        }
    }

    /// The audio itself is added to what this holds, if anything.
    pub fn recording(&mut self) -> &mut Option<Box<Recording>> {
        &mut self.answer.track.recording
    }

    /// For a response that will not be stored.
    pub fn forgo_hashes(&mut self) {
        self.answer.track.is_hashed = false;
    }

    /// How many pieces of audio have come, or of text where no audio is expected.
    pub fn pieces(&self) -> usize {
        let Answer { response, track, .. } = &self.answer;
        if self.expected.audio { track.pieces() } else { response.text_chunks.len() }
    }

    pub fn has_end_marker(&self) -> bool {
        self.answer.has_end_marker
    }

    pub fn begin(&mut self, head: &Head) -> Result<()> {
        let content_type = head.text("content-type").unwrap_or_default().to_ascii_lowercase();
        let kind = content_type.split(';').next().unwrap_or_default().trim();
        let refusal = |what| Framing::Refusal { what, body: Vec::new() };
        let speaks = self.backend == Backend::Speech;
        self.answer.response.cause = Cause::of_status(head.status.as_u16());
        self.opening = (head.status == StatusCode::OK).then(Vec::new);
        self.framing = match kind {
            _ if head.status != StatusCode::OK => refusal(format!("HTTP {}", head.status.as_u16())),
            _ if ["application/json", "text/html"].contains(&kind)
                || speaks && sniff::denies_pcm(&content_type) =>
            {
                refusal(format!("the answer is {kind}, not the stream asked for"))
            }
            _ if speaks && kind != "text/event-stream" => Framing::RawAudio,
            _ => self.events(),
        };
        let declared = |header, parameter| {
            let parameters = content_type.split(';').filter_map(|p| p.trim().split_once('='));
            let mut values =
                parameters.filter(|(name, _)| *name == parameter).map(|(_, value)| value);
            head.text(header).or(values.next())?.trim().parse::<u32>().ok()
        };
        let channels = declared("x-audio-channels", "channels").and_then(|n| n.try_into().ok());
        self.answer.track.declare(declared("x-audio-sample-rate", "rate"), channels)
    }

    fn events(&self) -> Framing {
        let read =
            if self.backend == Backend::Speech { speech::read_event } else { chat::read_event };
        Framing::Events(Events::default(), read)
    }

    pub fn feed(&mut self, at_ms: f64, bytes: &[u8]) -> Result<()> {
        let Some(opening) = self.opening.take() else { return self.read(at_ms, bytes) };
        let bytes = if opening.is_empty() {
            Cow::Borrowed(bytes)
        } else {
            [&opening, bytes].concat().into()
        };
        match sniff::opening(&bytes) {
            Opening::TooShort => {
                self.opening = Some(bytes.into_owned());
                return Ok(());
            }
            Opening::Events => self.framing = self.events(),
            Opening::Wav if self.backend == Backend::Speech => self.framing = Framing::RawAudio,
            _ => {}
        }
        self.read(at_ms, &bytes)
    }

    fn read(&mut self, at_ms: f64, bytes: &[u8]) -> Result<()> {
        match &mut self.framing {
            Framing::RawAudio => self.answer.track.push_stream(at_ms, bytes)?,
            Framing::Events(events, read) => {
                events.feed(bytes, |data| read(&mut self.answer, at_ms, data))?;
            }
            Framing::Refusal { what, body } => {
                body.extend(bytes.iter().take(LARGEST_REFUSAL - body.len()));
                ensure!(body.len() < LARGEST_REFUSAL, "{what}: {}", error_message(body));
            }
        }
        check_size(&self.answer.response, &self.answer.track)
    }

    /// `ending` is how the exchange itself went; a clean one is then checked for a whole answer.
    pub fn finish(mut self, at_ms: f64, ending: Ending) -> Response {
        let ending = match ending {
            Ending::Completed => match self.check(at_ms) {
                Ok(()) => Ending::Completed,
                Err(error) => Ending::Failed { reason: format!("{error:#}") },
            },
            broken => broken,
        };
        let last_event_ms = self.answer.last_event_ms.filter(|_| ending == Ending::Completed);
        let mut response =
            Response { ending, end_ms: last_event_ms.unwrap_or(at_ms), ..self.answer.response };
        self.answer.track.store(&mut response);
        response.text.shrink_to_fit();
        response.text_chunks.shrink_to_fit();
        response.audio_chunks.shrink_to_fit();
        response
    }

    fn check(&mut self, at_ms: f64) -> Result<()> {
        self.opening.take().map_or(Ok(()), |opening| self.read(at_ms, &opening))?;
        match &mut self.framing {
            Framing::RawAudio => {}
            Framing::Events(events, read) => {
                let answer = &mut self.answer;
                let last = events.finish().map_or(Ok(()), |data| read(answer, at_ms, &data));
                let is_whole = answer.has_end_marker || answer.has_finish_reason && last.is_ok();
                if !is_whole {
                    // An error event explains itself, and half an event is only a cut stream.
                    last.or_else(
                        |error| if error.is::<Unreadable>() { Ok(()) } else { Err(error) },
                    )?;
                    bail!("the stream ended without its end marker");
                }
            }
            Framing::Refusal { what, body } if body.is_empty() => bail!("{what}"),
            Framing::Refusal { what, body } => bail!("{what}: {}", error_message(body)),
        }
        ensure!(!self.expected.text || !self.answer.response.text_chunks.is_empty(), "no text");
        if self.expected.audio { self.answer.track.finish(at_ms) } else { Ok(()) }
    }
}

pub(super) fn check_size(response: &Response, track: &Track) -> Result<()> {
    let pieces = response.text_chunks.len() + track.pieces();
    ensure!(pieces <= MAX_PIECES, "the answer has more than {MAX_PIECES} chunks");
    ensure!(
        response.text.len() <= LARGEST_TEXT,
        "the answer has more than {} MiB of text",
        LARGEST_TEXT >> 20
    );
    Ok(())
}
