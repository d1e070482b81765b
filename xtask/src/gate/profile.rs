//! `--profile`: the worst cell once more, under the server's torch profiler.
//!
//! Nothing measured here is kept, so it can be neither judged nor made a baseline.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use hyper::{Method, StatusCode};
use serde_json::json;

use super::captures::files_in;
use super::cell::LiveServer;
use super::criteria::Criteria;
use super::output;
use super::session::Session;
use super::side::Build;
use crate::config::{Plan, Selection};
use crate::console::{self, Meter};
use crate::files;
use crate::http::{block_on, within};
use crate::load::SendOptions;
use crate::record::{Phase, Profile};
use crate::report::Report;
use crate::server::Server;
use crate::verdict::Verdict;

const FOLDER: &str = "profile";
/// Stopping writes the traces, which can run to gigabytes.
const ROUTE_LIMIT: Duration = Duration::from_secs(30 * 60);
/// A copy that has not grown for this long has been given up.
const GZIP_SILENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(50);

/// Does nothing unless a cell regressed. A failure is the profile's `problem`, never the run's.
pub fn add(session: &mut Session, criteria: &Criteria, report: &mut Report) {
    let Some(profile) = profile(session, report) else { return };
    session.manifest.profile = Some(profile.clone());
    report.profile = Some(profile);
    let saved = session.folder.save_manifest(&session.manifest);
    if let Err(error) =
        saved.and_then(|()| output::save(&session.folder, &session.manifest, criteria, report))
    {
        console::warn(&format!("the saved report does not name the profile: {error:#}"));
    }
}

fn profile(session: &Session, report: &Report) -> Option<Profile> {
    let cells = report.troubled_cells().into_iter().map(|cell| &cell.outcome);
    let mut regressed = cells.filter(|cell| cell.verdict == Verdict::Regressed);
    let cell = regressed.next().filter(|_| report.verdict != Verdict::Error)?.id.clone();
    let folder = session.folder.path().join(FOLDER);
    let outcome = run(session, &cell, &folder);

    let mut traces = files_in(&folder.join("traces"));
    traces.sort();
    let inside = |path: &PathBuf| Some(path.strip_prefix(session.folder.path()).ok()?.to_owned());
    let traces: Vec<String> =
        traces.iter().filter_map(inside).map(|path| path.display().to_string()).collect();
    let problem = match outcome {
        Err(error) => format!("{error:#}").lines().next().map(str::to_owned),
        Ok(()) => traces.is_empty().then(|| {
            "the server wrote no trace; in a container, mount the run folder at the same path"
                .to_owned()
        }),
    };
    let problem = problem.map(|problem| session.candidate.secrets().redact(&problem));
    Some(Profile { cell, traces, problem })
}

fn run(session: &Session, id: &str, folder: &Path) -> Result<()> {
    session.check_stop()?;
    let side = profiled_side(session, id, folder)?;
    let meter = Meter::waiting(&format!("Profiling {id}: starting"));
    let launch = side.launch(session.folder.log("server-profile"), &session.gpus, session.budget);
    let server = Server::start(&launch).context("see logs/server-profile.log")?;
    drop(meter);
    console::tell(&format!("Profiling {id}"));

    let (suite, check_stop) = (&side.plan.suite, &|| session.check_stop());
    let bench = LiveServer {
        server: &server,
        model: &suite.model,
        secrets: &side.secrets(),
        check_stop,
        is_gated: true,
    };
    let cell = suite.cells.iter().find(|cell| cell.id == id).context("it is not in the plan")?;
    let cell = &super::probes::to_profile(cell);
    let send = |phase| bench.send(cell, &bench.plan(cell, phase, 0)?, SendOptions::default());
    send(Phase::Warmup)?;
    post(&bench, "/start_profile")?;
    let requests = send(Phase::Measured)?.records;
    post(&bench, "/stop_profile")?;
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
        std::thread::sleep(10 * POLL);
        session.check_stop()?;
        if !files_in(traces).iter().any(is_under_way) {
            return Ok(());
        }
    }
}

/// The candidate, with a profiler in each stage that its config or the server has named.
fn profiled_side(session: &Session, id: &str, folder: &Path) -> Result<Build> {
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
    if let Some(stages) = &plan.stages {
        files::write(&folder.join("stage-config.yaml"), &stages.resolved)?;
    }
    Build::candidate(plan, folder)
}

pub(super) fn post(bench: &LiveServer, route: &str) -> Result<()> {
    let reply = block_on(async {
        let fetch = bench.server.target().fetch(Method::POST, route, None);
        let mut reply = std::pin::pin!(within(ROUTE_LIMIT, fetch));
        loop {
            (bench.check_stop)()?;
            if let Ok(reply) = tokio::time::timeout(POLL, &mut reply).await {
                return reply;
            }
        }
    });
    let status = reply.with_context(|| format!("{route} failed"))?.status;
    ensure!(status != StatusCode::NOT_FOUND, "the server has no {route}");
    ensure!(status.is_success(), "{route} answered {status}");
    Ok(())
}
