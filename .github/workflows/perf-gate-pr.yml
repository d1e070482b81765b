# Measures a pull request that has the label `perf-gate`, or the comment `/perf`. It runs the pull
# request's code, so it has no token that can write: perf-gate-post.yml posts the result.
name: perf-gate pull request

on:
  pull_request:
    types: [opened, reopened, synchronize, labeled]

permissions:
  contents: read

jobs:
  binary:
    # A later attempt was asked for by someone with write access, as with `/perf`.
    # Without the repository variable, nothing waits for a runner that does not exist. A fork's
    # pull request may not see variables, so there the request alone decides.
    if: >-
      (github.run_attempt != '1'
      || (contains(github.event.pull_request.labels.*.name, 'perf-gate')
      && (github.event.action != 'labeled' || github.event.label.name == 'perf-gate')))
      && (vars.PERF_GATE_RUNNERS == 'true' || github.event.pull_request.head.repo.full_name != github.repository)
    uses: ./.github/workflows/perf-gate-binary.yml

  measure:
    needs: binary
    strategy:
      fail-fast: false
      matrix:
        # EDIT: each label of runners, once, and its suites. perf-gate-post.yml has the same list.
        target:
          - { runner: gpu, suites: --suite qwen3-tts-pr }
    runs-on: [self-hosted, "${{ matrix.target.runner }}"]
    # On the job, so that a run that some other label starts and skips cancels nothing.
    concurrency:
      group: perf-gate-${{ github.event.pull_request.number }}-${{ matrix.target.runner }}
      cancel-in-progress: true
    timeout-minutes: 120
    env:
      ARTIFACT: perf-gate-run-on-${{ matrix.target.runner }}
    steps:
      # This is the pull request merged into its base, so HEAD^1 is that base without the change.
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - uses: ./.github/actions/perf-gate-restore
        with:
          artifact: ${{ env.ARTIFACT }}
      # The runner signals only the step's own process, so `exec` is what lets a cancel stop the server.
      - name: Measure
        id: gate
        continue-on-error: true
        # By its hash, since the report's commands are run in other checkouts, where HEAD^1 is another commit.
        run: |
          base=$(git rev-parse HEAD^1)
          exec perf-gate ${{ matrix.target.suites }} --tier pr --changed-since "$base" --baseline-ref "$base" --against "$base" \
            --budget 90m --resume --out "$RUNNER_TEMP/run"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: ${{ env.ARTIFACT }}
          path: ${{ runner.temp }}/run
          overwrite: true
          retention-days: 14
      - name: Fail, unless the gate only could not tell
        if: steps.gate.outcome == 'failure' && steps.gate.outputs.exit-status != '3'
        run: exit 1
