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
      - uses: Swatinem/rust-cache@v2
        with:
          workspaces: |
            . -> target
            . -> .tools/cross-target
      - uses: actions/setup-go@v6
        with:
          go-version-file: tools/pulumi/go.mod
          cache-dependency-path: "**/go.sum"
      - name: Run every check, as root for the lab's sake
        env:
          DEBIAN_MIRROR: ${{ vars.DEBIAN_MIRROR }}
        run: |
          sudo apt-get -qq update && sudo apt-get -qq install debian-archive-keyring
          caches=(CARGO_HOME="$HOME/.cargo" GOCACHE="$(go env GOCACHE)" GOMODCACHE="$(go env GOMODCACHE)")
          sudo env PATH="$PATH" DEBIAN_MIRROR="$DEBIAN_MIRROR" RUSTUP_HOME="$HOME/.rustup" RUSTUP_TOOLCHAIN="$RUSTUP_TOOLCHAIN" "${caches[@]}" .ci/run
      - name: Give root's files back, so that the caches can be saved
        run: sudo chown -R "$USER" . "$HOME/.cargo" "$(go env GOCACHE)" "$(go env GOMODCACHE)"

  # .ci/run leaves this out, so that a new advisory does not fail a change that has nothing to do with it.
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check advisories

  # .ci/run leaves this out, so that it needs no NuGet.
  dotnet:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-dotnet@v5
        with:
          dotnet-version: 8.0.x
      - uses: actions/cache@v4
        with:
          path: ~/.nuget/packages
          key: nuget-${{ hashFiles('**/*.csproj') }}
      - run: make sdk-dotnet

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
      - uses: Swatinem/rust-cache@v2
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
