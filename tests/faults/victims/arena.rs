//! Two commits whose servers say who they are, and a gate in which one process is killed.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};

use crate::faults::works_in;
use crate::server::fixture::Running;
use crate::support::{BINARY, Project, Ran};

/// Of each cell.
pub const REQUESTS: u64 = 3;

pub struct Suite {
    pub name: &'static str,
    comparison: &'static str,
    sim_flags: &'static str,
    case: &'static str,
    /// Further flags, with which the candidate must block.
    flaw: &'static str,
}

pub const SLOWED: Suite = Suite {
    name: "timed",
    comparison: "interleave",
    sim_flags: "--output-scale 0.1",
    case: "concurrency = 1\nwarmup = 1\ntolerance = { median_audio_ttfp_ms = '60%' }",
    flaw: "--slowdown 4",
};
pub const GARBLED: Suite = Suite {
    name: "scored",
    comparison: "interleave",
    sim_flags: "--speed 20 --sample-rate 16000",
    case: "concurrency = [1, 2]\nwarmup = 0\nscore = 'wer'\ndataset_path = 'rows.jsonl'\n\
        sample_rate = 16000",
    flaw: "--fault swap-words=2",
};
pub const GARBLED_IN_TURN: Suite = Suite { comparison: "restart", ..GARBLED };

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Victim {
    Gate,
    Base,
    Candidate,
    Transcriber,
}

pub struct Arena<'a> {
    pub project: Project,
    pub suites: &'a [Suite],
}

impl<'a> Arena<'a> {
    pub fn new(suites: &'a [Suite]) -> Self {
        let tables = String::from_iter(suites.iter().map(table));
        let project = Project::new(&format!("format = 1\n{tables}"));
        project.write("rows.jsonl", "{\"prompt\": \"One two three four.\"}\n".repeat(3));
        project.write("hear.sh", script(Victim::Transcriber, ""));
        project.write("serve.sh", script(Victim::Base, "$2"));
        project.commit("base");
        project.write("serve.sh", script(Victim::Candidate, "$2 $(cat $HOME/out-flaw-$3)"));
        project.commit("change");
        fs::create_dir(project.path("out-tmp")).unwrap();
        Self { project, suites }
    }

    pub fn name(&self) -> String {
        Vec::from_iter(self.suites.iter().map(|suite| suite.name)).join(" and ")
    }

    pub fn folder_of(&self, suite: &str) -> String {
        if self.suites.len() > 1 { format!("out/suites/{suite}") } else { "out".to_owned() }
    }

    /// From now on, the candidate is worse in that suite alone.
    pub fn plant(&self, flawed: Option<&str>) {
        for suite in self.suites {
            let flaw = if flawed == Some(suite.name) { suite.flaw } else { "" };
            self.project.write(&format!("out-flaw-{}", suite.name), flaw);
        }
    }

    /// The base is checked out within the project, so all that the gate starts works there.
    pub fn gate(&self, flags: &str) -> Command {
        let suites = if self.suites.len() > 1 { "--all-suites" } else { "" };
        let mut gate = self.project.command(&format!("--against HEAD~ --out out {suites} {flags}"));
        gate.env("TMPDIR", self.project.path("out-tmp"));
        gate
    }

    /// Over all the starts of each.
    pub fn time_lives(&self) -> (BTreeMap<Victim, Duration>, Ran) {
        let mut lifetimes = BTreeMap::new();
        let ran = self.watch(|gate, passed| {
            for victim in [Victim::Gate, Victim::Base, Victim::Candidate, Victim::Transcriber] {
                if self.find(victim, gate).is_some() {
                    *lifetimes.entry(victim).or_default() += passed;
                }
            }
        });
        (lifetimes, ran)
    }

    /// Runs the gate, and kills the victim once it has lived that long. `None` if it never did.
    pub fn kill_at(
        &self,
        victim: Victim,
        age: Duration,
        kill: fn(Pid, Signal) -> rustix::io::Result<()>,
    ) -> Option<Ran> {
        let (mut lived, mut has_landed) = (Duration::ZERO, false);
        let ran = self.watch(|gate, passed| {
            if let Some(pid) = self.find(victim, gate).filter(|_| !has_landed) {
                lived += passed;
                has_landed = lived >= age && kill(pid, Signal::KILL).is_ok();
            }
        });
        (has_landed && (victim != Victim::Gate || ran.status.is_none())).then_some(ran)
    }

    /// Until the gate ends, `look` is given its id and the time since the last look.
    fn watch(&self, mut look: impl FnMut(Pid, Duration)) -> Ran {
        self.project.write("out-pids", "");
        let (mut gate, began) = (Running::spawn(&mut self.gate("")), Instant::now());
        let mut last = began;
        while gate.is_running() {
            assert!(began.elapsed() < Duration::from_secs(120), "the gate hangs");
            let now = Instant::now();
            look(gate.pid(), now - std::mem::replace(&mut last, now));
            std::thread::sleep(Duration::from_millis(5));
        }
        gate.finish()
    }

    /// Only a live process of this project's, since the id of one that has ended may be reused.
    fn find(&self, victim: Victim, gate: Pid) -> Option<Pid> {
        if victim == Victim::Gate {
            return Some(gate);
        }
        let (started, label) = (self.project.read("out-pids"), format!("{victim:?} "));
        let latest = started.lines().rev().find_map(|line| line.strip_prefix(&label))?;
        Pid::from_raw(latest.parse().ok()?).filter(|_| works_in(&self.project, latest))
    }
}

fn table(Suite { name, comparison, sim_flags, case, .. }: &Suite) -> String {
    format!(
        "[suite.{name}]\nmodel = 'm'\nsimulated = true\ncomparison = '{comparison}'\n\
         command = ['sh', '{{checkout}}/serve.sh', '{{port}}', '{sim_flags}', '{name}']\n\
         identify_command = ['echo', '{{checkout}}']\n\
         transcriber = {{ model = 'ear', command = ['sh', 'hear.sh', '{{port}}'] }}\n\
         [[suite.{name}.case]]\nname = '{name}'\nbackend = 'openai-audio-speech'\n\
         requests = {REQUESTS}\ndefault_tolerance = 'off'\n{case}\n"
    )
}

/// Its worker outlives a kill, and is for the gate to stop.
fn script(role: Victim, sim_flags: &str) -> String {
    format!(
        "sleep 300 &\necho {role:?} $$ >> $HOME/out-pids\nexec '{BINARY}' sim --port $1 {sim_flags}\n"
    )
}
