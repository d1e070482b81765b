//! How many of a case's requests may fail.

use anyhow::{Context, Result};
use statrs::distribution::{Binomial, DiscreteCDF};

use super::schema::CaseKeys;
use super::source::Source;
use super::threshold;
use crate::metrics::Outputs;

/// Sampled speech misses its end token about half as often as this.
const RUNAWAY_RATE: f64 = 0.01;
/// Failures clearly exceed a rate under which they would come less often than this.
const BY_CHANCE: f64 = 0.0005;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FailureRate {
    /// A fraction of the requests.
    pub most: f64,
    /// A case that sets no rate allows no other kind of failure.
    pub only_runaways: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub failed: u32,
    pub sent: u32,
}

impl FailureRate {
    pub(super) fn read(source: Source, case: &CaseKeys, outputs: Outputs) -> Result<Self> {
        let Some(key) = &case.max_failure_rate else {
            let most = if outputs.audio { RUNAWAY_RATE } else { 0.0 };
            return Ok(Self { most, only_runaways: true });
        };
        source.read(key, |value| {
            let percent = value.as_str().and_then(|text| text.trim().strip_suffix('%'));
            let percent = percent.map(threshold::number).transpose()?.flatten();
            let percent = percent.filter(|percent| (0.0..100.0).contains(percent));
            let form =
                r#"write `max_failure_rate` as a percentage below 100, such as "0.5%" or "0%""#;
            Ok(Self { most: percent.context(form)? / 100.0, only_runaways: false })
        })
    }

    pub fn is_clearly_exceeded_by(self, Tally { failed, sent }: Tally) -> bool {
        let at_least = |chance: Binomial| chance.sf(u64::from(failed) - 1);
        failed > 0 && Binomial::new(self.most, sent.into()).map_or(0.0, at_least) < BY_CHANCE
    }
}

impl std::ops::AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.failed = self.failed.saturating_add(other.failed);
        self.sent = self.sent.saturating_add(other.sent);
    }
}
