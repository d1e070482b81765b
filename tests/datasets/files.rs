//! Datasets that are read from the user's files.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{CHAT, decode, logged, media, running_sim, sent, suite, text};
use crate::support::{Project, Ran, wav};

const SPEECH: &str = "backend = 'openai-audio-speech'\nconcurrency = 1";
const FIRST_ROW: &str = "requests = 1\nwarmup = 0\nshuffle = false\ndataset_path = 'data'";

fn own_rows(keys: &str, rows: &str) -> Project {
    let project =
        Project::new(&suite(&format!("{CHAT}\ndataset_path = 'data/rows.jsonl'\n{keys}")));
    project.write("data/rows.jsonl", rows);
    project
}

fn numbered(rows: usize) -> String {
    (0..rows)
        .map(|n| format!("{{\"prompt\": \"row {n}\", \"subtask\": \"s{}\"}}\n", n % 2))
        .collect()
}

fn item(media_type: &str, content: &str) -> (String, Vec<u8>) {
    (media_type.to_owned(), content.into())
}

#[test]
fn seed_tts_clones_reads_or_designs_a_voice() {
    let first = |keys: &str| {
        let project = Project::new(&suite(&format!("{FIRST_ROW}\n{keys}")));
        project.seed_tts("data/en", 2);
        project.write("data/zh/meta.lst", "\u{feff}# a note\r\n\r\nid|||你好。|温柔的女声\r\n");
        sent(&project).remove(0)
    };
    let fields = |body: &Value| {
        json!(
            ["input", "task_type", "language", "ref_text", "instructions", "max_new_tokens"]
                .map(|key| &body[key])
        )
    };
    let clone = first(&format!("{SPEECH}\ndataset = 'seed-tts'"));
    assert_eq!(fields(&clone), json!(["Say 0.", "Base", "English", "Heard 0.", null, 2048]));
    assert_eq!(decode(&clone["ref_audio"]), item("audio/wav", "wav 0"));

    let plain = first(&format!("{SPEECH}\ndataset = 'seed-tts-text'"));
    assert_eq!(fields(&plain), json!(["Say 0.", null, null, null, null, null]));
    assert_eq!(plain.get("ref_audio"), None);

    let keys = "dataset = 'seed-tts-design'\nlocale = 'zh'\nextra_body = { max_new_tokens = 9 }";
    let design = first(&format!("{SPEECH}\n{keys}"));
    assert_eq!(fields(&design), json!(["你好。", "VoiceDesign", "Chinese", null, "温柔的女声", 9]));

    let omni = "backend = 'openai-chat-omni'\nconcurrency = 1\ndataset = 'seed-tts'";
    let chat = first(omni);
    assert!(chat["messages"][0]["content"].as_str().unwrap().contains("aloud"));
    assert_eq!((text(&chat), &chat["modalities"]), ("Say 0.", &json!(["text", "audio"])));
    assert_eq!(decode(&chat["ref_audio"]), item("audio/wav", "wav 0"));
    assert_eq!(
        first(&format!("{omni}\nsystem_prompt = 'Speak.'"))["messages"][0]["content"],
        "Speak."
    );
}

#[test]
fn worldsense_asks_about_each_video_once_with_its_sound() {
    let keys = "dataset = 'worldsense'\ndataset_path = 'data'\nrequests = 6\nwarmup = 2\n\
                extra_body = { mm_processor_kwargs = { fps = 1 } }";
    let project = Project::new(&suite(&format!("{CHAT}\n{keys}")));
    project.world_sense("data", 8);
    let bodies = sent(&project);
    assert_eq!(bodies.iter().flat_map(media).collect::<BTreeSet<_>>().len(), 8);
    for (body, record) in bodies.iter().zip(project.requests("out")) {
        let (question, choices) = text(body).split_once("?\n").unwrap();
        let (domain, video) = question.split_once(' ').unwrap();
        assert!(choices.starts_with("A. yes\nB. no\n"));
        assert_eq!(media(body), [item("video/mp4", &format!("video {video}"))]);
        assert_eq!(body["mm_processor_kwargs"], json!({"fps": 1, "use_audio_in_video": true}));
        assert_eq!(record["subtask"], domain);
    }
    std::fs::remove_file(project.path("data/videos/v3.mp4")).unwrap();
    let line = project.read("data/worldsense_qa.json").lines().position(|l| l.contains("\"v3\""));
    let place = format!("data/worldsense_qa.json:{}: ", line.unwrap() + 1);
    project.run("plan").exits(2).says(&place).says("data/videos/v3.mp4 is missing");
}

