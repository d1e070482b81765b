name: perf-gate
description: Installs a pinned, verified perf-gate binary, and runs it. Later steps find it on PATH.

inputs:
  release:
    description: The URL of the folder that holds the release's archives and SHA256SUMS
    required: true
  sha256:
    description: The SHA-256 of that SHA256SUMS
    required: true
  args:
    description: The gate's arguments. Quotes group words, and nothing is expanded. If empty, the gate is only installed
    default: run

outputs:
  verdict:
    description: pass, regressed, failed, inconclusive, no-baseline or error
    value: ${{ steps.gate.outputs.verdict }}
  exit-status:
    description: The gate's exit status
    value: ${{ steps.gate.outputs.exit-status }}
  folder:
    description: The run folder
    value: ${{ steps.gate.outputs.folder }}
  suite:
    description: The suite, if the run had only one
    value: ${{ steps.gate.outputs.suite }}
  hardware:
    description: The hardware's name
    value: ${{ steps.gate.outputs.hardware }}

runs:
  using: composite
  steps:
    - shell: bash
      env:
        RELEASE: ${{ inputs.release }}
        SHA256: ${{ inputs.sha256 }}
      run: sh "$GITHUB_ACTION_PATH/.ci/perf-gate/install.sh" "$RUNNER_TEMP/perf-gate-bin" "$RELEASE" "$SHA256"
    # The runner signals only the step's own process, so `exec` is what lets a cancel stop the server.
    - id: gate
      if: inputs.args != ''
      shell: bash
      env:
        ARGUMENTS: ${{ inputs.args }}
      run: |
        xargs --no-run-if-empty printf '%s\0' <<< "$ARGUMENTS" > "$RUNNER_TEMP/perf-gate-arguments"
        mapfile -d '' -t words < "$RUNNER_TEMP/perf-gate-arguments"
        exec perf-gate "${words[@]}"
