name: Build and test

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

env:
  CARGO_INCREMENTAL: "0"
  # Fixed, since each version of clippy brings new warnings.
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  suites:
    name: Lint and every suite
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    # tests/tools installs Debian's packages, and some tests make network namespaces.
    container:
      image: rust:1.95.0-bookworm
      options: --privileged --init
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends jq python3-dev python3-venv
      - uses: actions/checkout@v5
        with:
          # Some tests build an earlier release from the history.
          fetch-depth: 0
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run

  web:
    name: The page and the npm package
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: wasm/scripts/build-console
      - run: npm pack
        working-directory: wasm
      - uses: actions/upload-artifact@v4
        with:
          name: page
          path: wasm/console/dist
          if-no-files-found: error
      - uses: actions/upload-artifact@v4
        with:
          name: npm
          path: wasm/allcall-*.tgz
          if-no-files-found: error

  system:
    name: Tests, archive and wheel on ${{ matrix.os }}
    needs: web
    strategy:
      fail-fast: false
      matrix:
        # A Linux program needs a glibc as new as the one that it was built with, so this Ubuntu is an old one.
        os: [ubuntu-22.04, macos-15, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    env:
      # Not in the checkout's wasm/console/dist, so that only a program with the page inside can serve it.
      EMBED_CONSOLE: ${{ github.workspace }}/target/page
    steps:
      - name: Keep line ends and symbolic links as they are committed
        run: git config --global core.autocrlf false && git config --global core.symlinks true
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v5
        with:
          name: page
          path: target/page

      - name: Run the tests that need no other program
        run: |
          cargo test --locked --all-features --no-fail-fast --workspace --exclude allcall-cli --exclude allcall-python \
            --exclude allcall-wasm --exclude allcall-tests --exclude allcall-benchmark --exclude allcall-conformance
          cargo test --locked --package allcall-cli --lib
          cargo test --locked --package allcall-conformance --test native -- --skip real_servers:: --skip connections::

      - name: Build the archive, and try it
        run: |
          archive=$(native/cli/release)
          cd "$(mktemp -d)"
          if [[ $archive == *.zip ]]; then 7z x "$(cygpath --windows "$archive")"; else tar -xzf "$archive"; fi
          "$GITHUB_WORKSPACE/tests/installed" --page allcall-*/bin/allcall*

      - name: Build the wheel, and try it
        env:
          MATURIN_PEP517_ARGS: --locked --profile dist --compatibility pypi
        run: |
          python -m pip wheel --verbose --no-deps --wheel-dir target/wheel ./native/python
          python -m pip install --no-index target/wheel/allcall-*.whl
          tests/installed --page "$(command -v allcall)"

      - uses: actions/upload-artifact@v4
        with:
          name: release-${{ matrix.os }}
          path: |
            target/archive/allcall-*
            target/wheel/allcall-*.whl
          if-no-files-found: error
