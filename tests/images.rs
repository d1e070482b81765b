//! The image and video backends.

use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use crate::support::stub::{Stub, send, send_head};
use crate::support::{Project, Sim, sim_suite};

const ONE: &str = "concurrency = 1\nrequests = 2\nwarmup = 0";

fn project(sim_flags: &str, backend: &str, keys: &str) -> Project {
    let flags = format!("--noise 0 --request-log sent.jsonl {sim_flags}");
    Project::new(&sim_suite(&flags, &format!("backend = '{backend}'\n{keys}")))
}

fn png(width: u32, height: u32) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = png::Encoder::new(&mut file, width, height).write_header().unwrap();
    writer.write_image_data(&vec![7; (width * height) as usize]).unwrap();
    writer.finish().unwrap();
    file
}

fn answering(answer: Value) -> Stub {
    Stub::start(move |stream| {
        send_head(stream, "application/json");
        send(stream, answer.to_string());
    })
}

fn images(files: &[&[u8]]) -> Value {
    let entry = |file| json!({ "b64_json": BASE64_STANDARD.encode(file) });
    json!({ "size": "512x512", "data": files.iter().map(entry).collect::<Vec<_>>() })
}

fn attached(backend: &str, keys: &str) -> Project {
    Project::new(&format!(
        "format = 1\n[suite.s]\nmodel = 'm'\n[[suite.s.case]]\nname = 'c'\nbackend = '{backend}'\n{ONE}\n{keys}"
    ))
}

#[track_caller]
fn assert_near(value: f64, expected: f64) {
    assert!((value / expected - 1.0).abs() < 1e-3, "{value} is not {expected}");
}

#[test]
fn four_keys_make_an_image_case() {
    let project = project("", "images", "concurrency = 1\nrequests = 3");
    project
        .run("plan")
        .exits(0)
        .says("scenes → 512x512")
        .says("median_e2el_ms 5%, request_throughput 5%");
    project.run("--out out").exits(3);
    // 20 ms, and 20 steps of 8 ms.
    assert_near(project.value("out", "mean_image_generation_ms"), 180.0);
    assert_near(project.value("out", "mean_denoise_step_latency_ms"), 180.0 / 20.0);
    assert!(project.value("out", "min_e2el_ms") >= 180.0);
    assert_eq!(project.value("out", "average_pixels_per_image"), 512.0 * 512.0);
    assert_eq!(project.value("out", "max_peak_memory_mb"), 2048.0);
    let sent = project.json_lines("sent.jsonl");
    assert!(sent.iter().all(|request| request["body"]["seed"] == 42));
    assert_ne!(sent[0]["body"]["prompt"], sent[1]["body"]["prompt"]);
}

#[test]
fn size_is_an_axis_and_throughput_counts_every_image() {
    let keys = format!("{ONE}\nsize = ['64x32', '128x128']\nextra_body = {{ n = 3 }}");
    let project = project("", "/v1/images/generations", &keys);
    project.run("--out out").exits(3).says("c/64x32/c1").says("c/128x128/c1");
    let pixels = project.measurements("out").into_iter();
    let pixels: Vec<Value> =
        pixels.map(|m| m["values"]["average_pixels_per_image"].clone()).collect();
    assert_eq!(pixels, [2048.0, 16384.0]);
    assert_near(project.value("out", "image_throughput"), 6.0 / project.value("out", "duration"));
}

#[test]
fn warm_up_takes_the_stall_of_each_size() {
    let keys = "concurrency = 1\nrequests = 2\nwarmup = 1\nsize = ['64x64', '96x96']";
    let project = project("--fault cold-shape=2s", "images", keys);
    project.run("--out out").exits(3);
    let requests = project.requests("out");
    // The server's own account of the time, which a busy machine does not stretch.
    let stalled = |r: &&Value| r["rendering"]["generation_ms"].as_f64().unwrap() >= 2000.0;
    let phases: Vec<&Value> = requests.iter().filter(stalled).map(|r| &r["phase"]).collect();
    assert_eq!((requests.len(), phases), (6, vec![&json!("warmup"); 2]));
}

