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
          - { suite: qwen3-tts-pr, runner: gpu }
    # A skipped or cancelled run has no result.
    if: >-
      github.event.workflow_run.event == 'pull_request'
      && (github.event.workflow_run.conclusion == 'success' || github.event.workflow_run.conclusion == 'failure')
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      SUITE: ${{ matrix.target.suite }}
    steps:
      # The default branch. Never give this a `ref`, and restore no cache here.
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: |
          cargo build --release --locked --package perf-gate
      # Outside the checkout, where it cannot replace any code.
      - uses: actions/download-artifact@v8
        with:
          name: perf-gate-${{ matrix.target.suite }}-on-${{ matrix.target.runner }}
          path: ${{ runner.temp }}/run
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - name: Post
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: exec cargo xtask perf-gate publish "$RUNNER_TEMP/run" --suite "$SUITE"
