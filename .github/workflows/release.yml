# Pushing the tag vX.Y.Z makes a GitHub release. Nothing goes to a package registry.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

env:
  # Compiled into the plugin, whose schema gives the SDKs their download address and Go import path.
  PULUMI_SSH_REPOSITORY: github.com/${{ github.repository }}
  RUSTUP_TOOLCHAIN: 1.96.0

defaults:
  run:
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Compare the tag with Cargo.toml
        run: |
          version=$(tools/dist/version.sh)
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but Cargo.toml says $version."
            exit 1
          fi

  test:
    needs: version
    uses: ./.github/workflows/test.yml

  plugin:
    needs: version
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc }
          - { runner: windows-11-arm, target: aarch64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    env:
      TRIPLE: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/pulumi-resource-ssh
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TRIPLE"
      - name: Use musl, for a static program
        if: runner.os == 'Linux'
        run: |
          sudo apt-get -qq update
          sudo apt-get -qq install musl-tools
          echo "CC_${TRIPLE//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - name: Link the C runtime in, so that users need no Visual C++ redistributable
        if: runner.os == 'Windows'
        run: echo "RUSTFLAGS=-C target-feature=+crt-static" >>"$GITHUB_ENV"
      # GitHub keeps a tag's caches for that tag, so this speeds up a repeated run and not the next release.
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.target }}
      - run: cargo build --release --locked --target "$TRIPLE"
      - name: Check that it runs and knows the repository
        run: |
          "$BINARY" schema | grep -F "\"https://$PULUMI_SSH_REPOSITORY\""
      - run: tools/dist/plugin.sh "$TRIPLE" "$BINARY" dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/
          if-no-files-found: error

  sdks:
    needs: plugin
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: tools/pulumi/go.mod
          cache-dependency-path: "**/go.sum"
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - uses: actions/download-artifact@v5
        with:
          name: x86_64-unknown-linux-musl
          path: ${{ runner.temp }}/plugin
      - name: Generate and pack the SDKs from the released plugin's schema
        run: |
          tar -xzf "$RUNNER_TEMP"/plugin/*.tar.gz -C "$RUNNER_TEMP"
          make -o build dist-sdks PLUGIN="$RUNNER_TEMP/pulumi-resource-ssh"
      - uses: actions/upload-artifact@v4
        with:
          name: sdks
          path: dist/
          if-no-files-found: error

  # The only job that can write, and it builds nothing.
  publish:
    needs: [test, plugin, sdks]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: tools/dist/checksums.sh dist
      - run: .github/tag-go-sdk.sh dist
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          options=(--verify-tag --generate-notes)
          if [[ $GITHUB_REF_NAME == *-* ]]; then options+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${options[@]}" dist/*
