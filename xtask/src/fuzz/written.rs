//! Files that people write: suites, stage configs, and upstream's matrices.

use std::path::Path;

use anyhow::{Error, Result};

use super::{contains, scratch};
use crate::config::stage::{self, StageConfig, Tuning};
use crate::config::{Config, FILE_NAME, Plan, Selection};
use crate::upstream::matrix;

const STAGES: &str = "stages.yaml";
const PARENT: (&str, &[u8]) = (
    "parent.yaml",
    b"connectors: {shm: {extra: {codec_chunk_frames: 25}}}\n\
      stages: [{stage_id: 0, devices: '0', env: {A: a}}, {stage_id: 1, max_num_seqs: 8}]",
);

pub fn check_suites(file: &[u8]) {
    let config = match Config::parse(Path::new(FILE_NAME), &String::from_utf8_lossy(file)) {
        Ok(config) => config,
        Err(error) => return assert_names(&error, FILE_NAME),
    };
    for cell in config.suites.values().flat_map(|suite| &suite.cells) {
        assert!(cell.workload.requests > 0 && cell.workload.width() > 0 && !cell.timeout.is_zero());
        // A run stores it, to be judged again.
        let written = serde_json::to_string(&cell.policy).expect("a policy can be written");
        assert_eq!(serde_json::from_str(&written).ok().as_ref(), Some(&cell.policy));
    }
    if stays_inside(file) {
        let folder = scratch(&[PARENT]);
        let plan = |suite| Plan::new(folder.path(), suite, &Selection::default()).ok();
        let plans = config.suites.values().filter_map(plan);
        plans.for_each(|plan| drop(plan.check_command()));
    }
}

/// The server is given the resolved text, which must read back as itself.
pub fn check_stages(file: &[u8]) {
    if contains(file, "base_config") && !stays_inside(file) {
        return;
    }
    let resolved = match load(file) {
        Ok(config) => config.resolved,
        Err(error) => return assert_names(&error, ".yaml"),
    };
    // It is longer than what was written, so it may pass a limit.
    if let Err(error) = stage::settings(&resolved) {
        return assert_names(&error, "limit");
    }
    if let Some(again) = load(resolved.as_bytes()).ok().filter(|_| !resolved.contains("${")) {
        assert_eq!(again.resolved, resolved);
    }
}

/// Nothing may be printed that the gate would refuse.
pub fn check_matrix(file: &[u8], are_limits: bool) {
    if !stays_inside(file) {
        return;
    }
    let checkout = scratch(&[("vllm_omni/deploy/a.yaml", PARENT.1), ("tests/matrix.json", file)]);
    match matrix::convert(&checkout.path().join("tests/matrix.json"), are_limits) {
        Ok(conversion) => {
            let read = Config::parse(Path::new(FILE_NAME), &conversion.config);
            read.unwrap_or_else(|error| panic!("{error:#}\n{}", conversion.config));
        }
        Err(error) => assert_names(&error, "matrix.json"),
    }
}

fn load(file: &[u8]) -> Result<StageConfig> {
    stage::load(&scratch(&[PARENT, (STAGES, file)]).path().join(STAGES), &Tuning::default())
}

/// These files name others, which are then opened, so no path may lead out of the scratch folder.
fn stays_inside(file: &[u8]) -> bool {
    let is_within_a_path = |at: usize| file[..at].last().is_some_and(u8::is_ascii_alphanumeric);
    let is_safe = |at: usize| is_within_a_path(at) || file[at..].starts_with(b"/v1/");
    memchr::memchr_iter(b'/', file).all(is_safe)
        && !["..", "~", "$", "\\u", "\\U", "\\x"].iter().any(|part| contains(file, part))
}

#[track_caller]
fn assert_names(error: &Error, word: &str) {
    assert!(format!("{error:#}").contains(word), "no `{word}` in: {error:#}");
}
