# Records baselines afresh, and opens a pull request with them. Start it by hand.
name: perf-gate baseline

on:
  workflow_dispatch:
    inputs:
      version:
        description: The release that this commit is, such as 0.30.0
        required: true
      reason:
        description: Why the baseline changes, for its reviewers
        required: true

env:
  VERSION: ${{ inputs.version }}
  REASON: ${{ inputs.reason }}

permissions:
  contents: read

jobs:
  binary:
    # Without the repository variable, nothing waits for a runner that does not exist.
    if: vars.PERF_GATE_RUNNERS == 'true'
    uses: ./.github/workflows/perf-gate-binary.yml

  record:
    needs: binary
    strategy:
      fail-fast: false
      matrix:
        # EDIT: each label of runners, once, and its suites.
        target:
          - { runner: gpu, suites: --suite qwen3-tts --suite qwen3-tts-scored }
    runs-on: [self-hosted, "${{ matrix.target.runner }}"]
    timeout-minutes: 1440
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
      - name: Record
        run: exec perf-gate baseline record ${{ matrix.target.suites }} --tier release --version "$VERSION" --resume --out "$RUNNER_TEMP/run"
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: ${{ env.ARTIFACT }}
          path: ${{ runner.temp }}/run
          overwrite: true

  # A job of its own, so that no GPU runner ever holds a token that can write.
  propose:
    needs: record
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: sh .ci/perf-gate/install.sh "$RUNNER_TEMP/bin"
      - uses: actions/download-artifact@v8
        with:
          pattern: perf-gate-run-*
          path: ${{ runner.temp }}/runs
      # A pull request cannot be opened against a tag.
      - name: Start from a branch
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          base=$GITHUB_REF_NAME
          if [[ ${GITHUB_REF_TYPE:-} == tag ]]; then
            base=$(gh repo view "$GITHUB_REPOSITORY" --json defaultBranchRef --jq .defaultBranchRef.name)
            gh auth setup-git
            git fetch --depth 1 origin "$base"
            git switch --detach FETCH_HEAD
          fi
          echo "$base" > "$RUNNER_TEMP/base.txt"
        shell: bash
      - name: Write the baselines
        run: |
          mapfile -t runs < <(find "$RUNNER_TEMP/runs" -name manifest.json -printf '%h\n')
          for run in "${runs[@]}"; do
            perf-gate baseline update "$run" --replace --version "$VERSION" --reason="$REASON"
          done | tee "$RUNNER_TEMP/changes.txt"
        shell: bash
      - name: Open a pull request
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          branch="perf-gate/baseline-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT"
          title="Record baselines for $VERSION"
          git switch --create "$branch"
          git add baselines
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' commit --message "$title" --message "$REASON"
          gh auth setup-git
          git push origin "$branch"
          { printf '%s\n\n' "$REASON"; head --lines 300 "$RUNNER_TEMP/changes.txt" | sed 's/^/    /'; } > "$RUNNER_TEMP/body.md"
          gh pr create --base "$(cat "$RUNNER_TEMP/base.txt")" --head "$branch" --title "$title" --body-file "$RUNNER_TEMP/body.md"
