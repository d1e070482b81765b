//! What looks fast for a bad reason never wins.

use serde_json::{Value, json};

use super::{TTFP, compare, copy, each, figures, project, set};

#[test]
fn a_run_that_is_not_comparable_is_flagged_and_has_no_rank() {
    let project = project();
    copy(&project, "first", &[1.0], |_| {});
    copy(&project, "slow", &[2.0], |_| {});
    let failure = json!([{ "reason": "HTTP 500", "requests": 3 }]);
    for (kind, place, key, value) in [
        ("workload", "/cells/0/workload", "requests", json!("9")),
        ("failed", "/measurements/0", "failures", failure),
        ("distorted", "/measurements/0", "distortion", json!("fell behind")),
        ("amount", "/measurements/0/values", "mean_audio_duration_s", json!(2.0)),
        ("hardware", "", "hardware", json!("h200")),
        ("simulated", "", "simulated", json!(false)),
        ("incomplete", "", "progress", json!({ "state": "error", "message": "it died" })),
    ] {
        copy(&project, kind, &[0.2], |run| run.pointer_mut(place).unwrap()[key] = value);
        let found = compare(&project, &format!("first {kind} slow"));
        assert_eq!(each(&found["runs"][1]["flags"], "kind"), json!([kind]));
        assert_eq!(each(&found["runs"], "rank"), json!([1, null, 2]), "{kind}");
        assert_eq!(found["runs"][1]["gain"], Value::Null, "{kind}");
        assert_eq!(figures(&found, TTFP)[1]["effect"], "not-comparable", "{kind}");
    }
    let ran = project.run("compare first failed simulated").exits(0);
    ran.says("3 of 43 requests failed: HTTP 500")
        .says("first (simulated)")
        .says("Nothing is ranked");
    let found = compare(&project, "failed first slow");
    assert_eq!(each(&found["runs"], "rank"), json!([null, null, null]));
    assert_eq!(figures(&found, TTFP)[1]["effect"], "not-comparable");
}

#[test]
fn a_run_that_stutters_comes_last_even_as_the_reference() {
    let project = project();
    copy(&project, "smooth", &[1.0], |_| {});
    copy(&project, "stutters", &[0.5], set("mean_audio_stutter_ms", 150.0));
    let found = compare(&project, "smooth stutters");
    assert_eq!(each(&found["runs"], "rank"), json!([1, 2]));
    assert_eq!(each(&found["runs"][1]["flags"], "kind"), json!(["quality"]));
    assert_eq!(figures(&found, TTFP)[1]["effect"], "not-comparable");
    assert_eq!(each(&compare(&project, "stutters smooth")["runs"], "rank"), json!([2, 1]));
}

#[test]
fn a_missed_objective_comes_last_and_runs_that_all_miss_it_are_still_ranked() {
    let project = project();
    let mut criteria = project.json("out/criteria.json");
    let policy = &mut criteria["policies"]["c/c1"];
    let metric = policy["rules"][0]["metric"].clone();
    policy["objectives"] = json!([{ "metric": metric, "comparison": "<", "limit": 150.0 }]);
    project.write("out/criteria.json", criteria.to_string());
    copy(&project, "meets", &[1.0], |_| {});
    copy(&project, "late", &[0.5], set(TTFP, 200.0));
    copy(&project, "slow", &[2.0], |_| {});
    let found = compare(&project, "slow late meets");
    assert_eq!(each(&found["runs"], "rank"), json!([3, 2, 1]));
    assert_eq!(each(&found["runs"][1]["flags"], "kind"), json!(["objective"]));
}

#[test]
fn a_distorted_pass_among_sound_ones_and_the_base_build_are_left_out() {
    let project = project();
    copy(&project, "first", &[1.0], |_| {});
    copy(&project, "mixed", &[0.1, 1.0, 0.1], |run| {
        run["measurements"][0]["distortion"] = json!("fell behind");
        run["measurements"][1]["purpose"] = json!("candidate");
        run["measurements"][2]["purpose"] = json!("base");
    });
    let found = compare(&project, "first mixed");
    assert_eq!(each(figures(&found, TTFP), "value"), json!([100.0, 100.0]));
    project.run("compare first mixed").exits(0).says("`mixed`: Passes that were distorted");
}
