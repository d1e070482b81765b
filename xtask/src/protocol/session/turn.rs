//! One turn of a session, from the user's first word to the end of the answer.

use std::collections::VecDeque;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::cues::{self, Cue, Says};
use super::event::Event;
use super::interrupted::Interrupted;
use super::reply::Reply;
use super::timeline::{Timeline, check_order};
use super::{Incoming, Script};
use crate::config::{Backend, Workload};
use crate::metrics::Playback;
use crate::record::{Ending, Protocol, Recording, Response, SessionTurn};

/// How long a server may say nothing, once it has all its input. A ping says nothing.
pub const SILENCE_LIMIT_S: f64 = 120.0;

/// Times are since it began.
pub struct Turn<'a> {
    protocol: Protocol,
    workload: &'a Workload,
    script: &'a Script,
    cues: VecDeque<Cue>,
    reply: Reply,
    /// When each cue left, and those that ended an input.
    sent_ms: Vec<f64>,
    input_ends: Vec<f64>,
    input_lag_ms: f64,
    /// When a message last came or left.
    active_ms: f64,
    interrupted: Option<Interrupted>,
}

impl<'a> Turn<'a> {
    /// Fails if the protocol cannot do what the workload asks.
    pub fn new(protocol: Protocol, workload: &'a Workload, script: &'a Script) -> Result<Self> {
        let lack = match protocol {
            Protocol::Segments if workload.backend == Backend::RealtimeSpeech => {
                Some("takes no text")
            }
            Protocol::Segments if workload.uses_vad() => Some("has no VAD"),
            Protocol::Segments if workload.barges_in() => Some("cannot be interrupted"),
            _ => None,
        };
        if let Some(lack) = lack {
            bail!("the server speaks {}, which {lack}", protocol.description());
        }
        let (cues, reply) =
            (cues::of(protocol, workload, script).into(), Reply::new(protocol, workload));
        let (sent_ms, input_ends, input_lag_ms, active_ms, interrupted) = Default::default();
        Ok(Self {
            protocol,
            workload,
            script,
            cues,
            reply,
            sent_ms,
            input_ends,
            input_lag_ms,
            active_ms,
            interrupted,
        })
    }

    /// The turn that cuts into this one's answer: by speaking, or without VAD by saying so first.
    pub fn interrupt(self, script: &'a Script) -> Result<Self> {
        ensure!(
            !self.is_done(),
            "the answer ended before it could be interrupted; ask for a longer one"
        );
        let mut next = Self::new(self.protocol, self.workload, script)?;
        if !self.workload.uses_vad() {
            next.cues.push_front(cues::say(0.0, json!({"type": "response.cancel"})));
        }
        Ok(Self {
            interrupted: Some(Interrupted { id: self.reply.id, ..Interrupted::default() }),
            ..next
        })
    }

    pub fn recording(&mut self) -> &mut Option<Box<Recording>> {
        &mut self.reply.track.recording
    }

    pub fn audio_pieces(&self) -> usize {
        self.reply.track.pieces()
    }

    pub fn is_paced(&self) -> bool {
        self.cues.back().is_some_and(|last| last.due_ms > 0.0)
    }

    pub fn is_done(&self) -> bool {
        self.reply.done_ms.is_some()
    }

    /// When there is next something to send. A model that speaks by itself needs its silence to the end.
    pub fn next_due_ms(&self) -> Option<f64> {
        let is_heard = self.workload.uses_vad() && self.reply.created_ms.is_some();
        self.cues
            .front()
            .filter(|cue| !(is_heard && matches!(cue.says, Says::Silence(_))))
            .map(|cue| cue.due_ms)
    }

    /// When to stop waiting for a message: for the next cue, or because the server went silent.
    pub fn wake_ms(&self, now_ms: f64) -> Result<f64> {
        let wake_ms = self.next_due_ms().unwrap_or(self.active_ms + 1000.0 * SILENCE_LIMIT_S);
        ensure!(
            self.next_due_ms().is_some() || now_ms < wake_ms,
            "the server went silent for {SILENCE_LIMIT_S} s"
        );
        Ok(wake_ms)
    }

    /// The messages that are due. `sent` must follow, as they leave.
    pub fn take_due(&mut self, now_ms: f64) -> Due {
        let mut due = Due::default();
        while self.next_due_ms().is_some_and(|due_ms| due_ms <= now_ms)
            && let Some(cue) = self.cues.pop_front()
        {
            due.earliest_ms.get_or_insert(cue.due_ms);
            due.cues += 1;
            due.ends_input |= cue.ends_input;
            due.interrupts |= !self.workload.uses_vad() || matches!(cue.says, Says::Speech(_));
            due.messages.push(match cue.says {
                Says::Message(message) => message.to_string(),
                Says::Speech(samples) => self.script.append(samples),
                Says::Silence(samples) => self.script.append(usize::MAX - samples..usize::MAX),
            });
        }
        due
    }

