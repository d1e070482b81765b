//! Why a call to GitHub failed, and whether calling again could help.

use std::fmt;
use std::time::Duration;

use hyper::{HeaderMap, StatusCode};
use jiff::Timestamp;

use crate::secrets;

const LONGEST_QUOTE: usize = 300;

#[derive(Debug)]
pub struct Fault {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// No answer, or a server error. The request may still have taken effect.
    Transient,
    /// With the wait that GitHub asked for, if it named one.
    RateLimit(Option<Duration>),
    Refused(StatusCode),
    Permanent,
}

impl Fault {
    pub fn of_reply(call: &str, status: StatusCode, headers: &HeaderMap, said: &str) -> Self {
        let kind = classify(status, headers, said, Timestamp::now());
        let advice = match kind {
            Kind::Refused(status) => advice(status),
            _ => "",
        };
        let message = format!("{call} answered {} ({}){advice}", status.as_u16(), quote(said));
        Self { kind, message }
    }

    pub fn permanent(message: impl ToString) -> Self {
        Self { kind: Kind::Permanent, message: message.to_string() }
    }

    pub fn is_rate_limit(&self) -> bool {
        matches!(self.kind, Kind::RateLimit(_))
    }

    pub fn status(&self) -> Option<StatusCode> {
        match self.kind {
            Kind::Refused(status) => Some(status),
            _ => None,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

fn classify(status: StatusCode, headers: &HeaderMap, said: &str, now: Timestamp) -> Kind {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<u64>().ok();
    if status.is_server_error() && status != StatusCode::NOT_IMPLEMENTED {
        return Kind::Transient;
    }
    if !matches!(status, StatusCode::FORBIDDEN | StatusCode::TOO_MANY_REQUESTS) {
        return Kind::Refused(status);
    }
    if let Some(seconds) = number("retry-after") {
        Kind::RateLimit(Some(Duration::from_secs(seconds)))
    } else if number("x-ratelimit-remaining") == Some(0) {
        let wait = |reset: u64| reset.saturating_sub(now.as_second().unsigned_abs());
        Kind::RateLimit(number("x-ratelimit-reset").map(wait).map(Duration::from_secs))
    } else if status == StatusCode::TOO_MANY_REQUESTS || said.contains("rate limit") {
        Kind::RateLimit(None)
    } else {
        Kind::Refused(status)
    }
}

fn advice(status: StatusCode) -> &'static str {
    match status.as_u16() {
        300..=399 => "; if the repository has moved, pass its new name with --repo",
        401 => "; GITHUB_TOKEN is wrong or has expired",
        403 => {
            "; the token needs `pull-requests: write` and `statuses: write`. A pull request from a \
             fork gets a read-only token: run `publish` from a `workflow_run` workflow"
        }
        404 => "; check the repository, the number, GITHUB_API_URL and what the token may see",
        _ => "",
    }
}

/// Someone else's text, made short and harmless to a terminal and to CI's log commands.
pub fn quote(text: &str) -> String {
    secrets::excerpt(text, LONGEST_QUOTE).replace("##[", "## [")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rate_limits_and_server_errors_are_worth_another_try() {
        let wait = |seconds| Kind::RateLimit(Some(Duration::from_secs(seconds)));
        let spent = ("x-ratelimit-remaining", "0");
        let reset = ("x-ratelimit-reset", "1030");
        let cases: [(_, &[_], _, _); 8] = [
            (403, &[("retry-after", "7"), spent, reset], "", wait(7)),
            (403, &[spent, reset], "", wait(30)),
            (429, &[spent, ("x-ratelimit-reset", "900")], "", wait(0)),
            (403, &[], "You have exceeded a secondary rate limit", Kind::RateLimit(None)),
            (429, &[("retry-after", "soon")], "", Kind::RateLimit(None)),
            (
                403,
                &[("x-ratelimit-remaining", "9"), reset],
                "",
                Kind::Refused(StatusCode::FORBIDDEN),
            ),
            (404, &[spent, reset], "", Kind::Refused(StatusCode::NOT_FOUND)),
            (502, &[], "", Kind::Transient),
        ];
        for (status, pairs, said, expected) in cases {
            let mut headers = HeaderMap::new();
            for (name, value) in pairs {
                headers.insert(*name, value.parse().unwrap());
            }
            let now = Timestamp::from_second(1000).unwrap();
            let kind = classify(StatusCode::from_u16(status).unwrap(), &headers, said, now);
            assert_eq!(kind, expected, "{status} {pairs:?}");
        }
    }

    #[test]
    fn quoted_text_cannot_command_a_log() {
        assert_eq!(quote("a\n::error::b\x1b[0m ##[group]"), "a ::error::b [0m ## [group]");
    }
}
