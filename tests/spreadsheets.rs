//! The CSV of `compare`, `report` and `history`, read back with a real parser.

use std::collections::BTreeMap;

use serde_json::json;

use crate::compare::{TTFP, copy, project};
use crate::support::Project;

type Row = BTreeMap<String, String>;

/// Every sheet is marked as UTF-8, has rows of one length, and holds no formula.
fn rows(project: &Project, command: &str) -> Vec<Row> {
    let text = project.run(&format!("{command} --format csv")).exits(0).stdout;
    let text = text.strip_prefix('\u{feff}').expect("a byte order mark");
    assert!(!text.contains("\n\n"), "{text}");
    let rows = csv::Reader::from_reader(text.as_bytes()).into_deserialize();
    let rows: Vec<Row> = rows.map(Result::unwrap).collect();
    for field in rows.iter().flatten().flat_map(|(heading, field)| [heading, field]) {
        let is_formula = field.trim_start().starts_with(['=', '+', '-', '@']);
        assert!(!is_formula || field.parse::<f64>().is_ok(), "{field}");
    }
    rows
}

fn of_ttfp(rows: &[Row], column: &str) -> Vec<String> {
    rows.iter().filter(|row| row["metric"] == TTFP).map(|row| row[column].clone()).collect()
}

#[track_caller]
fn assert_near(field: &str, expected: f64) {
    assert!((field.parse::<f64>().unwrap() - expected).abs() < 1e-6, "{field}");
}

#[test]
fn a_comparison_has_plain_numbers_and_names_that_stay_text() {
    let project = project();
    let names = ["=1+1", "+1", "-1", "@A1", "语音, \"é\"", "＝1"];
    for (index, name) in names.iter().enumerate() {
        copy(&project, name, &[if index == 0 { 1.0 } else { 0.5 }], |run| {
            run["setup"]["stage_config"] = json!(format!("seed: -{}\n", index + 1));
            run["suite"] = json!(["\t=1", "\r=1", " =1", "a\n=1", "\x1b[0m=1", "s"][index]);
        });
    }
    let rows = rows(&project, &format!("compare './{}'", names.join("' './")));
    assert_eq!(of_ttfp(&rows, "run"), ["'=1+1", "'+1", "'-1", "'@A1", "语音, \"é\"", "'＝1"]);
    assert_eq!(of_ttfp(&rows, "suite"), ["' =1", "' =1", "' =1", "a =1", "'=1", "s"]);
    assert_eq!(of_ttfp(&rows, "setting:seed")[..2], ["-1", "-2"]);
    assert_eq!(of_ttfp(&rows, "value")[..2], ["100", "50"]);
    assert_eq!(of_ttfp(&rows, "rank")[..2], ["6", "1"]);
    assert_eq!(
        (&*rows[0]["unit"], &*rows[0]["change"], &*rows[0]["simulated"]),
        ("ms", "", "true")
    );
    assert_near(&of_ttfp(&rows, "change")[1], -0.5);
}

#[test]
fn a_report_has_a_row_for_each_cell_and_metric() {
    let project = project();
    copy(&project, "before", &[1.0], |_| {});
    copy(&project, "after", &[0.9], |_| {});
    project.run("baseline update before").exits(0);
    project.run("check after --out checked").exits(0);
    project.edit("checked/verdict.json", "\"c/c1\"", "\"=1+1\"");
    let rows = rows(&project, "report checked");
    let findings = &project.json("checked/verdict.json")["cells"][0]["findings"];
    assert_eq!(rows.len(), findings.as_array().unwrap().len());
    let columns = ["suite", "cell", "metric", "unit", "role", "reference", "value", "status"];
    let expected = ["s", "'=1+1", TTFP, "ms", "blocking", "100", "90", "same"];
    assert_eq!(columns.map(|column| &*rows[0][column]), expected);
    assert_near(&rows[0]["change"], -0.1);
    assert_near(&rows[0]["change_low"], findings[0]["change"]["low"].as_f64().unwrap());
}

#[test]
fn a_report_without_figures_still_shows_its_verdict() {
    let project = project();
    let mut verdict = project.json("out/verdict.json");
    verdict["cells"][0]["findings"] = json!([]);
    project.write("no-figures.json", verdict.to_string());
    (verdict["cells"], verdict["verdict"]) = (json!([]), json!("error"));
    project.write("no-cells.json", verdict.to_string());
    for (file, expected) in [("no-figures", ["no-baseline", "c/c1"]), ("no-cells", ["error", ""])] {
        let rows = rows(&project, &format!("report {file}.json"));
        assert_eq!(Vec::from_iter(rows.iter().map(|it| [&it["verdict"], &it["cell"]])), [expected]);
    }
}

#[test]
fn a_history_has_a_row_for_each_run_and_leaves_a_failed_one_empty() {
    let project = project();
    for day in 1..=3 {
        copy(&project, &format!("=runs/{day}"), &[f64::from(day)], |run| {
            run["started"] = json!(format!("2026-03-0{day}T02:00:00Z"));
            if day == 2 {
                run["measurements"][0]["failures"] = json!([{ "reason": "no", "requests": 1 }]);
            }
        });
    }
    let rows = rows(&project, "history =runs --out saved");
    assert_eq!(of_ttfp(&rows, "value"), ["100", "", "300"]);
    assert_eq!(of_ttfp(&rows, "state"), ["measured", "failed", "measured"]);
    assert_eq!((&*rows[0]["started_utc"], &*rows[0]["path"]), ("2026-03-01 02:00:00", "'=runs/1"));
    let print = |flags| project.run(&format!("history =runs {flags}"));
    assert_eq!(project.read("saved/history.csv"), print("--format csv").stdout);
    assert_eq!(print("--json").exits(0).stdout, print("--format json").stdout);
    print("--json --format csv").exits(2);
}
