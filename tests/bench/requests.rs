//! What `bench` sends.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::support::stub::send;
use crate::support::{Project, Ran, Sim};

/// Returns the bodies that each run sent.
fn logging(project: &Project) -> impl Fn(&str) -> Vec<Value> {
    let sim = Sim::start(&format!("--speed 200 --request-log {}", project.path("log").display()));
    move |flags| {
        let before = project.json_lines("log").len();
        project.run(&format!("bench --base-url {} --model m {flags}", sim.url())).exits(0);
        project.json_lines("log")[before..].iter().map(|line| line["body"].clone()).collect()
    }
}

#[test]
fn request_fields_default_to_upstreams() {
    let project = Project::empty();
    let bench = logging(&project);
    let first = |flags: &str| bench(&format!("--num-prompts 1 --input-len 4 {flags}")).remove(0);

    let body = first("");
    assert_eq!((body.get("temperature"), body.get("logprobs")), (None, None));
    let fields = json!([body["max_tokens"], body["ignore_eos"], body["repetition_penalty"]]);
    assert_eq!(fields, json!([128, true, 1.0]));
    assert_eq!(first("--logprobs 2 --output-len 2")["logprobs"], 2);
    assert_eq!(first("--backend openai-chat --output-len 2").get("temperature"), None);

    let omni = "--backend openai-chat-omni --output-len 2 --random-output-len 9";
    let body = first(omni);
    assert_eq!(json!([body["temperature"], body["max_tokens"]]), json!([0.0, 2]));
    assert_eq!(body.get("return_stage_metrics"), None);
    let body = first(&format!(
        r#"{omni} --percentile-metrics itl --extra-body '{{"temperature": null}}'"#
    ));
    assert_eq!((body.get("temperature"), &body["return_stage_metrics"]), (None, &json!(true)));

    let body = first("--backend openai-audio-speech --temperature 0.4 --top-k 1");
    assert_eq!(json!([body["temperature"], body["top_k"]]), json!([0.4, 1]));
}

#[test]
fn a_files_rows_get_upstreams_lengths_and_repeat_unless_told_not_to() {
    let project = Project::empty();
    project.write(
        "rows",
        "{\"prompt\": \"a\", \"output_tokens\": 3}\n{\"prompt\": \"b\", \"output_tokens\": 4}",
    );
    let bench = logging(&project);
    let limits = |flags: &str| -> Value {
        let rows =
            "--dataset-name custom --dataset-path rows --disable-shuffle --max-concurrency 1";
        bench(&format!("{rows} {flags}")).iter().map(|body| body["max_tokens"].clone()).collect()
    };
    assert_eq!(limits("--num-prompts 1"), json!([256]));
    assert_eq!(limits("--num-prompts 3 --custom-output-len -1"), json!([3, 4, 3]));
    assert_eq!(limits("--no-oversample --output-len 2"), json!([2, 2]));
}

#[test]
fn speech_from_seed_tts_is_held_to_the_length_given() {
    let project = Project::empty();
    project.seed_tts("en", 2);
    let bench = logging(&project);
    let limit = |flags: &str| {
        let speech = "--backend openai-audio-speech --dataset-name seed-tts --dataset-path . --num-prompts 1";
        bench(&format!("{speech} {flags}"))[0]["max_new_tokens"].clone()
    };
    assert_eq!(["", "--hf-output-len 7", "--output-len 5"].map(limit), [2048, 7, 5]);
}

/// Runs `bench` on a server that refuses to generate, quoting the request's head, and whose
/// tokenizer gives `tokens` for any text. Returns every request's head.
fn heads(project: &Project, tokens: usize, flags: &str) -> (Ran, Vec<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let heads = Arc::new(Mutex::new(Vec::new()));
    let seen = heads.clone();
    let answer = move |mut stream: std::net::TcpStream| {
        let mut reader = BufReader::new(&stream);
        let lines = reader.by_ref().lines().map_while(Result::ok);
        let lines: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
        let length =
            |line: &String| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok();
        let mut body = reader.take(lines.iter().find_map(length).unwrap_or(0));
        let _ = std::io::copy(&mut body, &mut std::io::sink());
        let head = lines.join("; ");
        let reply = match head.contains("/tokenize") {
            true => format!("200 OK\r\n\r\n{}", json!({ "tokens": vec![1; tokens] })),
            false => format!(
                "400 Bad Request\r\n\r\n{}",
                lines.iter().filter(|l| l.contains("sesame")).cloned().collect::<String>()
            ),
        };
        seen.lock().unwrap().extend((!head.is_empty()).then_some(head));
        send(&mut stream, format!("HTTP/1.1 {reply}"));
    };
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let answer = answer.clone();
            std::thread::spawn(move || answer(stream));
        }
    });
    let ran = project.run(&format!("bench --base-url {url} --model m --input-len 8 {flags}"));
    (ran.exits(1), heads.lock().unwrap().clone())
}

fn count(heads: &[String], text: &str) -> usize {
    heads.iter().filter(|head| head.contains(text)).count()
}

#[test]
fn headers_go_with_every_request_and_are_neither_shown_nor_saved() {
    let project = Project::empty();
    let flags = "--num-prompts 2 --header 'Authorization=Token sesame==' x-team=a \
        --save-result --save-detailed --result-filename r.json";
    let (ran, heads) = heads(&project, 8, flags);
    assert_eq!(count(&heads, "/v1/completions"), 2);
    assert_eq!([count(&heads, "Token sesame=="), count(&heads, "x-team: a")], [heads.len(); 2]);
    ran.says("***").never_says("sesame");
    assert!(!project.read("r.json").contains("sesame"));
}

#[test]
fn little_is_asked_before_the_first_request_unless_the_tokenizer_disagrees() {
    let project = Project::empty();
    let (_, asked) = heads(&project, 8, "--num-prompts 10");
    let counts = ["/health", "/tokenize", "/v1/completions"].map(|route| count(&asked, route));
    assert_eq!((counts, asked.len()), ([1, 4, 10], 15));
    let (_, asked) = heads(&project, 8, "--num-prompts 1 --profile --num-warmups 1");
    let posted = asked.iter().filter(|head| head.contains("/v1/") || head.contains("profile"));
    let routes: Vec<&str> = posted.filter_map(|head| head.split(' ').nth(1)).collect();
    assert_eq!(routes, ["/v1/completions", "/start_profile", "/v1/completions"]);
    let (_, asked) = heads(&project, 40, "--num-prompts 5");
    assert!(count(&asked, "/tokenize") >= 5);
}
