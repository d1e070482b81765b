# Measures the release tier and decides whether the release may go out. Start it by hand, on the
# release's branch or tag. Only an approval passes.
name: perf-gate release

on:
  workflow_dispatch:
    inputs:
      version:
        description: The release to sign off, such as 0.32.0
        required: true
      previous:
        description: The baseline that it must pass against, such as 0.30.0
        required: true

env:
  VERSION: ${{ inputs.version }}
  PREVIOUS: ${{ inputs.previous }}

permissions:
  contents: read

jobs:
  binary:
    # Without the repository variable, nothing waits for a runner that does not exist.
    if: vars.PERF_GATE_RUNNERS == 'true'
    uses: ./.github/workflows/perf-gate-binary.yml

  measure:
    needs: binary
    strategy:
      fail-fast: false
      matrix:
        # EDIT: each label of runners, once, and its suites. Sign-off refuses if a required one is absent.
        # With two GPUs and their datasets, add qwen3-omni and qwen3-omni-scored.
        target:
          - { runner: gpu, suites: --suite qwen3-tts --suite qwen3-tts-scored }
    runs-on: [self-hosted, "${{ matrix.target.runner }}"]
    timeout-minutes: 750
    env:
      ARTIFACT: perf-gate-run-on-${{ matrix.target.runner }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: ./.github/actions/perf-gate-restore
        with:
          artifact: ${{ env.ARTIFACT }}
      # The runner signals only the step's own process, so `exec` is what lets a cancel stop the server.
      - name: Measure
        run: exec perf-gate ${{ matrix.target.suites }} --tier release --baseline "$PREVIOUS" --budget 12h --resume --out "$RUNNER_TEMP/run"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: ${{ env.ARTIFACT }}
          path: ${{ runner.temp }}/run
          overwrite: true

  sign-off:
    needs: measure
    # Even when nothing was measured: a skipped job would count as a pass.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: sh .ci/perf-gate/install.sh "$RUNNER_TEMP/bin"
      - uses: actions/download-artifact@v8
        with:
          pattern: perf-gate-run-*
          path: ${{ runner.temp }}/runs
      - name: Sign off
        run: exec perf-gate sign-off "$RUNNER_TEMP/runs" --version "$VERSION" --baseline "$PREVIOUS" --promote --out "$RUNNER_TEMP/sign-off"
      - name: Keep the promoted baselines, to be committed
        uses: actions/upload-artifact@v7
        with:
          name: perf-gate-baselines
          path: baselines
          overwrite: true
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: perf-gate-sign-off
          path: ${{ runner.temp }}/sign-off
          overwrite: true
