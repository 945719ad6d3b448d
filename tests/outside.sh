#!/usr/bin/env bash
# Builds two operators outside the checkout, as a user would: the project that `knockon new` writes,
# whose tests it runs, and the guide's, from the guide's own Cargo.toml and main.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$checkout/target}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$CARGO_TARGET_DIR/debug/knockon" new greeter

# Prints the first block of a language in the guide's section "Run it".
block() {
    sed -n '/^## Run it/,$p' "$checkout/docs/writing-an-operator.md" |
        awk -v fence="\`\`\`$1" '!done && $0 == fence { on = 1; next } on && /^```/ { on = 0; done = 1 } on'
}
mkdir -p guide/src
{
    printf '[package]\nname = "guide"\nedition = "2024"\n'
    block toml | sed "s|\.\./knockon|$checkout|"
} >guide/Cargo.toml
{ cat "$checkout/crates/operators/example/src/lib.rs" && block rust; } >guide/src/main.rs

# In one workspace with the checkout's profile, the two build what they share once, if at all.
{
    printf '[workspace]\nresolver = "3"\nmembers = ["greeter", "guide"]\n'
    sed -n '/^\[profile\.dev\]/,$p' "$checkout/Cargo.toml"
} >Cargo.toml
sed -i '/^\[profile/,$d' greeter/Cargo.toml
mv greeter/Cargo.lock .
# An integration test makes cargo build the programs too, with the same features.
mkdir greeter/tests guide/tests
touch greeter/tests/build.rs guide/tests/build.rs

cargo test --workspace -- --include-ignored
"$CARGO_TARGET_DIR/debug/greeter" manifests | grep 'name: greetings.greeter.example.com'
"$CARGO_TARGET_DIR/debug/guide" manifests | grep 'kind: OperatorInputs'
