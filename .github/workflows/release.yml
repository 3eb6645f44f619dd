# Builds and tests every package. For a tag such as v0.2.0, it drafts a release with them.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 180
    steps:
      - name: Install what the actions need
        run: apt-get update && apt-get install --yes bzip2 ca-certificates git
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Trust the checkout, which another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: grep --fixed-strings "project(onnxjit VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - run: .ci/run
      - run: ./dev dist x86_64 aarch64 s390x
      - run: ./dev test-dist
      - run: ./dev test-cross
      - uses: actions/upload-artifact@v5
        with:
          name: packages
          path: dist/
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: packages
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: packages
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
