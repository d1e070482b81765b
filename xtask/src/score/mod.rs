//! Whether an answer was right: the words of its speech, or the letter that it chose.

mod choice;
mod transcriber;
mod words;

pub use transcriber::{Transcriber, check_url};
pub use words::{is_chinese, words};

use crate::config::{Makes, Workload};
use crate::metrics::Score;
use crate::record::{Protocol, RequestRecord, Scored};
use crate::secrets;
use crate::workload::Prompt;

/// Scores each choice, and tells each recording what it should say. It runs once a phase has ended.
pub fn hold_to_prompts(workload: &Workload, prompts: &[Prompt], records: &mut [RequestRecord]) {
    let reads_aloud = workload.backend.makes() == Makes::Audio || workload.dataset.is_read_aloud();
    let contents = workload.dataset.contents();
    let last_choice =
        contents.filter(|_| workload.score == Some(Score::Accuracy)).map(|it| it.last_choice);
    for RequestRecord { index, response, .. } in records {
        let prompt = &prompts[*index as usize % prompts.len()];
        let had_text =
            response.session.as_ref().is_none_or(|turn| turn.protocol != Protocol::Segments);
        if let Some(mut recording) = response.recording.take() {
            recording.words = secrets::redact(if reads_aloud && had_text {
                &prompt.text
            } else {
                response.reply()
            });
            response.recording = Some(recording);
        }
        if let Some((right, last)) =
            prompt.answer.zip(last_choice).filter(|_| response.is_completed())
        {
            let chosen = choice::chosen(response.reply(), last);
            let (expected, got) = (right.to_string(), String::from_iter(chosen));
            response.score = Some(Box::new(Scored {
                value: f64::from(got == expected),
                expected,
                got,
                is_of_speech: false,
            }));
        }
    }
}
