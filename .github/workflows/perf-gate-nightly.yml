# Measures the nightly tier in shards, merges them into one verdict, and shows the history.
name: perf-gate nightly

env:
  # EDIT: each suite and the label of its runners, and how many jobs share a suite's cells.
  # With two GPUs and their datasets, add qwen3-omni and qwen3-omni-scored.
  TARGETS: >-
    [{ "suite": "qwen3-tts", "runner": "gpu" }, { "suite": "qwen3-tts-scored", "runner": "gpu" }]
  SHARDS: 3

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: perf-gate-nightly-${{ github.ref }}

jobs:
  # A matrix cannot read `env`, but can read a job's outputs.
  settings:
    # Without the repository variable, nothing waits for a runner that does not exist.
    if: vars.PERF_GATE_RUNNERS == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    outputs:
      targets: ${{ env.TARGETS }}
      shards: ${{ steps.count.outputs.shards }}
    steps:
      - id: count
        run: echo "shards=[$(seq --separator , "$SHARDS")]" >> "$GITHUB_OUTPUT"

  measure:
    needs: settings
    strategy:
      fail-fast: false
      matrix:
        target: ${{ fromJSON(needs.settings.outputs.targets) }}
        shard: ${{ fromJSON(needs.settings.outputs.shards) }}
    runs-on: [self-hosted, "${{ matrix.target.runner }}"]
    timeout-minutes: 210
    env:
      SUITE: ${{ matrix.target.suite }}
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: |
          cargo build --release --locked --package perf-gate
      # The runner signals only the step's own process, so `exec` is what lets a cancel stop the server.
      - name: Measure
        run: exec cargo xtask perf-gate --suite "$SUITE" --tier nightly --shard "$SHARD/$SHARDS" --budget 3h --out "$RUNNER_TEMP/run"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: perf-gate-shard-${{ matrix.shard }}-of-${{ matrix.target.suite }}-on-${{ matrix.target.runner }}
          path: ${{ runner.temp }}/run
          overwrite: true
          retention-days: 14

  merge:
    needs: [settings, measure]
    if: ${{ !cancelled() && needs.settings.result == 'success' }}
    strategy:
      fail-fast: false
      matrix:
        target: ${{ fromJSON(needs.settings.outputs.targets) }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      actions: read
      contents: read
      statuses: write
    env:
      SUITE: ${{ matrix.target.suite }}
      TARGET: ${{ matrix.target.suite }}-on-${{ matrix.target.runner }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: |
          cargo build --release --locked --package perf-gate
      - uses: actions/download-artifact@v8
        with:
          pattern: perf-gate-shard-*-of-${{ env.TARGET }}
          path: ${{ runner.temp }}/shards
      - name: Merge
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: exec cargo xtask perf-gate check "$RUNNER_TEMP/shards" --suite "$SUITE" --post --out "$RUNNER_TEMP/nights/tonight"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: perf-gate-night-${{ env.TARGET }}
          path: ${{ runner.temp }}/nights/tonight
          overwrite: true
          retention-days: 90
      # Scheduled runs only: those are the default branch's, and no pull request can pose as one.
      - name: Fetch earlier nights
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          runs=$(gh run list --workflow perf-gate-nightly.yml --event schedule --status completed --limit 60 --json databaseId --jq '.[].databaseId')
          for run in $runs; do
            gh run download "$run" --name "perf-gate-night-$TARGET" --dir "$RUNNER_TEMP/nights/$run" || echo "Run $run has no result to fetch."
          done
      - name: History
        if: ${{ !cancelled() }}
        run: exec cargo xtask perf-gate history "$RUNNER_TEMP/nights" --suite "$SUITE" --out "$RUNNER_TEMP/history"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: perf-gate-history-${{ env.TARGET }}
          path: ${{ runner.temp }}/history
          overwrite: true
