# The first builds on the oldest controller-runtime that is supported, and the others on the newest.
go_modules := "clients/go tests/go tests/bench/controller-runtime proto/kubernetes"
schema := "crates/watcher/src/list_watch/protobuf/kubernetes.schema"
export CGO_ENABLED := "0"

# List the recipes
[private]
default:
    @just --list

# Start a sandbox and give the tour; `just demo --exit` ends after it
demo *flags:
    cargo run -- demo {{ flags }}

# Run the unit and end-to-end tests, or those whose names contain FILTER
test *FILTER:
    cargo test --workspace {{ FILTER }}

# Check what Go generates. Test the Go module: alone, then on a real Knockon beside the stock manager and the Rust SDK
go *flags:
    #!/usr/bin/env bash
    set -euo pipefail
    fresh=$(mktemp -d)
    trap 'rm -rf "$fresh"' EXIT
    sh clients/go/generate.sh "$fresh"
    diff --recursive --brief "$fresh" clients/go/internal/pb || { echo 'Run `just proto`.'; exit 1; }
    cmp crates/core/src/compression/dictionary.txt clients/go/internal/protocol/dictionary.txt
    go -C proto/kubernetes run . schema | cmp - {{ schema }} || { echo 'Run `just proto`.'; exit 1; }
    go -C proto/kubernetes run . samples >"$fresh/samples"
    KNOCKON_SAMPLES=$fresh/samples cargo test --workspace --lib --quiet -- --ignored samples_of_every_kind | grep ' 1 passed'
    go -C clients/go test {{ flags }} ./...
    cargo build --package knockon --bin knockon --example twin
    go -C tests/go test -count 1 -parallel 6 {{ flags }} . knockon.dev/go/...

# Test `knockon ui` in Chromium; with SCREENSHOTS=DIR, keep pictures of it
ui: node-modules
    cargo build --bin knockon
    KNOCKON_BINARY="${CARGO_TARGET_DIR:-target}/debug/knockon" node --test-reporter=spec tests/ui/ui.test.js

# Install the page's linter, type checker and browser driver
[private]
node-modules:
    test tests/ui/node_modules -nt tests/ui/package-lock.json || npm ci --prefix tests/ui --ignore-scripts --no-audit --no-fund

# Run the tests that read other projects' CRDs and recordings from KNOCKON_UPSTREAM_DIR
conformance:
    cargo test --workspace --tests -- --ignored conformance

# Test the chart on a real node, as root: the short set, the SCENARIOS that are named, or --all
pods *SCENARIOS:
    cargo build --bin knockon
    tests/pods/run "${CARGO_TARGET_DIR:-target}/debug/knockon" {{ SCENARIOS }}

# Check Rust, its docs, protobuf, Go, Python, the page, shell scripts, the chart, its alerts, the workflow and licences
lint: node-modules
    cargo fmt --all --check
    cargo clippy --workspace --all-targets --all-features -- -D warnings
    RUSTDOCFLAGS='-D warnings' cargo doc --workspace --lib --all-features --no-deps
    buf lint proto
    ! gofmt -l {{ go_modules }} | grep .
    for module in {{ go_modules }}; do (cd $module && go vet ./... && staticcheck ./...) || exit; done
    ruff format --check --no-cache tests/pods
    ruff check --no-cache tests/pods
    tests/ui/node_modules/.bin/biome ci --error-on-warnings
    tests/ui/node_modules/.bin/tsc --project tests/ui
    shellcheck .ci/run crates/sandbox/install.sh tests/e2e/operator_host/operator.sh tests/outside.sh
    shellcheck clients/go/generate.sh charts/generate.sh charts/knockon/files/start-nats.sh
    shellcheck tests/pods/run tests/pods/*.sh tests/pods/node/boot.sh
    helm lint --strict --quiet charts/knockon --set image.repository=knockon
    promtool check rules charts/knockon/files/alerts.yaml
    actionlint
    cargo deny --locked check licenses

# Check the SDK as a user gets it: what it depends on, its package, and operators outside the checkout
sdk:
    #!/usr/bin/env bash
    set -euo pipefail
    crates() { cargo tree --edges normal,build --prefix none "$@" | sed 's/ (.*//' | sort -u; }
    count=$(crates --package knockon-sdk --no-default-features | wc -l)
    echo "The SDK builds $count crates without default features."
    ((count <= 245))
    if crates --package knockon-index | grep -E '^(hyper|kube|rustls|tokio) '; then exit 1; fi
    K8S_OPENAPI_ENABLED_VERSION=1.34 cargo clippy --package knockon-sdk --no-default-features -- -D warnings
    own=$(crates --package knockon-sdk --all-features | sed -n 's/^\(knockon[^ ]*\) .*/--package=\1/p')
    cargo package --allow-dirty --no-verify $own
    tests/outside.sh

# Generate the Rust and Go code for proto/, and the schema of the built-in types, again
proto:
    KNOCKON_REGENERATE=1 cargo test --package knockon-codegen
    sh clients/go/generate.sh
    go -C proto/kubernetes run . schema >{{ schema }}

# Write the chart's CRDs, roles and declarations again from `knockon manifests`
chart:
    cargo build --bin knockon
    sh charts/generate.sh "${CARGO_TARGET_DIR:-target}/debug/knockon"

# Build the release archive and the packaged chart, whose default image is IMAGE, into target/dist
dist IMAGE="":
    #!/usr/bin/env bash
    set -euo pipefail
    helm=$(sh crates/sandbox/install.sh helm)
    cargo build --release --locked --bin knockon
    binary=${CARGO_TARGET_DIR:-target}/release/knockon
    version=$("$binary" --version)
    name=knockon-${version##* }-$(rustc --print host-tuple)

    stage=$(mktemp -d)
    trap 'rm -rf "$stage"' EXIT
    mkdir "$stage/$name"
    cp -R "$binary" LICENSE README.md docs "$stage/$name"
    cp -R charts/knockon "$stage/chart"
    cp LICENSE "$stage/chart"
    image={{ quote(IMAGE) }}
    sed "s|^  repository: .*|  repository: '$image'|" charts/knockon/values.yaml >"$stage/chart/values.yaml"

    rm -rf target/dist && mkdir -p target/dist && cd target/dist
    tar --create --gzip --file "$name.tar.gz" --owner 0 --group 0 --directory "$stage" "$name"
    "$helm" package "$stage/chart"
    sha256sum knockon-* >SHA256SUMS

# Inflict every fault for MINUTES, in an order set by SEED, and print the recovery times
chaos MINUTES="10" SEED=`echo $$`:
    KNOCKON_CHAOS_MINUTES={{ quote(MINUTES) }} KNOCKON_CHAOS_SEED={{ quote(SEED) }} \
        cargo test -p knockon --test e2e -- --ignored --nocapture --test-threads 1 chaos::long chaos::targets

# Measure against controller-runtime and kube-rs; `just bench --help` shows how to do less
bench *flags:
    cargo build --release --package knockon --package knockon-bench --features knockon-bench/kube-rs
    cd tests/bench/controller-runtime && CGO_ENABLED=0 go build -o ../../../target/release/controller-runtime-operator .
    target/release/knockon-bench {{ flags }}
