//! A run in progress: it starts servers, measures cells on them, and saves as it goes.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;

use super::project::SIM;
use super::provenance::first_manifest;
use super::side::Build;
use super::silence::HangDetector;
use super::take::{Lessons, Turn};
use super::{CannotMeasure, Project, RunOptions, hardware, probes};
use crate::config::{Cell, Plan};
use crate::console::{self, Meter};
use crate::devices::{self, DeviceLock, Gpu};
use crate::http::Target;
use crate::interrupt::{self, Budget, OutOfBudget};
use crate::publish::job::Group;
use crate::record::{Manifest, Progress, Purpose, RunFolder, RunKind, Setup, Start};
use crate::report::figures;
use crate::server::Server;

pub struct Session {
    pub folder: RunFolder,
    pub manifest: Manifest,
    pub candidate: Build,
    pub base: Option<Build>,
    attached: Option<Target>,
    pub gpus: Vec<Gpu>,
    claim: DeviceLock,
    pub budget: Budget,
    /// By the name of the side.
    pub lessons: BTreeMap<String, Lessons>,
}

impl Session {
    pub fn open(
        project: &Project,
        options: &RunOptions,
        mut plan: Plan,
        kind: RunKind,
    ) -> Result<Self> {
        interrupt::listen()?;
        let out = options.out.clone().unwrap_or_else(|| project.default_out(&plan.suite.name));
        let warnings = match options.url {
            Some(_) => probes::fit_to_running_server(&mut plan, &options.selection.cases)?,
            None => Vec::new(),
        };
        let attached = options.url.is_some();
        let shard = options.shard.and_then(|share| share.describe(&plan.suite.cells));
        let manifest =
            Manifest { kind, shard, attached, warnings, ..first_manifest(project, &plan) };
        let folder = RunFolder::create(&out).context(CannotMeasure)?;
        folder.save_manifest(&manifest).context(CannotMeasure)?;
        let candidate = Build::candidate(plan, folder.path())?;
        let with_key = |target: Target| {
            candidate.api_key().into_iter().try_fold(target, |t, key| t.with_api_key(&key))
        };
        let attached =
            options.url.as_deref().map(|url| with_key(Target::parse(url)?)).transpose()?;
        crate::git::remove_abandoned(project.root());
        let (gpus, claim, lessons) = Default::default();
        let budget = Budget::from_now(options.budget);
        Ok(Self { folder, manifest, candidate, base: None, attached, gpus, claim, budget, lessons })
    }

    /// Learns what the run is on: the hardware, and how the server is set up.
    pub fn survey(&mut self, project: &Project) -> Result<()> {
        let plan = &self.candidate.plan;
        let manifest = &mut self.manifest;
        manifest.setup = self.candidate.setup();
        if let Some(target) = &self.attached {
            manifest.setup = Setup { command: Some(target.url()), ..Setup::default() };
            manifest.simulated |= Server::attach(target.clone(), &plan.suite.model)?.is_simulated();
        }
        if manifest.simulated {
            manifest.hardware = SIM.to_owned();
        } else if self.attached.is_none() || project.hardware.is_none() {
            let devices = plan.devices().filter(|_| self.attached.is_none());
            let (hardware, warning) = hardware::identify(project, Some(plan), devices.as_deref())?;
            manifest.hardware = hardware.key;
            manifest.warnings.extend(warning);
            (manifest.setup.driver, manifest.setup.cuda) = (hardware.driver, hardware.cuda);
            self.gpus = hardware.gpus;
        }
        if self.attached.as_ref().is_some_and(|target| !target.is_loopback())
            && project.hardware.is_none()
        {
            self.warn("The hardware key is this machine's, not the server's; name that with `--hardware`.");
        }
        if self.attached.is_none() {
            self.claim = DeviceLock::on(&self.gpus)?;
            self.candidate.save_stage_config(&self.folder)?;
            self.manifest.setup.torch = self.candidate.torch(&self.folder);
        }
        Ok(())
    }

    /// Measures the cells on as few fresh servers as they allow, or on the one attached to.
    pub fn measure(&mut self, cells: &[String], purpose: Purpose) -> Result<()> {
        let chosen = self.candidate.plan.suite.cells.iter().filter(|cell| cells.contains(&cell.id));
        let mut due: Vec<Cell> = chosen.cloned().collect();
        while !due.is_empty() {
            for cells in probes::by_server(std::mem::take(&mut due)) {
                due.extend(self.measure_on_one_server(cells, purpose)?);
            }
        }
        Ok(())
    }

