//! The simulator, as seen through a bare socket. Times are checked from below only.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::{Project, Sim, wait_until};

const SPEECH: &str = "/v1/audio/speech";
const CHAT: &str = "/v1/chat/completions";
const TEN_WORDS: &str = "one two three four five six seven eight nine ten";
const FRAME_BYTES: usize = 3840;
/// Three seconds, rounded to frames of 80 ms.
const TEN_WORDS_BYTES: usize = 38 * FRAME_BYTES;

#[test]
fn speech_comes_raw_as_events_or_as_a_file() {
    let sim = Sim::start("--speed 20");
    let raw = speak(&sim);
    assert!(raw.complete && raw.head.contains("content-type: audio/pcm"));
    assert_eq!(raw.sizes(), [4, 25, 9].map(|frames| frames * FRAME_BYTES));
    assert!(raw.body().chunks(2).any(|sample| i16::from_le_bytes([sample[0], sample[1]]) > 7000));

    let wav = post(&sim, SPEECH, json!({"input": TEN_WORDS, "stream_format": "audio"})).body();
    let header = b"RIFF\xff\xff\xff\xffWAVEfmt \x10\0\0\0\x01\0\x01\0\xc0\x5d\0\0\x80\xbb\0\0\x02\0\x10\0data\xff\xff\xff\xff";
    assert!(wav[..44] == header[..] && wav[44..] == raw.body());

    let file = post(&sim, SPEECH, json!({"input": TEN_WORDS}));
    assert_eq!(file.body()[40..44], (TEN_WORDS_BYTES as u32).to_le_bytes());
    assert!(file.head.contains("x-vllm-omni-output-tokens: 38"));

    let events = post(&sim, SPEECH, json!({"input": TEN_WORDS, "stream": true}));
    assert!(events.text().starts_with("event: speech.audio.delta\ndata: {"));
    assert!(!events.text().contains("[DONE]"));
    let events = events.events();
    let parts: Vec<_> = events[..4].iter().map(|event| decode(&event["audio"])).collect();
    assert!(parts[0] == header && parts.concat() == wav);
    assert_eq!(events[4]["type"], "speech.audio.done");
    assert_eq!(events[4]["usage"]["total_tokens"], 48);
}

#[test]
fn chat_interleaves_audio_and_its_snapshots_agree_with_the_stream() {
    let sim = Sim::start("--speed 5 --noise 0");
    let reply =
        chat(&sim, json!({"max_tokens": 20, "ignore_eos": true, "return_stage_metrics": true}));
    assert!(reply.text().ends_with("data: [DONE]\n\n"));
    let events = reply.events();
    let order: String =
        events.iter().map(|e| &e["modality"].as_str().unwrap_or("-")[..1]).collect();
    assert!(order.contains("tat") && order.ends_with("a-"), "{order}");
    assert_eq!(events[0]["choices"][0]["delta"], json!({"role": "assistant", "content": ""}));
    assert_eq!(events.iter().filter(|e| e["choices"][0]["finish_reason"].is_string()).count(), 1);

    let audio: Vec<_> = events.iter().filter(|event| event["modality"] == "audio").collect();
    assert!(audio.iter().all(|event| event["usage"]["completion_tokens"] == 0));
    let files = audio.iter().map(|event| decode(&event["choices"][0]["delta"]["content"]));
    assert_eq!(files.map(|file| file.len() - 44).sum::<usize>(), 75 * FRAME_BYTES);

    let totals = events.last().unwrap();
    let usage = json!({"prompt_tokens": 10, "completion_tokens": 20, "total_tokens": 30});
    assert_eq!((&totals["usage"], &totals["choices"]), (&usage, &json!([])));
    let stages = &totals["metrics"]["stage_metrics"];
    assert_eq!([&stages["0"]["num_tokens_out"], &stages["1"]["num_tokens_out"]], [20, 75]);
    assert_eq!(stages["2"]["audio_duration_s"], 6.0);
    let first_audio_ms = stages["2"]["serving_time_to_first_output_ms"].as_f64().unwrap();
    assert!((first_audio_ms - 118.2 / 5.0).abs() < 1e-6, "{first_audio_ms}");
    assert!(reply.chunks.last().unwrap().0 >= stages["2"]["stage_gen_time_ms"].as_f64().unwrap());
}

