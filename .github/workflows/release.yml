# Publishes static binaries of the gate for a tag such as v0.1.0.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { architecture: x86_64, runner: ubuntu-24.04 }
          - { architecture: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: sh .ci/perf-gate/install.sh "$RUNNER_TEMP/bin"
      - name: The tag is the version, as cargo binstall expects
        run: test "$(perf-gate --version)" = "perf-gate ${GITHUB_REF_NAME#v}"
      - run: sudo .ci/release/bare-root "$RUNNER_TEMP/bin/perf-gate"
      - uses: actions/upload-artifact@v7
        with:
          name: binary-${{ matrix.architecture }}
          path: ${{ runner.temp }}/bin
          overwrite: true

  # It can write, so it packs the binaries and never runs them.
  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: binary-*
          path: ${{ runner.temp }}/built
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          for architecture in x86_64 aarch64; do
            pin=$(.ci/release/pack "$RUNNER_TEMP/built/binary-$architecture/perf-gate" "$architecture" "$RUNNER_TEMP/release")
          done
          url=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME
          gh release create "$GITHUB_REF_NAME" "$RUNNER_TEMP"/release/* --verify-tag \
            --notes "Pin this release with \`--release $url --sha256 $pin\`."
