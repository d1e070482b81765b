//! `--profile`: the worst cell once more, under the server's torch profiler.
//!
//! Nothing measured here is kept, so it can be neither judged nor made a baseline.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::Session;
use super::build::Build;
use crate::config::{Plan, Selection};
use crate::console::{self, Meter};
use crate::files;
use crate::interrupt::POLL;
use crate::measure::{LiveServer, Measured, probes};
use crate::record::{Profile, RunFolder};
use crate::server::Server;

const FOLDER: &str = "profile";
/// A copy that has not grown for this long has been given up.
const GZIP_SILENCE: Duration = Duration::from_secs(30);

impl Session {
    /// A failure is the profile's `problem`, never the run's.
    pub fn profile(&mut self, cell: &str) -> Result<()> {
        let folder = self.folder.path().join(FOLDER);
        let outcome = run(self, cell, &folder);
        let inside =
            |path: PathBuf| Some(path.strip_prefix(self.folder.path()).ok()?.display().to_string());
        let traces: Vec<String> =
            files::files_in(&folder.join("traces")).filter_map(inside).collect();
        let problem = match outcome {
            Err(error) => format!("{error:#}").lines().next().map(str::to_owned),
            Ok(()) => traces.is_empty().then(|| {
                "the server wrote no trace; in a container, mount the run folder at the same path".to_owned()
            }),
        };
        self.manifest.profile = Some(Profile { cell: cell.to_owned(), traces, problem });
        self.save()
    }
}

fn run(session: &mut Session, id: &str, folder: &Path) -> Result<()> {
    session.budget.check()?;
    let build = profiled_build(session, id, folder)?;
    let meter = Meter::waiting(&format!("Profiling {id}: starting"));
    let launch = build.launch(session.folder.log("server-profile"), &session.gpus, session.budget);
    let server = Server::start(&launch).context("see logs/server-profile.log")?;
    drop(meter);
    console::tell(&format!("Profiling {id}"));

    let (suite, budget) = (&build.plan.suite, session.budget);
    let live = LiveServer {
        server: &server,
        model: &suite.model,
        check_stop: &|| budget.check(),
        is_gated: true,
        recorder: None,
    };
    let cell = suite.cells.iter().find(|cell| cell.id == id).context("it is not in the plan")?;
    let experience = session.experience.entry(session.candidate.name.clone()).or_default();
    let Measured { requests, profiler_error, .. } =
        experience.measure(&live, &probes::to_profile(cell), true)?.unwrap_or_default();
    profiler_error.map_or(Ok(()), Err)?;
    wait_for_gzip(session, &folder.join("traces"))?;
    server.stop().iter().for_each(|warning| console::warn(warning));
    match requests.iter().find_map(|request| request.failure()) {
        Some(reason) => bail!("a profiled request failed: {reason}"),
        None => Ok(()),
    }
}

/// vLLM-Omni starts `gzip` on each trace and does not wait for it, so stopping would kill it.
fn wait_for_gzip(session: &Session, traces: &Path) -> Result<()> {
    let is_fresh = |path: &PathBuf| {
        let age = path.metadata().and_then(|file| file.modified()).map(|at| at.elapsed());
        age.is_ok_and(|age| age.unwrap_or_default() < GZIP_SILENCE)
    };
    // It removes a trace once the copy is whole.
    let is_under_way = |path: &PathBuf| {
        path.extension().is_some_and(|end| end == "gz")
            && path.with_extension("").exists()
            && is_fresh(path)
    };
    loop {
        std::thread::sleep(25 * POLL);
        session.budget.check()?;
        if !files::files_in(traces).any(|path| is_under_way(&path)) {
            return Ok(());
        }
    }
}

/// The candidate, with a profiler in each stage that its config or the server has named.
fn profiled_build(session: &Session, id: &str, folder: &Path) -> Result<Build> {
    let plan = &session.candidate.plan;
    let configured = plan.stages.iter().flat_map(|config| &config.stages).map(|stage| stage.id);
    let mut ids: BTreeSet<u32> = configured.collect();
    if plan.suite.server.stage_config.is_none() {
        let seen = session.manifest.measurements_of(id).flat_map(|taken| &taken.stages);
        ids.extend(seen.map(|stage| stage.id).chain([0]));
    }
    let mut suite = plan.suite.clone();
    for stage in ids {
        let traces = folder.join("traces").join(format!("stage-{stage}"));
        fs::create_dir_all(&traces).with_context(|| format!("cannot make {}", traces.display()))?;
        let settings = suite.server.tuning.overrides.entry(stage.to_string()).or_insert(json!({}));
        settings["profiler_config"] =
            json!({ "profiler": "torch", "torch_profiler_dir": traces.to_string_lossy() });
    }
    let plan = Plan::new(&plan.root, &suite, &Selection::default())?;
    plan.check_command().context("the profiler is set through stage overrides")?;
    let build = Build::candidate(plan, folder)?;
    build.save_stage_config(&RunFolder::at(folder))?;
    Ok(build)
}
