//! Which suites a change concerns, and what is said of the others.

use super::*;

const GATE: &str = "--all-suites --changed-since main --baseline-ref main --out out";

fn repository() -> Project {
    let project = Project::new(&format!(
        "format = 1\n{}{}",
        quick("tts", "paths = ['src/tts', 'src/**/common.py', '!**/*.md']"),
        quick("omni", "paths = 'src/omni/**'\nstage_config = 'child.yaml'"),
    ));
    for file in ["src/tts/model.py", "src/tts/README.md", "src/omni/model.py", "src/a/common.py"] {
        project.write(file, "1");
    }
    project.write("child.yaml", "base_config: parent.yaml\n");
    project.write("parent.yaml", "stages:\n  - stage_id: 0\n  - stage_id: 1\n");
    project.run("baseline record --all-suites --runs 1").exits(0);
    project.commit("start");
    project.git("switch --create change");
    project
}

fn planned(project: &Project) -> Vec<String> {
    let ran = project.run(&format!("plan {}", GATE.replace(" --out out", ""))).exits(0);
    let names =
        ran.stdout.lines().filter_map(|line| line.strip_prefix("Suite ")?.split(' ').next());
    names.map(str::to_owned).collect()
}

#[test]
fn only_touched_suites_run_and_the_others_get_a_status_that_says_so() {
    let (project, github) = (repository(), Github::start());
    project.write("src/tts/README.md", "2");
    project.commit("docs");
    post(&project, &github, &format!("{GATE} --post"))
        .exits(0)
        .says("Nothing was measured")
        .never_says("Server 1");
    assert!(project.json("out/verdict.json")["ruled_out"].is_null());

    project.write("src/tts/model.py", "2");
    project.commit("code");
    post(&project, &github, &format!("{GATE} --post"))
        .exits(0)
        .says("1 suite passed, 1 was left out");
    assert_eq!(verdicts(&project, "out"), ["tts pass"]);
    let [comment] = &github.comments()[..] else { panic!("one comment") };
    assert!(comment.body.contains("Left out, with no changed file among the `paths`: `omni`."));
    assert!(statuses(&github)["perf-gate/omni/sim"].starts_with("success: not measured: left out"));
    assert!(project.read("out/junit.xml").contains("<skipped"));
    project.run("check out").exits(0).says("1 was left out");
    project.run("check out --suite omni").exits(0).says("Nothing was measured");
}

#[test]
fn a_suite_is_also_touched_by_its_own_files_and_by_moves_but_not_by_the_base_branch() {
    let project = repository();
    project.git("switch main");
    project.write("src/omni/model.py", "2");
    project.commit("of another");
    project.git("switch change");
    project.commit("own");
    assert!(planned(&project).is_empty());
    let changes = [
        ("src/b/c/common.py", "tts"),
        ("src/omni/new.py", "omni"),
        ("baselines/tts/sim/calibration.txt", "tts"),
    ];
    for (file, suite) in changes {
        project.write(file, "new");
        assert_eq!(planned(&project), [suite], "{file}");
        project.git("clean --force -d");
    }
    project.edit("parent.yaml", "stage_id: 1", "stage_id: 1\n    max_num_seqs: 2");
    assert_eq!(planned(&project), ["omni"]);
    project.git("reset --hard");
    project.git("mv src/tts/model.py elsewhere.py");
    assert_eq!(planned(&project), ["tts"]);
}

#[test]
fn a_change_cannot_excuse_itself_and_a_stale_pattern_excuses_nothing() {
    let (project, github) = (repository(), Github::start());
    project.edit("perf-gate.toml", "'src/tts', ", "");
    project.write("src/tts/model.py", "2");
    project.commit("sly");
    project.run(GATE).exits(0).says("This change itself changes the `paths`");
    assert_eq!(verdicts(&project, "out"), ["omni pass", "tts pass"]);

    project.write("perf-gate.toml", format!("format = 1\n{}", quick("tts", "paths = 'src/TTS'")));
    project.commit("drop a suite");
    post(&project, &github, &format!("{GATE} --post")).exits(3).says("removed from the config");
    for context in ["perf-gate/omni/sim", "perf-gate/all-suites/sim"] {
        assert!(statuses(&github)[context].starts_with("pending"));
    }
    project.run("--all-suites --out out").exits(0);
    project.run("check out --all-suites --baseline-ref main").exits(3).says("`omni`");
    project.commit("nothing");

    let ran = project.run("--suite tts --changed-since HEAD~1").exits(0);
    ran.says("`src/TTS` in the `paths` of suite `tts` matches no file").says("1 suite passed");
    project.run("--changed-since nowhere").exits(2).says("--changed-since");
    project.edit("perf-gate.toml", "src/TTS", "/src");
    project.run("plan").exits(2).says("perf-gate.toml:").says("relative to this file");
}

