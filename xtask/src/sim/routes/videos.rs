//! `/v1/videos`: jobs that are created, polled, fetched and deleted.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::images::{self, LONGEST_SIDE};
use super::reply::{self, Answer, Refusal};
use super::{count, flag, now, submit};
use crate::sim::accounts::PEAK_MEMORY_MB;
use crate::sim::engine::{Call, Engine, Event, Job};
use crate::sim::faults::FAILURE;
use crate::sim::timing::Work;

/// An MP4 file's opening box and a note, with no pictures.
const CONTENT: &[u8] = b"\0\0\0\x14ftypisom\0\0\x02\0isom\0\0\0\x11freesimulated";
const NO_AUDIO: u32 = 0;

#[derive(Default)]
pub struct Library(Mutex<HashMap<String, Video>>);

struct Video {
    job: Job,
    frames: usize,
    fps: usize,
    /// Kept only if the request asked for the stage's snapshot.
    reported: Option<Work>,
    status: Value,
}

impl Library {
    pub async fn create(&self, engine: &Arc<Engine>, call: &Call) -> Answer {
        let body = &call.body;
        let mut canvas = images::canvas(body)?;
        for (key, side) in [("width", &mut canvas.width), ("height", &mut canvas.height)] {
            *side = count(body, key, LONGEST_SIDE as usize)?.map_or(*side, |given| given as u32);
        }
        let fps = count(body, "fps", 240)?.unwrap_or(16);
        let seconds = count(body, "seconds", 600)?.unwrap_or(1);
        let frames = count(body, "num_frames", 10_000)?.unwrap_or(seconds * fps);
        canvas.video_frames = Some(frames);

        let work = images::work(body, canvas)?;
        let reports_stages = flag(body, "return_stage_metrics")?;
        let job = submit(engine, call, &work)?;
        let reported = reports_stages.then_some(work);
        let id = format!("video_sim_{}", job.number);
        let status = json!({
            "id": id, "object": "video", "model": engine.model(), "created_at": now(),
            "status": "queued", "progress": 0, "error": null,
        });
        let reply = reply::json(200, &status);
        self.0.lock().await.insert(id, Video { job, frames, fps, reported, status });
        Ok(reply)
    }

    pub async fn status(&self, id: &str) -> Answer {
        let job = self.poll(id).await?;
        Ok(reply::json(if job["status"] == "failed" { 500 } else { 200 }, &job))
    }

    pub async fn content(&self, id: &str) -> Answer {
        if self.poll(id).await?["status"] != "completed" {
            return Err(Refusal::not_found("video_id", format!("{id} is not completed")));
        }
        Ok(reply::whole("video/mp4", CONTENT))
    }

    pub async fn delete(&self, id: &str) -> Answer {
        self.0.lock().await.remove(id).ok_or_else(|| unknown(id))?;
        Ok(reply::json(200, &json!({"id": id, "object": "video.deleted", "deleted": true})))
    }

    async fn poll(&self, id: &str) -> Result<Value, Refusal> {
        let mut videos = self.0.lock().await;
        let Video { job, frames, fps, reported, status } =
            videos.get_mut(id).ok_or_else(|| unknown(id))?;
        while let Ok(event) = job.events.try_recv() {
            match event {
                Event::Admitted => status["status"] = json!("in_progress"),
                Event::StageDone(stage) => {
                    status["inference_time_s"] = json!(stage.generation_ms() / 1e3);
                    status["stage_durations"] = images::durations(&stage);
                    status["peak_memory_mb"] = json!(PEAK_MEMORY_MB);
                    status["duration_s"] = json!(*frames as f64 / *fps as f64);
                    status["num_frames"] = json!(frames);
                    status["fps"] = json!(fps);
                    if let Some(work) = reported {
                        stage.report(&mut status["metrics"], work, NO_AUDIO);
                    }
                }
                Event::Done => {
                    status["status"] = json!("completed");
                    status["progress"] = json!(100);
                }
                Event::Failed(_) | Event::Cut => {
                    status["status"] = json!("failed");
                    status["error"] = json!({"code": 500, "message": FAILURE});
                }
                Event::Token { .. } | Event::Audio { .. } => {}
            }
        }
        Ok(status.clone())
    }
}

fn unknown(id: &str) -> Refusal {
    Refusal::not_found("video_id", format!("there is no video {id}"))
}
