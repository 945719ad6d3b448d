name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95.0"

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      # Tests play a full disk with a small tmpfs in a user namespace.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # The other projects' data that the conformance tests read is not in this repository.
      # The node's programs are Debian 12's, and need root.
      - run: .ci/run --without-conformance --without-pods

  # Apart from .ci/run, because it needs the advisory database and can fail with no change here.
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: Check the dependencies
        run: |
          deny=$(sh crates/sandbox/install.sh cargo-deny)
          "$deny" --locked check advisories

  publish:
    if: github.ref_type == 'tag'
    needs: [check, advisories]
    # Not `latest`: the runner decides which C library the archive's binary asks for.
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install the tools
        run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          programs=$(sh crates/sandbox/install.sh just helm)
          xargs -n 1 dirname <<<"$programs" >>"$GITHUB_PATH"
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          echo "VERSION=${GITHUB_REF_NAME#v}" >>"$GITHUB_ENV"
      - name: Build
        run: |
          just dist "$IMAGE"
          test -f "target/dist/knockon-$VERSION.tgz" || { echo "::error::$GITHUB_REF_NAME is not the version in Cargo.toml"; exit 1; }
          docker build --file docker/Dockerfile --tag "$IMAGE:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.version=$VERSION" .
          docker run --rm --read-only "$IMAGE:$VERSION" --version
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$IMAGE:$VERSION"
          helm push "target/dist/knockon-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes target/dist/*
