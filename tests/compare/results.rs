//! `compare` over upstream's result files.

use serde_json::{Value, json};

use super::{TTFP, compare, each, figures};
use crate::support::{Project, samples};

fn speech(slow: f64, concurrency: u32) -> Value {
    json!({
        "backend": "openai-audio-speech", "model_id": "org/voice", "num_prompts": 40,
        "max_concurrency": concurrency, "completed": 40, "burstiness": 1.0,
        "total_input_tokens": 4000, "total_audio_duration_s": 400.0,
        "audio_throughput": 20.0 / slow, TTFP: 100.0 * slow, "median_audio_rtf": 0.2 * slow,
    })
}

fn write(project: &Project, path: &str, mut result: Value, changes: Value) {
    result.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    project.write(path, result.to_string());
}

#[test]
fn tests_that_differ_only_in_name_are_one_cell_with_their_settings() {
    let project = Project::empty();
    let names = ["plain", "chunk"].map(|it| format!("result_test_voice_{it}_random_4_40.json"));
    for (name, slow, seqs) in [(&names[0], 1.0, 8), (&names[1], 0.5, 16)] {
        let server = json!({ "max_num_seqs": seqs, "api_key": format!("hunter2-hunter2-{seqs}") });
        write(&project, name, speech(slow, 4), json!({ "server_args": server }));
    }
    let found = compare(&project, &names.join(" "));
    assert_eq!(each(&found["runs"], "label"), json!(["plain", "chunk"]));
    assert_eq!(each(&found["runs"], "rank"), json!([2, 1]));
    let settings = each(&found["settings"], "values").to_string();
    assert!(
        settings.contains(r#"["8","16"],["test_voice_plain","test_voice_chunk"]"#),
        "{settings}"
    );
    assert!(!settings.contains("hunter2"), "{settings}");
}

#[test]
fn other_prompts_or_arrivals_are_another_workload() {
    let project = Project::empty();
    write(&project, "first.json", speech(1.0, 4), json!({}));
    write(&project, "short.json", speech(0.5, 4), json!({ "total_input_tokens": 400 }));
    write(&project, "even.json", speech(0.5, 4), json!({ "burstiness": 100.0 }));
    let ran = project.run("compare first.json short.json even.json").exits(0);
    ran.says("a prompt went from 100 to 10 tokens")
        .says("`burstiness` went")
        .says("Nothing is ranked");
}

#[test]
fn results_of_one_cell_are_passes_and_case_narrows_to_the_cells_shared() {
    let project = Project::empty();
    for (index, slow) in [1.0, 1.01, 0.99].into_iter().enumerate() {
        write(&project, &format!("all/{index}.json"), speech(slow, 4), json!({}));
    }
    write(&project, "all/alone.json", speech(1.0, 1), json!({}));
    write(&project, "some/0.json", speech(0.5, 4), json!({}));
    project.run("compare all some").exits(0).says("Nothing is ranked").says("with `--case`");
    let found = compare(&project, "all some --case voice/speech/c4-n40");
    assert_eq!(each(figures(&found, TTFP), "passes"), json!([3, 1]));
    assert_eq!(each(&found["runs"], "rank"), json!([2, 1]));
}

#[test]
#[ignore = "needs the third-party samples that PERF_GATE_SAMPLES names"]
fn quiet_nights_of_upstream_cannot_be_told_apart_on_samples() {
    let nights = std::fs::read_dir(samples("upstream-samples/results/nightly-tts-c4")).unwrap();
    let mut nights = Vec::from_iter(nights.map(|it| it.unwrap().path().display().to_string()));
    nights.sort();
    let found = compare(&Project::empty(), &nights[..5].join(" "));
    assert_eq!(each(&found["runs"], "rank"), json!([1, 1, 1, 1, 1]));
    assert_eq!(found["runs"][0]["label"], "20260401-190044");
}
