# Measures the nightly tier in shards, merges them into one verdict, sets the commit's status, and shows the history.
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
      exec cargo xtask perf-gate --suite "${PERF_GATE_SUITE}" --tier nightly --budget 3h --out "perf-gate-out/shards/${PERF_GATE_SUITE}/$$BUILDKITE_PARALLEL_JOB"
    artifact_paths: perf-gate-out/shards/**/*
    retry:
      automatic:
        - { exit_status: 4, limit: 2 }
        - { exit_status: -1, limit: 2 }

  # Shards are found by path: with --step, a download gets only the parallel job that ended last.
  - <<: *cpu
    label: Merge ${PERF_GATE_SUITE}
    key: perf-gate-merge-${PERF_GATE_SUITE}
    depends_on: perf-gate-nightly-${PERF_GATE_SUITE}
    allow_dependency_failure: true
    timeout_in_minutes: 30
    command: |
      cargo build --release --locked --package perf-gate
      buildkite-agent artifact download "perf-gate-out/shards/${PERF_GATE_SUITE}/*" .
      GITHUB_TOKEN=$$(buildkite-agent secret get PERF_GATE_GITHUB_TOKEN) || true
      export GITHUB_TOKEN
      exec cargo xtask perf-gate check "perf-gate-out/shards/${PERF_GATE_SUITE}" --suite "${PERF_GATE_SUITE}" --post --out "perf-gate-out/merged/${PERF_GATE_SUITE}"
    artifact_paths: perf-gate-out/merged/**/*

  # Scheduled builds of this branch only, so that no experiment enters the history.
  - <<: *cpu
    label: History of ${PERF_GATE_SUITE}
    depends_on: perf-gate-merge-${PERF_GATE_SUITE}
    allow_dependency_failure: true
    timeout_in_minutes: 45
    command: |
      cargo build --release --locked --package perf-gate
      url="https://api.buildkite.com/v2/organizations/$$BUILDKITE_ORGANIZATION_SLUG/pipelines/$$BUILDKITE_PIPELINE_SLUG/builds?state=finished&per_page=100&exclude_jobs=true"
      token=$$(buildkite-agent secret get PERF_GATE_BUILDKITE_TOKEN) &&
        listing=$$(echo "Authorization: Bearer $$token" | curl --fail --silent --show-error --max-time 60 --header @- --get --data-urlencode "branch=$$BUILDKITE_BRANCH" "$$url") ||
        { echo "Earlier nights cannot be listed; check the secret PERF_GATE_BUILDKITE_TOKEN."; listing='[]'; }
      earlier=$$(echo "$$listing" | jq --raw-output 'map(select(.source == "schedule" and .id != env.BUILDKITE_BUILD_ID))[:60][].id')
      for build in $$BUILDKITE_BUILD_ID $$earlier; do
        mkdir -p "perf-gate-out/nights/$$build"
        buildkite-agent artifact download "perf-gate-out/merged/${PERF_GATE_SUITE}/*" "perf-gate-out/nights/$$build" --build "$$build" || echo "Build $$build has no result to fetch."
      done
      exec cargo xtask perf-gate history perf-gate-out/nights --suite "${PERF_GATE_SUITE}" --out "perf-gate-out/history/${PERF_GATE_SUITE}"
    artifact_paths: perf-gate-out/history/**/*

  # A model's scored suite gets the steps above, from this file again.
  - <<: *cpu
    label: Add the scored suite of ${PERF_GATE_SUITE}
    timeout_in_minutes: 5
    command: |
      case "${PERF_GATE_SUITE}" in
        qwen3-tts | qwen3-omni) PERF_GATE_SUITE="${PERF_GATE_SUITE}-scored" buildkite-agent pipeline upload .buildkite/perf-gate-nightly.yml ;;
      esac
