# A tag such as v1.2.3 drafts a release, with an archive and a .vsix for each platform.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # An old Ubuntu, as the binary needs a glibc at least as new as the one it was built with.
          - { platform: linux-x64, runner: ubuntu-22.04 }
          - { platform: linux-arm64, runner: ubuntu-22.04-arm }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: darwin-arm64, runner: macos-15 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: ruby/setup-ruby@v1
        with:
          ruby-version: "3.4"
      - run: rustup toolchain install stable --profile minimal && rustup default stable
      - run: script/release
      - name: Check that the tag names this version
        if: github.ref_type == 'tag'
        run: test "$(target/release/deflake --version)" = "deflake ${GITHUB_REF_NAME#v}"
      - name: Check that the binary finds the example's culprit
        working-directory: examples/shop
        run: |
          ../../target/release/deflake test -n 20 --format json >report.json || true
          grep -q '"order_dependent"' report.json
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: |
            dist/*.tar.gz
            dist/*.vsix
          if-no-files-found: error

  publish:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum deflake-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes deflake-* SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
