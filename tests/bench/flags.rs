//! Every flag of upstream's is taken, passed over or refused by name, before the server is asked.

use crate::support::{Project, Ran, Sim};

/// Status 4 shows that the flags were accepted.
fn unready() -> impl Fn(&str) -> Ran {
    let (project, sim) = (Project::empty(), Sim::start("--startup-delay 1h"));
    project.write("rows.jsonl", r#"{"prompt": "Hello"}"#);
    project.write("en/meta.lst", "a|||Hello\n");
    move |flags| project.run(&format!("bench --base-url {} {flags}", sim.url()))
}

const SEED_TTS: &str =
    "--backend openai-audio-speech --dataset-name seed-tts-text --seed-tts-root .";

#[test]
fn flags_that_change_nothing_are_accepted() {
    let bench = unready();
    for flags in [
        "serve --omni --tokenizer t --tokenizer_mode auto --trust_remote_code --skip-chat-template",
        "--probe-request-rate 0.0 --lora-assignment random --no-self-timed --num-prompt 5",
        "--sonnet_input_len 9 --omniinteract-subsets a b --videomme-use-subtitle --hf-split test",
        "--daily-omni-input-mode audio --seed-tts-file-ref-audio --chat-template-kwargs {}",
        r#"--random-range-ratio '{"input": 0.5, "output": 0.5}' --percentile-metrics tpop,icl"#,
        "--backend openai-image-edits-omni --dataset-name scenes",
    ] {
        bench(flags).exits(4).says("not ready").never_says("warning");
    }
    let ran = bench(&format!("{SEED_TTS} --seed-tts-turns-per-session 1 --seed_tts_wer_eval"));
    ran.exits(4).says("--seed-tts-wer-eval has no effect");
}

#[test]
fn a_flag_that_does_nothing_says_so() {
    let bench = unready();
    bench("--tokenizer t --seed-tts-file-ref-audio")
        .says("no effect here: --tokenizer, --seed-tts-file");
    for (with, idle) in [
        ("--dataset-name sentences", "--input-len 9"),
        ("--dataset-name sentences", "--disable-shuffle"),
        ("--input-len 9", "--random-input-len 8"),
        ("--output-len 9", "--random-output-len 8"),
        ("--backend openai-audio-speech", "--output-len 8"),
        ("--backend openai-chat", "--logprobs 1"),
        (r#"--extra-body '{"top_k": 1}'"#, "--top-k 2"),
        ("", "--hf-output-len 8"),
        ("", "--random-mm-base-items-per-request 2"),
        ("", "--seed-tts-locale zh"),
        ("", "--sample-rate 8000"),
        ("", "--burstiness 2"),
        ("", "--port 9"),
        ("", "--result-dir new"),
        ("", "--print-stage"),
        ("", "--hardware h"),
    ] {
        let flag = idle.split(' ').next().unwrap();
        let ran =
            bench(&format!("{with} {idle}")).exits(4).says(&format!("{flag} has no effect: "));
        assert_eq!(ran.output().matches("no effect").count(), 1, "{}", ran.output());
    }
}

#[test]
fn a_flag_that_would_change_the_measurement_is_refused_by_name() {
    let bench = unready();
    let ran = bench("--lora_modules a b --ramp-up-strategy linear --probe-request-rate 2");
    let ran = ran.exits(2).says("--lora-modules is not supported: every request names one model");
    ran.says("--ramp-up-strategy is not supported").says("--probe-request-rate is not supported");
    for (flags, message) in [
        ("--use-beam-search", "--use-beam-search is not supported"),
        (&format!("{SEED_TTS} --seed-tts-file-ref-audio"), "--seed-tts-file-ref-audio is not"),
        (
            "--dataset-name daily-omni --daily-omni-input-mode audio",
            "--daily-omni-input-mode is not",
        ),
        ("--dataset-name sharegpt --dataset-path x", "--dataset-name: `sharegpt` is not supported"),
        ("--backend openai-embeddings", "--backend: `openai-embeddings` is not supported"),
        ("--seed-tts-reference-as-input", "needs --backend openai-realtime-chat"),
        (
            r#"--random-range-ratio '{"input": 0, "output": 0.5}'"#,
            "--random-range-ratio: different",
        ),
        ("--config flags.yaml", "--config is not supported"),
    ] {
        bench(flags).exits(2).says(message);
    }
}

#[test]
fn a_mistake_names_its_flag_and_no_key_of_the_config() {
    let bench = unready();
    for (flags, message) in [
        ("--backend openai-caht", "did you mean `openai-chat`"),
        ("--num-prompts 0", "--num-prompts: give a number from 1 to"),
        ("--max-concurrency 0", "--max-concurrency: give"),
        ("--input-len 0", "--input-len: give"),
        ("--random-output-len 0", "--random-output-len: give"),
        ("--request-rate 0", "positive"),
        ("--request-rate 1 --burstiness 0", "error: --burstiness must be at least"),
        ("--random-range-ratio 1", "error: --random-range-ratio must be"),
        ("--dataset-name nothing", "--dataset-name: unknown value `nothing`"),
        ("--dataset-name custom", "add --dataset-path"),
        ("--dataset-name custom --dataset-path none", "set --dataset-path to"),
        ("--dataset-path rows.jsonl", "reads no file"),
        ("--goodput audio_ttfp:1", "--goodput: unknown limit"),
        ("--extra-body []", "JSON object"),
        (r#"--extra-body '{"stream": null}'"#, "--extra-body: the gate times a stream"),
        ("--metric-percentiles 101", "0 to 100"),
        ("--metadata a", "KEY=VALUE"),
        ("--header 'Authorization: hunter22'", "--header: write each as KEY=VALUE"),
        ("--header 'Authorization: hunter22='", "--header: number 1"),
    ] {
        bench(flags).exits(2).says(message).never_says(" | ").never_says("hunter22");
    }
}
