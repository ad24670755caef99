name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    # The stock llama.cpp that the gates compare with comes through Debian's apt.
    container: golang:1.26-bookworm
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  gates:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      # Without CI, the tests that need Debian's tools skip. The gates need only upstream's libraries.
      - run: env -u CI go test . ./internal/{engine,moe,kernel,expertcache,sys/flash,sys/offheap,sys/machine}/...
        env:
          BIGMOE_LLAMA_SOURCE: upstream

  release:
    if: github.ref_type == 'tag'
    needs: [linux, gates]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    container: golang:1.26-bookworm
    steps:
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/install apk
      - name: Build
        shell: bash
        env:
          KEYSTORE_BASE64: ${{ secrets.BIGMOE_KEYSTORE_BASE64 }}
          BIGMOE_KEYSTORE_PASSWORD: ${{ secrets.BIGMOE_KEYSTORE_PASSWORD }}
        run: |
          if [[ -n $KEYSTORE_BASE64 ]]; then
            export BIGMOE_KEYSTORE="$RUNNER_TEMP/keystore"
            base64 --decode <<<"$KEYSTORE_BASE64" >"$BIGMOE_KEYSTORE"
          else
            echo "::warning::The APK is signed with a throwaway key; see docs/contributing/releasing.md."
          fi
          go run ./tools/release -version "$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  publish:
    needs: release
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
