#!/bin/sh
# Usage: generate.sh KNOCKON [CHART]
#
# Writes the chart's crds/ and generated/ from what the binary KNOCKON prints. The words that start
# with "placeholder-" are replaced in templates/_manifests.tpl.
set -eu

knockon=$1
chart=${2:-$(dirname "$0")/knockon}

rm -rf "$chart/crds" "$chart/generated"
mkdir -p "$chart/crds" "$chart/generated/crds"

# Saves the objects of `manifests $2...` as the variant $1, and their CRDs apart.
generate() {
    variant=$1
    shift
    # No KNOCKON_ variable of the caller's may get into the chart.
    printed=$(env -i "$knockon" manifests "$@" --namespace placeholder-namespace)
    printf '%s\n---\n' "$printed" |
        awk -v objects="$chart/generated/$variant.yaml" -v crds="$chart/generated/crds/$1.yaml" '
            $0 == "kind: CustomResourceDefinition" { file = crds }
            $0 != "---" { text = text $0 "\n"; next }
            text { printf "---\n%s", text > (file ? file : objects); text = file = "" }'
}

operator() {
    generate "$@" --watcher-namespace placeholder-namespace --revision placeholder-revision
}

cluster_manager() {
    variant=$1
    shift
    operator "$variant" cluster-manager "$@" \
        --operator-namespace placeholder-operator-namespace \
        --image-pull-secret-name placeholder-pull-secret \
        --control-plane-node-label-selector placeholder-node-label=placeholder-node-value
}

generate platform platform
generate platform.api platform --api-service knockon-api
operator example example
operator operator-policy operator-policy
operator control-plane control-plane --webhook-service knockon-control-plane
operator openstack-client openstack-client
operator openstack-installer openstack-installer --service-operator-namespace placeholder-service-namespace
cluster_manager cluster-manager
cluster_manager cluster-manager.access --manage-cluster-access
cluster_manager cluster-manager.replicas --deployment-replicas 1
cluster_manager cluster-manager.access.replicas --manage-cluster-access --deployment-replicas 1

# Helm installs crds/ before it reads the templates. The checksum tells an upgrade that it differs.
platform=$chart/generated/crds/platform.yaml
awk -v sum="$(cksum <"$platform" | tr ' ' -)" '
    NR > 1 { print }
    $0 == "metadata:" { print "  annotations:\n    knockon.dev/checksum: \"" sum "\"" }
    $0 == "metadata:" { print "    argocd.argoproj.io/sync-options: Prune=false,Delete=false" }
' "$platform" >"$chart/crds/operatorinputs.yaml"
rm "$platform"
