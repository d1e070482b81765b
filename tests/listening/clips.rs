//! The clips on a run's page.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::words::{CASE, ON_SIM, scored};
use crate::support::{Project, sim_suite};

/// The length of each, in seconds.
fn clips(page: &str) -> Vec<f64> {
    let sources =
        page.split("data:audio/wav;base64,").skip(1).map(|rest| rest.split('"').next().unwrap());
    sources
        .map(|source| (BASE64_STANDARD.decode(source).unwrap().len() - 44) as f64 / 16e3)
        .collect()
}

#[test]
fn the_worst_clip_plays_with_its_stall_its_text_and_its_mistakes() {
    let case = format!(
        "{}\ndataset_path = 'rows.jsonl'\nshuffle = false",
        CASE.replace("concurrency = 4", "concurrency = 1")
    );
    let project =
        Project::new(&scored("--fault stall=1500ms/4 --fault swap-words=5", &case, ON_SIM));
    let texts = [
        "one two three",
        "<script>x</script> is two three four five six seven",
        "four five six",
        "a b c d",
    ];
    project.write(
        "rows.jsonl",
        texts.map(|text| serde_json::json!({"prompt": text}).to_string()).join("\n"),
    );
    project.run("--out out").exits(3);
    let page = project.read("out/report.html");
    for part in [
        "Request 1: </span>&lt;script&gt;x",
        "<del>",
        "<ins>",
        "Word error rate 0.250",
        "Request 3: ",
        "1 stall, shaded",
    ] {
        assert!(page.contains(part), "{part}");
    }
    // Eight words take 2.4 s. Four take 1.2, and 0.32 s of them had come when the stream stalled.
    let lengths = clips(&page);
    assert!(
        lengths.len() == 2 && (lengths[0] - 2.4).abs() < 0.5 && lengths[1] > 2.0,
        "{lengths:?}"
    );
    assert!(!page.contains("<script"));

    project.run("check out --out copy").exits(3);
    assert_eq!(clips(&project.read("copy/report.html")), lengths);
}

#[test]
fn a_page_of_many_long_clips_stays_under_5_mb() {
    let case = "backend = 'openai-audio-speech'\nlength = 'long'\nconcurrency = [1, 2, 3, 4, 5]\nrequests = 2\n\
        warmup = 0\nobjective = { median_audio_rtf = '> 5' }";
    let project = Project::new(&sim_suite("--speed 100", case));
    project.run("--out out").exits(1);
    let page = project.read("out/report.html");
    assert_eq!(clips(&page), [30.0; 4]);
    assert!(page.len() < 5_000_000 && page.contains("This is 0 to 30 s of 40."), "{}", page.len());
}
