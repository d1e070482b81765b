//! Results that count no requests, or hold several workloads or server settings under one name.

use serde_json::{Value, json};

use super::{speech, with};
use crate::support::Project;

/// As SGLang's benchmark writes it: no date, no model, and no count of requests sent or failed.
fn line(night: u32, completed: u32, input: u32, slowdown: f64) -> Value {
    let slow = slowdown * f64::from(input) / 100.0
        * (1.0 + f64::from(night % 3) / 200.0 + f64::from(night) / 1e4);
    let duration = f64::from(completed) * slow / 7.0;
    json!({
        "backend": "sglang", "max_concurrency": 8, "random_input_len": input, "duration": duration,
        "completed": completed, "request_throughput": f64::from(completed) / duration,
        "total_input_tokens": completed * input, "total_output_tokens": completed * 64,
        "median_ttft_ms": 40.0 * slow, "median_tpot_ms": 8.0 * slow, "accept_length": slow,
        "server_info": { "tp_size": 1, "random_seed": night, "internal_states": [slow] },
    })
}

fn save(project: &Project, path: &str, lines: &[Value]) {
    project.write(path, lines.iter().map(|line| format!("{line}\n")).collect::<String>());
}

fn with_nights(night: impl Fn(u32) -> Vec<Value>) -> Project {
    let project = Project::empty();
    (1..=8).for_each(|number| save(&project, &format!("old/{number}/r.jsonl"), &night(number)));
    project.run("baseline update old --hardware h").exits(0).says("with 8 runs");
    project
}

#[test]
fn lost_requests_show_in_the_files_name_its_list_of_errors_or_the_baseline() {
    let project = with_nights(|night| vec![line(night, 100, 100, 1.0)]);
    for (completed, status) in [(100, 0), (99, 1)] {
        save(&project, "new.jsonl", &[line(9, completed, 100, 1.0)]);
        project.run("check new.jsonl --hardware h").exits(status);
    }
    save(&project, "sglang_0309_100_100_64.jsonl", &[line(9, 55, 100, 1.0)]);
    project
        .run("check sglang_0309_100_100_64.jsonl --hardware new")
        .exits(1)
        .says("45 requests failed");
    save(
        &project,
        "new.jsonl",
        &[with(line(9, 1, 100, 1.0), json!({ "errors": ["", "Timeout"] }))],
    );
    project.run("check new.jsonl --hardware new").exits(1).says("1 request failed: `Timeout`");
}

#[test]
fn each_workload_and_each_server_setting_of_a_run_is_a_cell() {
    let tp2 = |line| with(line, json!({ "server_info": { "tp_size": 2 } }));
    let night = |night, slowdown| {
        vec![
            line(night, 100, 100, slowdown),
            line(night, 100, 900, 1.0),
            tp2(line(night, 100, 100, 0.5)),
        ]
    };
    let project = with_nights(|number| night(number, 1.0));
    save(&project, "new.jsonl", &night(9, 1.0));
    project.run("check new.jsonl --hardware h").exits(0).says("in 3 cells");
    save(&project, "new.jsonl", &night(9, 1.6));
    let cell = "unknown/sglang/c8-n0/random_input_len=100,tp_size=1";
    project.run("check new.jsonl --hardware h").exits(1).says(&format!("{cell}: regressed"));
}

#[test]
fn repeats_stay_one_cell_and_a_setting_may_change_between_runs() {
    let project = with_nights(|night| vec![line(night, 100, 100, 1.0)]);
    let repeat = |number| with(line(number, 100, 100, 1.0), json!({ "run": number.to_string() }));
    save(&project, "new.jsonl", &[repeat(9), repeat(10)]);
    project.run("check new.jsonl --hardware h").exits(0).says("`#2` is the second");
    save(
        &project,
        "new.jsonl",
        &[with(line(9, 100, 100, 1.6), json!({ "server_info": { "tp_size": 2 } }))],
    );
    project.run("check new.jsonl --hardware h").exits(1).says("regressed");

    let nights = [1, 2].map(|day| with(speech(day, 1.0), json!({ "max_num_seqs": day })));
    save(&project, "appended.json", &nights);
    project
        .run("baseline update appended.json --suite b --hardware h")
        .says("with 2 runs")
        .never_says("max_num_seqs");
}

#[test]
fn workloads_that_only_their_token_counts_tell_apart_are_refused() {
    let project = Project::empty();
    let long = with(speech(1, 3.0), json!({ "total_input_tokens": 40_000 }));
    save(&project, "r.json", &[speech(1, 1.0), long.clone()]);
    for command in ["check", "baseline update"] {
        project
            .run(&format!("{command} r.json --hardware h"))
            .exits(2)
            .says("100 and 1000 input tokens");
    }
    save(&project, "r.json", &[speech(1, 1.0), with(long, json!({ "workload": "long" }))]);
    project.run("baseline update r.json --hardware h").exits(0).says("workload=long");
}
