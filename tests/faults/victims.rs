//! SIGKILL for the gate, the base, the candidate or the transcriber, at random moments of
//! interleaved, scored and multi-suite runs.
//!
//! A kill may come after its victim's last work, and the run may then pass. So half of the
//! candidates are flawed and must never pass, and the others only on whole measurements.

mod arena;
mod remains;

use std::collections::BTreeMap;
use std::time::Duration;

use rand::RngExt;
use rustix::process::{kill_process, kill_process_group};

use super::moments::{Moment, moments};
use super::{
    assert_finished_cells_are_reported, is_anything_left, run_folders, wait_until_nothing_is_left,
};
use crate::support::{Project, Ran};
use arena::Victim::{self, Base, Candidate, Gate, Transcriber};
use arena::{Arena, GARBLED, GARBLED_IN_TURN, SLOWED, Suite};
use remains::{assert_no_file_is_torn, assert_nothing_is_littered, assert_whole, passes};

#[test]
fn of_interleaved_builds() {
    kill_each(&[SLOWED], &[Base, Gate, Candidate], 1);
}

#[test]
fn of_scored_speech() {
    kill_each(&[GARBLED], &[Transcriber, Candidate, Gate, Base], 2);
}

#[test]
fn of_several_suites() {
    kill_each(&[GARBLED_IN_TURN, SLOWED], &[Gate, Base, Transcriber, Candidate], 1);
}

