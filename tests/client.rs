//! The load generator itself: its connections, its clock, its limits, and its watch on itself.

use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::stub::{Stub, read_request, send, send_head};
use crate::support::{BINARY, CLIENT_SLACK, Project, Ran, sim_suite};

const HEAD: &str =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";
const CASE: &str = "backend = 'openai-chat'\nconcurrency = 1\nwarmup = 0\n\
    default_tolerance = 'off'\ntolerance = { median_ttft_ms = '10%' }";

fn chunk(data: &str) -> String {
    format!("{:x}\r\ndata: {data}\n\n\r\n", data.len() + 8)
}

fn token(total: u32) -> String {
    let choices = r#""choices":[{"delta":{"content":"a"}}]"#;
    chunk(&format!(r#"{{{choices},"usage":{{"completion_tokens":{total}}}}}"#))
}

fn end() -> String {
    chunk("[DONE]") + "0\r\n\r\n"
}

fn reply(stream: &mut TcpStream) {
    send(stream, format!("{HEAD}{}{}", token(1), end()));
}

fn bench(stub: &Stub, load: &str) -> String {
    let common = "--model m --backend openai-chat --random-input-len 4 --random-output-len 1";
    format!("bench --base-url {} {common} {load}", stub.url)
}

/// The binary under a shell's `ulimit`.
fn limited(project: &Project, limit: &str, arguments: &str) -> Ran {
    let script = format!("ulimit {limit} && exec \"$0\" {arguments}");
    let mut shell = Command::new("sh");
    shell.args(["-c", &script, BINARY]).current_dir(project.path("")).envs([CLIENT_SLACK]);
    Ran::of(&mut shell)
}

fn counter() -> (Arc<AtomicUsize>, Arc<AtomicUsize>) {
    let counter = Arc::new(AtomicUsize::new(0));
    (counter.clone(), counter)
}

#[test]
fn a_connection_serves_request_after_request() {
    let (connections, counted) = counter();
    let stub = Stub::start(move |stream| {
        counted.fetch_add(1, SeqCst);
        reply(stream);
        while !read_request(stream).is_empty() {
            reply(stream);
        }
    });
    Project::new("").run(&bench(&stub, "--num-prompts 30 --max-concurrency 3")).exits(0);
    assert!((1..=3).contains(&connections.load(SeqCst)));
}

#[test]
fn a_server_that_closes_without_saying_so_gets_each_request_once() {
    for linger_ms in [0, 50] {
        let (requests, counted) = counter();
        let stub = Stub::start(move |stream| {
            counted.fetch_add(1, SeqCst);
            reply(stream);
            sleep(Duration::from_millis(linger_ms));
        });
        Project::new("").run(&bench(&stub, "--num-prompts 12 --max-concurrency 3")).exits(0);
        assert_eq!(requests.load(SeqCst), 12);
    }
}

#[test]
fn a_request_that_the_server_read_and_dropped_fails_and_is_not_sent_again() {
    let (requests, counted) = counter();
    let stub = Stub::start(move |stream| {
        counted.fetch_add(1, SeqCst);
        reply(stream);
        counted.fetch_add(usize::from(!read_request(stream).is_empty()), SeqCst);
    });
    let ran = Project::new("").run(&bench(&stub, "--num-prompts 2 --max-concurrency 1"));
    ran.exits(1).says("no response");
    assert_eq!(requests.load(SeqCst), 2);
}

#[test]
fn tokens_that_arrive_together_still_have_a_pace() {
    let stub = Stub::start(|stream| send(stream, [HEAD, &token(1), &token(2), &end()].concat()));
    let project = Project::new("");
    let saving = "--num-prompts 1 --save-result --result-filename result.json";
    project.run(&bench(&stub, saving)).exits(0);
    assert!(project.json("result.json")["median_tpot_ms"].as_f64().unwrap() > 0.0);
}

#[test]
fn the_limit_on_open_files_is_raised_or_named() {
    const STREAMS: usize = 120;
    let all_open = Barrier::new(STREAMS);
    let stub = Stub::start(move |stream| {
        all_open.wait();
        reply(stream);
    });
    let (project, flags) = (Project::new(""), bench(&stub, &format!("--num-prompts {STREAMS}")));
    limited(&project, "-S -n 64", &flags).exits(0);
    limited(&project, "-n 64", &flags).exits(4).says("120 streams need 184 open files");
}

#[test]
fn an_answer_without_end_is_refused_under_a_memory_cap() {
    let words = format!("data: {{\"choices\":[{{\"text\":\"{}\"}}]}}\n\n", "a".repeat(60_000));
    let floods = [
        ("text/event-stream", "a".repeat(60_000), "an event is larger than 64 MiB"),
        ("text/event-stream", words, "more than 16 MiB of text"),
        ("text/html", "a ".repeat(30_000), "the answer is text/html"),
    ];
    for (content_type, bytes, reason) in floods {
        let stub = Stub::start(move |stream| {
            send_head(stream, content_type);
            (0..2000).for_each(|_| send(stream, &bytes));
        });
        let flags = bench(&stub, "--num-prompts 1");
        limited(&Project::new(""), "-d 400000", &flags).exits(1).says(reason);
    }
}

/// A server that, while `gate` names a process, freezes it for the length of each answer.
struct Freezer {
    stub: Stub,
    gate: Arc<Mutex<Option<Pid>>>,
    /// From a request's arrival until its first token had left.
    first_token: Arc<Mutex<Duration>>,
}

impl Freezer {
    /// The answer's tokens come `gap` apart, and the gate thaws `frozen` after the last.
    fn start(tokens: u32, gap: Duration, frozen: Duration) -> Self {
        let (gate, first_token) = (Arc::new(Mutex::new(None)), Arc::new(Mutex::default()));
        let (target, took) = (gate.clone(), first_token.clone());
        let stub = Stub::start(move |stream| {
            let (asked, target) = (Instant::now(), *target.lock().unwrap());
            let signal = |signal| target.iter().for_each(|pid| kill_process(*pid, signal).unwrap());
            signal(Signal::STOP);
            sleep(Duration::from_millis(50));
            let mut answer: Vec<String> = (1..=tokens).map(token).collect();
            answer[0].insert_str(0, &HEAD.replacen("\r\n", "\r\nConnection: close\r\n", 1));
            answer[tokens as usize - 1] += &end();
            send(stream, &answer[0]);
            *took.lock().unwrap() = asked.elapsed();
            for part in &answer[1..] {
                target.inspect(|_| sleep(gap));
                send(stream, part);
            }
            target.inspect(|_| sleep(frozen));
            signal(Signal::CONT);
            read_request(stream);
        });
        Self { stub, gate, first_token }
    }

    fn freeze(&self, project: &Project, arguments: &str) -> Ran {
        let mut command = project.command(&format!("{arguments} --url {}", self.stub.url));
        command.env_remove(CLIENT_SLACK.0).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = {
            let mut gate = self.gate.lock().unwrap();
            let child = command.spawn().unwrap();
            *gate = Some(Pid::from_child(&child));
            child
        };
        child.wait_with_output().unwrap().into()
    }
}

#[test]
fn a_late_read_is_not_charged_to_the_server() {
    let freezer = Freezer::start(1, Duration::ZERO, Duration::from_secs(2));
    let project = Project::new(&sim_suite("", &format!("{CASE}\nrequests = 1")));
    freezer.freeze(&project, "--out out").exits(3);
    let request = &project.requests("out")[0];
    // Where the kernel keeps no times the figure is late, and the record then owns up to that.
    let sure_ms = project.value("out", "min_ttft_ms") - request["doubt_ms"].as_f64().unwrap_or(0.0);
    let true_ms = freezer.first_token.lock().unwrap().as_secs_f64() * 1000.0;
    assert!(sure_ms < true_ms + 1500.0, "{request} against {true_ms}");
    assert!(project.value("out", "client_max_lag_ms") >= 1900.0);
    assert!((0.0..1.0).contains(&project.value("out", "client_cpu_share")));
}

#[test]
fn a_distorted_cell_is_never_regressed_and_never_enters_a_baseline() {
    let freezer = Freezer::start(2, Duration::from_millis(200), Duration::from_millis(100));
    let project = Project::new(&sim_suite("", &format!("{CASE}\nrequests = 2")));
    project.run(&format!("baseline record --runs 3 --url {}", freezer.stub.url)).exits(0);
    let baseline = project.read("baselines/s/sim/0.1.0.toml");

    freezer.freeze(&project, "--out out").exits(3).says("Leave it a core of its own");
    let reason = project.json("out/verdict.json")["cells"][0]["reason"].to_string();
    assert!(reason.contains("the load generator"), "{reason}");
    let taken = project.measurements("out");
    assert!(taken.len() == 2 && taken.iter().all(|taken| taken["distortion"].is_string()));
    project.run("check out").exits(3);

    project.run("baseline update out").exits(2).says("`c/c1` is distorted");
    freezer.freeze(&project, "baseline record --extend").exits(1).says("`c/c1` is distorted");
    assert_eq!(project.read("baselines/s/sim/0.1.0.toml"), baseline);
}

#[test]
fn a_distorted_bench_result_says_so_to_whoever_reads_it() {
    let freezer = Freezer::start(2, Duration::from_millis(200), Duration::from_millis(100));
    let project = Project::new("format = 1");
    let flags = "--model m --backend openai-chat --random-output-len 2 --num-prompts 2";
    let saving = "--max-concurrency 1 --save-result --result-filename result.json";
    freezer.freeze(&project, &format!("bench {flags} {saving}")).exits(0).says("is distorted");
    let result = project.json("result.json");
    assert!(result["client_distortion"].is_string() && result["client_lag_ms"].is_number());
    project.run("baseline update result.json --suite s --hardware h").exits(2).says("is distorted");
}

#[test]
fn a_slack_that_is_no_duration_is_refused_before_anything_starts() {
    let project = Project::new(&sim_suite("", &format!("{CASE}\nrequests = 1")));
    let ran = Ran::of(project.command("--out out").env(CLIENT_SLACK.0, "5"));
    ran.exits(2).says("PERF_GATE_CLIENT_SLACK is `5`; write a duration");
    assert!(!project.path("out").exists());
}
