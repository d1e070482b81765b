//! The comment, the page and the JUnit file of real runs, read back with real parsers.

use markdown::mdast::Node;
use serde_json::{Value, json};

use crate::support::stub::{Stub, send};
use crate::support::{Project, markdown_nodes, sim_suite, steady_suite};

/// GitHub's limit on a comment.
const COMMENT_LIMIT: usize = 65_536;
const AWKWARD: &str = "a|b <script>x</script> @team\n::error::e ##[group] \x1b[31mred\x1b[0m \
                       \"'&amp; ` [l](http://e.example) ]]> </details> \u{ffff} \x1b]0;";

#[derive(Debug)]
struct Case {
    name: String,
    /// `pass`, or the name of the element that says otherwise.
    outcome: String,
    message: String,
    text: String,
}

fn cases(xml: &str) -> Vec<Case> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let case = |node: roxmltree::Node| {
        assert!(node.attribute("classname").unwrap().starts_with("perf-gate."));
        let child = node.first_element_child().unwrap();
        Case {
            name: node.attribute("name").unwrap().to_owned(),
            outcome: child.tag_name().name().replace("system-out", "pass"),
            message: child.attribute("message").unwrap_or_default().to_owned(),
            text: child.text().unwrap_or_default().to_owned(),
        }
    };
    document.descendants().filter(|node| node.has_tag_name("testcase")).map(case).collect()
}

fn outcomes(project: &Project, out: &str) -> Vec<String> {
    cases(&project.read(&format!("{out}/junit.xml"))).into_iter().map(|case| case.outcome).collect()
}

/// The page's text. Its body is also XML, which shows that no value broke out of its place.
pub fn page_text(html: &str) -> String {
    assert!(!html.contains("url(") && !html.contains("@import"));
    let body = &html[html.find("<body>").unwrap()..html.rfind("</html>").unwrap()];
    let body = body.replace(" open>", " open=''>").replace('\u{ffff}', "");
    let document = roxmltree::Document::parse(&body).unwrap();
    for node in document.descendants().filter(|node| node.is_element()) {
        let is_inside = node.attribute("src").is_none_or(|it| it.starts_with("data:audio/wav;"));
        assert!(!node.has_tag_name("script") && is_inside, "{node:?}");
        let is_number = |value: &str| !value.contains("NaN") && !value.contains("inf");
        let mut geometry =
            node.attributes().filter(|a| ["d", "points", "x", "y"].contains(&a.name()));
        assert!(geometry.all(|attribute| is_number(attribute.value())), "{node:?}");
    }
    document.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect()
}

/// With a passing run in `good` and a regressed one in `slow`.
fn slowed() -> Project {
    let project = Project::new(&steady_suite(""));
    project.run("baseline record --runs 3").exits(0);
    project.run("--out good").exits(0);
    project.write("perf-gate.toml", steady_suite("--slowdown 4"));
    project.run("--out slow").exits(1);
    project
}

#[test]
fn a_run_has_its_page_and_test_cases_and_report_renders_them_again() {
    let project = slowed();
    assert_eq!(outcomes(&project, "good"), ["pass"]);
    let [case] = &cases(&project.read("slow/junit.xml"))[..] else { panic!("not one case") };
    assert_eq!((&*case.name, &*case.outcome), ("c/c1", "failure"));
    assert!(case.message.starts_with("regressed: ") && case.text.contains("60%"), "{case:?}");

    let comment = project.read("slow/report.md");
    let share = comment.lines().find(|row| row.contains("`mean_audio_silent_share` |")).unwrap();
    assert!(!share.contains("+0.0]"), "{share}");

    let page = project.read("slow/report.html");
    let text = page_text(&page);
    let order = [
        "regressed",
        "Next:",
        "Simulated.",
        "What changed",
        "Time to first audio",
        "against playback",
        "over runs",
    ];
    assert!(order.map(|part| text.find(part).expect(part)).is_sorted(), "{text}");
    assert!(page.contains("class=\"cell\" open>"));
    assert!(!project.read("good/report.html").contains(" open>"));

    for (format, file) in [("html", "report.html"), ("junit", "junit.xml")] {
        let stored = project.read(&format!("slow/{file}"));
        project.write(&format!("slow/{file}"), "stale");
        let printed = project.run(&format!("report slow --format {format}")).exits(0).stdout;
        assert_eq!(printed.trim(), stored.trim());
        project.run("report slow --out again").exits(0);
        assert_eq!(project.read(&format!("again/{file}")), stored);
    }
    let alone = project.run("report slow/verdict.json --format html").exits(0);
    assert!(page_text(&alone.stdout).contains("Charts need the whole run folder"));

    project.run("history good slow --out past").exits(0);
    let text = page_text(&project.read("past/history.html"));
    assert!(text.contains("Too few runs") && text.contains("median_audio_ttfp_ms"), "{text}");
}