/// The victims take turns. Every moment ends in a kill that landed, or the test fails.
fn kill_each(suites: &[Suite], victims: &[Victim], usual_count: u64) {
    let arena = Arena::new(suites);
    let (mut lifetimes, mut tally) = (BTreeMap::new(), BTreeMap::new());
    for Moment { seed, share, mut random } in moments(usual_count) {
        let (round, turn) = (seed as usize / victims.len(), seed as usize % victims.len());
        let (victim, is_flawed) = (victims[turn], (round + turn) % 2 == 1);
        let flawed = is_flawed.then(|| suites[random.random_range(0..suites.len())].name);
        let trial = Trial {
            arena: &arena,
            victim,
            flawed,
            takes_group: victim == Gate && random.random(),
            resumes: random.random(),
        };
        arena.plant(flawed);
        let lifetimes = lifetimes.entry(trial.flawed).or_insert_with(|| trial.rehearse());
        let age = lifetimes[&victim].mul_f64(share);
        println!("seed {seed}: {victim:?} at {age:?}, flawed: {:?}", trial.flawed);
        *tally.entry((victim, trial.kill_and_inspect(age))).or_insert(0) += 1;
        trial.run_again();
    }
    for ((victim, effect), kills) in tally {
        println!("{kills} kills: {victim:?} in {}, {effect:?}", arena.name());
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Effect {
    /// The folder still holds the run before it.
    BeforeItBegan,
    BrokeTheRun,
    AfterItsWork,
}

struct Trial<'a> {
    arena: &'a Arena<'a>,
    victim: Victim,
    /// The suite whose candidate is worse.
    flawed: Option<&'static str>,
    /// Whether git, if the gate is running it, is killed too.
    takes_group: bool,
    /// Whether the next run goes on with this one. Otherwise each takes the place of the last.
    resumes: bool,
}

impl Trial<'_> {
    fn project(&self) -> &Project {
        &self.arena.project
    }

    fn usual_status(&self) -> i32 {
        self.flawed.is_some().into()
    }

    /// How long each victim lives if nothing is killed.
    fn rehearse(&self) -> BTreeMap<Victim, Duration> {
        let (lifetimes, ran) = self.arena.time_lives();
        ran.exits(self.usual_status());
        lifetimes
    }

    fn kill_and_inspect(&self, age: Duration) -> Effect {
        let (project, (ran, has_begun)) = (self.project(), self.land(age));
        if self.victim == Gate {
            wait_until_nothing_is_left(project);
        } else {
            assert!(!is_anything_left(project), "the gate exited before all had stopped");
            assert_nothing_is_littered(project);
            self.assert_it_blames_the_victim_or_concludes(&ran);
        }
        assert_no_file_is_torn(project);
        if !has_begun {
            return Effect::BeforeItBegan;
        }
        let is_concluded = self.assert_only_sound_suites_pass(&ran);
        if self.victim == Gate {
            assert_finished_cells_are_reported(project);
        }
        if is_concluded { Effect::AfterItsWork } else { Effect::BrokeTheRun }
    }

    /// Tries sooner while the run ends first. Also returns whether the run got to own its folder.
    fn land(&self, mut age: Duration) -> (Ran, bool) {
        let kill = if self.takes_group { kill_process_group } else { kill_process };
        for _ in 0..20 {
            if self.resumes {
                let _ = std::fs::remove_dir_all(self.project().path("out"));
            }
            let before = remains::manifests(self.project());
            if let Some(ran) = self.arena.kill_at(self.victim, age, kill) {
                let after = remains::manifests(self.project());
                return (ran, !before.iter().any(|manifest| after.contains(manifest)));
            }
            age = age.mul_f64(0.9);
        }
        panic!("no kill landed");
    }

    /// A death is never a slowdown or a failed request.
    fn assert_it_blames_the_victim_or_concludes(&self, ran: &Ran) {
        if ran.status == Some(self.usual_status()) {
            return;
        }
        assert_eq!(ran.status, Some(4), "{}", ran.output());
        let reports = remains::reports(self.project(), "out");
        let errors = Vec::from_iter(reports.iter().filter_map(|report| report["error"].as_str()));
        let [error] = errors[..] else { panic!("one suite is to break: {errors:?}") };
        let error = error.lines().next().unwrap();
        println!("  {error}");
        assert!(error.contains("killed by SIGKILL"));
        assert_eq!(error.contains("the base build"), self.victim == Base);
        assert_eq!(error.contains("transcribe"), self.victim == Transcriber);
    }

    /// Returns whether `check` comes to the verdict of an undisturbed run.
    fn assert_only_sound_suites_pass(&self, ran: &Ran) -> bool {
        let project = self.project();
        let (checked, reported) =
            (project.run("check out --out out-checked"), project.run("report out"));
        let is_concluded = checked.status == Some(self.usual_status());
        let is_refused = checked.status == Some(4)
            || checked.status == Some(2) && run_folders(project).is_empty();
        let agrees = ran.status.is_none() || checked.status == ran.status;
        assert!((is_concluded || is_refused) && agrees, "{}", checked.output());
        // A section for each suite, and then one for the whole.
        let sections = Vec::from_iter(reported.stdout.split("perf-gate: "));
        let says_pass = |section: &&str| section.contains("Verdict: pass");
        let is_green = checked.status == Some(0) || sections.last().is_some_and(says_pass);
        for Suite { name, .. } in self.arena.suites {
            let is_shown = sections.iter().any(|it| it.starts_with(name) && says_pass(it));
            let is_stored = ["out", "out-checked"].iter().any(|out| passes(project, out, name));
            if is_green || is_shown || is_stored {
                assert_ne!(self.flawed, Some(*name), "it passed:\n{}", ran.output());
                assert_whole(project, &self.arena.folder_of(name));
            }
        }
        is_concluded
    }

    /// Nothing that the kill left gets in its way, or is still there afterwards.
    fn run_again(&self) {
        let project = self.project();
        // Requests that a dying server failed are kept like any others.
        let keeps_failures = self.resumes && remains::has_failures(project);
        // A new run passes, so that the next kill finds a green folder.
        let flawed = self.flawed.filter(|_| self.resumes);
        self.arena.plant(flawed);
        let ran = Ran::of(&mut self.arena.gate(if self.resumes { "--resume" } else { "" }));
        let is_red = keeps_failures && matches!(ran.status, Some(1 | 3));
        assert!(is_red || ran.status == Some(flawed.is_some().into()), "{}", ran.output());
        assert!(!is_anything_left(project));
        assert_nothing_is_littered(project);
        for suite in self.arena.suites.iter().filter(|suite| passes(project, "out", suite.name)) {
            assert_whole(project, &self.arena.folder_of(suite.name));
        }
    }
}
