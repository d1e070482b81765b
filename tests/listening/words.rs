//! `score = "wer"`, with the simulator as the voice and as the transcriber.

use super::{assert_has, having};
use crate::support::{Project, sim_suite};

pub const CASE: &str = "backend = 'openai-audio-speech'\nconcurrency = 4\nrequests = 4\nwarmup = 0\n\
    default_tolerance = 'off'\nscore = 'wer'";
pub const ON_SIM: &str =
    "command = ['{perf_gate}', 'sim', '--model', '{model}', '--port', '{port}']";

pub fn scored(sim_flags: &str, case: &str, place: &str) -> String {
    let suite = sim_suite(&format!("--speed 20 {sim_flags}"), case);
    format!("{suite}[suite.s.transcriber]\nmodel = 'ear'\n{place}\n")
}

fn recorded(case: &str) -> Project {
    let project = Project::new(&scored("", case, ON_SIM));
    project.run("baseline record --runs 2 --reason r").exits(0);
    project
}

#[test]
fn swapped_words_and_a_dropped_last_sentence_block_however_fast_they_come() {
    let case = format!("{CASE}\nlength = 'medium'\ntolerance = {{ median_audio_rtf = '300%' }}");
    let project = recorded(&case);
    project.run("--out out").exits(0);
    assert_eq!(project.value("out", "wer"), 0.0);
    // Of 44 words, three pairs are swapped, or eleven are lost.
    for (fault, rate) in [("swap-words=12", 6.0 / 44.0), ("drop-sentence", 0.25)] {
        project.write(
            "perf-gate.toml",
            scored(&format!("--slowdown 0.2 --fault {fault}"), &case, ON_SIM),
        );
        project
            .run("--out out")
            .exits(1)
            .says("got worse, led by `wer` +0.")
            .says("Fix what got worse");
        assert_has(&project, "regressed", "wer");
        assert!((project.value("out", "wer") - rate).abs() < 1e-9);
        assert_eq!(project.measurements("out").len(), 2);
    }
}

#[test]
fn audio_of_any_rate_and_either_script_is_heard_word_for_word() {
    let case = format!("{CASE}\ndataset_path = 'rows.jsonl'\nshuffle = false");
    for rate in [16_000, 22_050, 48_000] {
        let project = Project::new(&scored(
            &format!("--sample-rate {rate}"),
            &format!("{case}\nsample_rate = {rate}"),
            ON_SIM,
        ));
        let rows = [
            r#"{"prompt": "今天天气很好。", "subtask": "zh"}"#,
            r#"{"prompt": "It's a fine day!"}"#,
        ];
        project.write("rows.jsonl", rows.join("\n"));
        project.run("--out out").exits(3);
        assert_eq!((project.value("out", "wer"), project.value("out", "wer[zh]")), (0.0, 0.0));
        assert_eq!(project.requests("out")[0]["score"]["got"], "今天天气很好。");
    }
}

