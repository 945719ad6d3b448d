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

# Run the tests that read other projects' CRDs and recordings from KNOCKON_UPSTREAM_DIR
conformance:
    cargo test --workspace --tests -- --ignored conformance

# Check formatting, lints and shell scripts
lint:
    cargo fmt --all --check
    cargo clippy --workspace --all-targets -- -D warnings
    shellcheck .ci/run crates/sandbox/install.sh tests/e2e/operator_host/operator.sh

# Inflict every fault for MINUTES, in an order set by SEED, and print the recovery times
chaos MINUTES="10" SEED=`echo $$`:
    KNOCKON_CHAOS_MINUTES={{ quote(MINUTES) }} KNOCKON_CHAOS_SEED={{ quote(SEED) }} \
        cargo test -p knockon --test e2e -- --ignored --nocapture --test-threads 1 chaos::long chaos::targets
