//! A waiver of a whole case, or of every speed, is as bounded as any, and excuses nothing else.

use super::*;
use crate::sign_off::append;

const THROUGHPUT: &str = "audio_throughput";
const CASE: &str = "case = 'c'";
/// Each metric, as every run has it unless a test says otherwise.
const USUAL: [(&str, f64); 7] = [
    (TTFP, 100.0),
    ("median_audio_rtf", 0.5),
    (THROUGHPUT, 10.0),
    ("mean_audio_stutter_ms", 0.0),
    ("mean_audio_duration_s", 3.0),
    ("wer", 0.02),
    ("capped_wer", 0.02),
];

/// The two cells gate three speeds, stutter, an objective and a score.
fn gated() -> Project {
    let suite = steady_suite("--speed 20").replace("concurrency = 1", "concurrency = [1, 2]");
    let limits = "'5%', median_audio_rtf = '5%', audio_throughput = '5%', \
                  mean_audio_stutter_ms = '20%', wer = '20%' }\nscore = 'wer'\n\
                  objective = { median_audio_rtf = '< 2' }\n\
                  derived.slips = { from = 'wer', scale = 100 }\n\
                  [suite.s.transcriber]\nmodel = 'ear'\n\
                  command = ['{perf_gate}', 'sim', '--port', '{port}']";
    let suite =
        suite.replace("'60%' }", limits).replace("wer = '20%'", "wer = '20%', slips = '20%'");
    let project = Project::new(&suite);
    project.commit("start");
    project.run("--out out").exits(3);
    for night in 1..=10 {
        store(
            &project,
            &format!("out-old/{night}"),
            night,
            &[0.0],
            slower([1.0 + f64::from(night % 3) / 100.0; 2], &[]),
        );
    }
    project.run("baseline update out-old").exits(0);
    project.write("out-config", project.read("perf-gate.toml"));
    project
}

/// Slows each cell by its factor, and then sets `others` in both.
fn slower(factors: [f64; 2], others: &[(&str, f64)]) -> impl Fn(&mut Value) {
    move |run| {
        for taken in run["measurements"].as_array_mut().unwrap() {
            let factor = factors[usize::from(taken["cell"] == "c/c2")];
            let scales = [factor, factor, 1.0 / factor].into_iter().chain([1.0; 4]);
            let usual =
                USUAL.iter().zip(scales).map(|((name, value), scale)| (*name, value * scale));
            for (name, value) in usual.chain(others.iter().copied()) {
                taken["values"][name] = json!(value);
            }
        }
    }
}

/// Each is its place, its metric and its bound. They replace any earlier ones.
fn waive(project: &Project, waivers: &[(&str, &str, &str)]) {
    project.write("perf-gate.toml", project.read("out-config"));
    for (place, metric, bound) in waivers {
        let rest = "owner = '@speech'\nreason = 'New vocoder'\nexpires = 2999-01-01";
        let keys = format!("{place}\nmetric = '{metric}'\nbound = '{bound}'\n{rest}\n");
        append(project, &format!("\n[[suite.s.waiver]]\n{keys}"));
    }
}

fn check(project: &Project, change: impl Fn(&mut Value)) -> crate::support::Ran {
    store(project, "out-slow", 20, &[0.0; 4], change);
    project.run("check out-slow --out out-checked")
}

#[test]
fn it_covers_every_cell_and_speed_up_to_its_bound_and_is_shown_once() {
    let project = gated();
    check(&project, slower([1.5, 1.5], &[])).exits(1);
    waive(&project, &[(CASE, "*", "100%")]);
    let ran = check(&project, slower([1.5, 1.5], &[])).exits(0);
    let ran = ran.says("Waiver used: each speed, time and memory figure in every cell of");
    assert_eq!(ran.output().matches("New vocoder").count(), 1);
    let stored = &project.json("out-checked/verdict.json")["waivers"];
    assert_eq!(stored.as_array().unwrap().len(), 1);
    assert_eq!((&stored[0]["cell"], &stored[0]["cells"]), (&json!("c"), &json!(["c/c1", "c/c2"])));
    project.run("report out-checked").says("Waiver used: each speed");

    check(&project, slower([1.0, 1.0], &[])).exits(0).says("Waiver unused");
    check(&project, slower([1.5, 2.5], &[])).exits(1).says("Waiver exceeded");
    // A fall of 70% is a slowdown of more than 100%.
    check(&project, slower([1.0, 1.0], &[(THROUGHPUT, 3.0)])).exits(1).says("Waiver exceeded");
    project.edit("perf-gate.toml", "2999", "2020");
    check(&project, slower([1.5, 1.5], &[])).exits(1).says("Waiver expired");

    // In one pass, only the speeds' agreement can tell that the bound is broken.
    waive(&project, &[(CASE, "*", "10%")]);
    store(&project, "out-once", 20, &[0.0], slower([1.0, 1.6], &[]));
    project.run("check out-once").exits(1).says("Waiver exceeded");
}

