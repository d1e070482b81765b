name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt && rustup default 1.95
      - uses: mamba-org/setup-micromamba@v3
      - run: .ci/run
