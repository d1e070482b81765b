//! Configs that many tests start from.

/// A suite `s` on the simulator, with one case `c`.
pub fn sim_suite(sim_flags: &str, case_keys: &str) -> String {
    let flags = shlex::split(sim_flags).unwrap();
    format!(
        "format = 1\n[suite.s]\nmodel = 'm'\nsimulated = true\nextra_args = {flags:?}\n\
         [[suite.s.case]]\nname = 'c'\n{case_keys}\n"
    )
}

/// A cell `c/c1` that takes half a second, and whose one gate is far wider than any machine's
/// noise. `--slowdown 4` breaks it.
pub const STEADY_CASE: &str = "backend = 'openai-audio-speech'\nconcurrency = 1\nrequests = 3\nwarmup = 1\n\
     default_tolerance = 'off'\ntolerance = { median_audio_ttfp_ms = '60%' }";

pub fn steady_suite(sim_flags: &str) -> String {
    sim_suite(&format!("--output-scale 0.1 {sim_flags}"), STEADY_CASE)
}
