//! How many of a case's requests may fail.

use statrs::distribution::{Binomial, DiscreteCDF};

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
