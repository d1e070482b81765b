//! What each build's server is given, and which release a checkout is taken for.

use crate::server::fixture::write_program;
use crate::support::{Project, Ran, STEADY_CASE};

/// A checkout in vLLM-Omni's layout, whose server notes its environment.
fn checkout() -> Project {
    let serve = "echo $PYTHONPATH $VLLM_CACHE_ROOT >> $HOME/seen; exec {perf_gate} sim --port {port} --speed 10";
    let project = Project::new(&format!(
        "format = 1\n[suite.s]\nmodel = 'm'\nsimulated = true\ncommand = ['sh', '-c', '{serve}']\n\
         env.PYTHONPATH = '{{checkout}}'\n[[suite.s.case]]\nname = 'c'\n{STEADY_CASE}"
    ));
    project.write("vllm_omni/__init__.py", "");
    project.commit("First");
    project
}

#[test]
fn the_checkout_leads_the_inherited_path_and_each_side_has_a_cache_of_its_own() {
    let project = checkout();
    project.commit("Second");
    let mut command = project.command("--against HEAD^");
    Ran::of(command.env("PYTHONPATH", "/toolkit").env("VLLM_CACHE_ROOT", "/cache"));
    let seen = project.read("seen");
    let [candidate, base, ..] = &seen.lines().collect::<Vec<_>>()[..] else { panic!("{seen}") };
    let top = project.path("").canonicalize().unwrap();
    assert_eq!(*candidate, format!("{}:/toolkit /cache", top.display()));
    assert!(base.ends_with(":/toolkit /cache/perf-gate-base"), "{base}");
}

#[test]
fn the_release_is_that_of_the_checkout_that_runs() {
    let project = checkout();
    let release = || {
        project.run("--out out").exits(3);
        project.json("out/manifest.json")["setup"]["release"].as_str().map(str::to_owned)
    };
    assert_eq!(release(), None);
    project.git("tag v0.32.0rc1");
    assert_eq!(release().unwrap(), "0.32.0rc1");
    project.commit("Second");
    assert!(release().unwrap().starts_with("0.32.0rc2.dev1+g"));

    write_program(&project, "bin/say", "echo 9.9.9");
    project.edit("perf-gate.toml", "simulated", "version_command = ['say']\nsimulated");
    assert_eq!(release().unwrap(), "9.9.9");
}
