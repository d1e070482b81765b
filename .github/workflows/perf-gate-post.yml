# Posts what perf-gate-pr.yml measured, for forks too. It holds a token that can write, so it runs
# only the default branch's code, and reads the run folder as untrusted data.
name: perf-gate post

on:
  workflow_run:
    workflows: [perf-gate pull request]
    types: [completed]

permissions:
  actions: read
  contents: read
  pull-requests: write
  statuses: write

jobs:
  post:
    strategy:
      fail-fast: false
      matrix:
        # EDIT: the same list as in perf-gate-pr.yml. No other suite is posted.
        target:
          - { runner: gpu, suites: --suite qwen3-tts-pr }
    # A skipped or cancelled run has no result.
    if: >-
      github.event.workflow_run.event == 'pull_request'
      && (github.event.workflow_run.conclusion == 'success' || github.event.workflow_run.conclusion == 'failure')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      # The default branch. Never give this a `ref`, and take no cache or binary from another job.
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: sh .ci/perf-gate/install.sh "$RUNNER_TEMP/bin"
      # Outside the checkout, where it cannot replace any code.
      - uses: actions/download-artifact@v8
        with:
          name: perf-gate-run-on-${{ matrix.target.runner }}
          path: ${{ runner.temp }}/run
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Post
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: exec perf-gate publish "$RUNNER_TEMP/run" ${{ matrix.target.suites }}