#[test]
fn an_edit_sends_a_generated_picture_or_the_file_given() {
    let project = project("--speed 10", "image-edits", &format!("{ONE}\nsize = '64x48'"));
    project.run("--out out").exits(3);
    let sent = &project.json_lines("sent.jsonl")[0];
    assert_eq!(
        (&sent["route"], &sent["body"]["size"]),
        (&json!("/v1/images/edits"), &json!("64x48"))
    );
    assert_eq!(sent["body"]["image"]["filename"], "0.png");

    project.edit("perf-gate.toml", "size =", "input_images = ['cat.png']\nsize =");
    project.run("plan").exits(2).says("cannot read cat.png");
    project.write("cat.png", "meow");
    project.run("plan").exits(2).says("cat.png is not a picture");
    project.write("cat.png", png(9, 9));
    project.run("baseline record --runs 1 --version 1.0.0").exits(0);
    let sent = project.json_lines("sent.jsonl");
    assert_eq!(sent.last().unwrap()["body"]["image"]["bytes"], png(9, 9).len());
    project.write("cat.png", png(10, 10));
    project.run("--out other").exits(3).says("`input_images` went from");
}

#[test]
fn a_url_replaces_the_generated_picture() {
    let keys = format!("{ONE}\nextra_body = {{ url = 'data:image/png;base64,AA==' }}");
    let project = project("--speed 10", "image-edits", &keys);
    project.run("--out out").exits(3);
    let body = &project.json_lines("sent.jsonl")[0]["body"];
    assert_eq!(
        (&body["url"], &body["image"]),
        (&json!("data:image/png;base64,AA=="), &Value::Null)
    );
}

#[test]
fn an_answer_without_its_images_fails() {
    let whole = png(8, 8);
    for (answer, reason) in [
        (images(&[]), "no image"),
        (json!({ "data": [{ "url": "x" }, { "url": "y" }] }), "no image"),
        (images(&[&whole]), "only 1 of 2 images"),
        (images(&[&whole, b"this is plain text, and no picture"]), "not a PNG, JPEG or WebP"),
        (images(&[&whole, &whole[..40]]), "cut short"),
        (json!({ "error": { "message": "out of memory" } }), "out of memory"),
    ] {
        let url = answering(answer).url;
        let project = attached("images", "extra_body = { n = 2 }");
        project.run(&format!("--url {url} --hardware h")).exits(1).says(reason);
    }
    project("--fault http-500", "images", ONE).run("").exits(1).says("HTTP 500");
}

#[test]
fn a_smaller_picture_is_no_speed_up() {
    let project = attached("images", "default_tolerance = '100000%'");
    let run = |command: &str, side| {
        let url = answering(images(&[&png(side, side)])).url;
        project.run(&format!("{command} --url {url} --hardware h"))
    };
    run("baseline record --runs 3 --version 1.0.0", 64).exits(0);
    run("--out out", 32).exits(3).says("average_pixels_per_image moved by -75%");
}

#[test]
fn a_video_job_is_timed_to_its_last_byte() {
    let keys = format!(
        "{ONE}\ninput_images = 1\nextra_body = {{ num_frames = 32, fps = 8, num_inference_steps = 10 }}"
    );
    let project = project("", "/v1/videos", &keys);
    project.run("--out out").exits(3);
    // Thirty-two frames cost two images: 20 ms, and 10 steps of 16 ms, for 4 s of video.
    assert_near(project.value("out", "mean_video_generation_ms"), 180.0);
    assert_near(project.value("out", "mean_video_rtf"), 0.18 / 4.0);
    assert_near(project.value("out", "mean_denoise_step_latency_ms"), 180.0 / 10.0);
    assert_eq!(project.value("out", "mean_video_duration_s"), 4.0);
    assert_eq!(project.value("out", "mean_video_frames"), 32.0);
    assert_near(project.value("out", "video_throughput"), 8.0 / project.value("out", "duration"));
    assert!(project.value("out", "min_e2el_ms") >= 180.0);
    assert_eq!(project.json_lines("sent.jsonl")[0]["body"]["input_reference"]["filename"], "0.png");
    self::project("--fault error-event", "videos", ONE)
        .run("")
        .exits(1)
        .says("the video job failed: ");
}

