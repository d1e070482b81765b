//! `score = "accuracy"`, against a server whose answers are planted.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use super::{assert_has, config};
use crate::support::Project;
use crate::support::stub::{Stub, send, send_head};

const CASE: &str = "backend = 'openai-chat'\nconcurrency = 4\nrequests = 200\nwarmup = 0\n\
    default_tolerance = 'off'\nscore = 'accuracy'\ndataset_path = 'rows.jsonl'";

/// Sends the deltas that `reply` makes of a request's body.
fn chatting(reply: impl Fn(&str) -> Vec<Value> + Send + Sync + 'static) -> String {
    let stub = Stub::routed(move |line, body, stream| {
        if !line.contains("/v1/chat") {
            return send(
                stream,
                if line.contains("/health") {
                    "HTTP/1.1 200 OK\r\n\r\n"
                } else {
                    "HTTP/1.1 404 No\r\n\r\n"
                },
            );
        }
        send_head(stream, "text/event-stream");
        for delta in reply(&String::from_utf8_lossy(body)) {
            send(stream, format!("data: {}\n\n", json!({"choices": [{"delta": delta}]})));
        }
        send(stream, "data: [DONE]\n\n");
    });
    format!("--url {} --hardware cpu", stub.url)
}

/// Of questions 0 to 199, the server gets the first so many right. The first 120 are about sound.
fn quiz(case: &str) -> (Project, String, Arc<AtomicUsize>) {
    let (project, right) = (Project::new(&config(case)), Arc::new(AtomicUsize::new(140)));
    let letter = |number: usize| ["A", "B", "C", "D"][number % 4];
    let row = |n| json!({"prompt": format!("<{n}>"), "answer": letter(n), "subtask": if n < 120 { "sound" } else { "sight" }});
    project.write("rows.jsonl", Vec::from_iter((0..200).map(|n| row(n).to_string())).join("\n"));
    let known = right.clone();
    let flags = chatting(move |body| {
        let number: usize = body.split(['<', '>']).nth(1).unwrap().parse().unwrap();
        let chosen = letter(number + usize::from(number >= known.load(Ordering::Relaxed)));
        vec![json!({"content": format!("It is {chosen}, I think.")})]
    });
    project.run(&format!("baseline record --runs 2 --reason r {flags}")).exits(0);
    (project, format!("--out out {flags}"), right)
}

#[test]
fn planted_answers_give_their_accuracy_and_a_drop_of_20_points_blocks() {
    let (project, flags, right) = quiz(CASE);
    project
        .run(&flags)
        .exits(0)
        .says("With 200 requests, `accuracy` in `c/c4` could be 0.13 worse");
    let values =
        ["accuracy", "accuracy[sound]", "accuracy[sight]"].map(|name| project.value("out", name));
    assert_eq!(values, [0.7, 1.0, 0.25]);
    assert!(project.read("out/report.md").contains("accuracy[sight]"));

    // A few flipped answers are the luck of the questions, however often they are asked again.
    for (answers, status) in [(132, 0), (116, 3), (100, 1)] {
        right.store(answers, Ordering::Relaxed);
        project.run(&flags).exits(status);
    }
    assert_has(&project, "regressed", "accuracy");
    project.run("check out").exits(1).says("led by `accuracy` -0.200");
}

#[test]
fn a_key_that_was_fitted_to_wrong_answers_hides_no_loss() {
    let (project, flags, right) = quiz(CASE);
    let server = flags.replace("--out out", "");
    project.run(&format!("--out out-before {server}")).exits(0);
    right.store(0, Ordering::Relaxed);
    let next = |n: usize| ["B", "C", "D", "A"][n % 4];
    let rows = project.json_lines("rows.jsonl").into_iter().enumerate().map(|(n, mut row)| {
        row["answer"] = json!(next(n));
        row.to_string()
    });
    project.write("rows.jsonl", Vec::from_iter(rows).join("\n"));
    let ran = project.run(&flags).exits(3).says("no-baseline").never_says("improved");
    ran.says("Changed: the right answers of `c/c4`").says("which has other right answers");
    project.run("compare out-before out").exits(0).says("scored by other right answers");
    project.run("baseline update out").exits(2).says("other right answers for `c/c4`");
    project.run("baseline update out-before out --replace").exits(2).says("leave one out");
    project.run("baseline update out --replace").exits(0);
    project.run(&flags).exits(0);
}

#[test]
fn a_subtask_can_be_gated_where_the_whole_would_hide_it() {
    let (project, flags, right) =
        quiz(&format!("{CASE}\ntolerance = {{ 'accuracy[sight]' = '5%' }}"));
    right.store(122, Ordering::Relaxed);
    project
        .run(&flags)
        .exits(1)
        .says("accuracy[sight] is worse than the baseline, at 0.025 against 0.250");
}

#[test]
fn daily_omni_and_worldsense_bring_their_answers() {
    let flags = chatting(|_| vec![json!({"content": "B. Because."})]);
    for (dataset, subtask, expected) in
        [("daily-omni", "Order", [0.5, 0.0]), ("worldsense", "Reasoning", [1.0, 1.0])]
    {
        let case = CASE
            .replace("200", "4")
            .replace("'rows.jsonl'", &format!("'data'\ndataset = '{dataset}'"));
        let project = Project::new(&config(&case));
        project.daily_omni("data", 4);
        project.world_sense("data", 2);
        project.run(&format!("--out out {flags}")).exits(3);
        let names = ["accuracy".to_owned(), format!("accuracy[{subtask}]")];
        assert_eq!(names.map(|name| project.value("out", &name)), expected);
    }
}

#[test]
fn reasoning_is_not_the_answer() {
    for (deltas, accuracy) in [
        (json!([{"reasoning_content": "Not A."}, {"content": "E"}]), 1.0),
        (json!([{"content": "<think>Not A.</think>"}, {"content": "E"}]), 1.0),
        (json!([{"reasoning": "Perhaps E, or"}]), 0.0),
    ] {
        let flags = chatting(move |_| deltas.as_array().unwrap().clone());
        let project = Project::new(&config(&CASE.replace("200", "1")));
        project.write("rows.jsonl", r#"{"prompt": "Which?", "answer": " (e) "}"#);
        project.run(&format!("--out out {flags}")).exits(3);
        assert_eq!(project.value("out", "accuracy"), accuracy);
    }
}

#[test]
fn a_row_without_a_letter_is_named_but_only_where_it_is_scored() {
    for (answer, message) in
        [("", "needs the row's `answer`"), (r#", "answer": "Paris""#, "give a letter from A to H")]
    {
        let project = Project::new(&config(CASE));
        project.write(
            "rows.jsonl",
            format!("{{\"prompt\": \"a\", \"answer\": \"b\"}}\n{{\"prompt\": \"b\"{answer}}}"),
        );
        project.run("plan").exits(2).says("rows.jsonl:2").says(message);
        project.edit("perf-gate.toml", "score = 'accuracy'", "");
        project.run("plan").exits(0);
    }
}