#[test]
fn text_stops_at_its_limit_and_counts_as_the_tokenizer_does() {
    let sim = Sim::start("--speed 20");
    let events = chat(&sim, json!({"modalities": ["text"], "max_tokens": 3})).events();
    assert_eq!(events.len(), 5);
    assert_eq!(events[3]["choices"][0]["finish_reason"], "length");
    assert!(events.iter().all(|event| event["metrics"]["stage_metrics"].is_null()));

    let prompt = " an extraordinary  语音合成语音合成 day\n";
    let tokens = post(&sim, "/tokenize", json!({"prompt": prompt})).json();
    assert_eq!(tokens["count"], 7);
    assert_eq!(post(&sim, "/detokenize", tokens).json()["prompt"], prompt);

    let mut body = json!({"prompt": prompt, "max_tokens": 30});
    let whole = post(&sim, "/v1/completions", body.clone()).json();
    assert_eq!([&whole["usage"]["prompt_tokens"], &whole["usage"]["completion_tokens"]], [7, 16]);
    assert_eq!(whole["choices"][0]["finish_reason"], "stop");
    (body["stream"], body["ignore_eos"]) = (json!(true), json!(true));
    assert_eq!(post(&sim, "/v1/completions", body).events().len(), 30);
}

#[test]
fn wrong_requests_are_refused_and_every_answer_says_it_is_simulated() {
    let sim = Sim::start("--model served --no-metrics");
    assert_eq!(get(&sim, "/v1/models").json()["data"][0]["id"], "served");
    for (reply, status, text) in [
        (
            post(&sim, SPEECH, json!({"model": "other", "input": "a"})),
            404,
            "`other` does not exist",
        ),
        (post(&sim, SPEECH, json!({"input": " "})), 400, "blank"),
        (post(&sim, SPEECH, json!([1])), 400, "`input` is required"),
        (chat(&sim, json!({"max_tokens": 0})), 400, "max_tokens"),
        (chat(&sim, json!({"modalities": ["smell"]})), 400, "smell"),
        (post(&sim, "/v1/images/edits", json!({})), 400, "multipart"),
        (post(&sim, "/start_profile", json!({})), 404, "Not Found"),
        (get(&sim, "/metrics"), 404, "Not Found"),
    ] {
        assert!(reply.status == status && reply.text().contains(text), "{}", reply.text());
        assert!(reply.head.contains("x-perf-gate-sim: 1"));
    }
    let (guarded, wrong) = (Sim::start("--api-key key --speed 20"), Sim::start("--api-key other"));
    assert_eq!([&guarded, &wrong].map(|sim| speak(sim).status), [200, 401]);
    assert_eq!(get(&wrong, "/health").json(), json!({"status": "healthy"}));
}

#[test]
fn chunk_settings_delay_first_audio() {
    let slow = speak(&Sim::start("--noise 0 --deploy-config stage-configs/demo-slow.yaml"));
    assert!(slow.chunks[0].0 >= 275.0 && slow.sizes()[0] == 25 * FRAME_BYTES);
    let held =
        speak(&Sim::start("--noise 0 --no-async-chunk --output-scale 2 --sample-rate 48000"));
    assert!(held.chunks[0].0 >= 650.0 && held.sizes() == [75 * FRAME_BYTES * 2]);
}

