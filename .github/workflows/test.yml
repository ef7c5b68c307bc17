name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.96.0

defaults:
  run:
    shell: bash

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      # Set-up takes from conda-forge what the runner lacks.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Run every check, as root for the lab's sake
        run: sudo env PATH="$PATH" RUSTUP_HOME="$HOME/.rustup" RUSTUP_TOOLCHAIN="$RUSTUP_TOOLCHAIN" .ci/run

  # The lab needs Linux, so these systems get the unit tests and a smoke test.
  portable:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy
      - name: Install the programs that make test keys
        if: runner.os == 'macOS'
        run: |
          brew install putty openssl@3
          echo "$(brew --prefix openssl@3)/bin" >>"$GITHUB_PATH"
      - name: Install the OpenSSH server
        if: runner.os == 'Windows'
        shell: powershell
        run: |
          if (-not (Test-Path "$env:SystemRoot\System32\OpenSSH\sshd.exe")) {
            Add-WindowsCapability -Online -Name OpenSSH.Server~~~~0.0.1.0
          }
      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
      - run: cargo test --release --locked
      - run: cargo build --release --locked
      - run: python tests/portable/test_smoke.py --verbose
