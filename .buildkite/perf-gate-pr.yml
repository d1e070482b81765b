# Measures a pull request that has the label `perf-gate`, and comments on it.
# Load it with: buildkite-agent pipeline upload .buildkite/perf-gate-pr.yml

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
  PERF_GATE_SUITES: ${PERF_GATE_SUITES:---suite qwen3-tts-pr}

steps:
  - group: perf-gate
    if: build.pull_request.id != null && build.pull_request.labels includes "perf-gate"
    steps:
      # The base branch may move while shards wait, and they must all split and judge alike.
      # This queue can read the token, so the gate too is the base branch's.
      - <<: *cpu
        label: Pin the base, and get the gate
        key: perf-gate-binary
        timeout_in_minutes: 30
        command: |
          git fetch origin "refs/heads/$$BUILDKITE_PULL_REQUEST_BASE_BRANCH"
          git checkout --force --detach FETCH_HEAD
          buildkite-agent meta-data set perf-gate-base "$$(git rev-parse HEAD)"
          sh .ci/perf-gate/install.sh perf-gate-out/bin
        artifact_paths: perf-gate-out/bin/*

      # Buildkite checks out the pull request's head or its test merge, so the merge base is that code without the change.
      - <<: *gpu
        label: Measure
        key: perf-gate-measure
        depends_on: perf-gate-binary
        parallelism: 3
        timeout_in_minutes: 120
        command: |
          base=$$(buildkite-agent meta-data get perf-gate-base)
          git fetch origin "refs/heads/$$BUILDKITE_PULL_REQUEST_BASE_BRANCH"
          fork_point=$$(git merge-base HEAD "$$base")
          exec sh .ci/perf-gate/resume.sh "perf-gate-out/shards/$${BUILDKITE_PARALLEL_JOB:-0}" \
            perf-gate $$PERF_GATE_SUITES --tier pr --changed-since "$$fork_point" --baseline-ref "$$base" --against "$$fork_point" --budget 90m
        artifact_paths: perf-gate-out/shards/**/*
        soft_fail:
          - exit_status: 3
        # A cancel or a time-out has the reason `cancel`, and is not retried.
        retry:
          automatic:
            - { exit_status: 4, limit: 2 } # could not measure
            - { exit_status: [-1, 143, 255], signal_reason: none, limit: 2 } # lost, or its machine shut down
            - { signal_reason: agent_stop, limit: 2 } # pre-empted
            - { signal_reason: agent_refused, limit: 2 }

      # The one step that holds the token. Any job can upload a binary, so it installs the base branch's anew.
      # Shards are found by path: with --step, a download gets only the parallel job that ended last.
      - <<: *cpu
        label: Merge and comment
        depends_on: perf-gate-measure
        allow_dependency_failure: true
        timeout_in_minutes: 30
        command: |
          git fetch origin "refs/heads/$$BUILDKITE_PULL_REQUEST_BASE_BRANCH"
          git checkout --force --detach FETCH_HEAD
          bin=$$(mktemp -d "$$PWD/perf-gate-bin.XXXXXX")
          sh .ci/perf-gate/install.sh "$$bin"
          buildkite-agent artifact download "perf-gate-out/shards/*" .
          GITHUB_TOKEN=$$(buildkite-agent secret get PERF_GATE_GITHUB_TOKEN) || true
          export GITHUB_TOKEN
          head=$${BUILDKITE_PULL_REQUEST_HEAD_COMMIT:-$$BUILDKITE_COMMIT}
          exec "$$bin/perf-gate" check perf-gate-out/shards $$PERF_GATE_SUITES --post --sha "$$head" --out perf-gate-out/merged
        artifact_paths: perf-gate-out/merged/**/*
        soft_fail:
          - exit_status: 3