#[test]
fn a_sequence_limit_queues_requests() {
    let sim = Sim::start(r#"--noise 0 --speed 4 --stage-overrides '{"1":{"max_num_seqs":1}}'"#);
    let start = Instant::now();
    let streams = [(); 3].map(|()| start_speech(&sim, TEN_WORDS));
    assert!(streams.into_iter().all(|stream| Reply::read(stream, start).complete));
    assert!(start.elapsed() >= Duration::from_millis((30 + 3 * 328) / 4));
}

#[test]
fn a_client_that_leaves_frees_its_slot_unless_cancels_are_ignored() {
    let project = Project::empty();
    let sim = Sim::start(&format!(
        r#"--fault hang --stage-overrides '{{"1":{{"max_num_seqs":1}}}}' --request-log {}"#,
        project.path("log").display()
    ));
    let gauges = |sim| ["running", "waiting"].map(|g| metric(sim, &format!("num_requests_{g}")));
    let first = start_speech(&sim, "first");
    wait_until("one runs", || gauges(&sim) == [1.0, 0.0]);
    let second = start_speech(&sim, "second");
    wait_until("one waits", || gauges(&sim) == [1.0, 1.0]);
    drop(first);
    wait_until("the second runs", || gauges(&sim) == [1.0, 0.0]);
    drop(second);
    wait_until("none runs", || gauges(&sim) == [0.0, 0.0]);
    assert_eq!(metric(&sim, r#"finished_reason="abort""#), 2.0);
    let line = &project.json_lines("log")[1];
    assert_eq!([&line["route"], &line["body"]["input"]], [SPEECH, "second"]);
    assert_eq!(line["running"], 2);

    let stubborn = Sim::start("--fault ignore-cancel");
    let mut stream = start_speech(&stubborn, TEN_WORDS);
    stream.read_exact(&mut [0]).unwrap();
    drop(stream);
    wait_until("it runs to its end", || metric(&stubborn, "stop") == 1.0);
}

#[test]
fn speech_counts_as_waiting_between_its_chunks() {
    let sim = Sim::start("--speed 20 --fault stall=1m");
    let _stream = start_speech(&sim, TEN_WORDS);
    wait_until("it waits", || metric(&sim, "num_requests_waiting") == 1.0);
    assert_eq!(metric(&sim, "num_requests_running"), 0.0);
}

#[test]
fn prometheus_accounts_for_each_stage_and_the_seed_fixes_the_noise() {
    let sim = Sim::start("--noise 0 --speed 10");
    speak(&sim);
    assert_eq!(metric(&sim, "vllm_omni:audio_frames_total"), 38.0 * 1920.0);
    assert_eq!(metric(&sim, "vllm_omni:transfer_tx_s_count"), 2.0);
    assert_eq!(metric(&sim, "vllm_omni:stage_gen_time_s_count"), 1.0, "only the last stage");
    assert_eq!(metric(&sim, "vllm_omni:transfer_size_bytes_sum"), 0.0);
    let talker = r#"vllm:e2e_request_latency_seconds_sum{model_name="sim",replica="0",stage="1""#;
    let talker = metric(&sim, talker);
    assert!((talker - 0.03342).abs() < 1e-9, "{talker}");

    let [first, again, other] = [1, 1, 2].map(|seed| {
        let sim = Sim::start(&format!("--speed 20 --old-metrics-prefix --seed {seed}"));
        speak(&sim);
        assert_eq!(metric(&sim, "stage_gen_time"), 0.0);
        metric(&sim, "vllm:omni_e2e_request_latency_s_sum")
    });
    assert!(first == again && first != other);
}

#[test]
fn failures_strike_every_nth_request() {
    let sim = Sim::start("--speed 20 --fault http-500=2 --fault cut-stream=3");
    let outcomes = [(); 4].map(|()| speak(&sim)).map(|reply| (reply.status, reply.complete));
    assert_eq!(outcomes, [(200, true), (500, true), (200, false), (500, true)]);

    let sim = Sim::start("--speed 20 --fault error-event");
    let events = post(&sim, SPEECH, json!({"input": TEN_WORDS, "stream": true})).events();
    assert_eq!(events.last().unwrap()["error"]["partial_audio"], true);
    let reply = chat(&sim, json!({}));
    assert_eq!(reply.events().last().unwrap()["error"]["code"], 500);
    assert!(reply.complete && reply.text().ends_with("[DONE]\n\n") && !speak(&sim).complete);
}

#[test]
fn audio_can_be_missing_miscounted_silent_or_torn() {
    for (fault, bytes, silent, skipped) in [
        ("no-audio", 0, true, 1.0),
        ("skipped-audio", TEN_WORDS_BYTES, false, 1.0),
        ("silent-audio", TEN_WORDS_BYTES, true, 0.0),
        ("torn-frame", TEN_WORDS_BYTES - 1, false, 0.0),
    ] {
        let sim = Sim::start(&format!("--speed 20 --fault {fault}"));
        let pcm = speak(&sim).body();
        let seen = (pcm.len(), pcm.iter().all(|&byte| byte == 0), metric(&sim, "audio_skipped"));
        assert_eq!(seen, (bytes, silent, skipped), "{fault}");
    }
}

#[test]
fn stalls_cold_starts_and_drift_add_time() {
    let stalled = speak(&Sim::start("--speed 20 --fault stall=200ms"));
    assert!(stalled.chunks[1].0 >= 200.0);
    let seconds = |sim: &Sim| metric(sim, "e2e_request_latency_s_sum");
    for fault in ["cold-start", "cold-shape"] {
        let sim = Sim::start(&format!("--speed 20 --noise 0 --fault {fault}=200ms"));
        assert!(speak(&sim).chunks[0].0 >= 200.0);
        speak(&sim);
        assert!((seconds(&sim) - 0.2 - 2.0 * 0.3587 / 20.0).abs() < 1e-9, "{fault} stalls once");
    }
    let sim = Sim::start("--speed 20 --noise 0 --fault drift=10");
    speak(&sim);
    let first = seconds(&sim);
    thread::sleep(Duration::from_millis(100));
    speak(&sim);
    assert!(seconds(&sim) >= 3.0 * first);
}

#[test]
fn the_server_can_sicken_die_leak_or_start_late() {
    let mut sim = Sim::start("--speed 20 --fault unhealthy-after=1 --fault die-after=2");
    let health = |sim| get(sim, "/health").status;
    let statuses = [health(&sim), speak(&sim).status, health(&sim), speak(&sim).status];
    assert_eq!(statuses, [200, 200, 503, 500]);
    let _last = start_speech(&sim, "a");
    wait_until("it exits", || sim.process.try_wait().unwrap().is_some());

    let sim = Sim::start("--speed 20 --fault leak=64");
    speak(&sim);
    if let Ok(status) = std::fs::read_to_string(format!("/proc/{}/status", sim.process.id())) {
        let resident = status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap();
        assert!(resident.parse::<u64>().unwrap() >= 64 << 10);
    }

    let (start, never) = (Instant::now(), Sim::start("--fault never-ready"));
    let late = Sim::start("--startup-delay 300ms");
    wait_until("it listens", || TcpStream::connect(address(&late)).is_ok());
    assert!(start.elapsed() >= Duration::from_millis(300));
    assert!(TcpStream::connect(address(&never)).is_err());
}

#[test]
fn a_slow_reader_loses_audio_only_under_that_fault() {
    let received = |flags, pause_ms| {
        let sim = Sim::start(flags);
        let stream = start_speech(&sim, &[TEN_WORDS; 4].join(" "));
        wait_until("it is all made", || pause_ms == 0 || metric(&sim, "stop") == 1.0);
        thread::sleep(Duration::from_millis(pause_ms));
        Reply::read(stream, Instant::now()).body().len()
    };
    assert!(received("--speed 20 --fault drop-for-slow-reader", 100) < 150 * FRAME_BYTES);
    assert_eq!(received("--speed 20", 100), 150 * FRAME_BYTES);
    assert_eq!(received("--speed 20 --fault drop-for-slow-reader=30s", 0), 150 * FRAME_BYTES);
}

#[test]
fn images_and_videos_have_the_size_asked_for() {
    let sim = Sim::start("--speed 20");
    let size = |reply: &Value| {
        let file = std::io::Cursor::new(decode(&reply["data"][0]["b64_json"]));
        png::Decoder::new(file).read_info().unwrap().info().size()
    };
    let body = json!({"prompt": "a", "size": "100x60", "n": 2, "return_stage_metrics": true});
    let images = post(&sim, "/v1/images/generations", body).json();
    assert_eq!(size(&images), (100, 60));
    assert_eq!(images["metrics"]["stage_metrics"]["0"]["image_pixels"], 12_000);
    let fields = [("prompt", "1"), ("size", "32x16"), (r#"image"; filename="a.png"#, "x\r\n")];
    assert_eq!(size(&form(&sim, "/v1/images/edits", &fields).json()), (32, 16));
    assert_eq!(form(&sim, "/v1/images/edits", &fields[..2]).status, 400);

    let job = form(&sim, "/v1/videos", &[("prompt", "a"), ("num_frames", "24"), ("fps", "8")]);
    assert_eq!(job.json()["status"], "queued");
    let path = format!("/v1/videos/{}", job.json()["id"].as_str().unwrap());
    wait_until("the video is made", || get(&sim, &path).json()["status"] == "completed");
    assert_eq!(get(&sim, &path).json()["duration_s"], 3.0);
    assert_eq!(&get(&sim, &format!("{path}/content")).body()[4..8], b"ftyp");
    assert_eq!(exchange(&sim, &format!("DELETE {path}"), "", "").status, 200);
    assert_eq!(get(&sim, &path).status, 404);
}

#[test]
fn a_profiled_stage_writes_a_trace_labelled_simulated() {
    let project = Project::empty();
    let profiler = json!({"profiler": "torch", "torch_profiler_dir": project.path("traces")});
    let overrides = json!({"1": {"profiler_config": profiler}});
    let sim = Sim::start(&format!("--speed 20 --stage-overrides '{overrides}'"));
    assert_eq!(exchange(&sim, "POST /start_profile", "", "").json()["status"], "SUCCESS");
    speak(&sim);
    assert_eq!(post(&sim, "/stop_profile", json!({"stages": [1]})).status, 200);
    let trace = project.json("traces/simulated-stage-1-0.pt.trace.json");
    assert!(trace["simulated"] == true && trace["requests"] == 1);
}

#[test]
fn bad_flags_say_what_to_write() {
    let project = Project::empty();
    project.write("two.yaml", "stages: [{stage_id: 0}, {stage_id: 1}]");
    for (flags, advice) in [
        ("--fault stal", "did you mean `stall`"),
        ("--fault die-after", "a number of requests"),
        ("--fault http-500=0", "every third request"),
        ("--fault cold-shape=2", "500ms"),
        ("--slowdown takler=2", "did you mean `talker`"),
        ("--speed nan", "from 0.001 to 1000"),
        ("--stage-overrides []", "write it like"),
        ("--stage-config missing.yaml", "missing.yaml"),
        ("--stage-config two.yaml --slowdown thinker=2", "talker and code2wav"),
    ] {
        project.run(&format!("sim --port 0 {flags}")).exits(2).says(advice);
    }
}

fn speech_body(input: &str) -> Value {
    json!({"input": input, "stream": true, "stream_format": "audio", "response_format": "pcm"})
}

fn speak(sim: &Sim) -> Reply {
    post(sim, SPEECH, speech_body(TEN_WORDS))
}

fn start_speech(sim: &Sim, input: &str) -> TcpStream {
    send(sim, &format!("POST {SPEECH}"), "application/json", &speech_body(input).to_string())
}

fn chat(sim: &Sim, mut body: Value) -> Reply {
    body["messages"] = json!([{"role": "user", "content": [{"type": "text", "text": TEN_WORDS}]}]);
    (body["stream"], body["stream_options"]) = (json!(true), json!({"include_usage": true}));
    post(sim, CHAT, body)
}

/// The sum of the series whose line contains `part`.
fn metric(sim: &Sim, part: &str) -> f64 {
    let text = get(sim, "/metrics").text();
    let lines = text.lines().filter(|line| !line.starts_with('#') && line.contains(part));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

fn decode(base64: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(base64.as_str().unwrap()).unwrap()
}

fn get(sim: &Sim, path: &str) -> Reply {
    exchange(sim, &format!("GET {path}"), "", "")
}

fn post(sim: &Sim, path: &str, body: Value) -> Reply {
    exchange(sim, &format!("POST {path}"), "application/json", &body.to_string())
}

fn form(sim: &Sim, path: &str, fields: &[(&str, &str)]) -> Reply {
    let part = |(name, value): &(&str, &str)| {
        format!("--b\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    };
    let body = fields.iter().map(part).collect::<String>() + "--b--\r\n";
    exchange(sim, &format!("POST {path}"), "multipart/form-data; boundary=b", &body)
}

fn exchange(sim: &Sim, line: &str, content_type: &str, body: &str) -> Reply {
    let start = Instant::now();
    Reply::read(send(sim, line, content_type, body), start)
}

fn send(sim: &Sim, line: &str, content_type: &str, body: &str) -> TcpStream {
    let mut stream = TcpStream::connect(address(sim)).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let request = format!(
        "{line} HTTP/1.1\r\nhost: sim\r\nconnection: close\r\nauthorization: Bearer key\r\n\
         content-type: {content_type}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn address(sim: &Sim) -> &str {
    sim.url().trim_start_matches("http://")
}

struct Reply {
    status: u16,
    head: String,
    /// Each HTTP chunk, after the milliseconds until it began to arrive.
    chunks: Vec<(f64, Vec<u8>)>,
    complete: bool,
}

impl Reply {
    fn read(stream: TcpStream, start: Instant) -> Self {
        let (mut reader, mut head) = (BufReader::new(stream), String::new());
        while reader.read_line(&mut head).unwrap() > 2 {}
        let status = head[9..12].parse().unwrap();
        let mut reply = Self { status, head, chunks: Vec::new(), complete: true };
        let elapsed_ms = || start.elapsed().as_secs_f64() * 1e3;
        if !reply.head.contains("transfer-encoding: chunked") {
            reply.chunks.push((elapsed_ms(), reader.bytes().map(Result::unwrap).collect()));
            return reply;
        }
        loop {
            let mut line = String::new();
            reader.read_line(&mut line).unwrap();
            let (at, size) = (elapsed_ms(), usize::from_str_radix(line.trim(), 16).unwrap_or(0));
            let mut chunk = vec![0; size + 2];
            reply.complete = reader.read_exact(&mut chunk).is_ok();
            if size == 0 || !reply.complete {
                return reply;
            }
            reply.chunks.push((at, chunk[..size].to_vec()));
        }
    }

    fn sizes(&self) -> Vec<usize> {
        self.chunks.iter().map(|(_, chunk)| chunk.len()).collect()
    }

    fn body(&self) -> Vec<u8> {
        self.chunks.iter().map(|(_, chunk)| &chunk[..]).collect::<Vec<_>>().concat()
    }

    fn text(&self) -> String {
        String::from_utf8(self.body()).unwrap()
    }

    fn json(&self) -> Value {
        self.text().parse().unwrap()
    }

    fn events(&self) -> Vec<Value> {
        let text = self.text();
        let data = text.lines().filter_map(|line| line.strip_prefix("data: "));
        data.filter(|&data| data != "[DONE]").map(|data| data.parse().unwrap()).collect()
    }
}
