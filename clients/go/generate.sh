#!/bin/sh
# Writes the Go code for proto/ into the directory $1, by default internal/pb. It needs buf.
set -eu
cd "$(dirname "$0")"
out=${1:-internal/pb}

plugins=$(mktemp -d)
trap 'rm -rf "$plugins"' EXIT
GOBIN=$plugins go install google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.8
GOBIN=$plugins go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.5.1

package=knockon.dev/go/internal/pb
options=module=$package
for file in ../../proto/knockon/v1/*.proto; do
    options=$options,M${file#../../proto/}=$package
done
plugin() { printf '{"local": "%s", "out": ".", "opt": "%s"}' "$plugins/$1" "$options"; }

# Reconcilers need only the service, and what it imports.
buf generate ../../proto --output "$out" --path ../../proto/knockon/v1/indexer.proto --include-imports \
    --template "{\"version\": \"v2\", \"plugins\": [$(plugin protoc-gen-go), $(plugin protoc-gen-go-grpc)]}"