#[test]
fn a_tier_or_a_case_leaves_suites_out_and_a_case_sets_no_status() {
    let nightly = quick("b", "").replace("name = 'c'", "name = 'late'\ntiers = ['nightly']");
    let (project, github) = (recorded(&[quick("a", ""), nightly]), Github::start());
    post(&project, &github, "--all-suites --case late --post").exits(0).says("no commit status");
    assert!(github.statuses().is_empty());
    project.run("--all-suites --tier pr").exits(0).says("Left out, with no case in this tier: `b`");
    project.run("--all-suites --tier pr --case late").exits(2).says("no suite has such a cell");
    project.run("--all-suites --case lat").exits(2).says("`late`");
}

#[test]
fn nothing_is_left_out_where_no_change_can_be_told() {
    let project = repository();
    assert_eq!(planned(&project), ["omni", "tts"]);
    project.commit("nothing");
    assert!(planned(&project).is_empty());
    project.write("out-stages.yaml", "stages: [");
    project.run(&format!("{GATE} --stage-config out-stages.yaml")).exits(4);

    project.run(GATE).exits(0).says("Nothing was measured");
    project.run("--all-suites --changed-since typo --out out").exits(2);
    project.run("check out").exits(4);
}

#[test]
fn a_stage_config_is_followed_through_a_link_and_into_a_submodule() {
    let project = repository();
    project.git("switch main");
    project.git("init vendor");
    let commit_vendor = |seqs: u32| {
        project.write(
            "vendor/a.yaml",
            format!("stages:\n  - {{stage_id: 0, max_num_seqs: {seqs}}}\n"),
        );
        project.git("-C vendor add a.yaml");
        project.git("-C vendor commit --message vendored");
    };
    commit_vendor(1);
    let link = |to: &str| {
        std::fs::remove_file(project.path("child.yaml")).unwrap();
        std::os::unix::fs::symlink(to, project.path("child.yaml")).unwrap();
    };
    link("vendor/a.yaml");
    project.commit("linked");
    project.git("switch --create later");
    link("parent.yaml");
    assert_eq!(planned(&project), ["omni"]);
    link("vendor/a.yaml");
    commit_vendor(2);
    project.commit("bump");
    assert_eq!(planned(&project), ["omni"]);
}

#[test]
fn a_suite_that_is_left_out_does_not_clear_the_red_of_another_job() {
    let early = quick("a", "").replace("name = 'c'", "name = 'c'\ntiers = ['pr']");
    let (project, github) = (recorded(&[early.clone(), quick("b", "")]), Github::start());
    project.edit("perf-gate.toml", &early, &early.replace("'50'", "'50', '--fault', 'http-500'"));
    project.commit("break");
    post(&project, &github, "--all-suites --tier pr --post").exits(1);
    post(&project, &github, "--all-suites --tier nightly --post").exits(0);
    for context in ["perf-gate/a/sim", "perf-gate/all-suites/sim"] {
        assert!(statuses(&github)[context].starts_with("failure"));
    }
}

#[test]
fn a_dataset_counts_behind_a_variable_and_with_the_files_that_its_rows_name() {
    let project = Project::new(
        "format = 1\n[suite.s]\nmodel = 'm'\nsimulated = true\npaths = ['src']\n[[suite.s.case]]\n\
         name = 'c'\nbackend = 'openai-chat'\nconcurrency = 1\nrequests = 1\n\
         dataset_path = '${NOT_SET_HERE:-data}/rows.jsonl'",
    );
    project.write("data/rows.jsonl", r#"{"prompt": "x", "video": "a.mp4"}"#);
    for file in ["src/model.py", "data/a.mp4"] {
        project.write(file, "1");
    }
    project.commit("start");
    project.git("switch --create change");
    project.write("README.md", "1");
    project.commit("docs");
    assert!(planned(&project).is_empty());
    for (file, text) in [("data/rows.jsonl", r#"{"prompt": "y"}"#), ("data/a.mp4", "2")] {
        project.write(file, text);
        assert_eq!(planned(&project), ["s"], "{file}");
        project.git("checkout .");
    }
}