#[test]
fn a_videos_picture_by_url_goes_in_the_field_that_the_route_reads() {
    for field in ["url = 'data:,a'", "image_reference = { image_url = 'data:,a' }"] {
        let keys =
            format!("{ONE}\ninput_images = 1\nextra_body = {{ num_inference_steps = 1, {field} }}");
        let project = project("", "videos", &keys);
        project.run("--out out").exits(3);
        let sent = &project.json_lines("sent.jsonl")[0]["body"];
        assert_eq!(sent["image_reference"], r#"{"image_url":"data:,a"}"#);
        assert!(sent["url"].is_null() && sent["input_reference"].is_null(), "{sent}");
    }
}

/// Serves one job that ends as `status`, and lists the calls made about it.
fn video_server(status: &'static str, file: &'static str) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let calls = Arc::new(Mutex::new(Vec::new()));
    let seen = calls.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut reader = BufReader::new(&stream);
            let lines = reader.by_ref().lines().map_while(Result::ok);
            let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let length = head.iter().find_map(|l| l.strip_prefix("content-length: ")?.parse().ok());
            let _ = reader.read_exact(&mut vec![0; length.unwrap_or(0)]);
            let call = head.first().map_or("", |line| line.trim_end_matches(" HTTP/1.1"));
            let body = match call {
                "POST /v1/videos" => json!({ "id": "v1", "status": "queued" }).to_string(),
                "GET /v1/videos/v1/content" => file.to_owned(),
                "GET /v1/models" => json!({ "data": [{ "id": "m" }] }).to_string(),
                _ => json!({ "id": "v1", "status": status }).to_string(),
            };
            seen.lock().unwrap().extend(call.contains("videos").then(|| call.to_owned()));
            send(&mut stream, format!("HTTP/1.1 200 OK\r\n\r\n{body}"));
        }
    });
    (url, calls)
}

#[test]
fn a_video_job_is_deleted_however_it_ends() {
    for (status, file, exit, says) in [
        ("completed", "\0\0\0\x08ftyp", 3, "c/c1"),
        ("completed", "an error page", 1, "not an MP4"),
        ("failed", "", 1, "the video job failed"),
        ("in_progress", "", 1, "timed out"),
    ] {
        let (url, calls) = video_server(status, file);
        let timeout = if status == "in_progress" { "timeout = '1s'" } else { "" };
        attached("videos", timeout)
            .run(&format!("--url {url} --hardware h"))
            .exits(exit)
            .says(says);
        let calls = calls.lock().unwrap();
        let count = |method| calls.iter().filter(|call| call.starts_with(method)).count();
        // A time-out ends the cell.
        let sent = if status == "in_progress" { 1 } else { 2 };
        assert_eq!((count("POST"), count("DELETE /v1/videos/v1")), (sent, sent), "{status}");
    }
}

#[test]
fn keys_that_cannot_apply_are_refused() {
    for (backend, keys, fix) in [
        ("images", "size = '512'", "write it like \"512x512\""),
        ("images", "size = '8x8'\nextra_body = { width = 9, height = 9 }", "keep one"),
        ("images", "output_tokens = 5", "use `size`"),
        ("images", "input_images = 1", "takes no picture"),
        ("images", "extra_body = { response_format = 'url' }", "b64_json"),
        ("images", "tolerance = { median_video_rtf = '5%' }", "cannot produce"),
        ("image-edits", "input_images = 0", "1 to 16"),
        ("openai-chat", "size = '8x8'", "image and video backends"),
    ] {
        attached(backend, keys).run("plan").exits(2).says(fix);
    }
}

#[test]
fn bench_saves_images_under_upstream_names() {
    let (sim, project) = (Sim::start("--noise 0 --model m"), Project::empty());
    let flags = r#"--endpoint /v1/images/generations --extra-body '{"width":64,"height":32}' --num-prompts 3"#;
    project
        .run(&format!("bench --url {} {flags} --save-result --result-filename r.json", sim.url()))
        .exits(0);
    let result = project.json("r.json");
    assert_eq!(result["backend"], "/v1/images/generations");
    assert_eq!(
        (&result["total_images"], &result["average_pixels_per_image"]),
        (&json!(3), &json!(2048.0))
    );
    assert_eq!(result["mean_peak_memory_mb"], 2048.0);
    project.run("check r.json --out out").exits(3);
    project.run("report out --format markdown").says("average_pixels_per_image");
}
