//! A run in progress: its builds, its server starts and their order. It saves as it goes, and knows
//! nothing of flags or of how a report looks.

mod base;
mod build;
mod excerpts;
mod forecast;
mod manifest;
mod options;
mod outlook;
mod pair;
mod profile;
pub mod resume;
mod scoring;
mod second_devices;
mod server_start;
mod shard;
mod steps;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use anyhow::{Context, Result};

use crate::baseline::Baseline;
use crate::config::{Cell, Plan};
use crate::devices::{self, DeviceLock, Gpu};
use crate::http::Target;
use crate::interrupt::{self, Budget, CannotMeasure, OutOfBudget};
use crate::measure::{Experience, probes};
use crate::project::{Project, hardware};
use crate::record::{Manifest, Progress, RunFolder, RunKind, SIM, Saved, Setup};
use crate::server::Server;
use crate::{console, git, secrets};

use excerpts::Excerpts;
use outlook::Outlook;
use scoring::Unscored;
use second_devices::SecondDevices;

pub use base::Against;
pub use build::Build;
pub use forecast::forecast;
pub use manifest::origin;
pub use options::RunOptions;
pub use shard::{ShardChoice, costs, deal};

pub struct Session {
    pub folder: RunFolder,
    pub manifest: Manifest,
    pub candidate: Rc<Build>,
    attached: Option<Target>,
    gpus: Vec<Gpu>,
    lock: DeviceLock,
    second_devices: Option<Rc<SecondDevices>>,
    /// From 0 or 1, as drawn: it decides which build of a pair starts first.
    pairs_begun: usize,
    budget: Budget,
    /// By the name of the build.
    experience: BTreeMap<String, Experience>,
    unscored: Vec<Unscored>,
    /// By cell.
    excerpts: BTreeMap<String, Excerpts>,
    warned: BTreeSet<String>,
    saved: Saved,
    /// With `--resume`, until it is taken over.
    earlier: Option<Manifest>,
    outlook: Outlook,
}

impl Session {
    pub fn open(
        project: &Project,
        options: &RunOptions,
        mut plan: Plan,
        kind: RunKind,
    ) -> Result<Self> {
        interrupt::listen()?;
        plan.warnings.iter().for_each(|warning| console::warn(warning));
        let out = options.out.clone().unwrap_or_else(|| project.default_out(&plan.suite.name));
        let warnings = match options.url {
            Some(_) => probes::fit_to_running_server(&mut plan, &options.selection.cases)?,
            None => Vec::new(),
        };
        let with_key = |target: Target| {
            build::api_key(&plan).into_iter().try_fold(target, |t, key| t.with_api_key(&key))
        };
        let attached =
            options.url.as_deref().map(|url| with_key(Target::parse(url)?)).transpose()?;
        let mut manifest =
            Manifest { warnings, ..manifest::first_manifest(project, options, &plan, kind)? };
        let folder = RunFolder::claim(&out).context(CannotMeasure)?;
        let earlier = if options.resume { resume::earlier_attempt(&out)? } else { None };
        if earlier.is_none() {
            folder.begin_run().context(CannotMeasure)?;
        }
        folder.make_room_for_logs().context(CannotMeasure)?;
        let candidate = Rc::new(Build::candidate(plan, folder.path())?);
        manifest.setup = match &attached {
            Some(target) => {
                let Setup { transcriber, answers, .. } = candidate.setup();
                Setup { command: Some(target.url()), transcriber, answers, ..Setup::default() }
            }
            None => candidate.setup(),
        };
        let (gpus, lock, experience, unscored, excerpts, warned, saved) = Default::default();
        let budget = Budget::from_now(options.budget);
        let mut session = Self {
            folder,
            manifest,
            candidate,
            attached,
            gpus,
            lock,
            second_devices: None,
            pairs_begun: rand::random::<bool>().into(),
            budget,
            experience,
            unscored,
            excerpts,
            warned,
            saved,
            earlier,
            outlook: Outlook::default(),
        };
        if !session.is_resuming() {
            session.save().context(CannotMeasure)?;
        }
        git::remove_abandoned(project.root());
        Ok(session)
    }

    /// Learns what the run is on, and takes the lock on its GPUs.
    pub fn detect_setup(&mut self, project: &Project) -> Result<()> {
        let (plan, manifest) = (&self.candidate.plan, &mut self.manifest);
        if let Some(target) = &self.attached {
            let server = Server::attach(target.clone(), &plan.suite.model)?;
            manifest.simulated |= server.is_simulated();
            manifest.setup.server_version = server.version();
        }
        if manifest.simulated {
            manifest.hardware = SIM.to_owned();
        } else if self.attached.is_none() || project.hardware.is_none() {
            let devices = plan.devices().filter(|_| self.attached.is_none());
            let (found, warning) = hardware::identify(project, Some(plan), devices.as_deref())?;
            (manifest.hardware, manifest.setup.driver, manifest.setup.cuda) =
                (found.key, found.driver, found.cuda);
            manifest.warnings.extend(warning);
            self.gpus = found.gpus;
        }
        match &self.attached {
            Some(target) if !target.is_loopback() && project.hardware.is_none() => {
                self.warn("The hardware key is this machine's, not the server's; name that with `--hardware`.");
            }
            Some(_) => {}
            None => {
                self.lock = DeviceLock::on(&self.gpus)?;
                if !self.is_resuming() {
                    self.candidate.save_stage_config(&self.folder)?;
                }
                self.manifest.setup.torch = self.candidate.torch(&self.folder);
            }
        }
        self.check_transcriber()
    }

    /// Keeps the cells of one shard. Every job works out the same split, from the baseline's times.
    pub fn keep_shard(&mut self, shard: ShardChoice, baseline: Option<&Baseline>) {
        let expected_s = |cell: &Cell| baseline?.seconds_for(cell);
        let mine = shard.take(&self.candidate.plan.suite.cells, expected_s);
        self.manifest.cells.retain(|cell| mine.contains(&cell.id));
    }

    /// Fails when no build at all could be measured now.
    pub fn check_machine(&self) -> Result<()> {
        self.budget.check()?;
        devices::check_idle(&self.gpus)
    }

    /// Notes how the work ended, and saves the manifest.
    pub fn close(&mut self, work: Result<()>) -> Result<()> {
        self.manifest.progress = match interrupt::check().and(work) {
            Ok(()) => Progress::Finished,
            Err(error) if error.is::<OutOfBudget>() => Progress::OutOfBudget,
            Err(error) => Progress::Error { message: format!("{error:#}") },
        };
        self.save().context(CannotMeasure)?;
        if !self.manifest.measurements.is_empty() {
            self.folder.drop_earlier();
        }
        Ok(())
    }

    pub fn warn(&mut self, warning: &str) {
        if self.warned.insert(warning.to_owned()) {
            self.manifest.warnings.push(secrets::redact(warning));
        }
    }

    pub fn save(&mut self) -> Result<()> {
        self.manifest.hide_secrets();
        self.folder.save_manifest(&self.manifest)?;
        self.saved = Saved::all_of(&self.manifest);
        Ok(())
    }
}
