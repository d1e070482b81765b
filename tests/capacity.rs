//! The search for capacity, on a simulator whose knee is its number of slots.

use std::collections::BTreeSet;
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::Value;

use crate::support::stub::{Stub, send, send_head};
use crate::support::{Project, sim_suite};

/// A first token takes 8 ms in a slot. Waiting for a slot takes a whole request, 130 ms.
const CASE: &str = "kind = 'capacity'\nbackend = 'openai-chat'\ninput_tokens = 8\noutput_tokens = 50\n\
                    warmup = 1\nrequests = 4\nobjective = { max_ttft_ms = '< 100' }";

fn suite(slots: u32, flags: &str, range: &str) -> String {
    let slots = format!(r#"--stage-overrides '{{"0":{{"max_num_seqs":{slots}}}}}'"#);
    sim_suite(&format!("--speed 4 {slots} {flags}"), &format!("{CASE}\n{range}"))
}

fn answer(stream: &mut TcpStream) {
    send_head(stream, "text/event-stream");
    let event = r#"{"choices":[{"delta":{"content":"a"},"finish_reason":"stop"}]}"#;
    send(stream, format!("data: {event}\n\ndata: [DONE]\n\n"));
}

fn steps(project: &Project) -> Vec<Value> {
    project.json("out/manifest.json")["cells"][0]["curve"]["steps"].as_array().unwrap().clone()
}

#[test]
fn the_knee_is_found_on_one_server_with_new_prompts_and_is_drawn() {
    let project = Project::new(&suite(5, "--request-log sent.jsonl", "concurrency = [1, 16]"));
    project.run("--out out").exits(3).says("c/c1-16").says("no-baseline");
    assert_eq!(project.value("out", "capacity").floor(), 5.0, "{:?}", steps(&project));
    assert_eq!(project.json("out/manifest.json")["starts"].as_array().unwrap().len(), 1);
    for load in [5.0, 6.0] {
        assert!(steps(&project).iter().filter(|step| step["load"] == load).count() >= 2);
    }
    let sent = project.json_lines("sent.jsonl");
    let prompts = BTreeSet::from_iter(sent.iter().map(|line| line["body"]["messages"].to_string()));
    assert_eq!(prompts.len(), sent.len());
    assert!(project.read("out/report.html").contains("max_ttft_ms against load"));
}

#[test]
fn lost_streams_are_a_regression_and_another_objective_is_another_cell() {
    let project = Project::new(&suite(6, "", "concurrency = [3, 7]"));
    project.run("baseline record --runs 2").exits(0);
    project.write("perf-gate.toml", suite(3, "", "concurrency = [3, 7]"));
    project.run("--out out").exits(1).says("Verdict: regressed").says("capacity is");
    project.edit("perf-gate.toml", "< 100", "< 10000");
    project.run("--out looser").exits(3).says("no-baseline").says("objective.max_ttft_ms");
}

#[test]
fn a_range_that_misses_the_boundary_never_passes() {
    let project = Project::new(&suite(8, "", "concurrency = [1, 2]"));
    project.run("--out out").exits(3).says("the top of its range");
    assert_eq!(project.value("out", "capacity"), 2.0);
    project.run("baseline update out").exits(0);
    project.run("check out").exits(3).says("a loss could be hidden").says("Next: Raise the top");

    let project = Project::new(&suite(1, "", "concurrency = [2, 3]"));
    project.run("--out out").exits(1).says("the capacity is below its range: at concurrency 2");
}

#[test]
fn a_rate_is_searched_too() {
    // One slot serves 30 requests of 33 ms a second, and the queue of a faster load grows.
    let range = "rate = [10, 160]\nburstiness = inf";
    let suite = suite(1, "", range).replace("output_tokens = 50", "output_tokens = 11");
    let project = Project::new(&suite.replace("requests = 4", "requests = 12"));
    project.run("--out out").exits(3).says("c/r10-160");
    let capacity = project.value("out", "capacity");
    assert!((15.0..50.0).contains(&capacity), "{:?}", steps(&project));
}

#[test]
fn refusals_beyond_the_boundary_are_the_answer() {
    let in_flight = AtomicUsize::new(0);
    let stub = Stub::start(move |stream| {
        let has_room = in_flight.fetch_add(1, Ordering::SeqCst) < 3;
        std::thread::sleep(Duration::from_millis(60));
        in_flight.fetch_sub(1, Ordering::SeqCst);
        if !has_room {
            return send(stream, "HTTP/1.1 503 Service Unavailable\r\n\r\nfull");
        }
        answer(stream);
    });
    let project = Project::new(&suite(1, "", "concurrency = [1, 8]").replace("< 100", "< 9000"));
    let ran = project.run(&format!("--url {} --out out", stub.url));
    ran.exits(3).says("no-baseline").says("failed requests at concurrency 4, beyond its capacity");
    assert_eq!(project.value("out", "capacity"), 3.0);
}

#[test]
fn a_failed_request_within_the_capacity_is_not_outvoted() {
    let seen = AtomicUsize::new(0);
    let stub = Stub::start(move |stream| {
        if seen.fetch_add(1, Ordering::SeqCst) == 3 {
            return send(stream, "HTTP/1.1 500 Internal Server Error\r\n\r\nonce");
        }
        answer(stream);
    });
    let project = Project::new(&suite(1, "", "concurrency = [1, 4]").replace("< 100", "< 9000"));
    let ran = project.run(&format!("--url {}", stub.url));
    ran.exits(1).says("at concurrency 2, which is within the capacity: HTTP 500");
}

#[test]
fn a_change_cannot_loosen_the_limits_that_define_its_capacity() {
    let by_goodput = "goodput = { ttft_ms = 100 }\nobjective = { goodput_rate = '>= 1' }";
    for limit in ["objective = { max_ttft_ms = '< 100' }", by_goodput] {
        let config = suite(1, "", "concurrency = [2, 3]");
        let config = config.replace("objective = { max_ttft_ms = '< 100' }", limit);
        let project = Project::new(&config);
        project.commit("strict");
        project.write("perf-gate.toml", config.replace(" 100", " 9000"));
        project.run("").exits(3);
        project.run("--baseline-ref HEAD").exits(1).says("below its range").says(" of `c`");
    }
}

#[test]
fn a_server_that_does_not_recover_fails() {
    let seen = AtomicUsize::new(0);
    let stub = Stub::start(move |stream| {
        if seen.fetch_add(1, Ordering::SeqCst) > 0 {
            return send(stream, "HTTP/1.1 500 Internal Server Error\r\n\r\nout of memory");
        }
        answer(stream);
    });
    let project = Project::new(&suite(1, "", "concurrency = [1, 8]"));
    let ran = project.run(&format!("--url {} --out out", stub.url));
    ran.exits(1).says("did not recover from concurrency 3");
}

#[test]
fn mistakes_are_named_with_their_fix() {
    let mistakes = [
        ("", "add the range to search"),
        ("concurrency = 4", "such as [1, 64]"),
        ("concurrency = [8, 2]", "the lowest load and then a higher"),
        ("concurrency = [1, 2, 4]", "such as [1, 64]"),
        ("concurrency = [0, 4]", "give a number from 1"),
        ("rate = [1, inf]", "such as [0.5, 20]"),
        ("rate = [0, 4]", "a positive number"),
        ("rate = [1, 4]\nconcurrency = 8", "search one of the two"),
    ];
    for (range, fix) in mistakes {
        Project::new(&suite(1, "", range)).run("plan").exits(2).says("perf-gate.toml:").says(fix);
    }
    let edits = [
        ("requests = 4", "requests = [4, 8]", "give one number"),
        ("max_ttft_ms", "request_throughput", "add one, such as"),
        ("max_ttft_ms", "capacity", "add one, such as"),
        ("kind = 'capacity'", "tolerance.capacity = '5%'", r#"needs `kind = "capacity"`"#),
    ];
    for (from, to, fix) in edits {
        let project = Project::new(&suite(1, "", "concurrency = [1, 4]").replace(from, to));
        project.run("plan").exits(2).says("perf-gate.toml:").says(fix);
    }
}

#[test]
#[ignore = "takes three minutes"]
fn nineteen_seeds_of_twenty_find_their_knee_in_twelve_steps() {
    let is_found = |seed: &u32| {
        let (knee, flags) = (3 * seed - 59, format!("--seed {seed} --noise 0.05"));
        let suite = suite(knee, &flags, "concurrency = [1, 128]");
        let project = Project::new(&suite.replace("model =", &format!("seed = {seed}\nmodel =")));
        project.run("--out out").exits(3);
        let (capacity, steps) = (project.value("out", "capacity"), steps(&project).len());
        println!("seed {seed}: knee {knee}, capacity {capacity:.2}, {steps} steps");
        (capacity - f64::from(knee)).abs() <= (0.05 * f64::from(knee)).max(1.0) && steps <= 12
    };
    assert!((21..=40).filter(is_found).count() >= 19);
}
