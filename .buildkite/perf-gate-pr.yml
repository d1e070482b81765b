# Measures a pull request that has the label `perf-gate`, and comments on it.
# Load it with: buildkite-agent pipeline upload .buildkite/perf-gate-pr.yml

# EDIT: the suite, the queues, how many jobs share the cells, and how many machines the pool has.
env:
  PERF_GATE_SUITE: ${PERF_GATE_SUITE:-qwen3-tts-pr}
gpu: &gpu
  agents: { queue: gpu }
  parallelism: 3
  concurrency: 3
  concurrency_group: perf-gate/gpu
cpu: &cpu
  agents: { queue: default }

steps:
  - group: perf-gate ${PERF_GATE_SUITE}
    if: build.pull_request.id != null && build.pull_request.labels includes "perf-gate"
    steps:
      # The base branch may move while shards wait, and they must all split and judge alike.
      - <<: *cpu
        label: Pin the base
        key: perf-gate-base-${PERF_GATE_SUITE}
        timeout_in_minutes: 10
        command: |
          git fetch origin "refs/heads/$$BUILDKITE_PULL_REQUEST_BASE_BRANCH"
          buildkite-agent meta-data set "perf-gate-base-${PERF_GATE_SUITE}" "$$(git rev-parse FETCH_HEAD)"

      # Buildkite checks out the pull request's head or its test merge, so the merge base is that code without the change.
      - <<: *gpu
        label: Measure
        key: perf-gate-measure-${PERF_GATE_SUITE}
        depends_on: perf-gate-base-${PERF_GATE_SUITE}
        timeout_in_minutes: 120
        command: |
          base=$$(buildkite-agent meta-data get "perf-gate-base-${PERF_GATE_SUITE}")
          git fetch origin "refs/heads/$$BUILDKITE_PULL_REQUEST_BASE_BRANCH"
          fork_point=$$(git merge-base HEAD "$$base")
          cargo build --release --locked --package perf-gate
          exec cargo xtask perf-gate --suite "${PERF_GATE_SUITE}" --tier pr --baseline-ref "$$base" --against "$$fork_point" --budget 90m --out "perf-gate-out/shards/${PERF_GATE_SUITE}/$$BUILDKITE_PARALLEL_JOB"
        artifact_paths: perf-gate-out/shards/**/*
        soft_fail:
          - exit_status: 3
        retry:
          automatic:
            - { exit_status: 4, limit: 2 }
            - { exit_status: -1, limit: 2 }

      # The one step that holds the token. It builds the base branch, never the pull request's code.
      # Shards are found by path: with --step, a download gets only the parallel job that ended last.
      - <<: *cpu
        label: Merge and comment
        depends_on: perf-gate-measure-${PERF_GATE_SUITE}
        allow_dependency_failure: true
        timeout_in_minutes: 30
        command: |
          git fetch origin "refs/heads/$$BUILDKITE_PULL_REQUEST_BASE_BRANCH"
          git checkout --force --detach FETCH_HEAD
          cargo build --release --locked --package perf-gate
          buildkite-agent artifact download "perf-gate-out/shards/${PERF_GATE_SUITE}/*" .
          GITHUB_TOKEN=$$(buildkite-agent secret get PERF_GATE_GITHUB_TOKEN) || true
          export GITHUB_TOKEN
          head=$${BUILDKITE_PULL_REQUEST_HEAD_COMMIT:-$$BUILDKITE_COMMIT}
          exec cargo xtask perf-gate check "perf-gate-out/shards/${PERF_GATE_SUITE}" --suite "${PERF_GATE_SUITE}" --post --sha "$$head" --out "perf-gate-out/merged/${PERF_GATE_SUITE}"
        artifact_paths: perf-gate-out/merged/**/*
        soft_fail:
          - exit_status: 3