#[test]
fn it_excuses_nothing_but_speed() {
    let project = gated();
    waive(&project, &[(CASE, "*", "900%")]);
    let with = |others: &[(&str, f64)]| check(&project, slower([1.5, 1.5], others));
    with(&[]).exits(0);
    with(&[("median_audio_rtf", 2.5)]).exits(1).says("objective");
    with(&[("mean_audio_stutter_ms", 300.0)]).exits(1);
    with(&[("mean_audio_duration_s", 2.0)]).exits(3).says("amount of output");
    with(&[("wer", 0.15), ("capped_wer", 0.15)]).exits(1);
    let findings = &project.json("out-checked/verdict.json")["cells"][0]["findings"];
    for name in ["wer", "slips"] {
        let found = findings.as_array().unwrap().iter().find(|it| it["metric"]["name"] == name);
        assert_eq!(found.unwrap()["status"], "regressed", "{name}");
    }
    let failing = |run: &mut Value| {
        slower([1.5, 1.5], &[])(run);
        for taken in run["measurements"].as_array_mut().unwrap() {
            taken["failures"] = json!([{ "reason": "HTTP 500", "requests": 3 }]);
        }
    };
    check(&project, failing).exits(1).says("failed");
}

#[test]
fn it_stays_in_its_place_and_a_narrower_one_prevails() {
    let project = gated();
    waive(&project, &[("cell = 'c/c1'", "*", "100%")]);
    check(&project, slower([1.5, 1.0], &[])).exits(0);
    check(&project, slower([1.5, 1.5], &[])).exits(1).says("Waiver used");

    // A fall of 100% would bound nothing, so it is taken for a slowdown.
    waive(&project, &[("cell = 'c/c1'", THROUGHPUT, "100%"), (CASE, THROUGHPUT, "900%")]);
    check(&project, slower([1.0, 1.0], &[(THROUGHPUT, 6.0)])).exits(0);
    check(&project, slower([1.0, 1.0], &[(THROUGHPUT, 3.0)])).exits(1).says("Waiver exceeded");

    waive(&project, &[(CASE, TTFP, "100%")]);
    check(&project, slower([1.0, 1.0], &[(TTFP, 150.0)])).exits(0);
    check(&project, slower([1.5, 1.0], &[])).exits(1);

    waive(&project, &[(CASE, TTFP, "20%"), ("cell = 'c/c1'", "*", "100%")]);
    check(&project, slower([1.5, 1.0], &[])).exits(1).says("Waiver exceeded: ");

    let rtf = "median_audio_rtf";
    let (wide, high) = ((CASE, "*", "900%"), [(rtf, 2.5)]);
    waive(&project, &[wide, (CASE, rtf, "< 3")]);
    check(&project, slower([1.0, 1.0], &high)).exits(0);
    waive(&project, &[wide, ("cell = 'c/c1'", rtf, "< 2.2"), (CASE, rtf, "< 3")]);
    check(&project, slower([1.0, 1.0], &high)).exits(1).says("Waiver exceeded");
}

#[test]
fn a_mistake_in_one_names_its_line_and_the_fix() {
    let project = Project::empty();
    let suite = steady_suite("").replace("'60%'", "'60%', audio_throughput = '5%'");
    project.write("out-config", &suite);
    for (waiver, fix) in [
        (("", "*", "9%"), "either a `cell` or a `case`"),
        (("cell = 'c/c1'\ncase = 'c'", "*", "9%"), "either a `cell` or a `case`"),
        (("cell = 'c'", "*", "9%"), "write `case` in place of `cell`"),
        (("case = 'cc'", "*", "9%"), "unknown case `cc`"),
        ((CASE, "*", "< 2"), "to waive an objective, name its metric"),
        ((CASE, "*", "off"), "as a slowdown"),
        ((CASE, "median_e2el_ms", "9%"), "does not block"),
    ] {
        waive(&project, &[waiver]);
        project.run("plan").exits(2).says("perf-gate.toml:").says(fix);
    }
    waive(&project, &[(CASE, "*", "9%")]);
    project.edit("perf-gate.toml", "'60%', audio_throughput = '5%'", "'off'");
    project.run("plan").exits(2).says("waives nothing");
    project.edit("perf-gate.toml", "metric = '*'", "");
    project.run("plan").exits(2).says("give the waiver a `metric`");
}
