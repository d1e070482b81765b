//! The two hidden lines that open our comments: which report this is, and which run wrote it.

use jiff::{SignedDuration, Timestamp};

use super::commit::Commit;
use crate::files;

const LONGEST_NAME: usize = 80;
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(1);

/// Names a report in the marker, the status's context and the Buildkite annotation.
pub fn key(suite: &str, hardware: &str) -> String {
    format!("{}/{}", plain(suite), plain(hardware))
}

/// A name that could end the HTML comment, or is too long, is simplified. Its digest keeps it
/// apart from other names that simplify alike.
fn plain(name: &str) -> String {
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || "._-".contains(*c);
    let kept: String = name.chars().filter(is_plain).take(LONGEST_NAME).collect();
    let kept = kept.replace("--", "_");
    if kept == name {
        return kept;
    }
    format!("{kept}~{}", &files::digest(name)[..12])
}

pub fn marker(key: &str) -> String {
    format!("<!-- perf-gate:{key} -->")
}

/// The run that a comment reports.
#[derive(Clone, Debug, PartialEq)]
pub struct Stamp {
    pub started: Timestamp,
    pub head: Option<Commit>,
}

impl Stamp {
    pub fn line(&self) -> String {
        let head = self.head.as_ref().map_or("unknown".to_owned(), Commit::to_string);
        format!("<!-- started {} head {head} -->", self.started)
    }

    /// Reads the line after the marker. The report below it has no say.
    pub fn of_comment(body: &str) -> Option<Self> {
        let line = body.lines().nth(1)?.strip_prefix("<!-- started ")?.strip_suffix(" -->")?;
        let (started, head) = line.split_once(" head ")?;
        Some(Self { started: started.parse().ok()?, head: Commit::parse(head).ok() })
    }

    /// A run of the pull request's present head wins, since an old commit can be run again at any
    /// time. Otherwise the later start does, unless it lies in the future.
    pub fn supersedes(&self, other: &Self, pr_head: &Option<Commit>, now: Timestamp) -> bool {
        let is_current = |stamp: &Self| Commit::same(&stamp.head, pr_head);
        if self.head.is_some() && other.head.is_some() && is_current(self) != is_current(other) {
            return is_current(self);
        }
        self.started > other.started && self.started.duration_since(now) <= CLOCK_SKEW
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamp(minute: i64, head: &str) -> Stamp {
        let started = Timestamp::from_second(minute * 60).unwrap();
        Stamp { started, head: Commit::parse(head).ok() }
    }

    #[test]
    fn the_present_head_wins_and_then_the_later_start() {
        let now = stamp(100, "").started;
        let cases = [
            (stamp(2, "aaaa"), stamp(1, "aaaa"), "aaaa", true),
            (stamp(1, "aaaa"), stamp(1, "aaaa"), "aaaa", false),
            (stamp(1, "aaaa"), stamp(2, "aaaa"), "aaaa", false),
            (stamp(1, "bbbb"), stamp(2, "aaaa"), "bbbb00", true),
            (stamp(2, "aaaa"), stamp(1, "bbbb"), "bbbb", false),
            (stamp(2, "bbbb"), stamp(1, "aaaa"), "cccc", true),
            (stamp(2, "bbbb"), stamp(1, "aaaa"), "", true),
            (stamp(2, ""), stamp(1, "aaaa"), "aaaa", true),
            (stamp(1, "aaaa"), stamp(2, ""), "aaaa", false),
            (stamp(101, "aaaa"), stamp(99, "aaaa"), "aaaa", true),
            (stamp(102, "aaaa"), stamp(99, "aaaa"), "aaaa", false),
        ];
        for (posted, ours, pr_head, expected) in cases {
            let found = posted.supersedes(&ours, &Commit::parse(pr_head).ok(), now);
            assert_eq!(found, expected, "{posted:?} against {ours:?} at `{pr_head}`");
        }
    }

    #[test]
    fn a_stamp_is_read_back_only_from_the_second_line() {
        for stamp in [stamp(5, "abcdef12"), stamp(5, "")] {
            let line = stamp.line();
            assert_eq!(Stamp::of_comment(&format!("marker\r\n{line}\r\nreport")), Some(stamp));
            assert_eq!(Stamp::of_comment(&format!("marker\nreport\n{line}")), None);
        }
    }

    #[test]
    fn odd_names_stay_short_distinct_and_inside_the_marker() {
        assert_eq!(plain("qwen3-tts_1.7B"), "qwen3-tts_1.7B");
        let long = "x".repeat(5000);
        let names = ["a b", "a/b", "ab", "a --> b", "a---b", "a\nb", &long, &long[1..]].map(plain);
        for (index, name) in names.iter().enumerate() {
            assert!(name.len() < 100 && !name.contains("--"), "{name}");
            assert!(!name.contains(['>', '/', ' ', '\n']), "{name}");
            assert!(!names[..index].contains(name), "{name}");
        }
    }
}
