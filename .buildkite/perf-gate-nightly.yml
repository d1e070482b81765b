# Measures the nightly tier in shards, merges them into one verdict, and sets the commit's status.
# Load it on a schedule with: buildkite-agent pipeline upload .buildkite/perf-gate-nightly.yml

# EDIT: the suite, the queues, how many jobs share the cells, and how many machines the pool has.
env:
  PERF_GATE_SUITE: ${PERF_GATE_SUITE:-qwen3-tts}
gpu: &gpu
  agents: { queue: gpu }
  parallelism: 3
  concurrency: 3
  concurrency_group: perf-gate/gpu
cpu: &cpu
  agents: { queue: default }

steps:
  - <<: *gpu
    label: Measure ${PERF_GATE_SUITE}
    key: perf-gate-nightly-${PERF_GATE_SUITE}
    timeout_in_minutes: 210
    command: |
      cargo build --release --locked --package perf-gate
      exec cargo xtask perf-gate --suite "${PERF_GATE_SUITE}" --tier nightly --budget 3h --out "perf-gate-out/shards/$$BUILDKITE_PARALLEL_JOB"
    artifact_paths: perf-gate-out/shards/**/*
    retry:
      automatic:
        - { exit_status: 4, limit: 2 }
        - { exit_status: -1, limit: 2 }

  - <<: *cpu
    label: Merge ${PERF_GATE_SUITE}
    depends_on: perf-gate-nightly-${PERF_GATE_SUITE}
    allow_dependency_failure: true
    timeout_in_minutes: 30
    command: |
      cargo build --release --locked --package perf-gate
      buildkite-agent artifact download "perf-gate-out/shards/*" . --step "perf-gate-nightly-${PERF_GATE_SUITE}"
      GITHUB_TOKEN=$$(buildkite-agent secret get PERF_GATE_GITHUB_TOKEN) || true
      export GITHUB_TOKEN
      exec cargo xtask perf-gate check perf-gate-out/shards --suite "${PERF_GATE_SUITE}" --post --out "perf-gate-out/merged/${PERF_GATE_SUITE}"
    artifact_paths: perf-gate-out/merged/**/*
