//! Which processes are ours, and signalling only those.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};

/// A live process. Ids are reused, so it is known by its id and start time together.
#[derive(Clone, Debug)]
pub struct Process {
    pub pid: Pid,
    pub name: String,
    parent: i32,
    group: i32,
    started: u64,
    /// Of CPU time, with that of the children it has waited for.
    pub ticks: u64,
}

impl Process {
    pub fn read(pid: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{}/stat", pid.as_raw_pid())).ok()?;
        Self::parse(pid, &String::from_utf8_lossy(&stat))
    }

    fn parse(pid: Pid, stat: &str) -> Option<Self> {
        // The name may hold spaces and brackets.
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_whitespace().collect();
        let (state, threads, started) = (*fields.first()?, *fields.get(17)?, fields.get(19)?);
        // A zombie holds nothing, and without an init it never goes. A process whose main thread
        // has ended looks like one, but its other threads still run.
        if matches!(state, "Z" | "X") && matches!(threads, "0" | "1") {
            return None;
        }
        let (parent, group) = (fields[1].parse().ok()?, fields[2].parse().ok()?);
        let ticks = fields[11..15].iter().filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
        Some(Self {
            pid,
            name: name.to_owned(),
            parent,
            group,
            started: started.parse().ok()?,
            ticks,
        })
    }

    pub fn path(&self, file: &str) -> PathBuf {
        format!("/proc/{}/{file}", self.pid.as_raw_pid()).into()
    }

    fn identity(&self) -> (Pid, u64) {
        (self.pid, self.started)
    }
}

/// Everything that descends from a watchdog, which adopts the orphans among them.
/// Without `/proc`, it is the command's process group.
pub struct Tree {
    watchdog: Option<Process>,
    leader: Pid,
    /// Remembered so that they are still found if the watchdog is killed.
    known: Mutex<HashSet<(Pid, u64)>>,
}

impl Tree {
    pub fn new(watchdog: Pid, leader: Pid) -> Self {
        let tree = Self { watchdog: Process::read(watchdog), leader, known: Mutex::default() };
        tree.members();
        tree
    }

    /// The live processes, without the watchdog.
    pub fn members(&self) -> Vec<Process> {
        let Some(watchdog) = &self.watchdog else { return Vec::new() };
        let mut known = self.known.lock().expect("no holder panics");
        known.insert(watchdog.identity());
        let (mut members, mut others): (Vec<_>, Vec<_>) =
            all_processes().partition(|process| known.contains(&process.identity()));
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|member| member.pid.as_raw_pid()) {
            members.extend(others.extract_if(.., |process| process.parent == parent));
            next += 1;
        }
        members.retain(|member| member.pid != watchdog.pid);
        *known = members.iter().map(Process::identity).collect();
        members
    }

    pub fn is_empty(&self) -> bool {
        match self.watchdog {
            Some(_) => self.members().is_empty(),
            None => test_kill_process_group(self.leader).is_err(),
        }
    }

    /// Signals every member outside the process group `spared`.
    pub fn signal(&self, signal: Signal, spared: Option<Pid>) {
        let (grouped, strays): (Vec<_>, Vec<_>) =
            self.members().into_iter().partition(|it| it.group == self.leader.as_raw_pid());
        // One call reaches a child forked this instant too. A group's id is not reused while it
        // has a member.
        if !grouped.is_empty() || self.watchdog.is_none() {
            let _ = kill_process_group(self.leader, signal);
        }
        for stray in strays.iter().filter(|it| Some(it.group) != spared.map(Pid::as_raw_pid)) {
            if Process::read(stray.pid).is_some_and(|now| now.identity() == stray.identity()) {
                let _ = kill_process(stray.pid, signal);
            }
        }
    }
}

fn all_processes() -> impl Iterator<Item = Process> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?))
        .filter_map(Process::read)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(name: &str, state: &str, threads: u32) -> Option<Process> {
        let stat =
            format!("9 ({name}) {state} 7 8 7 0 -1 0 0 0 0 0 1 2 3 4 20 0 {threads} 0 555 0");
        Process::parse(Pid::from_raw(9).unwrap(), &stat)
    }

    #[test]
    fn a_name_cannot_shift_the_fields() {
        let process = parse("a) Z 1 (b", "S", 1).unwrap();
        assert_eq!(process.name, "a) Z 1 (b");
        assert_eq!(
            (process.parent, process.group, process.started, process.ticks),
            (7, 8, 555, 10)
        );
    }

    #[test]
    fn a_zombie_is_gone_unless_it_still_has_threads() {
        assert!(parse("worker", "Z", 1).is_none());
        assert!(parse("worker", "Z", 3).is_some());
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_process_that_reuses_a_known_id_is_not_ours() {
        let this = Process::read(rustix::process::getpid()).unwrap();
        let watchdog = parse("watchdog", "S", 1);
        let finds = |started| {
            let known = Mutex::new([(this.pid, started)].into());
            let tree = Tree { watchdog: watchdog.clone(), leader: this.pid, known };
            tree.members().iter().any(|member| member.pid == this.pid)
        };
        assert!(finds(this.started));
        assert!(!finds(this.started + 1));
    }
}
