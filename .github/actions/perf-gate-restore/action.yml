name: Restore perf-gate
description: >-
  For a GPU job: puts the binary from perf-gate-binary.yml on PATH and, on a re-run, the earlier
  attempt's run folder in $RUNNER_TEMP/run. Never use it in a job whose token can write.

inputs:
  artifact:
    description: The name that the job uploads its run folder under
    required: true

runs:
  using: composite
  steps:
    - uses: actions/download-artifact@v8
      with:
        name: perf-gate-binary
        path: ${{ runner.temp }}/bin
    # A pattern, since one that matches nothing is no error.
    - uses: actions/download-artifact@v8
      if: github.run_attempt != '1'
      with:
        pattern: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/run
        merge-multiple: true
    # If this attempt fails early, it must not upload the earlier verdict as its own.
    - shell: bash
      run: |
        rm -f "$RUNNER_TEMP"/run/{verdict.json,report.md,report.html,junit.xml}
        chmod +x "$RUNNER_TEMP/bin/perf-gate"
        echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