    pub fn sent(&mut self, due: &Due, at_ms: f64) {
        let Some(due_ms) = due.earliest_ms else { return };
        self.input_lag_ms = self.input_lag_ms.max(at_ms - due_ms);
        self.active_ms = at_ms;
        self.sent_ms.extend(std::iter::repeat_n(at_ms, due.cues));
        self.input_ends.extend(due.ends_input.then_some(at_ms));
        if let Some(interrupted) = self.interrupted.as_mut().filter(|_| due.interrupts) {
            interrupted.at_ms.get_or_insert(at_ms);
        }
    }

    pub fn hear(&mut self, at_ms: f64, message: Incoming) -> Result<()> {
        self.active_ms = at_ms;
        let data = match message {
            _ if self.is_done() => return Ok(()),
            Incoming::Binary(bytes) => return self.reply.hear_binary(at_ms, bytes),
            Incoming::Text(data) => data,
        };
        let event = Event::read(data)?;
        match self.interrupted.as_mut().filter(|earlier| earlier.owns(&event)) {
            Some(earlier) => earlier.hear(at_ms, &event),
            None => self.reply.hear(at_ms, &event, data),
        }
    }

    /// A duplex server keeps an answer in the conversation only once it was played.
    pub fn acknowledgement(response: &Response, id: Option<&str>) -> Option<String> {
        let played_ms = Playback::of(response)?.duration_ms as u64;
        Some(
            json!({"type": "playback.ack", "response_id": id?, "played_ms": played_ms}).to_string(),
        )
    }

    pub fn response_id(&self) -> Option<String> {
        self.reply.id.clone()
    }

    /// `ending` is how the exchange itself went; a clean one is then checked for a whole answer.
    pub fn finish(mut self, now_ms: f64, ending: Ending) -> Response {
        let end_ms = self.reply.done_ms.unwrap_or(now_ms);
        let checked = if ending == Ending::Completed { self.check(end_ms) } else { Ok(()) };
        let (input_ends, text_wait_ms) = (self.input_ends(), self.text_wait_ms());
        let Reply { mut response, track, created_ms, speech_stopped_ms, .. } = self.reply;
        track.store(&mut response);
        let speech_stopped_ms = speech_stopped_ms.filter(|_| self.workload.uses_vad());
        let checked = checked.and_then(|()| {
            check_order(
                &input_ends,
                &response,
                [speech_stopped_ms, created_ms.filter(|_| self.workload.uses_vad())],
            )
        });
        let timeline = Timeline::new(&input_ends, &response);
        let times = response.text_chunks.iter_mut().map(|chunk| &mut chunk.at_ms);
        let times = times.chain(response.audio_chunks.iter_mut().map(|chunk| &mut chunk.at_ms));
        times.for_each(|at_ms| *at_ms = timeline.timed(*at_ms));
        let turn = SessionTurn {
            protocol: self.protocol,
            turn: 1,
            setup_ms: None,
            untimed_ms: timeline.untimed_ms(end_ms),
            input_lag_ms: self.input_lag_ms,
            text_wait_ms,
            vad_stop_ms: speech_stopped_ms.map(|at| timeline.timed(at)),
            created_ms: created_ms.map(|at| timeline.timed(at)),
            barge_in_ms: self
                .interrupted
                .and_then(|it| Some((it.last_audio_ms - it.at_ms?).max(0.0))),
            answers_ms: timeline.answers_ms.clone(),
        };
        let ending = match checked {
            Err(error) if ending == Ending::Completed => {
                Ending::Failed { reason: format!("{error:#}") }
            }
            _ => ending,
        };
        Response {
            ending,
            end_ms: timeline.timed(end_ms),
            session: Some(Box::new(turn)),
            ..response
        }
    }

    fn input_ends(&self) -> Vec<f64> {
        let Protocol::SpeechStream = self.protocol else { return self.input_ends.clone() };
        Vec::from_iter(self.sent_ms.get(self.first_sentence_cue()).copied())
    }

    /// By the schedule, so that a late load generator does not move it.
    fn text_wait_ms(&self) -> Option<f64> {
        let words_per_second = self.workload.session.words_per_second?;
        Some(1000.0 * self.first_sentence_cue() as f64 / words_per_second)
    }

    fn first_sentence_cue(&self) -> usize {
        let sentence = self.reply.first_sentence.as_deref().unwrap_or_default();
        cues::completing(sentence, &self.script.text, self.workload.session.words_per_second)
    }

    fn check(&mut self, end_ms: f64) -> Result<()> {
        let is_input = |cue: &Cue| !matches!(cue.says, Says::Silence(_));
        ensure!(!self.cues.iter().any(is_input), "the answer ended before its input did");
        ensure!(
            self.interrupted.as_ref().is_none_or(|it| it.is_over),
            "the interrupted answer never ended"
        );
        ensure!(
            !self.workload.uses_vad() || self.reply.speech_stopped_ms.is_some(),
            "the server's VAD never said that the speech had stopped"
        );
        self.reply.track.finish(end_ms)?;
        ensure!(
            !self.workload.outputs().text || !self.reply.response.text_chunks.is_empty(),
            "no text"
        );
        Ok(())
    }
}

/// Messages that leave together.
#[derive(Default)]
pub struct Due {
    pub messages: Vec<String>,
    cues: usize,
    earliest_ms: Option<f64>,
    ends_input: bool,
    interrupts: bool,
}
