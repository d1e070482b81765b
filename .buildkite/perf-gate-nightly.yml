# Measures the nightly tier in shards, merges them into one verdict, sets the commit's status, and shows the history.
# Load it on a schedule with: buildkite-agent pipeline upload .buildkite/perf-gate-nightly.yml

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
    parallelism: 3
    timeout_in_minutes: 390
    command: |
      exec sh .ci/perf-gate/resume.sh "perf-gate-out/shards/$${BUILDKITE_PARALLEL_JOB:-0}" \
        perf-gate $$PERF_GATE_SUITES --tier nightly --budget 6h
    artifact_paths: perf-gate-out/shards/**/*
    # A cancel or a time-out has the reason `cancel`, and is not retried.
    retry:
      automatic:
        - { exit_status: 4, limit: 2 } # could not measure
        - { exit_status: [-1, 143, 255], signal_reason: none, limit: 2 } # lost, or its machine shut down
        - { signal_reason: agent_stop, limit: 2 } # pre-empted
        - { signal_reason: agent_refused, limit: 2 }

  # Any job can upload a binary, so the steps that hold a token install their own.
  # Shards are found by path: with --step, a download gets only the parallel job that ended last.
  - <<: *cpu
    label: Merge
    key: perf-gate-merge
    depends_on: perf-gate-measure
    allow_dependency_failure: true
    timeout_in_minutes: 30
    command: |
      bin=$$(mktemp -d "$$PWD/perf-gate-bin.XXXXXX")
      sh .ci/perf-gate/install.sh "$$bin"
      buildkite-agent artifact download "perf-gate-out/shards/*" .
      GITHUB_TOKEN=$$(buildkite-agent secret get PERF_GATE_GITHUB_TOKEN) || true
      export GITHUB_TOKEN
      exec "$$bin/perf-gate" check perf-gate-out/shards $$PERF_GATE_SUITES --post --out perf-gate-out/merged
    artifact_paths: perf-gate-out/merged/**/*

  # Scheduled builds of this branch only, so that no experiment enters the history.
  - <<: *cpu
    label: History
    depends_on: perf-gate-merge
    allow_dependency_failure: true
    timeout_in_minutes: 45
    command: |
      bin=$$(mktemp -d "$$PWD/perf-gate-bin.XXXXXX")
      sh .ci/perf-gate/install.sh "$$bin"
      url="https://api.buildkite.com/v2/organizations/$$BUILDKITE_ORGANIZATION_SLUG/pipelines/$$BUILDKITE_PIPELINE_SLUG/builds?state=finished&per_page=100&exclude_jobs=true"
      token=$$(buildkite-agent secret get PERF_GATE_BUILDKITE_TOKEN) &&
        listing=$$(echo "Authorization: Bearer $$token" | curl --fail --silent --show-error --max-time 60 --header @- --get --data-urlencode "branch=$$BUILDKITE_BRANCH" "$$url") ||
        { echo "Earlier nights cannot be listed; check the secret PERF_GATE_BUILDKITE_TOKEN."; listing='[]'; }
      earlier=$$(echo "$$listing" | jq --raw-output 'map(select(.source == "schedule" and .id != env.BUILDKITE_BUILD_ID))[:60][].id')
      for build in $$BUILDKITE_BUILD_ID $$earlier; do
        mkdir -p "perf-gate-out/nights/$$build"
        buildkite-agent artifact download "perf-gate-out/merged/*" "perf-gate-out/nights/$$build" --build "$$build" || echo "Build $$build has no result to fetch."
      done
      exec "$$bin/perf-gate" history perf-gate-out/nights --out perf-gate-out/history
    artifact_paths: perf-gate-out/history/**/*
