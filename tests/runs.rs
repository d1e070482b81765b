//! The rules for stored runs. They are the simulator's, with made-up values.

mod baselines;
mod broad_waivers;
mod inputs;
mod waivers;

use serde_json::{Value, json};

use crate::support::{Project, steady_suite};

const TTFP: &str = "median_audio_ttfp_ms";

/// Two cells, `c/c1` and `c/c2`, measured once in `out`, and a baseline of ten nights at 100 ms.
fn project() -> Project {
    let suite = steady_suite("--speed 20").replace("concurrency = 1", "concurrency = [1, 2]");
    let project = Project::new(&suite.replace("60%", "5%"));
    project.commit("start");
    project.run("--out out").exits(3);
    for night in 1..=10 {
        store(
            &project,
            &format!("out-old/{night}"),
            night,
            &[100.0 + f64::from(night % 3)],
            |_| {},
        );
    }
    project.run("baseline update out-old").exits(0).says("with 10 runs");
    project
}

/// A run of one day in March, with a start for each of `times`.
fn store(project: &Project, name: &str, day: u8, times: &[f64], change: impl Fn(&mut Value)) {
    let mut manifest = project.json("out/manifest.json");
    let started = json!(format!("2026-03-{day:02}T02:00:00Z"));
    (manifest["job"], manifest["started"], manifest["starts"][0]["started"]) =
        (json!(day.to_string()), started.clone(), started);
    let measured = manifest["measurements"].as_array().unwrap().clone();
    let again = |(start, time): (u32, &f64), mut taken: Value| {
        (taken["start"], taken["completed"], taken["values"][TTFP]) =
            (json!(start), json!(40), json!(time));
        taken["values"]["median_audio_audible_ms"] = json!(100);
        taken["purpose"] = json!(if start == 1 { "screen" } else { "repeat" });
        taken
    };
    manifest["measurements"] = (1..)
        .zip(times)
        .flat_map(|start| measured.iter().map(move |it| again(start, it.clone())))
        .collect();
    change(&mut manifest);
    project.write(&format!("{name}/manifest.json"), manifest.to_string());
    project.write(&format!("{name}/criteria.json"), project.read("out/criteria.json"));
}

/// Turns a run into one of its two shards.
fn shard(index: usize) -> impl Fn(&mut Value) {
    move |manifest| {
        manifest["shard"] = json!({ "index": index, "count": 2, "matrix": ["c/c1", "c/c2"] });
        let id = format!("c/c{index}");
        manifest["cells"].as_array_mut().unwrap().retain(|cell| cell["id"] == id);
        manifest["measurements"].as_array_mut().unwrap().retain(|taken| taken["cell"] == id);
    }
}
