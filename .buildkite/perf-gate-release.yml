# Measures the release tier and decides whether the release may go out. Only an approval passes.
# Start a build with PERF_GATE_VERSION=0.32.0 and PERF_GATE_PREVIOUS=0.30.0, the baseline to pass against.
# Load it with: buildkite-agent pipeline upload .buildkite/perf-gate-release.yml

# EDIT: the suites, the queues, and how many machines the pool has.
# With two GPUs and their datasets, add qwen3-omni and qwen3-omni-scored.
gpu: &gpu
  matrix: [qwen3-tts, qwen3-tts-scored]
  agents: { queue: gpu }
  concurrency: 3
  concurrency_group: perf-gate/gpu
cpu: &cpu
  agents: { queue: default }

# The upload fails without these, before any GPU is taken.
env:
  PERF_GATE_VERSION: ${PERF_GATE_VERSION?}
  PERF_GATE_PREVIOUS: ${PERF_GATE_PREVIOUS?}

steps:
  - <<: *gpu
    label: Measure {{matrix}}
    timeout_in_minutes: 390
    command: |
      cargo build --release --locked --package perf-gate
      exec cargo xtask perf-gate --suite "{{matrix}}" --tier release --baseline "$$PERF_GATE_PREVIOUS" --budget 6h --out "perf-gate-out/runs/$$BUILDKITE_JOB_ID"
    artifact_paths: perf-gate-out/runs/**/*
    retry:
      automatic:
        - { exit_status: 4, limit: 2 }
        - { exit_status: -1, limit: 2 }

  - wait: ~
    continue_on_failure: true

  - <<: *cpu
    label: Sign off
    timeout_in_minutes: 30
    command: |
      cargo build --release --locked --package perf-gate
      buildkite-agent artifact download "perf-gate-out/runs/*" .
      exec cargo xtask perf-gate sign-off perf-gate-out/runs --version "$$PERF_GATE_VERSION" --baseline "$$PERF_GATE_PREVIOUS" --promote --out perf-gate-out/sign-off
    artifact_paths:
      - perf-gate-out/sign-off/*
      - baselines/**/*
