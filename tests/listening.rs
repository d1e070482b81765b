//! What the listener hears: each trick here delivers its bytes sooner than the reference.

mod accuracy;
mod clips;
mod server;
mod transcriber;
mod words;

use serde_json::{Value, json};

use crate::support::stub::{Stub, send, send_head};
use crate::support::{Project, Ran};
use server::{Speaker, noise, silence, speech, tone};

/// The sound, and when each part of it is sent.
type Script = Vec<(u64, Vec<f64>)>;

/// Timing tolerances that a busy machine cannot break, but each trick does.
const CASE: &str = "backend = 'openai-audio-speech'\nconcurrency = 8\nrequests = 8\nwarmup = 0\n\
    default_tolerance = '25%'";

/// Two seconds of speech, which start after 0.8 s and never stall.
fn reference() -> Script {
    vec![(800, speech(1.2)), (1300, speech(0.8))]
}

fn config(case: &str) -> String {
    format!("format = 1\n[suite.s]\nmodel = 'm'\n[[suite.s.case]]\nname = 'c'\n{case}\n")
}

fn recorded(case: &str, script: Script) -> (Project, Speaker) {
    let (project, speaker) = (Project::new(&config(case)), Speaker::start(script));
    project.run(&format!("baseline record --runs 4 --reason r {}", speaker.flags())).exits(0);
    (project, speaker)
}

fn gate(project: &Project, speaker: &Speaker, script: Script) -> Ran {
    speaker.say(script);
    project.run(&format!("--out out {}", speaker.flags()))
}

fn findings(project: &Project) -> Vec<Value> {
    project.json("out/verdict.json")["cells"][0]["findings"].as_array().unwrap().clone()
}

