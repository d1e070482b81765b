//! Each layout of a dataset's list, written from rows and read back.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::{for_all, text, truncations};
use crate::config::{Layout, Locale, Location, Media, Modality, Row};
use crate::fuzz::rows;

fn file(modality: Modality, name: &str) -> Media {
    Media { modality, location: Location::File(format!("data/{name}").into()) }
}

#[track_caller]
fn assert_reads(layout: Layout, list: &str, expected: &[Row]) {
    assert_eq!(
        Vec::from_iter(rows(layout, list).unwrap().iter().map(|row| &**row)),
        Vec::from_iter(expected)
    );
}

#[track_caller]
fn assert_needs_all_of(layout: Layout, list: &str) {
    for start in truncations(list.as_bytes()) {
        assert!(rows(layout, &String::from_utf8_lossy(start)).is_err());
    }
}

#[test]
fn json_lines_read_back_and_half_a_row_is_an_error() {
    // Tables export numbers in all these ways.
    let spellings: [fn(u32) -> Value; 3] =
        [|n| json!(n), |n| json!(n.to_string()), |n| json!(f64::from(n))];
    let models = prop::collection::vec((text(), 1..5000_u32, 0..3_usize), 1..4);
    for_all(24, models, |models| {
        let (mut lines, mut expected) = (Vec::new(), Vec::new());
        for (text, number, spelling) in models {
            let (spelt, name) = (spellings[spelling](number), format!("{number}.png"));
            let sizes = ["output_tokens", "width", "height"].map(|key| (key, spelt.clone()));
            let keys = [("prompt", json!(text)), ("image", json!(name)), ("audio", Value::Null)];
            lines.push(Value::from_iter(sizes.into_iter().chain(keys)).to_string());
            expected.push(Row {
                text,
                output_tokens: Some(number),
                media: vec![file(Modality::Image, &name)],
                fields: [("size".to_owned(), json!(format!("{number}x{number}")))]
                    .into_iter()
                    .collect(),
                ..Row::default()
            });
        }
        assert_reads(Layout::JsonLines, &lines.join("\n\n"), &expected);
        assert_needs_all_of(Layout::JsonLines, &lines[0]);
    });
}

#[test]
fn a_seed_tts_list_reads_back() {
    let field = || text().prop_map(|text| format!("a{}z", text.replace(['\n', '\r'], " ")));
    for_all(50, prop::collection::vec((field(), field()), 1..4), |models| {
        let line =
            |(said, text): &(String, String)| format!("# a|b|c|d\nid| {said}|a.wav |{text}\n");
        let list = String::from_iter(models.iter().map(line));
        let row = |(said, text)| Row {
            text,
            reference: Some(file(Modality::Audio, "a.wav")),
            fields: [("ref_text".to_owned(), json!(said))].into_iter().collect(),
            ..Row::default()
        };
        assert_reads(
            Layout::SeedTts(Locale::En),
            &list,
            &Vec::from_iter(models.into_iter().map(row)),
        );
    });
}

#[test]
fn questions_read_back_and_only_from_a_whole_file() {
    for_all(16, (text(), prop::collection::vec(text(), 1..4)), |(question, choices)| {
        let task = json!({ "question": question, "candidates": choices, "task_domain": "d" });
        let entry =
            json!({ "Question": question, "Choice": choices, "Type": "d", "video_id": "v" });
        let lists = [
            (Layout::WorldSense, json!({ "v": { "domain": "x", "task0": task } }), "videos/v.mp4"),
            (Layout::DailyOmni, json!([entry]), "Videos/v/v_video.mp4"),
        ];
        for (layout, list, video) in lists {
            let [row] = &rows(layout, &list.to_string()).unwrap()[..] else {
                panic!("not one row")
            };
            assert!(row.text.starts_with(&format!("{question}\n{}\n", choices.join("\n"))));
            assert_eq!(row.subtask.as_deref(), Some("d"));
            assert_eq!(row.media[0], file(Modality::Video, video));
            assert_needs_all_of(layout, &list.to_string());
        }
    });
}
