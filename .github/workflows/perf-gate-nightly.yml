# Measures the nightly tier in shards, merges them into one verdict, and shows the history.
name: perf-gate nightly

env:
  # EDIT: each label of runners, once, and its suites, and how many jobs share them.
  # With two GPUs and their datasets, add qwen3-omni and qwen3-omni-scored.
  TARGETS: >-
    [{ "runner": "gpu", "suites": "--suite qwen3-tts --suite qwen3-tts-scored" }]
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

  binary:
    needs: settings
    uses: ./.github/workflows/perf-gate-binary.yml

  measure:
    needs: [settings, binary]
    strategy:
      fail-fast: false
      matrix:
        target: ${{ fromJSON(needs.settings.outputs.targets) }}
        shard: ${{ fromJSON(needs.settings.outputs.shards) }}
    runs-on: [self-hosted, "${{ matrix.target.runner }}"]
    timeout-minutes: 390
    env:
      ARTIFACT: perf-gate-shard-${{ matrix.shard }}-on-${{ matrix.target.runner }}
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/perf-gate-restore
        with:
          artifact: ${{ env.ARTIFACT }}
      # The runner signals only the step's own process, so `exec` is what lets a cancel stop the server.
      - name: Measure
        run: exec perf-gate ${{ matrix.target.suites }} --tier nightly --shard "$SHARD/$SHARDS" --budget 6h --resume --out "$RUNNER_TEMP/run"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: ${{ env.ARTIFACT }}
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
      RUNNER: ${{ matrix.target.runner }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: sh .ci/perf-gate/install.sh "$RUNNER_TEMP/bin"
      - uses: actions/download-artifact@v8
        with:
          pattern: perf-gate-shard-*-on-${{ env.RUNNER }}
          path: ${{ runner.temp }}/shards
      - name: Merge
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: exec perf-gate check "$RUNNER_TEMP/shards" ${{ matrix.target.suites }} --post --out "$RUNNER_TEMP/nights/tonight"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: perf-gate-night-on-${{ env.RUNNER }}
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
            gh run download "$run" --name "perf-gate-night-on-$RUNNER" --dir "$RUNNER_TEMP/nights/$run" || echo "Run $run has no result to fetch."
          done
      - name: History
        if: ${{ !cancelled() }}
        run: exec perf-gate history "$RUNNER_TEMP/nights" --out "$RUNNER_TEMP/history"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: perf-gate-history-on-${{ env.RUNNER }}
          path: ${{ runner.temp }}/history
          overwrite: true
