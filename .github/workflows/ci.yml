name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0

jobs:
  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v7
      - run: rustup default stable
      - run: cargo test --locked --all-features
      - run: cargo test --locked --package kernlet-onnx --package kernlet-cli
      - run: cargo test --locked --package kernlet-candle
      - run: cargo run --locked --release --package classify

  # Lints, packaging, the minimum Rust version and emulated CPUs.
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
      - run: rustup default stable && rustup component add clippy rustfmt
      - run: .ci/run
