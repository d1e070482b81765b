//! `random` and `random-mm`.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use super::{CHAT, logged, media, running_sim, sent, suite, text};
use crate::support::{Project, Ran};

fn with_media(keys: &str) -> Project {
    Project::new(&suite(&format!("{CHAT}\noutput_tokens = 2\ndataset = 'random-mm'\n{keys}")))
}

/// A stand-in that writes its arguments and its input where the video should go.
fn install_ffmpeg(project: &Project, script: &str) {
    project.write("bin/ffmpeg", format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(project.path("bin/ffmpeg"), PermissionsExt::from_mode(0o755)).unwrap();
}

#[test]
fn the_tokenizers_count_is_recorded_even_for_raw_speech() {
    let case = "backend = 'openai-audio-speech'\ninput_tokens = 7\nconcurrency = 1\nrequests = 2";
    let project = Project::new(&suite(case));
    sent(&project);
    let counts: Vec<Value> =
        project.requests("out").iter().map(|r| r["prompt_tokens"].clone()).collect();
    assert_eq!(counts, [7, 7, 7, 7]);
}

#[test]
fn random_media_has_the_sizes_asked_for_and_never_repeats() {
    let project = with_media(
        "requests = 4\nmedia_items = 3\nmedia_limits = { image = 1, audio = 1 }\n\
         media_buckets = { '(6, 10, 1)' = 1, '(0, 1, 3)' = 1, '(4, 8, 5)' = 1 }",
    );
    install_ffmpeg(
        &project,
        r#"for word; do [ "$last" = -i ] && input=$word; last=$word; done
           { echo "$*" | sed 's/ -i .*-c:v//; s/ [^ ]*$//'; cat "$input"; } > "$last""#,
    );
    let bodies = sent(&project);
    assert_eq!(bodies.len(), 6);
    for body in &bodies {
        assert_eq!(body["messages"][0]["content"][0]["type"], "text");
        assert_eq!((text(body).split(' ').count(), &body["ignore_eos"]), (100, &json!(true)));
        let mut items = media(body);
        items.sort();
        let types: Vec<&str> = items.iter().map(|item| item.0.as_str()).collect();
        assert_eq!(types, ["audio/wav", "image/png", "video/mp4"]);

        let wav = &items[0].1;
        assert_eq!((wav.len(), &wav[22..28]), (44 + 48_000 * 3 * 2, &[3, 0, 0x80, 0xbb, 0, 0][..]));
        let loudest = wav[44..].chunks(2).map(|s| i16::from_le_bytes([s[0], s[1]]).abs()).max();
        assert!((16_000..=16_384).contains(&loudest.unwrap()));

        let mut png = png::Decoder::new(std::io::Cursor::new(&items[1].1)).read_info().unwrap();
        let frame = png.next_frame(&mut [0; 6 * 10 * 3]).unwrap();
        assert_eq!((frame.height, frame.width), (6, 10));

        let (arguments, frames) = items[2].1.split_at(items[2].1.len() - 4 * 8 * 5 * 3);
        let arguments = str::from_utf8(arguments).unwrap();
        assert!(arguments.contains("8x4") && arguments.ends_with('\n'), "{arguments} {frames:?}");
    }
    assert_eq!(bodies.iter().flat_map(media).collect::<BTreeSet<_>>().len(), 18);
    assert_eq!(sent(&project), bodies, "a fresh server gets the same again");
}

#[test]
fn items_follow_their_weights_and_their_range() {
    let project = with_media(
        "requests = 100\nwarmup = 0\nmedia_items = 4\nmedia_range_ratio = 0.5\n\
         media_buckets = { '(1, 1, 1)' = 3, '(9, 9, 1)' = 1, '(2, 2, 2)' = 0 }",
    );
    let requests: Vec<_> = sent(&project).iter().map(media).collect();
    assert_eq!(requests.iter().map(Vec::len).collect::<BTreeSet<_>>(), (2..=6).collect());
    let items = requests.concat();
    let small = items.iter().filter(|(_, png)| png.len() < 9 * 9 * 3).count();
    assert!((small as f64 / items.len() as f64 - 0.75).abs() < 0.07, "{small} of {}", items.len());
}

#[test]
fn a_running_server_never_gets_the_same_noise_twice() {
    let project = Project::empty();
    let sim = running_sim(&project);
    let bench = format!(
        "bench --base-url {} --model m --backend openai-chat --dataset-name random-mm --num-prompts 2 \
         --output-len 2 --random-mm-base-items-per-request 2 --random_mm_bucket_config '{{(8, 8, 1): 1.0}}'",
        sim.url()
    );
    project.run(&bench).exits(0);
    project.run(&bench).exits(0);
    assert_eq!(logged(&project).iter().flat_map(media).collect::<BTreeSet<_>>().len(), 8);
}

#[test]
fn video_without_a_working_ffmpeg_is_refused_before_a_server_starts() {
    let project = with_media("requests = 1\nmedia_buckets = { '(4, 4, 2)' = 1 }");
    for command in ["plan", "--out out"] {
        let ran = Ran::of(project.command(command).env("PATH", project.path("bin")));
        ran.exits(2).says("needs ffmpeg").says("install ffmpeg");
    }
    install_ffmpeg(&project, "echo 'Unknown encoder' >&2; exit 1");
    project.run("--out out").exits(2).says("Unknown encoder").says("libx264");
    assert!(!project.path("out").exists());
}

#[test]
fn a_mistake_in_the_media_keys_is_named() {
    let mistakes = [
        ("media_buckets = { '256x256' = 1 }", "is not a bucket"),
        ("media_buckets = { '(0, 0, 1)' = 1 }", "is not a bucket"),
        ("media_buckets = { '(5, 4, 2)' = 1 }", "must be even"),
        ("media_buckets = { '(99999, 99999, 1)' = 1 }", "over 1 GiB"),
        ("media_buckets = { '(4, 4, 1)' = 0 }", "a weight above 0"),
        ("media_buckets = { '(4, 4, 1)' = nan }", "must be from 0"),
        ("media_limits = { imag = 1 }", "did you mean `image`?"),
        ("media_items = 3\nmedia_limits = { image = 2 }", "allows 2"),
        ("media_range_ratio = 2", "from 0 to 1"),
        ("dataset_path = 'x'", "read from files"),
    ];
    for (keys, fix) in mistakes {
        with_media(&format!("requests = 1\n{keys}"))
            .run("plan")
            .exits(2)
            .says("perf-gate.toml:")
            .says(fix);
    }
    let huge = with_media("requests = 1000\nmedia_buckets = { '(0, 60, 3)' = 1 }");
    huge.run("plan").exits(0).says("about 21 GiB of media");
}
