//! The examples that end each command's `--help`. A test parses every one.

pub const TOP: &str = "\
Examples:
  perf-gate init                                # write a config, with a demo that needs no GPU
  perf-gate                                     # gate the default suite against its baseline
  perf-gate plan --suite qwen3-tts              # see what would run
  perf-gate baseline record --suite qwen3-tts   # measure a baseline on this hardware
  perf-gate --suite qwen3-tts --post            # gate, and comment on the pull request

A suite in perf-gate.toml is one server, a case is one workload on it, and a cell is a case at one
load, such as stream/c4. Without a command, the options are those of `run`.

Exit status:
  0 pass   1 regressed or failed   2 bad usage or input
  3 inconclusive or no baseline    4 could not measure   130, 143 interrupted";

pub const RUN: &str = "\
Examples:
  perf-gate run --stage-config stage-configs/demo-slow.yaml   # see the demo catch a regression
  perf-gate run --suite qwen3-tts --tier pr --against main    # compare with main on this machine
  perf-gate run --all-suites --shard 2/4 --resume --out night # one job of a nightly";

pub const PLAN: &str = "\
Example:
  perf-gate plan --suite qwen3-tts --tier pr";

pub const BENCH: &str = "\
Example:
  perf-gate bench --backend openai-audio-speech --dataset-name sentences --num-prompts 8";

pub const CHECK: &str = "\
Examples:
  perf-gate check shards --out merged                       # one verdict for a run's shards
  perf-gate check results --suite nightly --hardware h100   # files of `vllm bench serve`";

pub const BASELINE: &str = "\
Examples:
  perf-gate baseline record --suite qwen3-tts   # once for each kind of GPU; commit the file
  perf-gate baseline list";

pub const BASELINE_RECORD: &str = "\
Example:
  perf-gate baseline record --suite qwen3-tts --version 0.30.0 --reason 'New driver'";

pub const BASELINE_UPDATE: &str = "\
Examples:
  perf-gate baseline update runs/tts --replace --reason 'Larger first chunk'
  perf-gate baseline update results --suite nightly --hardware h100   # files of `vllm bench serve`";

pub const BASELINE_LIST: &str = "\
Example:
  perf-gate baseline list --suite demo";

pub const BASELINE_SHOW: &str = "\
Example:
  perf-gate baseline show --suite demo --baseline 0.1";

pub const BASELINE_DIFF: &str = "\
Examples:
  perf-gate baseline diff runs/tts                          # what `baseline update` would change
  perf-gate baseline diff 0.30.0 0.32.0 --suite qwen3-tts   # between two releases";

pub const SIGN_OFF: &str = "\
Example:
  perf-gate sign-off runs --version 0.32.0 --promote --out sign-off";

pub const REPORT: &str = "\
Example:
  perf-gate report runs/tts --format markdown";

pub const PUBLISH: &str = "\
Examples:
  perf-gate publish runs/tts                              # in CI, which names the pull request
  perf-gate publish runs/tts --repo OWNER/NAME --pr 123   # anywhere else";

pub const COMPARE: &str = "\
Examples:
  perf-gate compare runs/default runs/chunk-8 runs/chunk-16   # the first is the reference
  perf-gate compare runs/default runs/chunk-8 --metric audio_throughput --format csv";

pub const HISTORY: &str = "\
Example:
  perf-gate history nightlies --case stream --metric median_audio_ttfp_ms";

pub const BISECT: &str = "\
Example:
  perf-gate bisect --suite qwen3-tts --good v0.30.0 --case stream/short/c1";

pub const CALIBRATE: &str = "\
Example:
  perf-gate calibrate --suite qwen3-tts-pr --save   # once for each kind of GPU; commit the file";

pub const IMPORT: &str = "\
Example:
  perf-gate import tests/dfx/perf/tests/test_tts.json > imported.toml";

pub const SIM: &str = "\
Example:
  perf-gate sim --port 8000 --stage-config stage-configs/demo.yaml --slowdown talker=1.5";

pub const INIT: &str = "\
Examples:
  perf-gate init               # the config, stage configs and demo baseline
  perf-gate init --ci github   # and the workflows";

pub const COMPLETIONS: &str = "\
Examples:
  perf-gate completions bash > ~/.local/share/bash-completion/completions/perf-gate
  perf-gate completions fish > ~/.config/fish/completions/perf-gate.fish";