#[test]
fn daily_omni_sends_video_then_audio_then_the_question() {
    let project = Project::new(&suite(&format!("{CHAT}\ndataset = 'daily-omni'\n{FIRST_ROW}")));
    let row = r#"{"Question": "Who?", "Choice": ["A. me"], "video_id": "x", "Type": "Inference"}"#;
    project.write("data/qa.json", format!("[\n{row}\n]"));
    project.write("data/Videos/x/x_video.mp4", "pictures");
    project.write("data/Videos/x/x_audio.wav", "sound");
    let body = sent(&project).remove(0);
    assert_eq!(media(&body), [item("video/mp4", "pictures"), item("audio/wav", "sound")]);
    assert!(
        body["messages"][0]["content"][2]["text"].as_str().unwrap().starts_with("Who?\nA. me\n")
    );
    assert_eq!(body["mm_processor_kwargs"]["use_audio_in_video"], false);
    assert_eq!(project.requests("out")[0]["subtask"], "Inference");

    project.edit("data/qa.json", "Choice", "Options");
    project.run("plan").exits(2).says("data/qa.json:2: ").says("`Choice`");
}

#[test]
fn own_rows_carry_media_fields_and_lengths() {
    let rows = r#"{"prompt": "a \"b\"", "image": ["p.JPG", "p.JPG"], "output_tokens": 3, "extra_body": {"top_p": 0.5}}

        {"prompt": "c", "image_files": "http://127.0.0.1:1/\"q\".png", "audio": null, "source": "B"}"#;
    let keys = "requests = 2\nwarmup = 0\nshuffle = false\noutput_tokens = 5\nextra_body = { top_p = 0.9 }";
    let project = own_rows(keys, rows);
    project.write("data/p.JPG", "photo");
    project.run("plan").exits(0).says("ignoring `source`");
    let bodies = sent(&project);
    assert_eq!(media(&bodies[0]), [item("image/jpeg", "photo"), item("image/jpeg", "photo")]);
    assert_eq!(
        bodies[1]["messages"][0]["content"][0]["image_url"]["url"],
        "http://127.0.0.1:1/\"q\".png"
    );
    let fields = |body: &Value| json!([text(body), body["max_tokens"], body["top_p"]]);
    assert_eq!(fields(&bodies[0]), json!(["a \"b\"", 3, 0.5]));
    assert_eq!(fields(&bodies[1]), json!(["c", 5, 0.9]));
}

#[test]
fn own_rows_bring_their_pictures_to_an_image_edit() {
    let rows = r#"{"prompt": "a", "image_paths": ["p.png"], "width": 64, "height": 32, "seed": 7}
        {"prompt": "b", "image_urls": ["http://127.0.0.1:1/q.png"], "num_inference_steps": 8}"#;
    let project = own_rows("requests = 2\nwarmup = 0\nshuffle = false", rows);
    project.write("data/p.png", "photo");
    project.edit("perf-gate.toml", "openai-chat", "/v1/images/edits");
    let fields = |body: &Value| {
        json!(["image", "url", "size", "seed", "num_inference_steps"].map(|key| &body[key]))
    };
    let bodies = sent(&project);
    assert_eq!(
        fields(&bodies[0]),
        json!([{"filename": "0.png", "bytes": 5}, null, "64x32", 7, 20])
    );
    assert_eq!(fields(&bodies[1]), json!([null, "http://127.0.0.1:1/q.png", "512x512", 42, 8]));

    project.edit("perf-gate.toml", "/edits", "/generations");
    project.run("plan").exits(2).says("rows.jsonl:1: ").says("takes no media").says("1 more");
}

#[test]
fn numbers_from_a_table_are_sent_as_numbers() {
    let rows = r#"{"prompt": "a", "seed": 7.0, "num_inference_steps": "2", "guidance_scale": "4.5"}
        {"prompt": "b", "seed": "9007199254740993", "num_inference_steps": 2.0, "guidance_scale": 4.0}
        {"prompt": "c", "seed": "1", "extra_body": {"seed": 2, "num_inference_steps": 2}}"#;
    let project = own_rows("requests = 3\nwarmup = 0\nshuffle = false", rows);
    project.edit("perf-gate.toml", "openai-chat", "images");
    let numbers =
        |body: &Value| json!(["seed", "num_inference_steps", "guidance_scale"].map(|it| &body[it]));
    assert_eq!(
        Value::from_iter(sent(&project).iter().map(numbers)),
        json!([[7, 2, 4.5], [9_007_199_254_740_993_u64, 2, 4.0], [2, 2, null]])
    );
}

