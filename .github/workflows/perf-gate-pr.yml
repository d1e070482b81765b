# Measures a pull request that has the label `perf-gate`. It runs the pull request's code, so it
# has no token that can write: perf-gate-post.yml posts the result.
name: perf-gate pull request

on:
  pull_request:
    types: [opened, reopened, synchronize, labeled]

permissions:
  contents: read

jobs:
  measure:
    strategy:
      fail-fast: false
      matrix:
        # EDIT: each suite and the label of its runners. perf-gate-post.yml has the same list.
        target:
          - { suite: qwen3-tts-pr, runner: gpu }
    # Without the repository variable, nothing waits for a runner that does not exist. A fork's
    # pull request may not see variables, so there the label alone decides.
    if: >-
      contains(github.event.pull_request.labels.*.name, 'perf-gate')
      && (github.event.action != 'labeled' || github.event.label.name == 'perf-gate')
      && (vars.PERF_GATE_RUNNERS == 'true' || github.event.pull_request.head.repo.full_name != github.repository)
    runs-on: [self-hosted, "${{ matrix.target.runner }}"]
    # On the job, so that a run that some other label starts and skips cancels nothing.
    concurrency:
      group: perf-gate-${{ github.event.pull_request.number }}-${{ matrix.target.suite }}-${{ matrix.target.runner }}
      cancel-in-progress: true
    timeout-minutes: 120
    env:
      SUITE: ${{ matrix.target.suite }}
    steps:
      # This is the pull request merged into its base, so HEAD^1 is that base without the change.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - run: |
          cargo build --release --locked --package perf-gate
      # The runner signals only the step's own process, so `exec` is what lets a cancel stop the server.
      - name: Measure
        id: gate
        continue-on-error: true
        # By its hash, since the report's commands are run in other checkouts, where HEAD^1 is another commit.
        run: |
          base=$(git rev-parse HEAD^1)
          exec cargo xtask perf-gate --suite "$SUITE" --tier pr --baseline-ref "$base" --against "$base" --budget 90m --out "$RUNNER_TEMP/run"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: perf-gate-${{ matrix.target.suite }}-on-${{ matrix.target.runner }}
          path: ${{ runner.temp }}/run
          overwrite: true
          retention-days: 14
      - name: Fail, unless the gate only could not tell
        if: steps.gate.outcome == 'failure' && steps.gate.outputs.exit-status != '3'
        run: exit 1
