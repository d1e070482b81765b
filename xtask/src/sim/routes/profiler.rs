//! `POST /start_profile` and `/stop_profile`, which exist only when a stage has a profiler.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::optional;
use super::reply::{self, Answer, Refusal};
use crate::sim::engine::Engine;

/// For each stage being profiled, how many requests the server had received at the start.
#[derive(Default)]
pub struct Profiler(Mutex<HashMap<usize, u64>>);

pub fn exists(engine: &Engine) -> bool {
    engine.pipeline.stages.iter().any(|stage| stage.profiler_folder.is_some())
}

impl Profiler {
    pub async fn start(&self, engine: &Engine, body: &[u8]) -> Answer {
        let stages = chosen(engine, body)?;
        self.0.lock().await.extend(stages.into_iter().map(|(id, _)| (id, engine.received())));
        Ok(reply::json(200, &json!({"status": "SUCCESS"})))
    }

    pub async fn stop(&self, engine: &Engine, body: &[u8]) -> Answer {
        for (id, folder) in chosen(engine, body)? {
            let Some(before) = self.0.lock().await.remove(&id) else { continue };
            let requests = engine.received() - before;
            let trace =
                json!({"simulated": true, "stage_id": id, "requests": requests, "traceEvents": []});
            let path = folder.join(format!("simulated-stage-{id}-{before}.pt.trace.json"));
            std::fs::create_dir_all(folder)
                .and_then(|()| std::fs::write(&path, trace.to_string()))
                .map_err(|e| Refusal::internal(format!("cannot write {}: {e}", path.display())))?;
        }
        Ok(reply::json(200, &json!({"status": "SUCCESS"})))
    }
}

/// The stages that have a profiler, narrowed by the optional body `{"stages": [0, 1]}`.
fn chosen<'a>(engine: &'a Engine, body: &[u8]) -> Result<Vec<(usize, &'a Path)>, Refusal> {
    let body: Value = match body {
        [] => Value::Null,
        json => serde_json::from_slice(json).map_err(Refusal::bad)?,
    };
    let ids: Option<Vec<usize>> = optional(&body, "stages")?;
    let stages = engine.pipeline.stages.iter();
    let named = stages.filter(|stage| ids.as_ref().is_none_or(|ids| ids.contains(&stage.id)));
    Ok(named.filter_map(|stage| Some((stage.id, stage.profiler_folder.as_deref()?))).collect())
}
