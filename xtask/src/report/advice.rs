//! What the reader of a report can be told to do next, and what its verdict is not about.

use serde::{Deserialize, Serialize};

use super::figures::name;
use crate::record::Departure;
use crate::verdict::Verdict;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Advice {
    Retry,
    GiveEachShard,
    FixFailures,
    FixOrAcceptOnBase,
    FixOrUpdate,
    FixOrRecord,
    FixOrWaive,
    RaiseBudget,
    GiveMissingFiles,
    RecordNewOutput,
    Listen,
    BenchmarkAgain,
    SendMoreRequests,
    CompareWithBase,
    RecordBaseline,
    CheckRunner,
    ProtectGain,
    AddRuns,
    AddRunsOrInterleave,
    Interleave,
    LowerMustDetect,
    RaiseRange,
}

impl Advice {
    /// `record` is the command that records a baseline.
    pub fn text(self, is_slowdown: bool, record: &str) -> String {
        let fault = if is_slowdown { "the slowdown" } else { "what got worse" };
        match self {
            Self::Retry => "This says nothing about the change's speed. Fix the cause, or retry the job.",
            Self::GiveEachShard => "Give `check` each shard of one commit exactly once; run again any that is missing.",
            Self::FixFailures => "Fix what failed; a failing server's speed means nothing.",
            Self::FixOrAcceptOnBase => return format!("Fix {fault}. A new baseline or a waiver accepts it only once it is on the base branch."),
            Self::FixOrUpdate => return format!("Fix {fault}, or accept it with `baseline update --replace` and these results."),
            Self::FixOrRecord => {
                return format!("Fix {fault}, or accept it in this change with {}. To see it again:", name(record));
            }
            Self::FixOrWaive => return format!("Fix {fault}. It is against the base build, so a new baseline does not accept it; a waiver on the base branch does."),
            Self::RaiseBudget => "The time budget ran out first. Run again with a larger `--budget`.",
            Self::GiveMissingFiles => "The baseline has cells that these results lack. Give their files too, or if they are gone for good, start a new baseline with `--version`.",
            Self::RecordNewOutput => "The amount of output changed, so speeds are not comparable. If that is intended, record a new baseline.",
            Self::Listen => "The audio no longer sounds the same. Listen to it in `report.html`. If the change is intended, record a new baseline.",
            Self::BenchmarkAgain => "One pass cannot settle this. Run the benchmark again, and check that result.",
            Self::SendMoreRequests => "More `requests` in these cells, or a quieter runner, would settle it. `calibrate` says what this one can resolve.",
            Self::CompareWithBase => "Measure these cells again, best with `--against` the base commit.",
            Self::RecordBaseline => "Record a baseline on this hardware, and commit it.",
            Self::CheckRunner => "This change is not the cause, but the base is slower than the baseline. Check the runner, or find the commit with `bisect`.",
            Self::AddRuns => "To rule out less, add more nights to the baseline.",
            Self::AddRunsOrInterleave => "To rule out less, add runs to the baseline, or compare `--against` the base commit with `comparison = \"interleave\"`.",
            Self::Interleave => "To rule out less, set `comparison = \"interleave\"`, or demand it with `must_detect`.",
            Self::LowerMustDetect => "To rule out less, lower `must_detect`; `calibrate` says what that costs.",
            Self::RaiseRange => "Raise the top of the capacity case's range until the objective is missed within it. A baseline must then be recorded again.",
            Self::ProtectGain => "Update the baseline, so that the gain is protected.",
        }
        .to_owned()
    }

    /// For a report of which only the verdict is known.
    pub fn for_verdict(verdict: Verdict) -> Option<Self> {
        match verdict {
            Verdict::Pass => None,
            Verdict::NoBaseline => Some(Self::RecordBaseline),
            Verdict::Inconclusive => Some(Self::CompareWithBase),
            Verdict::Regressed => Some(Self::FixOrAcceptOnBase),
            Verdict::Failed => Some(Self::FixFailures),
            Verdict::Error => Some(Self::Retry),
        }
    }
}

pub fn departure(departure: Departure) -> &'static str {
    match departure {
        Departure::SomeCells => {
            "Only some cells were measured, so this says nothing about the rest of the suite."
        }
        Departure::OtherStageConfig => "It ran with `--stage-config`, not the suite's own.",
        Departure::UnknownStageConfig => "It ran with `--url`, so its stage config is unknown.",
        Departure::OtherConfig => {
            "It ran with a `--config` that is not committed, in place of the repository's own."
        }
        Departure::Uncommitted => "It ran with uncommitted changes.",
        Departure::OwnBaseline => {
            "Its baseline holds this very run, so it was compared with itself."
        }
    }
}
