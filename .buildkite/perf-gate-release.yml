# Measures the release tier and decides whether the release may go out. Only an approval passes.
# Start a build with PERF_GATE_VERSION=0.32.0 and PERF_GATE_PREVIOUS=0.30.0, the baseline to pass against.
# Load it with: buildkite-agent pipeline upload .buildkite/perf-gate-release.yml

# EDIT: the queues, of one architecture, and how many machines the pool has.
gpu: &gpu
  agents: { queue: gpu }
  concurrency: 3
  concurrency_group: perf-gate/gpu
cpu: &cpu
  agents: { queue: default }

# From here on, perf-gate-kubernetes.yml uses this file too.
env:
  # EDIT: the suites and, as `parallelism` below, how many jobs share them.
  # With two GPUs and their datasets, add qwen3-omni and qwen3-omni-scored.
  PERF_GATE_SUITES: ${PERF_GATE_SUITES:---suite qwen3-tts --suite qwen3-tts-scored}
  # The upload fails without these, before any GPU is taken.
  PERF_GATE_VERSION: ${PERF_GATE_VERSION?}
  PERF_GATE_PREVIOUS: ${PERF_GATE_PREVIOUS?}

steps:
  - <<: *cpu
    label: Get the gate
    key: perf-gate-binary
    timeout_in_minutes: 30
    command: sh .ci/perf-gate/install.sh perf-gate-out/bin
    artifact_paths: perf-gate-out/bin/*

  - <<: *gpu
    label: Measure
    key: perf-gate-measure
    depends_on: perf-gate-binary
    parallelism: 2
    timeout_in_minutes: 390
    command: |
      exec sh .ci/perf-gate/resume.sh "perf-gate-out/runs/$${BUILDKITE_PARALLEL_JOB:-0}" \
        perf-gate $$PERF_GATE_SUITES --tier release --baseline "$$PERF_GATE_PREVIOUS" --budget 6h
    artifact_paths: perf-gate-out/runs/**/*
    # A cancel or a time-out has the reason `cancel`, and is not retried.
    retry:
      automatic:
        - { exit_status: 4, limit: 2 } # could not measure
        - { exit_status: [-1, 143, 255], signal_reason: none, limit: 2 } # lost, or its machine shut down
        - { signal_reason: agent_stop, limit: 2 } # pre-empted
        - { signal_reason: agent_refused, limit: 2 }

  # Any job can upload a binary, so the step that decides installs its own.
  - <<: *cpu
    label: Sign off
    depends_on: perf-gate-measure
    allow_dependency_failure: true
    timeout_in_minutes: 30
    command: |
      bin=$$(mktemp -d "$$PWD/perf-gate-bin.XXXXXX")
      sh .ci/perf-gate/install.sh "$$bin"
      buildkite-agent artifact download "perf-gate-out/runs/*" .
      exec "$$bin/perf-gate" sign-off perf-gate-out/runs --version "$$PERF_GATE_VERSION" --baseline "$$PERF_GATE_PREVIOUS" --promote --out perf-gate-out/sign-off
    artifact_paths:
      - perf-gate-out/sign-off/*
      - baselines/**/*