#[test]
fn a_spoken_reply_is_held_to_its_own_text() {
    let case = CASE.replace("audio-speech", "chat-omni")
        + "\ndataset_path = 'rows.jsonl'\noutput_tokens = 12";
    let project = Project::new(&scored("", &case, ON_SIM));
    project.write("rows.jsonl", r#"{"prompt": "Tell a story."}"#);
    project.run("--out out").exits(3);
    let request = &project.requests("out")[0];
    assert_eq!(
        (&request["score"]["expected"], project.value("out", "wer")),
        (&request["text"], 0.0)
    );
}

#[test]
fn a_score_added_later_only_informs_but_its_objective_holds() {
    let project = recorded(&CASE.replace("score = 'wer'", ""));
    project.write("perf-gate.toml", scored("--fault swap-words=5", CASE, ON_SIM));
    project.run("--out out").exits(0).says("`wer`, so they only inform");
    project.edit(
        "perf-gate.toml",
        "score = 'wer'",
        "score = 'wer'\nobjective = { wer = '<= 0.05' }",
    );
    project.run("--out out").exits(1).says("objective `wer <= 0.05` broken: 0.364");
}

#[test]
fn a_run_that_was_not_scored_does_not_pass_where_a_score_is_gated() {
    let project = recorded(CASE);
    project.edit("perf-gate.toml", "score = 'wer'", "#score");
    project.run("--out out").exits(0);
    project.edit("perf-gate.toml", "#score", "score = 'wer'");
    project.run("check out").exits(1).says("wer is missing");
}

#[test]
fn another_transcriber_is_not_held_to_the_baseline_whatever_was_added_since() {
    let project = recorded(CASE);
    project.edit("perf-gate.toml", "score = 'wer'", "#score");
    project.run("baseline record --extend --runs 1").exits(0);
    project.write("perf-gate.toml", scored("", CASE, ON_SIM).replace("'ear'", "'other'"));
    project.run("").exits(3).says("no-baseline").says("which has another transcriber");
}

#[test]
fn a_change_cannot_drop_its_score_or_its_transcriber() {
    let project = recorded(CASE);
    project.commit("base");
    project.write(
        "perf-gate.toml",
        sim_suite("--speed 20 --fault swap-words=3", &CASE.replace("score = 'wer'", "")),
    );
    project
        .run("--out out --baseline-ref HEAD")
        .exits(1)
        .says("the transcriber; the `score` of `c`");
    assert_eq!(having(&project, "regressed"), ["wer", "capped_wer"]);
}

#[test]
fn against_a_base_the_words_are_judged_and_both_builds_can_be_heard() {
    for comparison in ["restart", "interleave"] {
        let keys =
            format!("simulated = true\ncomparison = '{comparison}'\nidentify_command = ['pwd']");
        let suite = |flags| scored(flags, CASE, ON_SIM).replace("simulated = true", &keys);
        let project = Project::new(&suite(""));
        project.commit("base");
        project.write("perf-gate.toml", suite("--seed 1"));
        project.commit("harmless");
        project.run("--against HEAD~ --out out").exits(0);
        project.write("perf-gate.toml", suite("--fault swap-words=5"));
        project.commit("garbling");
        project
            .run("--against HEAD~ --out out")
            .exits(1)
            .says("wer is worse than the base build, at 0.364 against 0.000");
        let page = project.read("out/report.html");
        assert_eq!(
            (page.matches("<audio ").count(), page.matches("<h4>Base build").count()),
            (4, 2)
        );
    }
}

#[test]
fn the_shipped_scored_suite_runs_on_the_simulator() {
    let project = Project::empty();
    project.run("init").exits(0);
    project.edit(
        "perf-gate.toml",
        "[suite.qwen3-tts-scored]",
        "[suite.qwen3-tts-scored]\nsimulated = true\nextra_args = ['--speed', '50']",
    );
    project.run("--suite qwen3-tts-scored --case words/short/c4 --out out").exits(3);
    assert_eq!(
        (project.value("out", "wer"), project.measurements("out")[0]["completed"].as_u64()),
        (0.0, Some(60))
    );
}

#[test]
fn a_score_that_cannot_mean_anything_is_refused_where_it_stands() {
    let chat = CASE.replace("audio-speech", "chat-omni");
    for (config, message) in [
        (
            scored("", &format!("{CASE}\ninput_tokens = 9"), ON_SIM),
            "means nothing on random prompts",
        ),
        (scored("", &chat.replace("wer", "accuracy"), ON_SIM), "means nothing on random prompts"),
        (scored("", &format!("{CASE}\nkind = 'cold'"), ON_SIM), "does not apply to a probe"),
        (
            scored(
                "",
                &format!("{}\nlength = 'short'", CASE.replace("audio-speech", "chat")),
                ON_SIM,
            ),
            "needs speech",
        ),
        (scored("", &CASE.replace("wer", "accuracy"), ON_SIM), "needs a reply in text"),
        (sim_suite("", CASE), "needs the suite to have a `transcriber`"),
        (
            sim_suite("", &CASE.replace("score = 'wer'", "objective.wer = '< 1'")),
            "needs the case to have `score = \"wer\"`",
        ),
        (scored("", CASE, ""), "needs a `command` that starts it, or the `url`"),
        (scored("", CASE, "command = ['whisper']"), "must use {port}"),
        (scored("", CASE, &format!("{ON_SIM}\nurl = 'http://127.0.0.1:1'")), "keep one"),
        (scored("", CASE, "url = '127.0.0.1:1'"), "the transcriber's `url`"),
    ] {
        Project::new(&config).run("plan").exits(2).says("perf-gate.toml").says(message);
    }
}
