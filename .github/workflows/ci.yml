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
  # The second and the third run on Arm.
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

  # Emulation says nothing of NEON's speed, so the figures come from here. The runners are shared, and noisy.
  arm-benchmarks:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04-arm, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        # Naming the shell makes a pipeline fail with any of its commands.
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - run: rustup default stable
      - name: Describe the machine
        run: |
          mkdir results
          if [[ $RUNNER_OS == macOS ]]; then sysctl machdep.cpu; else lscpu; fi | tee results/machine.txt
          rustc --version | tee -a results/machine.txt
      - name: Run the benchmarks
        run: |
          cargo bench --locked --package operators --features int8 --bench operators -- --output-format bencher |
            tee results/times.txt
      - name: Write the summary
        run: |
          {
            printf '### Operators on %s\n\n```text\n' "$RUNNER_OS"
            grep -E 'Model name|brand_string|^rustc' results/machine.txt
            printf '```\n\n| Benchmark | Time, ns | Deviation, ns |\n|---|--:|--:|\n'
            sed -En 's/^test (.*) \.\.\. bench: +([0-9,]+) ns\/iter \(\+\/- ([0-9,]+)\)$/| \1 | \2 | \3 |/p' results/times.txt
          } >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: benchmarks-${{ matrix.os }}
          path: |
            results
            target/criterion

  # Lints, packaging, the minimum Rust version and emulated CPUs.
  checks:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
      - run: rustup default stable && rustup component add clippy rustfmt
      - run: .ci/run
