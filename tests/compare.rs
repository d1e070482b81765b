//! `compare` over run folders. One real run is copied with chosen figures, so no test times anything.

mod flags;
mod results;

use serde_json::{Value, json};

use crate::reports::{assert_plain_in_markdown, page_text};
use crate::support::{Project, sim_suite};

pub const TTFP: &str = "median_audio_ttfp_ms";
const AUDIBLE: &str = "median_audio_audible_ms";
const CASE: &str = "backend = 'openai-audio-speech'\nconcurrency = 1\nrequests = 2\nwarmup = 1";
const STAGES: &str = "stages:\n  - { stage_id: 0, max_num_seqs: 16 }\n  - { stage_id: 1 }\n";

/// With a real run in `out`.
pub fn project() -> Project {
    let project = Project::new(&sim_suite("--speed 10 --output-scale 0.1 --seed 1", CASE));
    project.run("--out out").exits(3);
    project
}

/// A copy of `out`, with a pass of each of these slownesses.
pub fn copy(project: &Project, to: &str, passes: &[f64], edit: impl FnOnce(&mut Value)) {
    let mut manifest = project.json("out/manifest.json");
    let pass = |(start, slow): (u32, &f64)| {
        let values = json!({
            TTFP: 100.0 * slow, AUDIBLE: 110.0 * slow, "median_audio_rtf": 0.2 * slow,
            "audio_throughput": 5.0 / slow, "mean_audio_stutter_ms": 0.0, "mean_audio_duration_s": 3.0,
        });
        json!({ "cell": "c/c1", "purpose": "screen", "start": start, "completed": 40, "values": values })
    };
    manifest["measurements"] = (1..).zip(passes).map(pass).collect();
    manifest["job"] = json!(to);
    edit(&mut manifest);
    project.write(&format!("{to}/manifest.json"), manifest.to_string());
    project.write(&format!("{to}/criteria.json"), project.read("out/criteria.json"));
}

pub fn set(metric: &str, value: f64) -> impl FnOnce(&mut Value) {
    move |manifest| manifest["measurements"][0]["values"][metric] = json!(value)
}

fn compare(project: &Project, arguments: &str) -> Value {
    let ran = project.run(&format!("compare --format json {arguments}")).exits(0);
    serde_json::from_str(&ran.stdout).unwrap()
}

/// One field of each entry.
fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

#[track_caller]
fn figures<'a>(comparison: &'a Value, metric: &str) -> &'a Value {
    let mut rows = comparison["cells"][0]["rows"].as_array().unwrap().iter();
    &rows.find(|row| row["metric"]["name"] == metric).unwrap()["figures"]
}

#[test]
fn five_runs_are_ranked_and_those_within_the_noise_are_tied() {
    let project = project();
    for (name, slowness) in [("a", 1.0), ("b", 3.0), ("c", 0.5), ("d", 1.05), ("e", 0.25)] {
        copy(&project, &format!("runs/{name}"), &[slowness], |_| {});
    }
    project.write("perf-gate.toml", "broken, and not needed");
    let all = "runs/a runs/b runs/c runs/d runs/e";
    let found = compare(&project, all);
    assert_eq!(each(&found["runs"], "rank"), json!([3, 5, 2, 3, 1]));
    assert_eq!(each(&found["runs"], "tied_with"), json!([["d"], [], [], ["a"], []]));
    let effects = each(figures(&found, "audio_throughput"), "effect");
    assert_eq!(effects, json!(["reference", "worse", "better", "same", "better"]));
    assert!((found["runs"][2]["gain"]["estimate"].as_f64().unwrap() - 1.0).abs() < 1e-9);

    let ran = project.run(&format!("compare {all}")).exits(0);
    ran.says("5 simulated runs").says("`e` ranks first, with a gain of +300% [").says("✓ 25.00 ms");
    project.run("compare runs/a runs/d").exits(0).says("cannot be told apart overall");
    project.run("compare runs/a runs/d runs/b").exits(0).says("No run wins outright");
}

#[test]
fn an_interval_is_the_gates_own_and_narrows_with_passes() {
    let project = project();
    copy(&project, "one", &[1.0], |_| {});
    copy(&project, "faster", &[0.85], |_| {});
    project.run("baseline update one").exits(0);
    project.run("check faster --out checked").exits(0);
    let verdict = project.json("checked/verdict.json");
    let found = compare(&project, "one faster");
    assert_eq!(figures(&found, TTFP)[1]["change"], verdict["cells"][0]["findings"][0]["change"]);
    assert_eq!(each(&found["runs"], "rank"), json!([1, 1]));

    let passes = [1.0, 1.01, 0.99, 1.005, 0.995];
    copy(&project, "five", &passes, |run| run["kind"] = json!("recording"));
    copy(&project, "five-faster", &passes.map(|it| it * 0.85), |run| {
        run["kind"] = json!("recording")
    });
    let found = compare(&project, "five five-faster");
    assert_eq!(each(figures(&found, TTFP), "passes"), json!([5, 5]));
    assert_eq!(each(&found["runs"], "rank"), json!([2, 1]));
}

