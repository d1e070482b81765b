//! The report of several suites, as stored in `verdict.json`, and the sentences that its renderers
//! share. Its fields are public contract.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::figures::{count, name, short_commit};
use super::{Report, wording};
use crate::record::{LeftOut, Roster};
use crate::verdict::Verdict;

/// How many suites are told of in full. More would bury the first.
const FEATURED: usize = 5;
const LONGEST_RESULT: usize = 300;
/// What is the change's own doing comes before what is the machine's.
const ORDER: [(Verdict, &str); 6] = [
    (Verdict::Regressed, "regressed"),
    (Verdict::Failed, "failed"),
    (Verdict::Error, "could not be measured"),
    (Verdict::Inconclusive, "could not be decided"),
    (Verdict::NoBaseline, "had no baseline"),
    (Verdict::Pass, "passed"),
];

/// What a `verdict.json` holds.
pub enum Judged {
    One(Box<Report>),
    Several(Box<Combined>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Combined {
    pub verdict: Verdict,
    /// The largest of its suites'.
    pub ruled_out: Option<f64>,
    pub all_suites: bool,
    pub hardware: String,
    /// Whether any suite is.
    pub simulated: bool,
    pub started: Timestamp,
    pub commit: Option<String>,
    pub dirty: bool,
    pub head: Option<String>,
    pub run_url: Option<String>,
    pub shard: Option<String>,
    pub faults: Vec<String>,
    pub notes: Vec<String>,
    pub left_out: Vec<SuiteLeftOut>,
    /// What needs attention first.
    pub suites: Vec<Report>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SuiteLeftOut {
    pub suite: String,
    pub hardware: String,
    pub reason: LeftOut,
}

impl Judged {
    pub fn reports(&self) -> &[Report] {
        match self {
            Self::One(report) => std::slice::from_ref(report),
            Self::Several(combined) => &combined.suites,
        }
    }

    pub fn vouched_commit(&self) -> Option<&str> {
        match self {
            Self::One(report) => report.vouched_commit(),
            Self::Several(combined) => combined.vouched_commit(),
        }
    }

    pub fn verdict(&self) -> Verdict {
        match self {
            Self::One(report) => report.verdict,
            Self::Several(combined) => combined.verdict,
        }
    }
}

impl Combined {
    pub fn new(roster: &Roster, mut suites: Vec<Report>, notes: Vec<String>) -> Self {
        let place = |report: &Report| ORDER.iter().position(|(it, _)| *it == report.verdict);
        suites.sort_by(|a, b| {
            place(a).cmp(&place(b)).then(b.worst_change().total_cmp(&a.worst_change()))
        });
        let of_faults = (!roster.faults.is_empty()).then_some(Verdict::Failed);
        let is_dropped = roster.suites.iter().any(|it| it.left_out == Some(LeftOut::Dropped));
        let of_dropped = is_dropped.then_some(Verdict::Inconclusive);
        let verdicts =
            suites.iter().map(|report| report.verdict).chain(of_faults).chain(of_dropped);
        let verdict = verdicts.max().unwrap_or(Verdict::Pass);
        let left_out = roster.suites.iter().filter_map(|it| {
            let (suite, hardware) = (it.name.clone(), it.hardware.clone());
            Some(SuiteLeftOut { suite, hardware, reason: it.left_out? })
        });
        Self {
            verdict,
            ruled_out: ruled_out(&suites).filter(|_| verdict == Verdict::Pass),
            all_suites: roster.all_suites,
            hardware: roster.hardware.clone(),
            simulated: suites.iter().any(|report| report.simulated),
            started: roster.started,
            commit: roster.commit.clone(),
            dirty: roster.dirty,
            head: roster.head.clone(),
            run_url: roster.run_url.clone(),
            shard: roster.shard.map(|(index, count)| format!("{index}/{count}")),
            faults: roster.faults.clone(),
            notes,
            left_out: left_out.collect(),
            suites,
        }
    }

    pub fn vouched_commit(&self) -> Option<&str> {
        self.head.as_deref().or(self.commit.as_deref())
    }

    /// Sorted, with those that were left out.
    pub fn names(&self) -> Vec<&str> {
        let left_out = self.left_out.iter().map(|it| it.suite.as_str());
        let mut names = Vec::from_iter(self.suites.iter().map(|it| &*it.suite).chain(left_out));
        names.sort_unstable();
        names
    }

    /// It stays the same from push to push, whichever suites those touch.
    pub fn subject(&self) -> String {
        if self.all_suites { "all-suites".to_owned() } else { self.names().join("_") + "_suites" }
    }

    /// All of a few suites, and of many the first that need attention.
    pub fn featured(&self) -> &[Report] {
        let troubled = self.suites.iter().take_while(|it| it.verdict.is_trouble()).count();
        &self.suites[..if self.suites.len() <= FEATURED {
            self.suites.len()
        } else {
            troubled.min(FEATURED)
        }]
    }

    /// Where only some are, each of those says so.
    pub fn is_all_simulated(&self) -> bool {
        self.simulated && self.suites.iter().all(|report| report.simulated)
    }

    pub fn title(&self) -> String {
        format!("{} on {}", count(self.suites.len(), "suite"), name(&self.hardware))
    }

    pub fn headline(&self) -> String {
        let tally = ORDER.iter().filter_map(|(verdict, words)| {
            let suites = self.suites.iter().filter(|it| it.verdict == *verdict).count();
            (suites > 0).then_some((suites, *words))
        });
        let left_out = self.left_out.len();
        let verb = if left_out == 1 { "was left out" } else { "were left out" };
        let tally = tally.chain((left_out > 0).then_some((left_out, verb))).enumerate();
        let parts = Vec::from_iter(tally.map(|(place, (suites, words))| match place {
            0 => format!("{} {words}", count(suites, "suite")),
            _ => format!("{suites} {words}"),
        }));
        let opening = match &self.shard {
            _ if !self.faults.is_empty() => "The results are not one whole run. ",
            Some(_) if self.suites.is_empty() => return "This shard had no suite.".to_owned(),
            None if self.suites.is_empty() => "Nothing was measured. ",
            _ => "",
        };
        let claim = self.ruled_out.map_or(String::new(), |size| {
            format!(" No cell is {} or more slower than its reference.", wording::rounded_up(size))
        });
        format!("{opening}{}.{claim}", parts.join(", "))
    }

    /// What no renderer may fold away or leave out. A featured suite tells of its own waivers.
    pub fn caveats(&self) -> Vec<String> {
        let shard = self.shard.iter().map(|shard| wording::only_shard(shard));
        let waivers = self.suites[self.featured().len()..].iter().flat_map(|report| {
            report
                .waivers
                .iter()
                .map(|it| format!("{}: {}", name(&report.suite), wording::waiver(it)))
        });
        let mut left_out = Vec::from_iter(&self.left_out);
        left_out.sort_by_key(|it| it.reason);
        let left_out = left_out.chunk_by(|a, b| a.reason == b.reason).map(|same| {
            let names = Vec::from_iter(same.iter().map(|it| name(&it.suite)));
            format!("Left out, {}: {}.", why_left_out(same[0].reason), names.join(", "))
        });
        let left_out = Vec::from_iter(left_out);
        self.faults.iter().cloned().chain(shard).chain(left_out).chain(waivers).collect()
    }

    /// Each once, with the suites that it is about. A featured suite tells of its own.
    pub fn all_notes(&self) -> Vec<String> {
        let mut notes: Vec<(&String, Vec<String>)> = Vec::new();
        for report in &self.suites[self.featured().len()..] {
            for note in &report.notes {
                match notes.iter_mut().find(|(known, _)| *known == note) {
                    Some((_, suites)) => suites.push(name(&report.suite)),
                    None => notes.push((note, vec![name(&report.suite)])),
                }
            }
        }
        let line = |(note, suites): (&String, Vec<String>)| match suites.len() {
            ..=3 => format!("{}: {note}", suites.join(", ")),
            many => format!("{many} suites: {note}"),
        };
        self.notes.iter().cloned().chain(notes.into_iter().map(line)).collect()
    }

    /// A suite's row, after its name and verdict.
    pub fn result(&self, report: &Report) -> String {
        let error = report.error.as_ref().and_then(|error| error.lines().next());
        let cause = error.or(report.faults.first().map(String::as_str));
        let mut result = cause.map_or_else(|| wording::headline(report), str::to_owned);
        if result.len() > LONGEST_RESULT {
            result.replace_range(result.floor_char_boundary(LONGEST_RESULT).., "…");
        }
        if report.simulated && !self.is_all_simulated() { result + " (simulated)" } else { result }
    }

    pub fn measured(&self) -> String {
        let commit =
            self.commit.as_deref().map_or("unknown".to_owned(), |it| name(&short_commit(it)));
        let changes = if self.dirty { " with uncommitted changes" } else { "" };
        let cells = self.suites.iter().map(|report| report.cells.len()).sum::<usize>();
        format!("{} of {}, commit {commit}{changes}", count(cells, "cell"), self.title())
    }
}

pub fn why_left_out(reason: LeftOut) -> &'static str {
    match reason {
        LeftOut::Dropped => "removed from the config or the tier by this change",
        LeftOut::Untouched => "with no changed file among the `paths`",
        LeftOut::NotInTier => "with no case in this tier",
        LeftOut::NotNamed => "with no case that `--case` names",
    }
}

/// `None` unless each suite that gates a speed has a bound.
fn ruled_out(suites: &[Report]) -> Option<f64> {
    let gates_a_speed = |report: &&Report| {
        let mut findings = report.cells.iter().flat_map(|cell| &cell.outcome.findings);
        findings.any(|it| it.role.can_block() && it.metric.is_speed())
    };
    let bounds = suites.iter().filter(gates_a_speed).map(|report| report.ruled_out);
    bounds.collect::<Option<Vec<f64>>>()?.into_iter().reduce(f64::max)
}
