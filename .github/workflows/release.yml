# For a tag such as v0.3.0: builds every release file, tests the wheels, and attaches the files to a
# GitHub release. It uploads nothing to PyPI.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 120
    steps:
      - name: Install what the next two steps need
        run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Build
        run: scripts/release.sh
      - name: Check that the tag is the version
        run: test -f "build-release/gpuferry-${GITHUB_REF_NAME#v}-py3-none-any.whl"
      - name: Test the wheels
        run: scripts/test_wheel.sh
      - uses: actions/upload-artifact@v4
        with:
          name: release
          if-no-files-found: error
          path: |
            build-release/*.deb
            build-release/*.tar.gz
            build-release/*.whl

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: files
      - name: Attach the files to a release
        working-directory: files
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum gpuferry* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." ./*