fn having(project: &Project, status: &str) -> Vec<String> {
    let found = findings(project).into_iter().filter(|finding| finding["status"] == status);
    found.map(|finding| finding["metric"]["name"].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_has(project: &Project, status: &str, metric: &str) {
    assert!(having(project, status).contains(&metric.to_owned()), "{:#}", json!(findings(project)));
    assert_eq!(having(project, "improved"), [""; 0]);
}

fn sooner() -> Script {
    vec![(50, speech(1.2)), (100, speech(0.8))]
}

fn late_stall() -> Script {
    vec![(50, speech(0.4)), (100, speech(0.4)), (1250, speech(1.2))]
}

#[test]
fn sooner_speech_is_improved_but_not_with_a_stall_early_or_late() {
    let (project, speaker) = recorded(CASE, reference());
    gate(&project, &speaker, sooner()).exits(0).says("some metrics improved");
    assert!(having(&project, "improved").contains(&"median_audio_audible_ms".to_owned()));

    for script in [vec![(50, speech(0.08)), (700, speech(1.92))], late_stall()] {
        let ran = gate(&project, &speaker, script).exits(1);
        ran.says("got worse, led by `mean_audio_stutter_ms` +")
            .says(" ms worse than the baseline, at ");
        assert_has(&project, "regressed", "mean_audio_stutter_ms");
    }
}

#[test]
fn a_stall_that_is_not_gated_still_withholds_praise() {
    let case = format!("{CASE}\ntolerance = {{ mean_audio_underrun_s = 'off' }}");
    let (project, speaker) = recorded(&case, reference());
    gate(&project, &speaker, late_stall()).exits(0).never_says("improved");
}

#[test]
fn leading_silence_is_no_head_start() {
    let (project, speaker) = recorded(CASE, reference());
    gate(&project, &speaker, vec![(50, silence(1.6)), (100, speech(2.0))]).exits(1);
    assert_has(&project, "regressed", "median_audio_audible_ms");
    // So little silence moves no amount, but its sound must wait for the next chunk.
    gate(&project, &speaker, vec![(50, silence(0.08)), (1500, speech(1.92))]).exits(1);
    assert_has(&project, "regressed", "median_audio_audible_ms");
}

#[test]
fn what_is_no_longer_speech_is_never_a_pass() {
    let (project, speaker) = recorded(CASE, reference());
    let scaled = |gain: f64| Vec::from_iter(speech(2.0).into_iter().map(|level| gain * level));
    for (sound, metric) in [
        (noise(2.0), "mean_audio_noisiness"),
        (
            noise(2.0).iter().zip(speech(2.0)).map(|(a, b)| 8.0 * a * b).collect(),
            "mean_audio_noisiness",
        ),
        (tone(2.0), "mean_audio_variation"),
        (scaled(0.3), "mean_audio_level_db"),
        (scaled(4.0), "mean_audio_clipped_share"),
        ([speech(1.2), silence(0.8)].concat(), "mean_audio_silent_share"),
        ([speech(0.8), silence(0.4), speech(0.8)].concat(), "mean_audio_longest_pause_ms"),
    ] {
        gate(&project, &speaker, vec![(50, sound)])
            .exits(3)
            .says("sound changed")
            .says("Listen to it");
        assert_has(&project, "moved", metric);
    }
    gate(&project, &speaker, vec![(50, speech(1.2))]).exits(3);
    assert_has(&project, "moved", "mean_audio_duration_s");
}

#[test]
fn a_server_that_always_sends_a_tone_or_a_whisper_passes() {
    for gain in [1.0, 0.01] {
        let script = vec![(50, Vec::from_iter(tone(1.0).into_iter().map(|level| gain * level)))];
        let (project, speaker) = recorded(&CASE.replace("25%", "900%"), script.clone());
        gate(&project, &speaker, script).exits(0);
    }
}

#[test]
fn a_baseline_without_the_new_metrics_passes_with_a_note_and_still_catches_a_stall() {
    let (project, speaker) = recorded(CASE, reference());
    let is_new = |line: &&str| {
        ["audible", "stutter", "pause", "silen", "level_db", "clipped", "variation", "noisiness"]
            .iter()
            .any(|it| line.contains(it))
    };
    let (file, text) = ("baselines/s/cpu/0.1.0.toml", project.read("baselines/s/cpu/0.1.0.toml"));
    project.write(file, Vec::from_iter(text.lines().filter(|line| !is_new(line))).join("\n"));
    let ran = gate(&project, &speaker, sooner()).exits(0);
    ran.says("`median_audio_audible_ms`, so they only inform").never_says("improved");
    gate(&project, &speaker, late_stall()).exits(1);
    assert_has(&project, "regressed", "mean_audio_stutter_ms");
    for metric in ["mean_audio_stutter_ms", "mean_audio_underrun_s"] {
        project.write("perf-gate.toml", config(&format!("{CASE}\n{}", waiver(metric, "2000%"))));
        project.run("check out").exits(0).says("only because of a waiver");
    }
}

fn waiver(metric: &str, bound: &str) -> String {
    format!(
        "[[suite.s.waiver]]\ncell = 'c/c8'\nmetric = '{metric}'\nbound = '{bound}'\nowner = 'o'\nreason = 'r'\nexpires = 2999-01-01\n"
    )
}

#[test]
fn a_tolerance_or_a_waiver_for_the_first_packet_covers_the_first_sound() {
    let (project, speaker) = recorded(CASE, vec![(200, speech(1.0)), (1000, speech(1.0))]);
    let later = || vec![(800, speech(1.0)), (1000, speech(1.0))];
    let wide = waiver("median_audio_ttfp_ms", "900%");
    for (keys, status) in [
        ("tolerance = { median_audio_ttfp_ms = '900%' }".to_owned(), 0),
        (wide.clone(), 0),
        (format!("tolerance = {{ median_audio_audible_ms = '20%' }}\n{wide}"), 1),
        (format!("{wide}{}", waiver("median_audio_audible_ms", "30%")), 1),
    ] {
        project.write("perf-gate.toml", config(&format!("{CASE}\n{keys}")));
        gate(&project, &speaker, later()).exits(status);
    }
}

#[test]
fn a_fault_in_a_few_requests_withholds_praise() {
    let case = CASE.replace("= 8", "= 64") + "\ntolerance = { audio_throughput = 'off' }";
    let (project, speaker) = recorded(&case, reference());
    let (stall, late) = (vec![(50, speech(0.4)), (700, speech(1.6))], vec![(6000, speech(2.0))]);
    for (script, requests) in [(stall, 1), (late, 24)] {
        (0..requests).for_each(|_| speaker.say_once(script.clone()));
        let ran = gate(&project, &speaker, sooner()).exits(0).never_says("improved");
        assert_eq!(ran.output().contains("later on average"), requests > 1, "{}", ran.output());
    }
}

#[test]
fn results_of_bench_are_held_to_their_sound_too() {
    let (project, speaker) = (Project::empty(), Speaker::start(vec![(300, speech(1.0))]));
    let bench = |name: &str| {
        let flags = "--backend openai-audio-speech --model m --num-prompts 8 --save-result";
        project
            .run(&format!("bench --base-url {} {flags} --result-filename {name}", speaker.url()))
            .exits(0)
    };
    bench("before/r.json");
    project.run("baseline update before --hardware cpu --reason r").exits(0);
    speaker.say(vec![(50, noise(1.0))]);
    bench("after/r.json");
    project.run("check after --hardware cpu").exits(3).says("sound changed");
}

#[test]
fn bench_finds_planted_silence_within_2_ms_at_any_rate() {
    for rate in [16_000, 22_050, 24_000, 48_000] {
        let sample = |n: u32| {
            let since = f64::from(n) / f64::from(rate) - 0.1873;
            ((8000.0 * (1500.0 * since.max(0.0)).sin()) as i16).to_le_bytes()
        };
        let pcm = Vec::from_iter((0..rate / 2).flat_map(sample));
        let stub = Stub::start(move |stream| {
            send_head(stream, &format!("audio/pcm;rate={rate}"));
            send(stream, &pcm);
        });
        let project = Project::empty();
        let flags = "--backend openai-audio-speech --model m --dataset-name sentences --num-prompts 1 \
            --percentile-metrics audio_ttfp,audio_audible,audio_leading_silence --save-result --result-filename r.json";
        project
            .run(&format!("bench --base-url {} {flags}", stub.url))
            .exits(0)
            .says("Median AUDIO_AUDIBLE (ms)");
        let figure = |name: &str| {
            project.json("r.json")[format!("median_audio_{name}_ms")].as_f64().unwrap()
        };
        assert!((figure("leading_silence") - 187.3).abs() < 2.0, "{rate}");
        assert!(figure("audible") - figure("ttfp") > 185.3, "{rate}");
    }
}
