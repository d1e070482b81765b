//! Whether the outputs were right: the mean of the requests' scores, and its sampling error.

use std::collections::BTreeMap;

use super::Direction::{Higher, Lower};
use super::batch::Batch;
use super::definition::Formula::Observed;
use super::definition::{Definition, Needs, define};
use super::{Aspect, Score, subtask};
use crate::record::{RequestRecord, Values};
use crate::stats::Sample;

/// Each request counts as at most all wrong. One transcript that repeats itself can make `wer` so
/// uncertain that nothing else would show in it.
const CAPPED_WER: &str = "capped_wer";
pub const STANDARD_ERROR: &str = "_standard_error";

#[rustfmt::skip]
pub(super) const TABLE: &[Definition] = &[
    define("wer", "", Lower, Needs::Score(Score::Wer), Observed).floor(0.05).about(Aspect::Score),
    define(CAPPED_WER, "", Lower, Needs::Score(Score::Wer), Observed).floor(0.05).about(Aspect::Score),
    define("accuracy", "", Higher, Needs::Score(Score::Accuracy), Observed).floor(0.05).about(Aspect::Score),
];

impl Score {
    /// Also that of its metric.
    pub fn name(self) -> &'static str {
        match self {
            Self::Wer => "wer",
            Self::Accuracy => "accuracy",
        }
    }

    /// Overall and for each subtask, over the measured requests that were scored.
    pub fn values(self, records: &[RequestRecord]) -> Values {
        let mut groups: BTreeMap<String, Vec<f64>> = BTreeMap::new();
        for record in Batch::new(records).completed {
            let Some(score) = &record.response.score else { continue };
            let capped = (self == Self::Wer).then_some((CAPPED_WER, score.value.min(1.0)));
            for (overall, value) in capped.into_iter().chain([(self.name(), score.value)]) {
                let of_subtask = record.subtask.iter().map(|name| subtask::join(overall, name));
                for name in of_subtask.chain([overall.to_owned()]) {
                    groups.entry(name).or_default().push(value);
                }
            }
        }
        let figures = |(name, scores): (String, Vec<f64>)| {
            let (freedom, sample) = (scores.len() as f64 - 1.0, Sample::new(scores)?);
            let error = sample.population_std() / freedom.max(1.0).sqrt();
            Some([(standard_error_of(&name), error), (name, sample.mean())])
        };
        groups.into_iter().filter_map(figures).flatten().collect()
    }
}

/// The name under which a score's standard error is stored beside it.
pub fn standard_error_of(name: &str) -> String {
    match subtask::split(name) {
        Some((overall, subtask)) => subtask::join(&format!("{overall}{STANDARD_ERROR}"), subtask),
        None => format!("{name}{STANDARD_ERROR}"),
    }
}