#[test]
fn what_was_not_judged_is_never_a_passing_test() {
    let project = Project::new(&steady_suite(""));
    project.run("--out new").exits(3);
    assert_eq!(outcomes(&project, "new"), ["skipped"]);

    project.run("baseline record --runs 2").exits(0);
    project.run("--shard 1/2 --out shards/1").exits(0);
    project.run("check shards --out half").exits(1);
    let half = cases(&project.read("half/junit.xml"));
    assert!(half[0].outcome == "failure" && half[0].text.contains("Shard 2/2 is missing"));
    assert!(page_text(&project.read("half/report.html")).contains("Shard 2/2 is missing"));

    project.write("perf-gate.toml", steady_suite("--no-such-flag"));
    project.run("--out broken").exits(4);
    assert_eq!(outcomes(&project, "broken"), ["error"]);
    assert!(page_text(&project.read("broken/report.html")).contains("--no-such-flag"));
}

#[test]
fn stalls_are_marked_and_concurrencies_are_drawn_together() {
    let case = "backend = 'openai-audio-speech'\nconcurrency = [1, 2]\nrequests = 2\nwarmup = 0\nlength = 'short'";
    let project = Project::new(&sim_suite("--fault stall=2s --output-scale 0.3", case));
    project.run("--out out").exits(3);
    let text = page_text(&project.read("out/report.html"));
    for part in ["2 stalled, of", "stall of ", "Latency against concurrency"] {
        assert!(text.contains(part), "`{part}` is not in: {text}");
    }
}

#[test]
fn five_hundred_cells_fit_the_comment_with_the_verdict_and_the_worst_rows() {
    let source = slowed();
    let [mut manifest, mut criteria] =
        ["manifest", "criteria"].map(|name| source.json(&format!("slow/{name}.json")));
    let (cell, taken) = (manifest["cells"][0].clone(), source.measurements("slow"));
    let (mut cells, mut measurements) = (Vec::new(), Vec::<Value>::new());
    for number in 0..500 {
        let id = format!("a-case-with-a-name-of-some-length-{number}/c1");
        criteria["policies"][&id] = criteria["policies"]["c/c1"].clone();
        criteria["baseline"]["cell"][&id] = criteria["baseline"]["cell"]["c/c1"].clone();
        cells.push(json!({ "id": id, "workload": cell["workload"] }));
        for mut measurement in taken.clone() {
            measurement["cell"] = json!(id);
            let latency = &mut measurement["values"]["median_audio_ttfp_ms"];
            *latency = json!(latency.as_f64().unwrap() * if number == 417 { 3.0 } else { 1.0 });
            measurements.push(measurement);
        }
    }
    (manifest["cells"], manifest["measurements"]) = (json!(cells), json!(measurements));
    let project = Project::empty();
    project.write("large/manifest.json", manifest.to_string());
    project.write("large/criteria.json", criteria.to_string());
    project.run("check large --out out").exits(1);

    let comment = project.read("out/report.md");
    assert!(comment.len() <= COMMENT_LIMIT);
    let whole = project.run("report out --format markdown").exits(0).stdout;
    assert!(whole.len() > COMMENT_LIMIT, "something had to be dropped");
    assert!(comment.lines().next().unwrap().contains("regressed"));
    assert!(comment.contains("500 of 500 cells got slower"));
    let first_row = comment.lines().find(|line| line.starts_with("| `a-case")).unwrap();
    assert!(first_row.contains("-417/c1"), "{first_row}");
    assert_eq!(comment.matches("<details").count(), comment.matches("</details>").count());

    assert_eq!(outcomes(&project, "out"), ["failure"; 500]);
    let page = project.read("out/report.html");
    assert_eq!(page.matches("class=\"cell\"").count(), 500);
    assert!(page.len() < 2_000_000, "{}", page.len());
}