    /// Returns the cells that are due again.
    fn measure_on_one_server(&mut self, chosen: Vec<Cell>, purpose: Purpose) -> Result<Vec<Cell>> {
        self.check_stop()?;
        let number = self.manifest.starts.len() as u32 + 1;
        let why = self.why(purpose, &chosen).to_owned();
        let _group = Group::open(&format!("Server {number}, {why}"));
        let started = Timestamp::now();
        let server = self.start(number, purpose, &why)?;
        let base = purpose == Purpose::Base;
        self.manifest.starts.push(Start {
            number,
            started,
            base,
            startup_s: server.startup_s(),
            loaded_gpu_memory_mb: server.memory_after_load().gpu_mb,
            loaded_host_memory_mb: server.memory_after_load().host_mb,
            ..Start::default()
        });
        self.manifest.simulated |= server.is_simulated();
        let setup = self
            .manifest
            .base
            .as_mut()
            .filter(|_| base)
            .map_or(&mut self.manifest.setup, |b| &mut b.setup);
        setup.server_version = server.version();

        let mut turn = Turn { server: &server, number, purpose, silence: HangDetector::default() };
        let mut take = |cell: Cell| Ok((!self.take(&mut turn, &cell)?).then_some(cell));
        let again = chosen.into_iter().filter_map(|cell| take(cell).transpose()).collect();

        let peak = server.peak_memory();
        if let Some(start) = self.manifest.starts.last_mut() {
            (start.peak_gpu_memory_mb, start.peak_host_memory_mb) = (peak.gpu_mb, peak.host_mb);
        }
        server.stop().iter().for_each(|warning| self.warn(warning));
        again
    }

    /// A server that imports an installed package runs the same code from any checkout.
    pub fn check_apart(&mut self, [one, other]: [&Build; 2], both: &str) -> Result<()> {
        let server = &self.candidate.plan.suite.server;
        let answers = server.identify_command().map(|command| -> Result<_> {
            Ok((other.identify(&command, &self.folder)?, one.identify(&command, &self.folder)?))
        });
        let may_fail = server.is_a_guess(server.identify_command.as_ref());
        let Some(answers) = answers.filter(|answers| answers.is_ok() || !may_fail) else {
            self.warn(&format!("Nothing shows that {both} ran different code; give the suite an `identify_command`."));
            return Ok(());
        };
        let (printed, beside) = answers?;
        ensure!(
            beside != printed,
            "{both} would run the same code: the `identify_command` prints `{printed}` for both. \
             Use {{checkout}} in the suite's `command` or `env`, as in PYTHONPATH = \"{{checkout}}\""
        );
        Ok(())
    }

    /// Fails when no build at all could be measured now.
    pub fn check_machine(&self) -> Result<()> {
        self.check_stop()?;
        devices::check_idle(&self.gpus)
    }

    /// Notes how the work ended, and saves the manifest.
    pub fn close(&mut self, work: Result<()>) -> Result<()> {
        self.manifest.progress = match interrupt::check().and(work) {
            Ok(()) => Progress::Finished,
            Err(error) if error.is::<OutOfBudget>() => Progress::OutOfBudget,
            Err(error) => {
                Progress::Error { message: self.candidate.secrets().redact(&format!("{error:#}")) }
            }
        };
        self.folder.save_manifest(&self.manifest).context(CannotMeasure)
    }

    pub fn warn(&mut self, warning: &str) {
        if !self.manifest.warnings.iter().any(|known| known == warning) {
            self.manifest.warnings.push(warning.to_owned());
        }
    }

    pub fn is_attached(&self) -> bool {
        self.attached.is_some()
    }

    pub fn check_stop(&self) -> Result<()> {
        self.budget.check()
    }

    pub fn side(&self, purpose: Purpose) -> &Build {
        self.base.as_ref().filter(|_| purpose == Purpose::Base).unwrap_or(&self.candidate)
    }

    fn why(&self, purpose: Purpose, cells: &[Cell]) -> &str {
        match purpose {
            Purpose::Screen if cells.len() < self.manifest.cells.len() => "some cells",
            Purpose::Screen => "all cells",
            Purpose::Repeat => "suspect cells again",
            Purpose::Candidate | Purpose::Base => &self.side(purpose).name,
        }
    }

    fn start(&self, number: u32, purpose: Purpose, why: &str) -> Result<Server> {
        let side = self.side(purpose);
        if let Some(target) = &self.attached {
            console::tell(&format!("Pass {number}, {why}, on {}", target.url()));
            return Server::attach(target.clone(), &side.plan.suite.model);
        }
        let log = self.folder.log(&format!("server-{number:02}"));
        let meter = Meter::waiting(&format!("Server {number}, {why}: starting"));
        let server = Server::start(&side.launch(log, &self.gpus, self.budget));
        drop(meter);
        let server =
            if purpose == Purpose::Base { server.context(side.name.clone()) } else { server }?;
        let ready_in = figures::optional(server.startup_s(), "s");
        console::tell(&format!("Server {number}, {why}: ready in {ready_in}"));
        Ok(server)
    }
}
