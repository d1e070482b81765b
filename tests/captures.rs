//! Responses captured from real servers, replayed byte for byte. Opt-in.

use serde_json::Value;

use crate::support::stub::{Stub, send};
use crate::support::{Project, samples, sim_suite};

/// The record of one request that got the capture as its answer.
fn replay(name: &str) -> Value {
    let bytes = std::fs::read(samples(&format!("upstream-samples/wire/{name}.http"))).unwrap();
    let stub = Stub::start(move |stream| send(stream, &bytes));
    let backend = match name {
        _ if name.contains("speech") => "'openai-audio-speech'\nsample_rate = 22050",
        _ if name.contains("completions") => "'openai'",
        _ => "'openai-chat'",
    };
    let project = Project::new(&sim_suite(
        "",
        &format!("backend = {backend}\nconcurrency = 1\nrequests = 1\nwarmup = 0"),
    ));
    project.run(&format!("--url {} --out out", stub.url));
    project.requests("out").remove(0)
}

#[test]
#[ignore = "needs the third-party samples that PERF_GATE_SAMPLES names"]
fn text_streams_decode_on_samples() {
    for server in ["vllm", "llama"] {
        let expected = [
            ("chat-stream", "The capital of France is Paris.", Some(8)),
            ("chat-stream-continuous-usage", "The capital of France", Some(4)),
            ("chat-stream-no-usage", "The capital of France", None),
            ("chat-stream-ignore-eos", "The capital of France is Paris.", Some(20)),
            (
                "chat-stream-multibyte",
                "You are a helpful AI named SmolLM, trained by Hugging Face",
                Some(16),
            ),
            ("completions-stream", " Paris. Paris is the largest city in", Some(8)),
        ];
        for (name, start, tokens) in expected {
            let request = replay(&format!("{server}-{name}"));
            let text = request["text"].as_str().unwrap();
            assert_eq!(request["outcome"], "completed", "{server}-{name}: {request}");
            assert!(text.starts_with(start), "{server}-{name}: {text}");
            assert_eq!(request["output_tokens"].as_u64(), tokens, "{server}-{name}");
        }
    }
}

#[test]
#[ignore = "needs the third-party samples that PERF_GATE_SAMPLES names"]
fn errors_fail_with_the_servers_words_on_samples() {
    let expected = [
        ("vllm-chat-stream-engine-killed", "error event: EngineCore encountered an issue"),
        ("vllm-error-too-long", "HTTP 400: This model's maximum context length"),
        ("vllm-error-unknown-model", "HTTP 404: The model"),
        ("vllm-error-bad-json", "HTTP 400: "),
        ("vllm-error-no-speech-route", "HTTP 404: Not Found"),
        ("llama-error-too-long", "HTTP 400: request (1501 tokens) exceeds"),
        ("llama-error-bad-json", "HTTP 500: "),
        ("llama-error-no-speech-route", "HTTP 404: File Not Found"),
    ];
    for (name, reason) in expected {
        let request = replay(name);
        assert!(request["reason"].as_str().unwrap().starts_with(reason), "{name}: {request}");
    }
}

#[test]
#[ignore = "needs the third-party samples that PERF_GATE_SAMPLES names"]
fn piper_speech_has_all_its_samples_on_samples() {
    let request = replay("piper-speech-stream");
    let chunks = request["audio_chunks"].as_array().unwrap();
    assert_eq!(request["outcome"], "completed");
    assert_eq!(chunks.iter().map(|chunk| chunk["samples"].as_u64().unwrap()).sum::<u64>(), 33_024);
}