#[test]
fn awkward_names_and_server_errors_stay_plain_text_everywhere() {
    let stub = Stub::start(|stream| {
        let body = json!({ "error": { "message": AWKWARD } });
        send(stream, format!("HTTP/1.1 500 Oops\r\nContent-Type: application/json\r\n\r\n{body}"));
    });
    let name = format!("name = {}", toml::Value::from(AWKWARD));
    let project = Project::new(&steady_suite("").replace("name = 'c'", &name));
    let planned = project.run("plan").exits(0).output();
    let recorded = project.run("baseline record --runs 2").exits(0).output();
    let refused = project.run(&format!("--url {} --out refused", stub.url)).exits(1).output();
    project.write("perf-gate.toml", steady_suite("--slowdown 4").replace("name = 'c'", &name));
    let slow = project.run("--out slow").exits(1).output();
    let past = project.run("history refused slow --out past").exits(0).output();
    assert!(page_text(&project.read("past/history.html")).contains("<script>x</script>"));

    let mut logs = vec![planned, recorded, refused, slow, past];
    for out in ["refused", "slow"] {
        let [comment, page, xml] = ["report.md", "report.html", "junit.xml"]
            .map(|file| project.read(&format!("{out}/{file}")));
        assert_plain_in_markdown(&comment);
        assert!(page_text(&page).contains("a|b <script>x</script> @team"));
        assert!(cases(&xml)[0].name.starts_with("a|b <script>x</script> @team ::error::e"));
        assert!([comment, page, xml].iter().all(|text| !text.contains('\x1b')));
        for format in ["text", "markdown", "html", "junit"] {
            logs.push(project.run(&format!("report {out} --format {format}")).exits(0).output());
        }
    }
    let reason = &cases(&project.read("refused/junit.xml"))[0].message;
    assert!(reason.contains("500") && reason.contains("<script>x</script>"), "{reason}");
    for line in logs.iter().flat_map(|log| log.lines()) {
        let is_command = line.trim_start().starts_with("::") || line.contains("##[");
        assert!(!is_command && !line.contains(char::is_control), "{line:?}");
    }
}

pub fn assert_plain_in_markdown(comment: &str) {
    let nodes = markdown_nodes(comment);
    for node in &nodes {
        match node {
            Node::Html(html) => assert!(!html.value.contains("script"), "{html:?}"),
            Node::Text(text) => assert!(!text.value.contains("@team"), "a mention: {text:?}"),
            Node::Link(_) | Node::Image(_) => panic!("{node:?}"),
            Node::Table(table) => {
                let is_whole = |row: &Node| row.children().unwrap().len() == table.align.len();
                assert!(table.children.iter().all(is_whole), "{comment}");
            }
            _ => {}
        }
    }
    let tags = |tag: &str| {
        nodes
            .iter()
            .filter(|node| matches!(node, Node::Html(html) if html.value.contains(tag)))
            .count()
    };
    assert_eq!(tags("<details"), tags("</details>"));
    let is_name = |node: &Node| matches!(node, Node::InlineCode(code) if code.value.starts_with("a|b <script>"));
    assert!(nodes.iter().any(is_name), "{comment}");
}