#[test]
fn one_metric_can_decide_but_sooner_silence_and_a_trade_off_cannot() {
    let project = project();
    copy(&project, "plain", &[1.0], |_| {});
    copy(&project, "sooner", &[1.0], set(AUDIBLE, 55.0));
    copy(&project, "silence", &[1.0], set(TTFP, 10.0));
    copy(&project, "traded", &[2.0], set(AUDIBLE, 30.0));
    let ranks = |arguments| each(&compare(&project, arguments)["runs"], "rank");
    assert_eq!(ranks("plain sooner"), json!([2, 1]));
    assert_eq!(ranks("plain silence"), json!([1, 1]));
    assert_eq!(ranks("plain traded"), json!([1, 1]));
    assert_eq!(ranks("plain traded --metric audio_throughput"), json!([1, 2]));
}

#[test]
fn the_settings_that_differ_are_a_table_by_run() {
    let project = Project::new(&sim_suite("--speed 10 --output-scale 0.1 --seed 1", CASE));
    project.write("wide.yaml", STAGES);
    project.write("narrow.yaml", format!("async_chunk: false\n{}", STAGES.replace("16", "2")));
    for name in ["wide", "narrow"] {
        project.run(&format!("--stage-config {name}.yaml")).exits(3);
    }
    let folders = std::fs::read_dir(project.path("target/perf-gate/s")).unwrap();
    let mut folders = Vec::from_iter(folders.map(|it| it.unwrap().path().display().to_string()));
    folders.sort_by_key(|it| project.read(&format!("{it}/stage-config.yaml")).len());
    let found = compare(&project, &folders.join(" "));
    assert_eq!(each(&found["runs"], "label"), json!(["wide", "narrow"]));
    let settings = json!([
        { "source": "stage-config", "name": "async_chunk", "values": [null, "false"] },
        { "source": "stage-config", "name": "stages.0.max_num_seqs", "values": ["16", "2"] },
    ]);
    assert_eq!(found["settings"], settings);
    project.run(&format!("compare {}", folders.join(" "))).exits(0).says("unset");
}

#[test]
fn a_command_is_cut_to_what_differs_and_a_secret_stays_hidden() {
    let project = project();
    for seqs in [4, 8] {
        copy(&project, &format!("{seqs}/out"), &[1.0], |run| {
            run["setup"]["command"] = json!(format!("vllm serve m --max-num-seqs {seqs} --omni"));
            run["setup"]["stage_config"] =
                json!(format!("api_key: hunter2-hunter2-{seqs}\nn: {seqs}\n"));
        });
    }
    let found = compare(&project, "4/out 8/out");
    assert_eq!(each(&found["runs"], "label"), json!(["4", "8"]));
    let values = json!([["4", "8"], ["… --max-num-seqs 4", "… --max-num-seqs 8"]]);
    assert_eq!(each(&found["settings"], "values"), values);
}

#[test]
fn names_stay_text_in_markdown_and_on_the_page() {
    let project = project();
    let name = "a|b <script> @team `[l](x)";
    copy(&project, "plain", &[1.0], |run| run["setup"]["release"] = json!("1"));
    copy(&project, name, &[1.0], |run| {
        run["setup"]["release"] = json!("a|b <script>x</script> @team");
        run["warnings"] = json!(["<script>y</script> @team http://e.example"]);
    });
    let print = |format| project.run(&format!("compare plain '{name}' --format {format}")).exits(0);
    assert_plain_in_markdown(&print("markdown").says("**Simulated.**").stdout);
    let text = page_text(&print("html").stdout);
    assert!(text.contains("a|b <script>x</script> @team") && text.contains("Simulated."), "{text}");
}

#[test]
fn a_path_must_be_one_run_and_a_suite_picks_among_several() {
    let project = project();
    copy(&project, "both/s", &[1.0], |_| {});
    copy(&project, "both/t", &[2.0], |run| run["suite"] = json!("t"));
    copy(&project, "twice/1", &[1.0], |_| {});
    copy(&project, "twice/2", &[1.0], |_| {});
    project.write("cut.json", "{\"completed\": 4");
    let found = compare(&project, "both/s both --suite t");
    assert_eq!(each(figures(&found, TTFP), "value"), json!([100.0, 200.0]));
    project.run("compare both/s both/s").exits(0).says("It is the same run as `s #1`");
    for (arguments, error) in [
        ("out", "2 values required"),
        ("out gone", "gone does not exist"),
        ("out cut.json", "cut.json is not JSON"),
        ("out both", "both: these runs are of the suites `s`, `t`; choose one with --suite"),
        ("out twice", "twice: these are separate runs"),
        ("out both/s --suite ss", "unknown suite `ss`; did you mean `s`?"),
        ("out both/s --case c/c2", "did you mean `c/c1`?"),
        ("out both/s --metric median_ttft_ms", "none of these runs has a value"),
    ] {
        project.run(&format!("compare {arguments}")).exits(2).says(error);
    }
}

#[test]
fn shards_are_one_run_and_one_that_lacks_a_shard_is_not_ranked() {
    let two_cells = CASE.replace("concurrency = 1", "concurrency = [1, 2]");
    let project = Project::new(&sim_suite("--speed 10 --output-scale 0.1 --seed 1", &two_cells));
    for shard in [1, 2] {
        project.run(&format!("--shard {shard}/2 --out shards/{shard}")).exits(3);
    }
    let found = compare(&project, "shards shards shards/1");
    assert_eq!(each(&found["cells"], "id"), json!(["c/c1", "c/c2"]));
    assert_eq!(each(&found["runs"], "rank"), json!([1, 1, null]));
    assert_eq!(each(&found["runs"][2]["flags"], "kind"), json!(["incomplete", "missing"]));
}