#[test]
fn media_too_large_for_memory_arrives_whole() {
    let project =
        own_rows("requests = 1\nwarmup = 0", r#"{"prompt": "x", "video": ["a.mp4", "b.mp4"]}"#);
    // The first fills what is held in memory, so the second, of several reads, is spooled.
    let contents = [vec![0; 47 << 20], (0..3_000_001_u32).map(|n| (n % 251) as u8).collect()];
    project.write("data/a.mp4", &contents[0]);
    project.write("data/b.mp4", &contents[1]);
    let arrived = media(&sent(&project)[0]);
    assert!(arrived.iter().map(|item| &item.1).eq(&contents));
}

#[test]
fn warm_up_and_repeats_take_other_rows_of_the_same_mix() {
    let project =
        own_rows("requests = 4\nwarmup = 2\nshuffle = false\noutput_tokens = 2", &numbered(10));
    let sim = running_sim(&project);
    let record = format!("baseline record --url {} --runs 3 --version 1.0.0", sim.url());
    project.run(&record).exits(0).never_says("must repeat");
    let rows: Vec<String> =
        logged(&project).iter().map(|body| text(body)[4..].to_owned()).collect();
    assert_eq!(
        rows.chunks(6).map(<[_]>::concat).collect::<Vec<_>>(),
        ["450123", "456789", "450123"]
    );

    project.write("data/rows.jsonl", numbered(3));
    project.run("plan").exits(0).says("must repeat rows").says("it has 3 for 4 requests");
}

#[test]
fn content_is_identity_and_location_is_not() {
    let rows =
        |name: &str| format!("{{\"prompt\": \"x\", \"image\": \"{name}\"}}\n{}", numbered(1));
    let project = own_rows("requests = 1\nwarmup = 0\nshuffle = false", &rows("a.png"));
    let identity = || {
        sent(&project);
        project.json("out/manifest.json")["cells"][0]["workload"].take()
    };
    project.write("data/a.png", "one");
    let first = identity();
    project.edit("perf-gate.toml", "data/rows.jsonl", "${UNSET:-moved}/other.jsonl");
    project.write("moved/other.jsonl", rows("b.png").replace("row 0", "not measured"));
    project.write("moved/b.png", "one");
    assert_eq!(identity(), first);
    project.write("moved/b.png", "two");
    let second = identity();
    assert_ne!(second["dataset_content"], first["dataset_content"]);
    project.edit("moved/other.jsonl", "\"x\"", "\"y\"");
    assert_ne!(identity()["dataset_content"], second["dataset_content"]);
}

#[test]
fn a_bad_row_is_named_before_a_server_starts() {
    let mistakes = [
        ("{\"prompt\": \"x\"", "not valid JSON"),
        (r#"{"prompt": "é", "seed": NaN}"#, "use null for an empty cell"),
        (r#"{"prompt": "x"},"#, "remove the last comma"),
        ("[1]", "not a JSON object"),
        ("{\"text\": \"x\"}", "needs a `prompt`"),
        ("{\"promt\": \"x\"}", "did you mean `prompt`?"),
        (r#"{"prompt": "x", "output_tokens": 0}"#, "`output_tokens` is 0"),
        (r#"{"prompt": "x", "subtask": "a[0]"}"#, "square brackets"),
        (r#"{"prompt": "x", "video": "gone.mp4"}"#, "data/gone.mp4 is missing"),
        (r#"{"prompt": "x", "audio": "empty.wav"}"#, "is empty"),
        (r#"{"prompt": "x", "extra_body": {"modalities": ["audio"]}}"#, "set it in the case"),
    ];
    for (row, fix) in mistakes {
        let project = own_rows("requests = 1", &format!("{}\n{row}\n", numbered(1)));
        project.write("data/empty.wav", "");
        for command in ["plan", "--out out"] {
            project.run(command).exits(2).says("data/rows.jsonl:3: ").says(fix);
        }
        assert!(!project.path("out").exists());
    }
    own_rows("requests = 1", "\n").run("plan").exits(2).says("has no rows");

    let project = Project::new(&suite(&format!("{SPEECH}\ndataset = 'seed-tts'\n{FIRST_ROW}")));
    project.run("plan").exits(2).says("no file data/en/meta.lst");
    for (row, fix) in
        [("a|b", "four fields"), ("a|||c", "`seed-tts-text`"), ("a|b|c.wav|d", "c.wav is missing")]
    {
        project.write("data/en/meta.lst", format!("# note\n{row}"));
        project.run("plan").exits(2).says("meta.lst:2: ").says(fix);
    }
}

#[test]
fn speech_that_cannot_be_spoken_into_a_session_is_named_before_a_server_starts() {
    let project = own_rows("requests = 1\nwarmup = 0", r#"{"audio": "a.wav"}"#);
    project.edit("perf-gate.toml", "openai-chat", "openai-realtime-chat");
    let second = [0; 16_000];
    for (file, cause) in [
        (b"ID3\x04, an MP3 by another name".to_vec(), "a.wav: it is not a WAV file; convert it"),
        (wav(3, 64, &second), "a.wav: cannot read WAV format 3 with 64 bits a sample; convert it"),
        (wav(1, 16, &[])[..30].to_vec(), "a.wav: a WAV header is cut short"),
        (wav(1, 16, &[]), "a.wav lasts 0.0 s"),
        (wav(1, 16, &second.repeat(301)), "a.wav lasts 301.0 s"),
    ] {
        project.write("data/a.wav", file);
        project.run("--out out").exits(2).says("data/rows.jsonl:1: ").says(cause);
        assert!(!project.path("out").exists());
    }
    // An editor's tags can come before the samples.
    let mut tagged = wav(1, 16, &second.repeat(300));
    tagged.splice(12..12, [&b"LIST\x00\x20\0\0"[..], &[0; 0x2000]].concat());
    project.write("data/a.wav", tagged);
    project.run("plan").exits(0);
}

#[test]
fn what_a_row_holds_in_vain_is_named_with_its_right_place() {
    for (keys, warning) in [
        (r#""width": 64"#, "ignoring a `width` or `height` without the other"),
        (r#""choices": ["A. x"], "answer": "A""#, "choices belong in its `prompt`"),
        (r#""video": "cloned.mp4""#, "`git lfs pull`"),
    ] {
        let project = own_rows("requests = 1", &format!(r#"{{"prompt": "x", {keys}}}"#));
        project.write("data/cloned.mp4", "version https://git-lfs.github.com/spec/v1\nsize 9\n");
        project.run("plan").exits(0).says(warning);
    }
}

#[test]
fn only_selected_cells_need_their_data() {
    let keys = format!(
        "{CHAT}\nrequests = 1\nwarmup = 0\ndataset_path = '$DATA/rows.jsonl'\ntiers = ['nightly']\n\
         [[suite.s.case]]\nname = 'plain'\n{CHAT}\nrequests = 1\noutput_tokens = 2"
    );
    let project = Project::new(&suite(&keys));
    project.write("data/rows.jsonl", numbered(1));
    let with_data = |command: &str| Ran::of(project.command(command).env("DATA", "data"));
    with_data("--out out").exits(3);
    with_data("baseline update out --version 1.0.0").exits(0);

    project.run("plan").exits(2).says("case `c`").says("DATA is not set");
    for command in ["plan --tier pr", "plan --case plain", "report out", "baseline show"] {
        project.run(command).exits(0);
    }
    assert_ne!(project.run("check out").says("c/c1").status, Some(2));
}

#[test]
fn bench_reads_a_dataset_under_upstreams_flags() {
    let project = Project::empty();
    project.write("data/zh/meta.lst", "a|||一\nb|||二\n");
    let sim = running_sim(&project);
    let bench = format!(
        "bench --base-url {} --model m --backend openai-audio-speech --dataset-name seed-tts-text \
         --dataset-path data --num-prompts 2 --max-concurrency 1 --disable-shuffle",
        sim.url()
    );
    project.run(&bench).exits(2).says("data/en/meta.lst");
    project.run(&format!("{bench} --seed_tts_locale zh")).exits(0);
    let inputs: Vec<Value> = logged(&project).iter().map(|body| body["input"].clone()).collect();
    assert_eq!(inputs, ["一", "二"]);
}
