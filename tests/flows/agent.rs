//! As much of a Buildkite agent as the shipped pipelines use. It does not judge a step's `if`.

use super::*;
use crate::support::{all_under, shipped};

/// Keeps the build's state in the folder `$BUILD`, and another build's in `build-ID` below it.
const AGENT: &str = r#"set -e
case "$1 $2" in
  "annotate --style") { echo "$3 $4 $5"; cat; } > "$BUILD/annotation-${5//\//-}" ;;
  "meta-data set") echo "$4" > "$BUILD/new-$$"; mv "$BUILD/new-$$" "$BUILD/data-${3//\//-}" ;;
  "meta-data get") cat "$BUILD/data-${3//\//-}" 2> /dev/null || { [ "$4" = --default ]; echo "$5"; } ;;
  "pipeline upload") cat ;;
  "artifact upload") mkdir -p "$BUILD/saves"; cp "$3" "$BUILD/saves" ;;
  "secret get") cat "$BUILD/secret-$3" ;;
  "artifact download")
    # What a job uploads by itself is wanted only once that job has been retried.
    if [ "$5" = --include-retried-jobs ]; then exec cp "$BUILD/saves/${3##*/}" "$4/$3"; fi
    if [ "$5" = --build ] && [ "$6" != "$BUILDKITE_BUILD_ID" ]; then BUILD=$BUILD/build-$6; fi
    found=("$BUILD/"$3)
    # Of a parallel step, only the job that ended last is searched.
    if [ "$5" = --step ]; then found=("${found[-1]}"); fi
    mkdir -p "$4/${3%/*}"; cp -R --no-preserve=mode "${found[@]}" "$4/${3%/*}" ;;
  *) exit 64 ;;
esac"#;

/// Stands for the REST API, which lists the builds in the file `builds.json`.
const CURL: &str = r#"set -e
if [[ "${*: -1}" = http://127.0.0.1:* ]]; then PATH=${PATH#*:} exec curl "$@"; fi
[ "$(cat)" = "Authorization: Bearer reader" ]
[[ "$*" = *" branch=main "*/organizations/acme/pipelines/nightly/builds\?* ]]
cat "$BUILD/builds.json""#;

pub struct Step {
    pub machine: Machine,
    pub command: Command,
    definition: Value,
    artifacts: PathBuf,
}

impl World {
    /// The step whose label starts with `label`. The file `pr` builds pull request 7.
    pub fn step(&self, file: &str, label: &str) -> Step {
        let pipeline = shipped(&format!(".buildkite/perf-gate-{file}.yml"));
        let lists = all_under("steps", &pipeline);
        let mut steps = lists.iter().flat_map(|list| list.as_array().unwrap());
        let is_it = |step: &&Value| step["label"].as_str().is_some_and(|it| it.starts_with(label));
        let definition = steps.find(is_it).unwrap().clone();

        let (branch, pr) = if file == "pr" { ("change", "7") } else { ("main", "false") };
        let machine = self.machine(branch);
        machine.install("buildkite-agent", AGENT);
        machine.install("curl", CURL);
        let job = machine.0.path("").components().next_back().unwrap().as_os_str().to_owned();
        let script = interpolate(definition["command"].as_str().unwrap());
        // A pod has no more than this.
        let mut command = machine.shell(&["sh"], &script, &self.github);
        command.env("BUILD", self.artifacts.path("")).env("BUILDKITE_JOB_ID", job).envs([
            ("BUILDKITE", "true"),
            ("BUILDKITE_REPO", "git@git.example:acme/omni.git"),
            ("BUILDKITE_PULL_REQUEST", pr),
            ("BUILDKITE_PULL_REQUEST_BASE_BRANCH", "main"),
            ("BUILDKITE_COMMIT", &self.origin.git(&format!("rev-parse {branch}"))),
            ("BUILDKITE_BUILD_URL", "https://ci.example/builds/3"),
            ("BUILDKITE_BRANCH", branch),
            ("BUILDKITE_ORGANIZATION_SLUG", "acme"),
            ("BUILDKITE_PIPELINE_SLUG", "nightly"),
            ("BUILDKITE_BUILD_ID", "tonight"),
            ("PERF_GATE_SUITES", self.suites),
            ("PERF_GATE_VERSION", "1.1.0"),
            ("PERF_GATE_PREVIOUS", "1.0.0"),
        ]);
        Step { machine, command, definition, artifacts: self.artifacts.path("") }
    }

    /// How many archives of run folders have been uploaded.
    pub fn saves(&self) -> usize {
        fs::read_dir(self.artifacts.path("saves")).map_or(0, Iterator::count)
    }

    /// Each starts with a line of its style and context.
    pub fn annotations(&self) -> Vec<String> {
        let files = fs::read_dir(self.artifacts.path("")).unwrap().flatten();
        let files = files.filter(|it| it.file_name().to_string_lossy().starts_with("annotation-"));
        files.map(|file| fs::read_to_string(file.path()).unwrap()).collect()
    }
}

impl Step {
    pub fn parallel_job(mut self, index: u32) -> Self {
        self.command.env("BUILDKITE_PARALLEL_JOB", index.to_string());
        self.command
            .env("BUILDKITE_PARALLEL_JOB_COUNT", self.definition["parallelism"].to_string());
        self
    }

    pub fn play(mut self) -> Ran {
        let ran = Ran::of(&mut self.command).never_says(TOKEN);
        self.upload();
        ran
    }

    pub fn upload(&self) {
        let paths = &self.definition["artifact_paths"];
        let patterns = paths.as_array().map_or(std::slice::from_ref(paths), Vec::as_slice);
        for folder in patterns.iter().filter_map(|pattern| pattern.as_str()?.split("/*").next()) {
            copy(&self.machine.0.path("checkout").join(folder), self.artifacts.join(folder));
        }
    }
}

/// As `pipeline upload` does. Any other lone `$` would be expanded too early.
fn interpolate(script: &str) -> String {
    assert!(!script.replace("$$", "").contains('$'), "{script}");
    script.replace("$$", "$")
}
