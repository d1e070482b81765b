# Downloads or builds the gate once, for the GPU jobs of the workflow that calls this.
# Any of that workflow's jobs could replace the artifact, so a job whose token can write installs its own.
name: perf-gate binary

on: workflow_call

jobs:
  binary:
    # EDIT: a machine of the GPU runners' architecture, such as ubuntu-24.04-arm.
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: sh .ci/perf-gate/install.sh "$RUNNER_TEMP/bin"
      - uses: actions/upload-artifact@v7
        with:
          name: perf-gate-binary
          path: ${{ runner.temp }}/bin
          overwrite: true
          retention-days: 30
